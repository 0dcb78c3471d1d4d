"""Finds the folders that a Dockerfile copies. A checkout lists only files, which would lose empty ones."""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath

from noxrig.system import git
from noxrig.system.checkout import CACHES, NEVER


def parents(files: Collection[str]) -> set[str]:
    return {str(parent) for path in files for parent in PurePosixPath(path).parents}


def under(context: Path, named: Sequence[str], files: Collection[str]) -> Iterator[str]:
    """The named folders, and the empty ones inside them that are not ignored. `files` are those listed."""
    yield from named
    filled, in_git = parents(files), git.is_checkout(context)
    # All that is in a folder counts where that was named although git ignores it.
    for top in named:
        level, whole = [top], in_git and top != "." and bool(_ignored(context, [top]))
        while level:
            yield from (folder for folder in level if not os.listdir(context / folder))
            inner = [path for folder in level for path in _folders_in(context, folder)]
            doubtful = [] if whole else [path for path in inner if path not in filled]
            unwanted = {path for path in doubtful if _is_foreign(context / path, in_git)}
            unwanted |= _ignored(context, doubtful) if in_git else set()
            level = [path for path in inner if path not in unwanted]


def _folders_in(context: Path, folder: str) -> list[str]:
    with os.scandir(context / folder) as items:
        names = [item.name for item in items if item.is_dir(follow_symlinks=False) and item.name not in NEVER]
    return sorted(str(PurePosixPath(folder, name)) for name in names)


def _is_foreign(folder: Path, in_git: bool) -> bool:
    """Whether a folder, none of whose files are listed, is a tool's. Outside git, any with a file may be."""
    if folder.name in CACHES or any((folder / mark).exists() for mark in ("pyvenv.cfg", "CACHEDIR.TAG")):
        return True
    return not in_git and not all(path.is_dir() for path in folder.iterdir())


def _ignored(context: Path, folders: Sequence[str]) -> set[str]:
    found: set[str] = set()
    for start in range(0, len(folders), 200):
        asked = (f"./{folder}" for folder in folders[start : start + 200])
        said = git.attempt(context, "-c", "core.quotePath=false", "check-ignore", "--", *asked) or ""
        found.update(line.removeprefix("./") for line in said.splitlines())
    return found
