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
    counterexamples:
      - "RuntimeWarning: numpy.ufunc size changed, may indicate binary incompatibility. Expected 192, got 216"
      - "AttributeError: module 'numpy' has no attribute 'object'"
