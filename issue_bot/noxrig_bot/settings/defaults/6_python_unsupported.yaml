# No wheel for this interpreter. Not a network failure, a mistyped name, or an add-on with no build for the
# system.
terms:
  prose_installer: '\b(pip[3x]?|pipenv|poetry|uv|conda|install\w*|package manager)\b'
  prose_no_release:
    - "(\\bno|(not|n't) (any|a single|a|one)|\\bzero|\\bnone of the) (matching |compatible |suitable |available |installable |usable |such )*(versions?|distributions?|releases?|candidates?|wheels?|builds?)( (of|match|satisf|available|found|exist|listed|is|was|were|could|fit)|{prose_end})"
    - '{prose_cannot} (find|locate|see|get|resolve) (any |a |an |the )?(matching |compatible |suitable |single |installation )*(versions?|distributions?|releases?|candidates?|wheels?|match|anything)\b'
    - '\b(finds?|found|sees?|lists?|offers?|is|there''s) nothing (\w+ ){0,2}(to install|that matches|matching|suitable)|\b(finds?|found|lists?) nothing for|\bnothing (\w+ ){0,2}(matches|satisfies)'
    - "\\b(list of (\\w+ )?versions|versions? list) (\\w+ ){0,3}(empty|none)|\\bempty list of (\\w+ )?versions|\\bversions\\W+none|(package|it) (did|does) ?n[o']t (even )?exist"
  # Other reasons for an installer to find nothing.
  prose_other_install_fault:
    - '\b(prox(y|ies)|firewall|vpn|internet|network|connect\w*|tim(e|es|ed|ing)[ -]?outs?|ssl|tls|certificates?|dns|mirror|artifactory|nexus|(private|internal|company|extra|custom) (\w+ )?(index|registry|repo\w*)|index-url|air-?gapped)\b'
    - '\b(conflict\w*|satisf\w+ both|at the same time|together with|typo|misspel\w+|mistyp\w+|yanked|internal package|no version \d[\d.]*|hash(es)?|disk|space left|nightly|renamed|with (the|this|that) (fix|patch)|includes? (the|this|that)|rocm)\b'
    - '\b(compiles|builds|installs) (\w+ ){0,2}from (the )?(source|sdist)'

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
        unless_prose: '{prose_other_install_fault}|{prose_proposal}|{prose_set_aside}'
        unless: '{no_release} \W?\w|{crash}'
      - match_prose: '{cannot_install}'
        also_prose: 'python ?3\.\d+\W+support|support (for )?python ?3|\b(no|without|any) (\w+ )?wheels?\b|\bwheels? (\w+ )?for python ?3|\bwheels?\b[^.\n]*\b(be|not|yet) (publish|release)|python.* too (new|old)|32[ -]?bit python'
        unless_prose: '{prose_other_install_fault}'
        unless: '{crash}|error:'
      - match_prose: "(\\bnot|n't) (yet )?support python ?3\\.\\d"
        also_prose: "(can ?n[o']?t|can't|unable to|fails? to|won't) (be )?install"
        unless: '{crash}|error:'
      - match_prose: '{cannot_install}'
        fields: {python: untested}
        unless_prose: '{prose_other_install_fault}'
        unless: '{crash}|error:'
      # The error in the reporter's own words. A quoted traceback outranks those, so there must be none.
      - match_prose:
          - '\b(pip[3x]?|pipenv|poetry|uv|conda) ((says|claims|tells me|reports|just|simply|that|it) )*({prose_cannot} (find|locate|see)|finds no) {wheels_only}\b'
          - '{prose_installer}{prose_gap}{prose_no_release}|{prose_no_release}{prose_gap}\b(python|interpreter|3\.\d)'
        also_prose: '{prose_installer}'
        also:
          - '\b(install\w*|download\w*|add|for|of|requirement) \W?{wheels_only}([^\w.=+-]|\.( |$)|$)'
          - '\b{wheels_only}\b(?s:.*)\b(python ?[23]|3)\.\d|\bpython ?[23]\.\d(?s:.*)\b{wheels_only}\b'
          - '\b32[ -]?bit|\bfor (my|this|your|that) (version of )?(python|interpreter)|\bpython{prose_gap}\btoo (new|old|recent)'
          - '\b(with|on|under|to) (python ?)?3\.\d+{prose_gap}\b(works|worked|fine|installs)\b|\b(works|worked|fine|installs) (\w+ )?(with|on|under) (python ?)?3\.\d'
        unless_line: '{prose_set_aside}'
        unless_prose: '{prose_other_install_fault}|{prose_proposal}|\b(installs|installed) (fine|ok|successfully|without){prose_gap}\bbut\b|\bno (\w+ )?versions? (number|attribute|string|info|is (shown|printed|given))'
        unless: '{no_release} \W?\w|{crash}'
      - match_prose:
          - "(\\bwheel|\\.whl){prose_gap}(\\bunsupported|(not|n't) (a )?(supported|compatible)|incompatible) (wheel )?(on|for|with|by) (my|this|the|our|your) (platform|python|interpreter|system)|\\bunsupported wheel"
          - '{prose_installer}{prose_gap}\b(says?|said|tells?|telling|told|saying|refus\w+|because){prose_gap}\b(requires?|needs?|wants?) (a |an )?((different|older|newer|another|lower|higher) (version of )?python|python (below|under|before|older than|<))'
          - '{prose_installer}{prose_gap}\b(python|interpreter)( version)?( \(?[23]\.[\d.]+\)?)? (is |being |was )(too (new|old|recent)|unsupported|not (yet )?supported|outside|not in the)'
        also_prose: '{prose_failure}|\bturns? (\w+ ){1,3}down|\b(says|tells|telling|ignores|skips)\b'
        also: '\b(pip[3x]?|pipenv|poetry|uv|conda|installer)\b'
        unless_line: '{prose_set_aside}|warn'
        unless_prose: '{prose_other_install_fault}|{prose_proposal}|\b(installs|installed) (fine|ok|successfully|without)'
        unless: '{crash}'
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
      - "With 32-bit Python, pip can't find any release to install."
    counterexamples:
      - "ERROR: No matching distribution found for cv2"
      - |
        WARNING: Retrying after connection broken by 'ProxyError'
        ERROR: No matching distribution found for jaxlib
      - "Behind our proxy, pip finds no versions of jaxlib."
