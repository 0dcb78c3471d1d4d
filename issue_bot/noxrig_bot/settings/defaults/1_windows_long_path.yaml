rules:
  windows_long_path:
    unless_line: '{solved}'
    cases:
      - match:
          - '(winerror|error) 206\b|file ?name or extension is too long|文件名或扩展名太长'
          - 'windows long path support|pathtoolongexception|fully qualified file name must be less than 260'
        # The same error number stands for a command line that is too long.
        unless: 'createprocess|_execute_child|command line is too long|subprocess\.(run|call|popen|check_)|(as|many) arguments'
      # Backslashes are not counted, since Python doubles them. Reporters shorten paths, so less will do for
      # a file that an installer was about to write.
      - match: '{no_such_path}(\\*[^''"\n\\]){225}'
      - match: '{no_such_path}(\\*[^''"\n\\]){130}'
        also: 'could not install packages|failed to (extract|install)|installing collected packages'
        unless_line: 'dist-info|egg-info|\.exe|requirements\S*\.txt'
      - match: '{no_such_path}'
        also_prose: '\b(max_path|260[ -]char|path([ -]length)? (limit|cap))'
        unless_line: 'dist-info|egg-info'
        unless_prose: "(\\bnot|n't|nothing) (\\w+ ){0,4}(max_path|260|path)|\\bshort"
      - match: 'error: could not create ''build\\[^''\n]{130}.*no such file'
      - match: '(unable to create file|cannot create directory|unable to create directory).*file ?name too long'
        fields: {os: [windows, missing]}
      - match_prose:
          - '(exceed|over|longer than|more than|past|hit|beyond)\w* (the |windows.? )*(max_path|2(60|55|56)[ -]char|(maximum )?path([ -]length)? (limit|cap))'
          - '(path|file ?name)s? (\w+ ){0,2}too long'
          - '(after|once|until) (\w+ ){1,3}(longpathsenabled|long paths)|(hint|say|suggest|mention|complain)\w* (\w+ ){0,4}long[ -]path support'
        also: '\bpip\b|install|extract|unpack|unzip|clon(e|ing)|build'
        unless: '{crash}|command line'
        fields: {os: windows}
    labels: [install]
    needs: [python]
    comment: |
      A file's path is longer than the 260 characters that Windows allows by default, so the file could not be written. Either of these mends it:

      1. Allow long paths. Run this in PowerShell as an administrator, restart Windows, and install again:
         ```powershell
         Set-ItemProperty HKLM:\SYSTEM\CurrentControlSet\Control\FileSystem LongPathsEnabled 1
         ```
         For git, also run `git config --global core.longpaths true`.
      2. Use shorter paths, which needs no administrator and also helps where long paths are already allowed: make an environment with `py -m venv C:\v`, set `TMP` to a short folder such as `C:\t`, and install there. The Microsoft Store's Python keeps its packages in an unusually deep folder.
    examples:
      - "OSError: [WinError 206] The filename or extension is too long: 'D:\\work\\venv\\Lib\\site-packages\\deep'"
      - "HINT: This error might have occurred since this system does not have Windows Long Path support enabled."
    counterexamples:
      - "OSError: [Errno 2] No such file or directory: 'C:\\Users\\ana\\requirements.txt'"
      - |
        hp, ht, pid, tid = _winapi.CreateProcess(executable, args,
        FileNotFoundError: [WinError 206] The filename or extension is too long
