"""Keeps the counter-examples that Hypothesis finds for each cell, so that the next run tries them first."""

import shutil
from pathlib import Path

from noxrig.system import storage

STORAGE = ".hypothesis"


def names(kept: Path) -> list[str]:
    """Lists the saved examples. Hypothesis names each after its test and its value."""
    return list(storage.listing(kept))


def restore(kept: Path, tree: Path) -> None:
    if kept.is_dir():
        shutil.copytree(kept, tree / STORAGE / "examples", dirs_exist_ok=True)


def keep(tree: Path, kept: Path) -> None:
    """Saves the snapshot's examples, and deletes those that Hypothesis found to pass now."""
    found = storage.listing(tree / STORAGE / "examples")
    for name, path in found.items():
        if path.resolve().is_relative_to(tree) and not (kept / name).exists():
            storage.write_atomically(kept / name, path.read_bytes())
    for name in set(names(kept)) - set(found) if (tree / STORAGE / "examples").is_dir() else ():
        (kept / name).unlink()
