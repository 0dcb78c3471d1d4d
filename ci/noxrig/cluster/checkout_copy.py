"""Lists the files from which a worker makes its copy of a checkout, and reads that copy back by the list."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from noxrig.builds.project_files import files_of
from noxrig.cluster import git_copy
from noxrig.config import Cell
from noxrig.locks.naming import Target
from noxrig.project import uv_workspace
from noxrig.results import failed_tests
from noxrig.system import git, manifests, state, storage
from noxrig.system.checkout import Checkout
from noxrig.system.manifests import Manifest, Scope
from noxrig.workspace import Workspace

# Beside the copy: the files that go into its `.noxrig/`.
STATE = ".noxrig-state"


@dataclass
class Listing:
    """The files that one cell needs. The list is itself sent as a file, named `entry`."""

    entry: str = ""
    # Where each file's bytes are, by its manifest entry.
    sources: dict[str, Path | bytes] = field(default_factory=dict)

    def add(self, source: Path | bytes) -> str:
        if isinstance(source, bytes):
            entry = manifests.PLAIN + hashlib.sha256(source).hexdigest()
        else:
            entry = manifests.entry(source.stat().st_mode, storage.file_digest(source))
        self.sources[entry] = source
        return entry


def scope_of(workspace: Workspace, cell: Cell) -> Scope:
    """The cell's scope, with the local dependencies of every platform."""
    job = cell.job
    local = workspace.locks.spec(Target(workspace.locks.name(job, cell.python))).projects
    folders = [p for p in local if p not in job.project_paths and not workspace.projects.at(p).is_outside]
    return Scope(job.inputs and (*job.inputs, *folders), job.project_paths)


def listing_for(workspace: Workspace, cell: Cell, needed: Sequence[str]) -> Listing:
    """Lists the whole checkout, as its settings may lie anywhere, and all outside it that the cell uses."""
    root, checkout, locks = workspace.root, workspace.checkout, workspace.locks
    local = [
        workspace.projects.at(path) for path in locks.spec(Target(locks.name(cell.job, cell.python))).projects
    ]
    owners = [uv_workspace.root_of(project) for project in local]
    versioned = (files_of(checkout, project)[0].root for project in local if project.versioned_by_git)
    repositories = {git.top_level(folder) for folder in versioned if git.is_checkout(folder)}
    paths = {project.path for project in (*local, *owners) if project.is_outside}
    paths |= {
        Path(os.path.relpath(top, root)).as_posix() for top in repositories if not top.is_relative_to(root)
    }
    listed = {path: checkout.outside(path).manifest(Scope()).entries for path in sorted(paths)}
    own = {**checkout.manifest(Scope()).entries, **checkout.manifest(scope_of(workspace, cell)).entries}
    listed["."] = dict(sorted(own.items()))

    listing, files = Listing(), {}
    folders = {path: Path(os.path.normpath(root / path)) for path in listed}
    base = Path(os.path.commonpath(list(folders.values()))).parent
    for path, entries in listed.items():
        start, top = folders[path].relative_to(base).as_posix(), folders[path]
        for name, entry in entries.items():
            files[f"{start}/{name}"], listing.sources[entry] = entry, top / name
    for target in locks.targets([(cell.job, cell.python)]):  # git may ignore a lock
        lock = Path(os.path.normpath(root / target.path))
        if not target.is_state and lock.is_file() and lock.is_relative_to(base):
            files.setdefault(lock.relative_to(base).as_posix(), listing.add(lock))
    for top in repositories:
        for name, (known, source) in git_copy.files(top, root).items():
            entry = known or listing.add(source)
            files[(top / ".git" / name).relative_to(base).as_posix()], listing.sources[entry] = entry, source
    for file in _state_files(root, cell, needed):
        files[f"{STATE}/{file.relative_to(root / state.NAME).as_posix()}"] = listing.add(file)
    record = {"root": root.relative_to(base).as_posix(), "files": files, "head": checkout.head()}
    listing.entry = listing.add(
        json.dumps({**record, "listed": {k: list(v) for k, v in listed.items()}}).encode()
    )
    return listing


def _state_files(root: Path, cell: Cell, needed: Sequence[str]) -> Iterator[Path]:
    for folder in (state.examples(root, cell.id), *(state.outputs(root, name) for name in needed)):
        yield from storage.listing(folder).values()
    if (failed := root / state.NAME / state.CELLS / cell.id / failed_tests.NAME).is_file():
        yield failed


class CopiedCheckout(Checkout):
    """A worker's copy. Its files are those that the client listed, whatever git or ignore rules say here."""

    def __init__(self, root: Path, listing: Mapping[str, Any], path: str = ".") -> None:
        super().__init__(Path(os.path.normpath(root / path)), root)
        self._listing = listing
        self._outside = cache(lambda path: CopiedCheckout(root, listing, path))
        start = Path(os.path.normpath(Path(listing["root"], path))).as_posix()
        self._entries = {name: listing["files"][f"{start}/{name}"] for name in listing["listed"][path]}

    def outside(self, path: str) -> Checkout:
        return self._outside(path)

    def paths(self) -> list[str]:
        return list(self._entries)

    def head(self) -> str | None:
        head: str | None = self._listing["head"]
        return head

    def uncommitted(self, commit: str, paths: tuple[str, ...]) -> list[str]:
        """None, so that no file is kept for `why`, which does not run here."""
        return []

    def manifest(self, scope: Scope) -> Manifest:
        return Manifest({path: self._entries[path] for path in scope.select(self.paths())})
