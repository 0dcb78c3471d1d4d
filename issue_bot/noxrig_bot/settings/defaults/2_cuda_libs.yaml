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
    counterexamples:
      - |
        W dso_loader.cc:64] Could not load dynamic library 'libcudart.so.11.0'; dlerror: libcudart.so.11.0: cannot open shared object file
        KeyError: 'accuracy'
      - "ImportError: libGL.so.1: cannot open shared object file: No such file or directory"
