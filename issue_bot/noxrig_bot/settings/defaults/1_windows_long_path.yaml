# A path over Windows' 260 characters. Not an ordinary missing file, or a command line that is too long.
terms:
  prose_path: '\b(paths?|pathnames?|file ?paths?|file ?names?|(folder|directory) names?|names of (\w+ ){1,3}(files|folders))\b'
  prose_writes_files: '\b(pip|conda|git|(un)?install\w*|upgrad\w+|extract\w*|unpack\w*|unzip\w*|clon\w+|check(ing|ed)? ?out|buil[dt]\w*|compil\w+|download\w*|sav(e|es|ing)|writ\w+|creat\w+|cop(y|ied)\w*)\b'
  prose_not_a_file_path: '(?-i:\bPATH\b)|\b(command[ -]?lines?|link(er)? command|arguments?|(path|environment) variable|%path%|setx|urls?|sockets?|truncat\w+|cut off|display\w*|tooltip|column|(size|rate|time|upload|memory) limit|[mg]i?b)\b'
  prose_path_is_fine: "(\\bnot|n't|nothing|nowhere|\\bno) {prose_word}{0,4}(too long|max_path|260|path[ -]length|long[ -]paths? (problem|issue))|(under|below|within) (the )?(\\w+ )?(limit|260|max)|paths? (is|are) (\\w+ )?short\\b"
  prose_too_long: '(\b(is|are|was|were|gets?|got|being|becomes?|became|be|nested) (\w+ ){0,2}(too|so|overly|excessively) (long|deep)( (that|for|on|and|to|so|when|in)\b|[.,;:!]|$)|\b(over|exceed\w*|beyond|past|above|longer than|more than|hit\w*) {prose_word}{0,4}(limit|maximum|max\b|length|2[56]\d|windows (allows|permits|can))|\b(2[6-9]\d|[3-9]\d\d)\+?[ -]char)'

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
        unless_prose: '{prose_not_a_file_path}|{prose_path_is_fine}'
        fields: {os: windows}
      # The error in the reporter's own words. A quoted traceback outranks those, so there must be none.
      - match_prose:
          - '{prose_path}{prose_gap}{prose_too_long}|{prose_path} too long|\blength of {prose_word}{0,4}{prose_path}'
          - '\b(files?|folders?|director(y|ies))\b{prose_gap}\b(names? {prose_word}{0,2}(too long|exceeds? {prose_word}{0,2}length)|nested too deep)'
          - '\b(too[ -]long|overlong|(overly|very|extremely|really) long|(2[6-9]\d|[3-9]\d\d)\+?[ -]char\w*( long)?) (\w+ )?({prose_path}|limit)'
          - '\bmax_path\b|\b(path|file ?name)([ -]length (limit|restriction|cap|error|problem|issue)| limit)|\b(maximum|max) (file )?path{prose_gap}\b(windows|260|exceed|limit)|\blimit\w* on (the )?(length of (a )?)?(file )?path'
          - '\b(until|after|once|unless|to|suggest\w*|by) (\w+ )?(enabl\w+|turn\w* on|switch\w* on|allow\w*) (\w+ ){0,2}long[ -](file )?(paths?|names)|\blong[ -]paths? (support )?{prose_word}{0,2}(disabled|off\b|(not|n''t) (be )?enabled)'
          - '\b(shorter|shallower) (\w+ )?(path|folder|directory|location){prose_gap}\b(works?|worked|fine|succeeds|helps|fix\w*|installs|builds)|\b(works?|worked|fine|succeeds|installs|builds) (\w+ ){0,3}(shorter|shallower) (\w+ )?(path|folder|directory|location)|\bpaths? (\w+ )?shorter'
        also_prose: '{prose_writes_files}(?s:.*){prose_failure}|{prose_failure}(?s:.*){prose_writes_files}'
        also: '\b(windows|win ?(7|8|10|11|32|64)?|powershell|microsoft store|store python|appdata|max_path|260)\b|\b[a-z]:\\'
        unless_line: '{prose_set_aside}'
        unless_prose:
          - '{prose_not_a_file_path}|{prose_path_is_fine}|{prose_proposal}'
          - 'long[ -]paths? (support )?(is |are )?already|already (\w+ ){1,2}long[ -]paths?|\b(permission|access is denied|antivirus)'
        unless: '{crash}'
        fields: {os: [windows, missing]}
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
      - "pip on Windows fails to unpack it, since some of the paths are too long."
    counterexamples:
      - "OSError: [Errno 2] No such file or directory: 'C:\\Users\\ana\\requirements.txt'"
      - |
        hp, ht, pid, tid = _winapi.CreateProcess(executable, args,
        FileNotFoundError: [WinError 206] The filename or extension is too long
      - "The installer fails on Windows because my PATH is too long for it to edit."
