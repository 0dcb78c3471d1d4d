# A missing or mismatched CUDA library. Not the loader's warning in a report about something else, or on a
# machine with no GPU.
terms:
  prose_cuda_part:
    - '\b(lib)?(cudnn|cublas|cudart|cufft|curand|cusolver|cusparse|nccl|nvrtc|nvcuda)[\w.]*|\blib(cuda|device)\b[\w.]*'
    - '\b(cuda|gpu|nvidia|dnn)(''s)?( \d[\d.x]*)?( runtime| driver| toolkit| shared| dynamic| related)*[ -](librar(y|ies)|libs?|dlls?|\.?so files?|shared objects?)\b'
    - '\bcuda( \d[\d.x]*)? (runtime|drivers?)\b'
  prose_on_cpu:
    - '{gpu_unused}'
    - '\b(ends? up|stays?|runs?|running|lands?|happens?|trains?|goes|everything) (\w+ ){0,2}(on|to) (the |my )?(cpu|processor)\b|\bempty (\w+ )?(gpu|device) list|\b(skip\w*|lost|los(es|ing)|ignor\w+|refuses to (see|use)) (\w+ ){0,2}({gpu}|devices)|{gpu} (\w+ ){0,2}(skipped|gone|disappeared)|\b(zero|0) gpus?\b'
    - "({gpu}|\\bcard\\b){prose_gap}\\b(is|are) ?n[o']t (being )?used|\\bwithout (the|my) gpu|\\bno gpu (\\w+ )?(registered|appears)"
  prose_no_gpu: "{no_gpu}|\\bcpu[- ](only|machine)|\\b(amd|radeon|intel) (gpu|card|graphics)|(do ?n[o']t|not) (have|own) (an? |any )?(nvidia|graphics|video)"
  prose_building: '\b(bazel|cmake|configure|linker|link(ing)? (step|error|fail\w*)|headers?|(build|compil)\w* (\w+ ){0,2}from source|build script|makefile)\b|\w\.h\b'
  prose_not_loaded: '{prose_missing}{prose_end}|{prose_cannot} (find|locate|load|open)( (it|them)\b|[,.]| and\b)|\bnowhere\b'

rules:
  cuda_libs:
    unless_line: '{solved}'
    cases:
      # The loader's own errors stop the program.
      - match:
          - '(?-i:[A-Z]\w*(Error|Exception))\b.*({cuda_lib}.*({absent}|undefined symbol)|{absent}.*{cuda_lib})'
          - '(error while loading shared libraries|library not loaded|could not load library|could not locate):? .*{cuda_lib}'
          - '^\W*{cuda_lib}[.\d]*: cannot open shared'
          - 'importerror: {cuda_lib}|could not locate zlibwapi\.dll'
          - 'loaded runtime cudnn library.*\s+but\s+source|cudnn version incompatib|found cu\w+ version \d+, but \w+ was built against'
          - 'unable to load cu(dnn|blas|sparse|solver|fft|pti)\. is it installed'
          - 'dnn library is not found|libdevice not found at|(error|failed).*cannot find libdevice'
        unless_line: 'dlerror|dso_loader|warning|libnvinfer'
      - match: 'cuda driver version is insufficient|cudaerrorinsufficientdriver|nvidia driver on your system is too old'
        unless_line: 'warning'
        unless_prose: '{no_gpu}'
      # A warning counts only where the report is about it, or about a GPU that goes unused.
      - match: '{lib_warning}'
        also_title: '{cuda_lib}|{gpu_unused}|{lib_warning}|could not load dynamic library( [^''"]|\W*$)|(cuda|cudnn|gpu) (lib|dll)'
        unless: '{code_error}'
        unless_prose: '{no_gpu}|(suppress|silence|hide|disable|get rid of) (\w+ ){0,2}(warning|message|log)'
      - match: '{lib_warning}'
        also_prose: '{gpu_unused}'
        unless: '{crash}'
        unless_prose: '{no_gpu}'
      - match: '{lib_warning}'
        also: 'error.*(no (cuda )?gpus? (devices? )?(are |is )?(found|available)|gpu device not found|cannot assign a device|not enough gpu|failed to get convolution algorithm|not all the devices are available)|check failed:.*(cupti|cudnn|cublas|dso)'
        unless_prose: '{no_gpu}'
      - match: '{lib_warning}'
        also_prose:
          - '\b(cuda|cudnn|toolkit)\b.*\b(install|librar|set ?up|path)|\b(install\w*|set ?up)\b.*\b(cuda|cudnn|toolkit)\b'
          - '\b(my|our|have an?|has an?|got an?) (\w+ )?{gpu}|gpu (support|acceleration)|ld_library_path'
          - '\bcuda v?\d.* (with|and) (an? |my )?{gpu}'
        also_title: '{about_loading}|import|install|set ?up'
        unless: '{crash}'
        unless_prose: '{no_gpu}|{other_topic}'
      # The runtime and the driver are missing on every machine without a GPU. Any other library is not.
      - match: '{lib_warning}'
        also_prose: '{about_loading}'
        unless: '{crash}|cudart.*dlerror|ignore above cudart|could not find cuda drivers|(libcuda\.so|nvcuda\.dll).*dlerror'
        unless_line: 'cupti|libnvinfer|cannot dlopen some|configuration error|\b(fine|usual|expected|normal)\b'
        unless_prose: '{no_gpu}|{other_topic}'
      - match_prose:
          - '{cuda_lib}[\w.]*\W? (\w+ ){0,2}{absent}'
          - '({absent}|(look|ask|search)\w* for|wants|demands|insists on) (the |a |file |library )*\W?{cuda_lib}'
          - '{absent} (the |any |some |its )*(cuda|cudnn|cublas) (runtime |shared )?(librar|dll)|{absent} (the )?(cudnn|cublas|cudart)([,.;] | at | on |\.?$)'
          - '(loaded|runtime|installed) cudnn.*(but|whereas|while) .*(compiled|built) (with|against|for)'
        unless_line: 'warning|dynamic library|harmless|ignor|unrelated|\b(fine|usual|expected|normal)\b'
        unless: '{crash}|configuration error'
        unless_prose: '{no_gpu}'
      # The error in the reporter's own words. A quoted traceback outranks those, so there must be none.
      - match_prose:
          - '{prose_cannot_find} (the |a |an |any |some |one |several |certain |its |my |of |those |these |required |needed |right |shared |dynamic |library |file |called |named |version |v?\d[\d.]* )*\W?{prose_cuda_part}{prose_end}'
          - '{prose_cuda_part}\W? (\(\w[\w. ]*\) |v?\d[\d.]* |(librar\w+|libs?|dlls?|files?|it|that|which|needs?|is|are|was|were|as|being|seems?|appears?|to|be|still|reported|apparently|supposedly|all|also) )*(is ?|are |was ?)?{prose_missing}{prose_end}'
          - '{prose_cuda_part}{prose_gap}\b(each|them|those|these|all|none|dlls?|librar\w+) (of them |dll |one |as |are |is |were )*{prose_missing}'
          - '{prose_cuda_part} (version )?(\d[\d.]* )?(is |are |was |were |that it |which it |it )?{prose_not_loaded}|\b(load|open)ing (of )?(the )?{prose_cuda_part} (has )?fail'
          - '\bno (\w+ )?{prose_cuda_part} (\w+ ){0,2}(found|present|installed|available|on (this|my|the|your))'
          # It was built for one version, and finds another.
          - '\b((look|ask|search|hunt)\w* for|wants?|expects?|demands?|insists on|(tries|trying) to (load|open)) (the |a |an )?((old|older|newer|different|another) |(version |v)?\d[\d.]* )+(versions? |files? )?(of )?(the )?{prose_cuda_part}'
          - '\b((look|ask|search|hunt)\w* for|wants?|expects?|demands?|insists on|(tries|trying) to (load|open)) (the )?{prose_cuda_part} ?(version |v)?\d{prose_gap}\b(but|while|whereas|yet|only)\b'
          - '\b((look|ask|search)\w* for|wants?|expects?|demands?|insists on) (the )?cuda \d{prose_gap}\b(but|while|whereas|yet)\b{prose_gap}\d'
          - '{prose_cuda_part}{prose_gap}\b(look|ask|search)\w* for version \d'
          - '\bcudnn{prose_gap}\b(older|newer|lower|different|differs|(not|n''t) (match|the (one|same|version)))\b{prose_gap}\b(built|compiled|expect\w*|needs|requires)\b'
          - '\b(built|compiled) (with|against|for) cudnn{prose_gap}\b(but|while|whereas|yet)\b{prose_gap}\d'
          - '{prose_cuda_part} (version |library )*(mismatch|is (too old|incompatible|the wrong))|\b(wrong|incompatible|mismatch\w*) (version of )?(cudnn|cublas)\b'
          - '\bdriver (version )?(is |being |was )?(too old|insufficient|older than){prose_gap}\b(cuda|runtime)'
        also_prose: '{prose_failure}|{prose_on_cpu}'
        unless_line: '{prose_set_aside}|\b(usual|normal|ignor(e|able))\b'
        unless_prose:
          - '{prose_no_gpu}|{prose_building}|{prose_proposal}|tensorrt|nvinfer|\b(wrong (results?|values?|output)|incorrect|nan|accuracy|leaks?)\b'
          - '(suppress|silence|hide|mute|disable|turn off) (\w+ ){0,2}(warning|message|log|it\b|them)'
          - '{gpu} (is |are )?(still |being )?(used|works|busy)\b|\b(runs|trains|works) (fine |normally |happily )?on (the |my )?gpu'
        unless: '{crash}|configuration error'
      - match_prose: '\bmissing (\w+ )?(librar|dll)|\b(librar(y|ies)|dlls?) (\w+ ){0,2}{prose_missing}|{prose_cannot_find} (some |several |certain |the |of |a few )+(librar|dll)'
        also_prose: '{prose_on_cpu}'
        unless_line: '{prose_set_aside}'
        unless_prose: '{prose_no_gpu}|{prose_building}|{prose_proposal}|tensorrt|nvinfer|rocm|opencl|opengl|vulkan|metal|directml|android'
        unless: '{crash}'
    labels: [gpu, install]
    needs: [os, python, version, cuda]
    comment: |
      A CUDA library that the GPU build needs is missing, or is not the version that it was built for.
      {%- if tested_cuda %} {{ product }} is tested with CUDA {{ tested_cuda | join(", ") }}
      {%- if cuda and cuda not in tested_cuda %}, and your report names CUDA {{ cuda }}{% endif %}.{% endif %}

      1. Run `nvidia-smi`. If it fails, install NVIDIA's driver, which supplies `libcuda` and `nvcuda.dll`; in a container, pass `--gpus all`. The CUDA version that it prints is the newest that the driver can run, not the one that is installed.
      2. Install the CUDA toolkit and cuDNN in the versions that the message asks for. The number in a library's name has to match: a newer major version does not stand in for an older one.
      3. Put their folder first on {% if os == "windows" %}`PATH`{% elif os %}`LD_LIBRARY_PATH`{% else %}`LD_LIBRARY_PATH` (on Windows, `PATH`){% endif %}, ahead of any other copy, and start Python from a new shell.

      With no NVIDIA GPU, install the CPU build instead.
    examples:
      - "ImportError: libcusparse.so.12: cannot open shared object file: No such file or directory"
      - |
        Training falls back to the CPU.
        W dso_loader.cc:64] Could not load dynamic library 'cudnn64_8.dll'; dlerror: cudnn64_8.dll not found
      - "On startup it complains about missing CUDA DLLs, and my GPU isn't used."
    counterexamples:
      - |
        W dso_loader.cc:64] Could not load dynamic library 'libcudart.so.11.0'; dlerror: libcudart.so.11.0: cannot open shared object file
        KeyError: 'accuracy'
      - "ImportError: libGL.so.1: cannot open shared object file: No such file or directory"
      - "The wrapper lacks cuBLAS support for complex numbers, so my script fails."
