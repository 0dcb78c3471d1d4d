"""Rewrites the paths among the arguments after `--`, so that they point into the snapshot."""

import os
from collections.abc import Sequence
from pathlib import Path


def relative_to_start(words: Sequence[str], root: Path, cwd: str = "") -> list[str]:
    """Makes paths in the checkout relative to where commands start: the job's `cwd`, or else the root."""
    found = []
    for before, word in zip(["", *words], words, strict=False):
        path, colons, test = word.partition("::")
        if path and before not in ("-k", "-m") and os.path.exists(path):
            real = Path(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
            inside = Path(os.path.normpath(real)).is_relative_to(root)
            if inside and (os.path.isabs(path) or Path.cwd() != root / cwd):
                word = os.path.relpath(real, root / cwd) + colons + test
        found.append(word)
    return found
