"""Decides, from the call stack, whether a file that is being read counts for the running test or for all."""

from __future__ import annotations

import os
import re
from typing import Any

IGNORED, OWN, SHARED = range(3)
_STDLIB = (os.path.dirname(os.__file__) + os.sep, "<frozen ")
# They read sources and list folders to collect, measure or report, and no test depends on that.
_TOOLS = ("_pytest", "pytest_cov", "coverage", "xdist", "pluggy")
_BOOKKEEPERS = ("_noxrig.", "_pytest.cacheprovider", "coverage.sql", "coverage.data", "hypothesis.database")
_CACHES_FILES = ("gettext", "mimetypes", "zoneinfo")
_THIRD_PARTY = re.compile(r"[/\\](site|dist)-packages[/\\]").search


def classify(frame: Any, roots: tuple[str, ...], is_data: bool) -> int:
    """`frame` made the call. `is_data` is false for a Python file, and for a folder that is listed."""
    while frame:
        file, module = frame.f_code.co_filename, str(frame.f_globals.get("__name__"))
        package = module.partition(".")[0]
        if file.startswith(roots):
            return OWN
        if not file.startswith(_STDLIB) or _THIRD_PARTY(file):
            if module.startswith(_BOOKKEEPERS):
                return IGNORED
            if is_data:  # a library may keep what it read, as a template engine does
                return SHARED
            return IGNORED if package in _TOOLS else OWN
        if frame.f_code.co_name in ("get_code", "_fill_cache") and "importlib" in file:
            return IGNORED
        if package in _CACHES_FILES:
            return SHARED
        if not is_data and (package == "importlib" and "metadata" in file):
            return IGNORED
        frame = frame.f_back
    return OWN
