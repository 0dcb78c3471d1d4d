"""Carries a job's outputs out of a snapshot, and into the snapshots of the jobs that need them."""

import hashlib
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path

from noxrig.system import storage
from noxrig.system.logs import Rewriter

# Reports, whose paths are made the checkout's. Any other file is carried byte for byte.
_TEXT = (".xml", ".json", ".html", ".txt", ".log", ".lcov", ".info", ".md")
_SQLITE = b"SQLite format 3\0"


def digest(folder: Path, root: Path) -> str:
    """Hashes outputs, less the checkout's path in those files where `rewrite` would change it."""
    return storage.digest({name: _digest(path, root) for name, path in storage.listing(folder).items()})


def _digest(path: Path, root: Path) -> str:
    rewriter, found = Rewriter({str(root): "\0"}), hashlib.sha256()
    with path.open("rb") as file:
        start = file.read(len(_SQLITE))
        if start == _SQLITE:
            import sqlite3

            with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(path)) as database:
                database.execute("SELECT version FROM coverage_schema")
                return storage.digest(rewriter.text("\n".join(database.iterdump())))
        if path.suffix not in _TEXT:
            return storage.file_digest(path)
        for block in chain([start], iter(lambda: file.read(1 << 18), b"")):
            found.update(rewriter.feed(block))
    found.update(rewriter.feed(b"", last=True))
    return found.hexdigest()


def collect(tree: Path, globs: Sequence[str], target: Path, replacements: Mapping[str, str]) -> None:
    for glob in globs:
        for match in [tree] if glob == "." else tree.glob(glob.removesuffix("/**") if glob != "**" else "*"):
            for path in storage.listing(match).values() if match.is_dir() else [match]:
                # A link may lead to any file of the caller's.
                if path.is_file() and path.resolve().is_relative_to(tree):
                    copy = target / path.relative_to(tree)
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(path, copy)
    rewrite(storage.listing(target).values(), replacements)


def rewrite(paths: Iterable[Path], replacements: Mapping[str, str], coverage_only: bool = False) -> None:
    rewriter = Rewriter(replacements)
    for path in paths:
        with path.open("rb") as file:
            start = file.read(len(_SQLITE))
        if start == _SQLITE:
            _rewrite_coverage(path, rewriter)
        elif path.suffix in _TEXT and not coverage_only:
            rewriter.copy(path, path)


def receive(source: Path, target: Path, root: Path, tree: Path) -> str:
    """Copies a needed cell's outputs, and returns the digest of what was copied."""
    storage.empty_folder(target)
    if source.is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True)
    received = digest(target, root)
    rewrite(storage.listing(target).values(), {f"{root}{os.sep}": f"{tree}{os.sep}"}, coverage_only=True)
    return received


def _rewrite_coverage(path: Path, rewriter: Rewriter) -> None:
    import sqlite3

    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(path)) as database, database:
        database.execute("SELECT version FROM coverage_schema")
        database.execute("PRAGMA secure_delete = ON")
        database.create_function("moved", 1, rewriter.text)
        database.execute("UPDATE OR IGNORE file SET path = moved(path)")
