"""Rewrites the paths among the arguments after `--`, so that they point into the snapshot."""

import os
from collections.abc import Sequence
from pathlib import Path


def from_root(words: Sequence[str], root: Path) -> list[str]:
    """Makes paths in the checkout relative to the root, which is where commands start."""
    found = []
    for before, word in zip(["", *words], words, strict=False):
        path, colons, test = word.partition("::")
        if path and before not in ("-k", "-m") and os.path.exists(path):
            real = Path(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
            inside = Path(os.path.normpath(real)).is_relative_to(root)
            if inside and (os.path.isabs(path) or Path.cwd() != root):
                word = os.path.relpath(real, root) + colons + test
        found.append(word)
    return found
