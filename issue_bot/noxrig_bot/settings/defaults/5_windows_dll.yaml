rules:
  windows_dll:
    unless_line: '{solved}'
    cases:
      - match:
          - '^\W*dll load failed(:| while importing \w+:)|error.*dll\s+load\s+failed'
          - 'winerror (126|127|182|1114)\]|error loading ".*\.dll" or one of its dependencies'
          - 'could not find module .*\.dll.*or one of its dependencies|could not find the dll\(s\)'
        unless_line: '{denial}|warning|paging file|winerror 1455|页面文件|access is denied|application control policy'
      - match:
          - 'dll load fail|dynamic link library \(dll\) initialization routine failed'
          - '\b(msvc[pr]|vcruntime|vcomp|concrt|api-ms-win-crt)[\w-]*\.dll.*{absent}'
          - '{absent}.*\b(msvc[pr]|vcruntime|vcomp|concrt|api-ms-win-crt)[\w-]*\.dll'
        unless_line: '{denial}|warning'
        unless: '{code_error}|paging file|winerror 1455|页面文件|access is denied|application control policy'
      - match_prose:
          - '\bdll[ -](load(ing)?|import|init\w*)[ -](error|fail|problem)|\bdll error'
          - '\b(a|the|its|native|some) (\w+ )?dlls? (\w+ ){0,2}{absent}|{absent} (a|the|its|some) (\w+ )?dlls?\b'
          - '\.dll\W? or one of its dependencies'
          - '{absent}.*visual c\+\+ (\w+ )?(runtime|redistributable)'
        also_prose: '\bimport'
        unless_line: '{denial}|warning|cuda|cudnn'
        unless: '{crash}|paging file'
    labels: [install]
    comment: |
      Windows could not load a compiled module, or a DLL that the module depends on. The file that the message names is often there, and one of its dependencies is what is missing.

      1. Install the latest [Visual C++ Redistributable](https://aka.ms/vs/17/release/vc_redist.x64.exe) for x64, and restart Windows. An old copy also causes "initialization routine failed".
      2. Check that Python is 64-bit: `python -c "import struct; print(struct.calcsize('P') * 8)"` should print 64.
      3. Install {{ product }} in a new virtual environment, and import it there before anything else, so that no other package's copy of a DLL is found first.

      If it still fails, tell us your processor's model: a processor without AVX can give the same message.
    examples:
      - "ImportError: DLL load failed while importing _core: The specified module could not be found."
      - "It will not start because VCRUNTIME140_1.dll was not found."
    counterexamples:
      - "ImportError: DLL load failed while importing _core: The paging file is too small for this operation"
      - "W dso_loader.cc:64] Could not load dynamic library 'nvcuda.dll'; dlerror: nvcuda.dll not found"
