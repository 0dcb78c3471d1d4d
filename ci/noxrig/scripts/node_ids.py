"""Names pytest's tests in the same way in every run."""

from __future__ import annotations

import hashlib
import os
from typing import Any

_files: dict[tuple[Any, str], str] = {}


def from_cwd(config: Any, nodeid: str) -> str:
    """Makes a node id relative to the working folder, on any version of pytest."""
    path, sign, rest = str(nodeid).partition("::")
    if (config, path) not in _files:
        root = getattr(config, "rootpath", None) or config.rootdir
        relative = os.path.relpath(os.path.join(root, path), config.invocation_params.dir)
        _files[config, path] = relative.replace(os.sep, "/")
    return _files[config, path] + sign + rest


def key_of(name: str) -> str:
    """Stands for an id in what is stored, since a parameter may be a secret or of any length."""
    return hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:20]


def without_parameters(name: str) -> str:
    path, sign, rest = name.partition("::")
    return path + sign + rest.partition("[")[0]
