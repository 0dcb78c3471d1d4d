"""Sets up what a run asks for before any of the project's code is imported. A `.pth` file loads it."""

from __future__ import annotations

import json
import os
from functools import partial
from typing import Any

from .patching import after_import


def _without_threshold(cmdline: Any) -> None:
    cmdline.should_fail_under = lambda *_, **__: False


def install() -> None:
    settings = json.loads(os.environ.get("NOXRIG_REPORTS", "{}"))
    if settings.get("partial"):
        after_import("coverage.cmdline", _without_threshold)
    if settings.get("debugger"):
        from . import debugger_input

        after_import("pdb", partial(debugger_input.connect, settings["notes"]))
    if settings.get("trace"):
        from . import trace_file

        if trace_file.current is None:  # Python may read a `.pth` file twice
            trace_file.start(settings["trace"], settings["notes"])
