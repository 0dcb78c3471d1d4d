# A build that needs AVX. Not the notice that AVX is faster, an ARM board, or a GPU's illegal instruction.
terms:
  prose_avx: '\b(avx2?|(advanced )?vector extensions)\b'
  # The opposite case: the processor has instructions that the build leaves unused.
  prose_avx_unused:
    - "(not|n't) (been )?(compiled|built|optimi[sz]ed) (to use|with|for)|(binary|build|wheel|it) (does ?n[o']t|won't|is ?n[o']t) (use|using|take advantage)|missing from the (binary|build|wheel)"
    - '\b(slow\w*|fast(er)?|speed\w*|performance|benchmark\w*|rebuild\w* with)\b'
  prose_avx_worked_around: '\b(so|and) i (\w+ )?(built|compiled)|\b(wrong|incorrect|differ\w+) (\w+ )?(results?|sums?|values?|outputs?|answers?)|\b(unit )?tests? fail'
  prose_has_avx: '\b(my|our|the|this) (\w+ )?(cpu|processor|machine|server) (does |clearly |definitely )?(has|have|supports?|lists|shows) (both )?avx2?( and avx2)?([,.] so|\.|$| and\b)|\bit has avx|(not|n''t) (\w+ )?(about|related to|due to) avx|\bnot avx[ -]related|\bavx2? (is|are) (present|supported|available)'

rules:
  cpu_avx:
    unless_line: '{solved}'
    cases:
      - match:
          - "compiled to use (avx\\w*|sse[\\d.]+|fma)\\s+instructions,\\s+but\\s+these\\s+(aren't|are not)"
          - 'built using avx\w* instructions,\s+which your cpu'
          - '(cpu|processor|machine) does not support (the )?avx|requires? (a )?(cpu|processor) with avx'
        unless_line: "wasn't compiled|not compiled|warning|avx-?512"
        unless: "{crash}.*(attribute|argument)"
      - match: '{sigill}'
        # A library that lacks its instructions dies as it loads, not once it is under way.
        unless_prose: '(after|around|at) (\w+ ){1,3}(epochs?|steps?|iterations?|hours?|minutes of training)|(partway|midway|halfway|randomly|intermittent|occasionally)|only (with|for|when) (\w+ ){0,2}(input|shape|dtype|op)|(other|valid|invalid|negative|empty) (input|size|shape|tensor)|raw_ops|bazel test|fuzz|crafted|ubsan'
        unless_line: 'was encountered|cuda|{denial}'
        unless:
          - '{not_x86}|illegal instruction was encountered'
          - '(cpu|processor|machine|which|it|cpuinfo) (does |clearly )?(supports?|has|lists|shows) (both )?avx|cpu with avx|(^flags|"flags": ).*\bavx2\b'
          - 'import\w* (\w+ )?(works|succeeds|is fine)'
      - match_prose: '{no_avx}'
        also_prose: '{machine}'
        also: "{sigill}|\\b(fail|crash|abort|die[sd]?\\b|exit|dump|kill)|(can ?n[o']?t|can't|unable to|won't) (be )?(import|load|start|run)"
        unless_line: 'no avx\w* (is )?(needed|required|warning|message)|avx-?512|\bif (your|the|my)'
        unless: '{code_error}|cannot import name'
        unless_prose: '{prose_avx_worked_around}|{prose_set_aside}'
      # The error in the reporter's own words. A quoted traceback outranks those, so there must be none.
      - match_prose:
          - '{prose_not} {prose_word}{0,3}{prose_avx}( (instruction|support|flag|extension|set|capab)|{prose_end})'
          - '{prose_avx} (instructions? |extensions? |set |support |flags? |is ?|are ?|was ?|came back |comes back |shows |shown |listed |reported |as |seems |to be )*(absent|missing|unsupported|unavailable|hidden|(not|n''t) (\w+ )?(supported|available|present|exposed|there|passed|listed))'
          - '{prose_avx}{prose_gap}\b(my|our|this|mine|the (cpu|processor|machine))\b {prose_word}{0,3}(lacks?|has none|is too old|(does|do|has|have) ?n[o'']t( (have|got|support|report|offer|provide|expose)( (it|them|that|those|these))?)?)([.,;!]|$)'
          - '\b(before|predat\w+|pre|too old (for|to have)|hid(es|ing)|masks?)[ -]{prose_avx}'
          - '\b(cpu|processor) (lacks|does ?n[o'']t (have|support|know)) {prose_word}{0,3}instruction|\binstructions?( sets?)? {prose_word}{0,3}(cpu|processor) (lacks|does ?n[o'']t (have|support|know|understand|offer))'
          - '\b(invalid|unsupported|unknown|illegal|bad) (cpu|processor|machine) instruction|\b(invalid|illegal) opcode|\b(exit\w*|stop\w*|dies|gone|quits|crash\w*)\b{prose_gap}\b(code|status) (of |is )?132\b|\bsignal 4\b'
        also_prose: '{prose_failure}|\bkills?\b|\b(code|status) (of |is )?132\b'
        also: '{prose_startup}|\b(requir\w+|needs?|(built|compiled|made) (for|with)) {prose_word}{0,5}{prose_avx}|\b132\b|core dump|dumps? core'
        unless_line: '{prose_set_aside}|{denial}|\bif (your|the|my|a)\b|avx-?512|cuda|\bkernel launch|\bptx\b|bytecode|assembl'
        unless_prose:
          - '{prose_avx_unused}|{prose_avx_worked_around}|{prose_has_avx}|{prose_building}|{prose_proposal}'
          - '(after|around|at) (\w+ ){1,3}(epochs?|steps?|iterations?|hours?|minutes)|partway|midway|halfway|random|intermittent|occasional|sometimes|only (with|for|when) (\w+ ){0,2}(input|shape|dtype|op)|fuzz|crafted|bazel test|raw_ops'
          - '\b(import\w*|start\w*|it|everything) (\w+ )?(works|succeeds|is fine|runs fine|imports fine)[,.]? (but|and|though)|\bno avx\w* (is )?(needed|required|warning|message)'
        unless: '{crash}|{not_x86}|"flags": .*\bavx2\b|\bm[1-5]\b.*\barm64'
    labels: [install]
    comment: |
      The prebuilt package uses processor instructions, usually AVX, that this machine does not offer.

      1. Check for them:
         {%- if os == "windows" %} look for AVX in Microsoft's Coreinfo, or in your processor's specification.
         {%- elif os == "macos" %} `sysctl -a | grep -i avx` prints them where they exist.
         {%- else %} on Linux, `grep -o 'avx[^ ]*' /proc/cpuinfo | sort -u` prints them where they exist.{% endif %}
      2. A virtual machine may hide them: set its CPU type to `host`. On Apple silicon, use an arm64 Python or container, since an emulated x86-64 one may lack them.
      3. If the processor has no AVX, build the package from source on this machine, or use another machine.
    examples:
      - "The library was compiled to use AVX2 instructions, but these aren't available on your machine."
      - "`import` ends the interpreter with: Illegal instruction (core dumped)"
      - "It dumps core on import, on a Core 2 Duo that is too old for AVX."
    counterexamples:
      - "Your CPU supports instructions that this binary was not compiled to use: AVX2 FMA"
      - "On a Raspberry Pi, the import ends with: Illegal instruction"
      - "After the import, training stops. CUDA error: an illegal instruction was encountered"
      - "The AVX kernel doesn't handle odd sizes, and crashes when I load a small image."
