rules:
  python_unsupported:
    unless: '{network}'
    unless_line: '{solved}'
    cases:
      - match:
          - "(not|isn't)\\s+a\\s+supported\\s+wheel|(wheel|\\.whl) (is not|isn't) supported on (this|my) platform"
          - 'requires a different python:|requires python .* but the running python is'
          - "no wheels with a matching python|does ?n[o']t have a source distribution or wheel for the current"
          - 'the current python version .* does not satisfy python|python requirement .* is not compatible with some of the required'
          - '^your python: python|cannot install on python version'
        unless_line: 'link requires|skipping'
      - match:
          - '{no_release}\s+\W?{wheels_only}([^\w.-]|\.?$|\. )'
          - 'unable to find installation candidates for {wheels_only} '
        # A build such as +cu121 is on another index, whatever the interpreter.
        unless: '{no_release} \S*\+(cu|cpu|rocm)'
        unless_prose: '\b(typo|misspel|mistyp)'
      - match: '{no_release}'
        also: 'ignored the following versions that require a different python'
        also_prose: '\bpython ?[23]\.\d'
        unless: '{no_release} ([\w.-]+ \(from versions: none|\S*(nightly|dev))'
      - match: '{no_release} [\w.-]+( \(from versions: ?(none)?\)|$)|{no_release} .*\(from versions: ?(none)?\)'
        also_prose: '32[ -]?bit|python[^.\n]*(too (new|old)|unsupported|not (yet )?supported)|(works|installs|fine) (\w+ )?(on|with|under) (python|3\.\d)'
      - match_prose:
          - "(\\bno|(not|n't|cannot) find (any|a)) (matching |compatible |suitable )?(versions?|distributions?|releases?|wheels?) (\\w+ ){0,2}(of|for) {wheels_only}\\b"
          - "(could ?n[o']?t|can ?n?[o']?t) find a version that satisfies|no matching distribution"
          - '\bno (\w+ )?(wheels?|builds?|packages?) (\w+ ){0,2}for python ?3'
          - "\\b(pip3?|pipenv|poetry|installer) (\\w+ ){0,2}((can ?n?[o']?t|could ?n[o']?t|does ?n[o']t|fails to|unable to) (find|locate|see)|finds no|sees no) (any |a |the )?({wheels_only}([^\\w.-]|\\.( |$)|$)|versions?|releases?|wheels?)"
        also_prose: '\b(pip3?|pipenv|poetry|uv|install\w*)\b'
        also: '\b{wheels_only}\b'
        unless: '{no_release} \W?\w|{crash}'
      - match_prose: '{cannot_install}'
        also_prose: 'python ?3\.\d+\W+support|support (for )?python ?3|\b(no|without|any) (\w+ )?wheels?\b|\bwheels? (\w+ )?for python ?3|\bwheels?\b[^.\n]*\b(be|not|yet) (publish|release)|python.* too (new|old)|32[ -]?bit python'
        unless: '{crash}|error:'
      - match_prose: "(\\bnot|n't) (yet )?support python ?3\\.\\d"
        also_prose: "(can ?n[o']?t|can't|unable to|fails? to|won't) (be )?install"
        unless: '{crash}|error:'
      - match_prose: '{cannot_install}'
        fields: {python: untested}
        unless: '{crash}|error:'
    labels: [install]
    needs: [os, python]
    comment: |
      The installer found no build of that release for this interpreter. That happens when Python is newer or older than the release supports, is 32-bit, or runs on a platform that has no wheel.
      {%- if tested_python %} {{ product }} is tested on Python {{ tested_python | join(", ") }}
      {%- if python and python not in tested_python %}, and your report names Python {{ python }}{% endif %}.{% endif %}

      1. See what you are running: `python -c "import sys, sysconfig; print(sys.version, sysconfig.get_platform())"`. `win32` there means a 32-bit Python.
      2. Compare that with the release's wheels: `cp312` in a file's name means Python 3.12, and no other.
      3. Make a virtual environment with a 64-bit Python that has a wheel, run `python -m pip install --upgrade pip` in it, and install again.
    examples:
      - "ERROR: demo-1.0-cp39-cp39-win_amd64.whl is not a supported wheel on this platform."
      - "ERROR: Package 'demo' requires a different Python: 3.8.10 not in '>=3.10'"
      - "ERROR: No matching distribution found for jaxlib"
    counterexamples:
      - "ERROR: No matching distribution found for cv2"
      - |
        WARNING: Retrying after connection broken by 'ProxyError'
        ERROR: No matching distribution found for jaxlib
