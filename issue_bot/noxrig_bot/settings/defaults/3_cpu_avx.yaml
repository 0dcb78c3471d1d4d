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
    counterexamples:
      - "Your CPU supports instructions that this binary was not compiled to use: AVX2 FMA"
      - "On a Raspberry Pi, the import ends with: Illegal instruction"
      - "After the import, training stops. CUDA error: an illegal instruction was encountered"
