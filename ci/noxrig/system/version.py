"""Identifies the running noxrig by its code, so that nothing a faulty version stored outlives its fix."""

import os
from functools import cache

__version__ = "0.2.0"
PACKAGES = ("noxrig", "noxrig_bot", "noxrig_licenses")


def build_id() -> str:
    return f"{__version__}+{code_digest()}"


@cache
def code_digest() -> str:
    import hashlib
    from importlib.util import find_spec

    found = hashlib.sha256()
    for spec in filter(None, map(find_spec, PACKAGES)):
        top = os.path.dirname(spec.origin or "")
        for folder, folders, names in os.walk(top):
            folders[:] = sorted(name for name in folders if name != "__pycache__")
            for path in sorted(os.path.join(folder, name) for name in names if name.endswith(".py")):
                with open(path, "rb", buffering=0) as file:
                    # The same on Windows, where git may have changed the line endings.
                    name, code = path[len(top) :].replace(os.sep, "/"), file.read().replace(b"\r\n", b"\n")
                found.update(os.fsencode(name) + b"\0" + code + b"\0")
    return found.hexdigest()[:16]
