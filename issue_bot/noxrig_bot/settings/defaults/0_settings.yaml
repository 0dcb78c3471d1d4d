# The bot's default settings and rules. A project's rules file replaces only the keys that it names.
# The other files here each add a rule, in the order of their names; the first rule that matches answers.
# A forge shows each newline of a comment, so the lines of comments are not wrapped.
schema: 1
aliases: []
assignees: []
bots: [gitea-actions, forgejo-actions, renovate, renovate-bot, dependabot]
field_labels: [os]
components: {}
tested:
  python: []
  cuda: []
ask:
  fields: [os, python, version]
  command: noxrig env --markdown
  label: awaiting-response
  unless:
    - '^\W*(feature( request)?|feat|enhancement|proposal|rfc|idea|docs?|documentation) ?[\]:]'
    - '^\W*(feature request|documentation (bug|feature request))\W*$'
    - 'is your feature request related to|describe the (feature|solution you)'
  unless_labels: [enhancement, feature, documentation, question, "type:feature", "type:docs", Kind/Feature,
    Kind/Enhancement, Kind/Documentation]
sweep:
  mark_after_days: 7
  close_after_days: 7
  label: stale
  exempt: [pinned, security, keep-open]

terms:
  cuda_lib:
    - '\blib(cuda|cudart|cublas(lt)?|cudnn\w*|cufft|curand|cusolver|cusparse(lt)?|cupti|nccl|nvrtc[\w-]*|nvjitlink|nvtoolsext|cutensor)(\.so|[.\d]*\.dylib)'
    - '\b(cudart|cublas(lt)?|cudnn\w*?|cufft|curand|cusolver|cusparse|cupti|nvrtc)64_\w*'
    - '\bnvcuda\.dll|\blibcu(dart|blas|dnn|solver|sparse|fft)\b'
  absent: "cannot open shared|no such file|not (be |being )?(found|loaded|opened)|missing|(could ?n[o']t|can ?n?[o']t|unable to|fail(s|ed|ing)? to|won't|does ?n[o']t) (be )?(load|find|open|locate|dlopen|found)"
  lib_warning:
    - '{cuda_lib}.*{absent}|{absent}.*{cuda_lib}'
    - "cannot dlopen some gpu libraries|could not find cuda drivers on your machine|couldn't open cuda library"
  # The program went on to fail in some other way.
  crash: '^\W*([\w.]+\.)?(?-i:[A-Z]\w*(Error|Exception))( \(.*\))?:|^traceback \(most|segmentation fault|check failed:|core dumped|illegal instruction|\.py: error: '
  code_error: '^\W*([\w.]+\.)?(attribute|type|value|key|index|modulenotfound|name|syntax|filenotfound)error'
  gpu: '\b([ahv]100|gpus?|graphics cards?|video cards?|[gr]tx ?\d+\w*|geforce|quadro|titan|tesla|(my|the) card)\b'
  gpu_unused:
    - "{gpu}[^.\\n]*(\\bnot|n't|never|no longer) (\\w+ )?(detected|found|used|recogni[sz]ed|visible|available|listed|seen|show|picked up|registered|utili[sz]ed)"
    - "(\\bnot|n't|cannot|cant|unable to|fails? to|failed to|never|no longer) (\\w+ )?(detect|find|us(e|ing)|see|recogni[sz]|access|list|regist|utili[sz]|pick|run(ning)? on)\\w* (\\w+ ){0,3}{gpu}"
    - '\bno gpus? (devices? )?(is |are |was |were )?(found|detected|available|visible|listed|show)|(sees|finds|lists|detects|shows|reports) (no|zero|0) gpu|gpus available\W+0\b'
    - '(falls?|falling|fell) back (on|to) (the )?cpu|only (\w+ ){0,2}(on|uses?|sees?|lists?|shows?) (the |my )?cpu\b|(on|uses?|using) (the |my )?cpu (instead|rather)|{gpu} (\w+ ){1,3}(idle|unused|ignored|0 ?%)'
    - '(list_physical_devices|is_gpu_available|cuda\.is_available|(device|gpu) list|list of (gpus|devices)).*(\[\]|empty|false)'
  # Without these words, a report's subject is something other than the loader's warning in its log.
  about_loading: '{gpu}|cuda|cudnn|cublas|cusolver|toolkit|nvidia|librar|\bdlls?\b|\.so\b|\b(warning|slow|cpu)|\b(this|these|that) (file|message|error|line)'
  # The report is about what the program computes, or sets the warning aside itself.
  other_topic: '\b(wrong|incorrect|nan|accuracy|loss|gradients?|results?|predictions?|shapes?|leaks?|typo|unrelated|irrelevant|harmless|ignor(e|ing|able)|noise|usual|aside|apart from|cpu (and|or) gpu|gpu (and|or) cpu)\b'
  no_gpu: "\\b(i|we)('m| am|'re| are| do)? ?n[o']t (use|using) (an?|any|the) gpu\\W+(here|for|at all)|(i'm|i am|we're|we are) not using (an?|any) gpu|(intel|integrated) graphics only|only (has |have )?(intel|integrated) graphics|(do ?n[o']t|not) (have|own|need|want)( to use)? (an?|any|the) (nvidia |dedicated )?gpu|no gpu (here|in|on)|(have|has|with|there is|there's) no (nvidia |dedicated )?gpu|without (an? |any )?(nvidia )?gpu|cpu[- ]only (machine|laptop|box|server|build|install|setup)"
  denial: "\\b(not|isn't|wasn't|never|no|nor|without) (an? |any |the |related to |about |due to |seeing |getting |running |run )*(gpu |cuda )?(out[ -]of[ -]|oom\\b|dll load|illegal instr)"
  hypothetical: '\b(avoid\w*|prevent\w*|would|could|might|may|if|in case) (\w+ ){0,4}(out[ -]of[ -]|oom\b)|\bfeature request'
  # A fault that the reporter has put behind them, on the way to the one that they report.
  solved:
    - '\b(earlier|previously|at first|initially|originally)\b.*\b(fixed|solved|resolved|cured|went away|gone)\b.*\b(now|but|another|different|next)\b'
    - '\b(fixed|solved|resolved|cured) (that|it|this)\b.*\bnow\b|\bis (now )?(gone|fixed|solved)\b.*\b(but|now)\b'
    - '\b(after|having) (fix|solv|resolv)(ed|ing) (the|an?|my)\b|\b(got|after getting) (past|rid of)\b'
  not_x86: '\b(aarch64|arm ?v[5-9]\w*|armhf|arm (board|cpu|processor|server|device)s?|cortex|raspberry|raspbian|ras?pi|rpi ?\d?b?|pi (zero|[2-5]\w*)|jetson|tegra|xavier|orin|graviton|odroid|rockchip|rk3\d+|termux|android|ppc64\w*|power ?[89]|s390x|risc-?v\w*)\b'
  machine: '\b(cpus?|processors?|machines?|servers?|hosts?|vms?|guests?|box|pc|laptop|computer|nas|hardware|cpuinfo|xeon|pentium|celeron|atom|athlon|phenom|opteron|core ?2|i[357])\b'
  no_avx:
    - '{machine} (\w+ )?without (any )?avx'
    - "(\\bno|lack of|lacks?|lacking|missing|(not|n't) (have|support|list|show|offer|include)s?) (any |the |support for )?avx"
    - "avx2?( instructions?| support| flags?)? (is |are )?(missing|absent|unsupported|(not|n't) (supported|available|listed|present))|\\b(non-|pre-|predates? |older than )avx"
    - "avx2?,? (which|that) (my|our|this) (\\w+ ){1,3}(lacks?|does ?n[o']t)"
  sigill: 'illegal (hardware )?instruction|\bsigill\b|trap invalid opcode|(exit(ed)?( with)? (code|status)|exited with) \(?132\b|0xc000001d|-1073741795|instrucci.n ilegal|instru..o ilegal|instruction non permise|ung.ltiger maschinenbefehl|istruzione non consentita|非法指令|недопустимая инструкция'
  # Projects that publish wheels for some interpreters and nothing for the others to build from.
  wheels_only: '({product}|tensorflow([-_](gpu|cpu|macos|intel))?|tf[-_]nightly[\w.-]*|tflite[-_]runtime|torch(vision|audio)?|jaxlib|onnxruntime(-gpu)?|mediapipe|open3d|paddlepaddle(-gpu)?|ray|tensorrt)'
  cannot_install: "(can ?n[o']?t|can't|unable to|fails? to|won't|no longer) (pip )?install {product}|{product} (can ?n[o']?t|can't|won't) (be )?install"
  no_release: "(could ?n[o']?t find a version that satisfies\\s+the\\s+requirements?|no matching distributions? (was )?found for)"
  no_such_path: '(no such file or directory|cannot find the path specified|winerror 3\][^:\n]*):\s+[''"]?([a-z]:[\\/]|(\.\.\.|…)\\)'
  network: 'ssl(error|:| certificate| module)|certificate.verify|tlsv1|proxyerror|newconnectionerror|connect(ion)?timeout|connection (broken|refused|reset|timed out)|name resolution|getaddrinfo|could not fetch url|read timed out|--no-index|network is unreachable|http error 40\d|\boffline\b'
  host_memory: 'on \S*device:cpu|allocator \(?(mkl)?cpu|cpuallocator|(gpu|cuda)_host|on host|pinned (host )?memory|\btpu\b|\bhbm\b'
  harmless_allocation: 'not a failure|performance gains'

  # For reports that describe an error and do not quote it. The prefix keeps these apart from a project's terms.
  # The rest of a sentence; the dot in 2.1 or in libcuda.so does not end one.
  prose_gap: '([^.!?\n]|[.!?]\w)*'
  prose_word: '([\w''+-]+(\.\w+)* )'
  # The end of a noun phrase: "missing cuDNN, so" but not "missing cuDNN kernel".
  prose_end: '([''"`)]*([.,;:!?]( |$)|$| [(-]| v?\d)|\W? (and|but|so|or|on|in|at|to|as|with|when\w*|while|that|which|because|since|for|from|even|(al)?though|despite|during|after|then|any\w*|again|here|under|is|are|was|it|i|the|files?|librar\w+|libs?|dlls?|errors?|messages?)\b)'
  prose_cannot: "\\b(can ?n?[o']?t|could ?n[o']?t|won'?t|will not|would ?n[o']t|does ?n[o']?t|did ?n[o']?t|unable to|(not|n't) (able|manage) to|fail(s|ed|ing|ure)? to|never( manages to)?|no longer|refus\\w+ to|impossible to)"
  prose_not: "\\b(no|not|nothing|none|neither|nor|never|without|cannot|lack\\w*|missing|absent|unsupported|unavailable)\\b|n't\\b"
  prose_missing: "(\\b(missing|absent|nowhere|unavailable)|{prose_cannot} (be (found|loaded|opened|located)|exist|load\\b)|(\\bnot|n't|never) (being |be |get |gets )?(found|loaded|opened|located|there\\b|present|installed)|no such file)"
  prose_cannot_find: '({prose_cannot} (even |seem to )?(find|locate|load|open|dlopen|see|detect)(ing|s)?|\b(not|trouble|problems?|errors?|fails?|failed) (while |when |on |in )?(finding|loading|opening|locating)|\bmissing|\blacks?|\blacking)'
  # Something has really stopped working.
  prose_failure:
    - '\b(fail\w*|crash\w*|abort\w*|die[sd]?|dying|exit\w*|quits?|stops?|stopped|\w*errors?|errored|exception|throws?|raises?|refus\w+|breaks?|broke\w*|terminat\w+|(falls?|fell) over|blows up|dump\w*|segfault\w*|complain\w*|restart(s|ing)|gives up|bails|stuck|rejec\w+|ends? (in|with))\b'
    - '{prose_cannot} (be |even )?(import|load|start|run|launch|install|train|build|work|use|get|open|finish|download|check|clone|extract|creat|unpack)'
  prose_startup: '\b(import\w*|start\w*|launch\w*|load(s|ed|ing)?|at once|immediately|straight away|right away)\b'
  # The reporter mentions a fault only to say that it is over, or is not their subject.
  prose_set_aside:
    - "\\b(that|this|it|which|all)( part| one| problem| error)?('s| is| was| has been| got)( now| since| long| all)? (fixed|solved|resolved|sorted|gone|behind)\\b"
    - "\\b(unrelated|irrelevant|harmless|beside the point|red herring|ruled out|don't (care|mind))\\b|(not|n't) (the|my|what (this|i))( real| actual)? (problem|issue|question|point|cause|is about|am asking)"
    - '\b(used to|no longer) (get|see|have|hit)\b|\bunlike\b|\b(wrongly|falsely|mistakenly)\b'
  # The report asks what would happen, or proposes a check, and reports no fault of the reporter's own.
  prose_proposal:
    - '\b(before i (buy|order|install|upgrade|start|try|set)|what (would|will) happen|what happens (if|when)|if i were to|i (am|m) (planning|thinking|about to)|i plan to|just curious|in theory)\b'
    - "\\bi (can ?n?[o']?t|could ?n[o']t) find\\b|\\bhow (do|can|should) i (build|compile|disable)"
    - '\bfeature request|\btypo\b|\b(unit )?tests? (for|that (check|cover|simulate))|\b(add|provide|offer) (an? |some )?(\w+ )?(option|flag|check|warning|faq|section|hint|hook|callback)\b'
