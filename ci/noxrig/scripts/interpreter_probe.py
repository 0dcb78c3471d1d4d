"""Prints what sets this interpreter apart from others, as JSON."""

from __future__ import annotations

import json
import os
import platform
import sys
import sysconfig


def describe() -> dict[str, object]:
    threaded = bool(sysconfig.get_config_var("Py_GIL_DISABLED")) or "t" in getattr(sys, "abiflags", "")
    prefix = "pypy" if sys.implementation.name == "pypy" else ""
    system = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)
    libc = ""
    if sys.platform == "linux":
        try:
            libc = os.confstr("CS_GNU_LIBC_VERSION") or "musl"
        except (OSError, ValueError):
            libc = "musl"
    base = getattr(sys, "_base_executable", sys.executable)
    return {
        "name": f"{prefix}{sys.version_info[0]}.{sys.version_info[1]}{'t' if threaded else ''}",
        "executable": os.path.realpath(base),
        "version": platform.python_version(),
        "build": " ".join(sys.version.split()),
        "abi": sysconfig.get_config_var("EXT_SUFFIX") or "",
        "system": system,
        "machine": platform.machine(),
        "libc": libc,
        "compiler": sysconfig.get_config_var("CC") or "",
    }


if __name__ == "__main__":
    print(json.dumps(describe()))
