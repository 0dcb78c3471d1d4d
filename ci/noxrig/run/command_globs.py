"""Replaces each `{glob:PATTERN}` in a command with the paths that match it."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path

from noxrig.errors import ProjectError

_GLOB = re.compile(r"\{glob:(.+)\}", re.DOTALL)


def expand(argv: Sequence[str], folder: Path) -> list[str]:
    """`folder` is where the command starts."""
    words: list[str] = []
    for word in argv:
        found = _GLOB.fullmatch(word)
        words += _paths(found[1], folder) if found else [word]
    return words


def _paths(pattern: str, folder: Path) -> list[str]:
    paths = sorted(
        {path.replace(os.sep, "/") for path in glob.iglob(pattern, root_dir=folder, recursive=True)}
    )
    if not paths:  # without them, the command would do something else, and might pass
        raise ProjectError(
            f"no file matches `{{glob:{pattern}}}`",
            "write the pattern from the folder where the command starts",
        )
    return [f"./{path}" if path.startswith("-") else path for path in paths]
