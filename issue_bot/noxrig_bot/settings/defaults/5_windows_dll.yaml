# A DLL or Visual C++ runtime that does not load. Not a small paging file, or the CUDA loader's warning.
terms:
  prose_vc_runtime: '\b((msvc[pr]|vcruntime|vcomp|concrt)\d[\w.]*|api-ms-win-[\w.-]*|(visual (studio )?c\+\+|vc\+\+|msvc|vc)( \d{4})?[ _-](runtime|redist\w*))'
  prose_other_dll_fault: '\b((loads?|loaded) (fine|ok)|and loads|licen[cs]e|download link|wrong (folder|path)|pag(e|ing)[ -]?file|virtual memory|anti-?virus|defender|quarantin\w+|blocked|access (is )?denied|permission|in use|locked|policy|unsigned|linker|unresolved|exports?|uninstall\w*)\b'
  prose_dll: '\b(dlls?|dynamic[ -]link librar\w+)\b'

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
        unless_prose: '{prose_other_dll_fault}|{prose_proposal}|{prose_set_aside}'
      # The error in the reporter's own words. A quoted traceback outranks those, so there must be none.
      - match_prose:
          - '{prose_cannot_find} {prose_word}{0,4}(\w+\.)?{prose_dll}|\bloading {prose_word}{0,3}{prose_dll} (has )?fail'
          - '{prose_dll}\W? {prose_word}{0,7}(is ?)?({prose_missing}{prose_end}|{prose_cannot} (be )?(load|initiali[sz]))'
          - '\b(import{prose_gap}{prose_failure}|complain\w*|importerror){prose_gap}\b(about|with|on|over|while|mention\w*|concerning|due to) (a|an|some|one of \w+) (\w+ )?{prose_dll}|\bdll[ -](load\w*|init\w*)'
          - '{prose_vc_runtime}{prose_gap}({prose_missing}|{prose_cannot_find} it\b)|({prose_cannot_find}|\b(tells|asks|says|wants) (me )?to install) {prose_word}{0,3}{prose_vc_runtime}'
          - '\bspecified (module|procedure) {prose_word}{0,2}{prose_missing}|\binitiali[sz]ation routine|\bvalid win32 app{prose_gap}\bimport|\bimport{prose_gap}\bvalid win32 app|\b(win)?error (code )?(126|1114)\b'
        also_prose: '{prose_failure}|\bimport'
        also: '{prose_startup}'
        unless_line: '{prose_set_aside}|{denial}|{prose_cuda_part}|\bno (missing )?dll|(not|n''t) (a|the|about an?) (missing )?dll'
        unless_prose: '{prose_other_dll_fault}|{prose_proposal}|{prose_building}|\bwarn\w*'
        unless: '{crash}'
        fields: {os: [windows, missing]}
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
      - "The app doesn't start, saying that the VC++ runtime is not installed."
    counterexamples:
      - "ImportError: DLL load failed while importing _core: The paging file is too small for this operation"
      - "W dso_loader.cc:64] Could not load dynamic library 'nvcuda.dll'; dlerror: nvcuda.dll not found"
      - "The plugin DLL loads fine but the model file is missing, so startup fails."
