"""Recognises the temporary files that editors leave beside what they edit."""

import re

_NAMES = re.compile(
    r"""(?x)
    \..+\.sw[a-p]x? | \.sw[a-p] | .+\.swp | .+\.swx | 4913  # Vim, nano and Kate
    | .+~ | \#.+\# | \.\#.+ | flycheck_.+                   # backups, and Emacs
    | .+___jb_(tmp|old|bak)___ | \.subl\w+\.tmp             # JetBrains, Sublime Text
    | \.goutputstream-\w+ | \..+\.kate-swp | .+\.crswap | .+\.bck | .+\.vsctmp
    | .+\.\w+\.tmp(\.[\w.]+)? | sed\w{6} | \.DS_Store | .+\.noxrig-tmp
    """
)


def is_temporary(path: str) -> bool:
    return bool(_NAMES.fullmatch(path.replace("\\", "/").rpartition("/")[2]))
