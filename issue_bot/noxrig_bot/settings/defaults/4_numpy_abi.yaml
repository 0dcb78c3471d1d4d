# A module compiled for another NumPy. Not the "size changed" warning, or a removed alias such as np.float.
terms:
  prose_numpy_api_change: '\b(alias(es)?|deprecat\w+|removed|attributes?|renamed|pickl\w+|np\.(float|int|bool|object)\w*|resolver|undefined symbol|glibcxx|cxx11|conflict\w*)\b'
  prose_abi: '\b(abi|version of (\w+''s |the )?c[ -]api|api (version|mismatch)|binar(y|ies)[ -](is |are )?(incompat\w*|not compat\w*|(is|are)n''t compat\w*))\b|(not|n''t) binary[ -]compat'

rules:
  numpy_abi:
    unless_line: '{solved}'
    cases:
      - match:
          - 'module (was )?compiled against (numpy c-)?a[pb]i version'
          - 'error:.*numpy\.\w+ (size changed|has the wrong size)'
          - '_array_api not found|numpy\._?core\.(_?multiarray(_umath)?|umath) failed to import'
          - 'compiled (using|with|against) numpy 1\.x\s+cannot\s+be\s+run'
        unless_line: 'warning:|filter'
        unless: 'dll load failed while importing _multiarray'
      # The same words are also a harmless RuntimeWarning.
      - match: 'numpy\.\w+ (size changed|has the wrong size)'
        unless: 'warning|filter'
      - match: 'failed to initialize numpy: (module compiled|_array_api)'
        also: 'numpy is not available'
      - match_prose:
          - '(built|compiled) (against|with|for|using) (an? )?(older|newer|different|another)( version of)? numpy'
          - '(built|compiled) (against|with|for|using) numpy 1\b'
          - 'numpy.* (abi|api version|c[ -]api|binary) (mismatch|incompatib|break)|binary incompatib.*numpy'
        also_prose: "import|crash|won't (load|start)"
        unless: '{crash}|warning'
      # The error in the reporter's own words. A quoted traceback outranks those, so there must be none.
      - match_prose:
          - '\b(built|compiled|linked) against {prose_word}{0,5}numpy'
          - '\b(modules?|wheels?|extensions?|binar(y|ies)|packages?|librar(y|ies)|it|something) {prose_word}{0,4}(built|compiled|made) (with|for|using|under) {prose_word}{0,2}(numpy ?[<v]?\d|(old(er)?|newer|different|another|earlier|later|wrong|previous) {prose_word}{0,3}numpy)'
          - '\b(built|compiled) (with|for|using|under|against) {prose_word}{0,2}1\.x\b'
          - '\b(re-?(compil|buil)\w+) {prose_word}{0,3}(for|against|with) {prose_word}{0,3}numpy'
          - '\bversion of numpy''s c[ -]api|\bnumpy{prose_gap}{prose_abi}|{prose_abi}{prose_gap}\bnumpy'
          - '\b(dtype|ndarray|ufunc)\b{prose_gap}\b(size (has |had )?changed|changed (its |in )?size|wrong size|struct\w*{prose_gap}\b(size|bytes)|size{prose_gap}\bheader)'
          - '\bsize of {prose_word}{0,2}(numpy\.)?(dtype|ndarray|ufunc){prose_gap}\b(changed|expect\w*|differ\w*|wrong|match)'
          - '\bmulti-?array{prose_gap}({prose_cannot} (be )?(import|load)|import (fail|error))|{prose_cannot} (import|load) {prose_word}{0,3}multi-?array|\barray[ _]api (is |was )?{prose_missing}{prose_end}'
        also_prose: '{prose_failure}'
        also: '{prose_startup}(?s:.*)\bnumpy|\bnumpy(?s:.*){prose_startup}'
        unless_line: '{prose_set_aside}'
        unless_prose:
          - '{prose_numpy_api_change}|{prose_proposal}|warn\w*|\bdll\b|\bmkl\b|\b(open)?blas\b'
          - '\b(same|matching|identical) (version of )?numpy|\b(it|everything|the import) (imports |loads )?(fine|works|succeeds|is fine)[,.]'
        unless: '{crash}'
    labels: [install]
    comment: |
      A compiled module was built for a different NumPy from the one that is installed. The traceback's last file shows which package that is, and `python -m pip show numpy` which NumPy you have.

      - If the module was built for NumPy 1.x and you have 2.x, upgrade that package, or run `python -m pip install "numpy<2"`.
      - If it was built for a newer NumPy than yours, run `python -m pip install --upgrade numpy`.
      - If you compiled it yourself, build it again in this environment.

      Then restart Python, or the notebook's kernel. A new virtual environment rules out a second copy of NumPy.
    examples:
      - "ValueError: numpy.dtype size changed, may indicate binary incompatibility. Expected 96 from C header, got 88"
      - "AttributeError: _ARRAY_API not found"
      - "The import raises an error saying scipy was compiled for a different version of NumPy."
    counterexamples:
      - "RuntimeWarning: numpy.ufunc size changed, may indicate binary incompatibility. Expected 192, got 216"
      - "AttributeError: module 'numpy' has no attribute 'object'"
      - "Loading an array made with numpy fails with a shape error."
