"""Lists and hashes the files of a checkout that a cell may see."""

from __future__ import annotations

import hashlib
import marshal
import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from noxrig.errors import UsageError, did_you_mean
from noxrig.system import file_status, git, interrupts, revisions, state, storage
from noxrig.system.manifests import LINK, Manifest, Scope, entry, load_stat_cache, stamp
from noxrig.system.memo import once

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

NEVER = {".git", state.NAME, "__pycache__"}
CACHES = {
    *(".hg", ".svn", ".venv", ".tox", ".nox", ".eggs", ".hypothesis", "node_modules", "htmlcov"),
    *(".pytest_cache", ".mypy_cache", ".ruff_cache", ".coverage", ".DS_Store"),
}


class Checkout:
    """Each answer is cached. After writing to the checkout, call `memo.forget` on this object."""

    def __init__(self, root: Path, state_root: Path | None = None) -> None:
        self.root, self._state_root = root, state_root or root

    @once
    def outside(self, path: str) -> Checkout:
        """The files of a folder outside the root. Nothing is written there."""
        return Checkout((self.root / path).resolve(), self._state_root)

    @once
    def paths(self) -> list[str]:
        return sorted(dict.fromkeys(_listing(self.root, "")))

    @once
    def head(self) -> str | None:
        commit = revisions.head(self.root)
        return commit if commit and git.is_checkout(self.root) else None

    @once
    def uncommitted(self, commit: str, paths: tuple[str, ...]) -> list[str]:
        """Those of `paths` whose bytes are not the commit's."""
        return revisions.differing(self.root, commit, revisions.files_at(self.root, commit), paths)

    @once
    def git_version(self) -> str | None:
        return git.describe(self.root)

    def names_digest(self, folder: str) -> str:
        """Hashes the names in a folder, given with a final `/`. noxrig's own locks do not count."""
        start = folder.removeprefix("./")
        inside = (path for path in self.paths() if path.startswith(start) and "_lock_" not in path)
        return storage.digest(sorted({path[len(start) :].partition("/")[0] for path in inside}))

    def manifest(self, scope: Scope) -> Manifest:
        return self._hash(scope if scope.inputs else Scope())

    def _in_scope(self, scope: Scope) -> list[str]:
        paths = scope.select(self.paths())
        for glob in scope.inputs:
            listed = Scope((glob,)).select(paths)
            exact = (self.root / glob).exists()
            # Naming an ignored file adds it. So does naming a folder or a `**` that git lists nothing of.
            matches = [self.root / glob] if exact else [] if listed and "**" in glob else self.root.glob(glob)
            names = [
                path.relative_to(self.root).as_posix() for path in matches if not listed or path.is_file()
            ]
            if not listed and not names and not git.was_tracked_or_is_ignored(self.root, glob):
                hint = did_you_mean(glob, sorted(os.listdir(self.root)))
                raise UsageError(f"`inputs` names `{glob}`, which matches no file", hint)
            if names:
                paths = sorted({*paths, *(path for name in names for path in _everything(self.root, name))})
        return paths

    @once
    def _hash(self, scope: Scope) -> Manifest:
        store = state.hashes(self._state_root, storage.digest(scope, self.root)[:16])
        summary = store.with_suffix(".whole")
        # Where nothing has changed, one digest of all stamps says so. git lists the files meanwhile.
        tasks: list[Callable[[], Any]] = [partial(self._in_scope, scope), partial(self._unchanged, summary)]
        large = summary.exists() and summary.stat().st_size > 1 << 18
        paths, entries = interrupts.in_parallel(lambda task: task(), tasks, 2 if large else 1)
        if list(entries) == paths:
            return Manifest(entries)
        entries, stamps = self._hash_each(list(paths), store)
        if list(stamps) == paths:
            whole = {"paths": "\0".join(paths), "entries": "\0".join(entries.values())}
            storage.write_atomically(summary, marshal.dumps({**whole, "stamps": _digest(stamps.values())}))
        return Manifest(entries)

    def _unchanged(self, summary: Path) -> dict[str, str]:
        record = load_stat_cache(summary)
        paths, base = record.get("paths", "").split("\0"), os.path.join(self.root, "")
        with suppress(OSError):
            statuses = map(file_status.lstat, map(base.__add__, paths))
            if record and record["stamps"] == _digest(map(stamp, statuses)):
                return dict(zip(paths, record["entries"].split("\0"), strict=True))
        return {}

    def _hash_each(self, waiting: list[str], store: Path) -> tuple[dict[str, str], dict[str, Any]]:
        """Hashes each file, reusing stored hashes. Returns the entries and the reusable stamps."""
        started = time.time_ns()
        known, seen = load_stat_cache(store), {}
        entries: dict[str, str] = {}
        base = os.path.join(self.root, "")
        for path in waiting:  # grows, where a path leads to a folder
            try:
                status = file_status.lstat(full := base + path)
                target = self._inner_target(path) if stat.S_ISLNK(status.st_mode) else None
                if stat.S_ISLNK(status.st_mode) and not target:
                    status = file_status.stat(full)
                before = known.get(path)
                if before and before[0] == stamp(status):
                    seen[path], entries[path] = before, before[1]
                elif target or stat.S_ISREG(status.st_mode):
                    entries[path] = (
                        LINK + target if target else entry(status.st_mode, storage.file_digest(full))
                    )
                    if _settled(status, started):
                        seen[path] = stamp(status), entries[path]
                elif stat.S_ISDIR(status.st_mode):
                    waiting += self._beyond(path)
            except (FileNotFoundError, NotADirectoryError):
                continue  # tracked, but deleted
        if seen != known:
            storage.write_atomically(store, marshal.dumps(seen))
        return entries, {path: before[0] for path, before in seen.items()}

    def _inner_target(self, path: str) -> str | None:
        """Returns a link's relative target, or None if what it leads to is to be copied in its place."""
        if not file_status.KEEPS_LINKS:
            return None
        link = self.root / path
        target = Path(os.path.normpath(link.parent / os.readlink(link)))
        return os.path.relpath(target, link.parent) if target.is_relative_to(self.root) else None

    def _beyond(self, path: str) -> list[str]:
        """The files of a linked folder, or of a repository that was added with no `.gitmodules`."""
        if not file_status.is_link(self.root / path):
            return sorted(_in_repository(self.root / path, f"{path}/"))
        above = {self.root, *((self.root / parent).resolve() for parent in Path(path).parents)}
        if any(folder.is_relative_to((self.root / path).resolve()) for folder in above):
            return []  # a loop
        return sorted(_walk(self.root / path, f"{path}/", []))


def _digest(stamps: Iterable[Any]) -> bytes:
    return hashlib.sha256(marshal.dumps(list(stamps), 2)).digest()  # later versions depend on object identity


def _settled(status: file_status.Status, now: int) -> bool:
    """Whether the file is old enough that a further write would change its timestamp."""
    tick = 2_000_000_000 if status.st_ctime_ns % 1_000_000 == 0 else 20_000_000
    return 0 < status.st_ctime_ns < now - tick


def _listing(folder: Path, prefix: str) -> Iterable[str]:
    if not git.is_checkout(folder):
        return _walk(folder, prefix, [])
    skipped = [f"--exclude={name}" for name in (*NEVER, "*.noxrig-tmp")]
    paths = git.paths(folder, "ls-files", "--cached", "--others", "--exclude-standard", *skipped)
    # git names a submodule, or any other repository inside, and not its files.
    inner = {path for path in paths if path[-1] == "/"}
    if (folder / ".gitmodules").exists():
        staged = git.paths(folder, "ls-files", "--stage")
        inner.update(line.partition("\t")[2] for line in staged if line.startswith("160000"))
    if (folder / state.NAME).is_symlink():  # git lists one that was committed
        paths = [path for path in paths if path != state.NAME]
    found = [prefix + path for path in paths if path not in inner] if prefix or inner else paths
    for path in inner:
        found += _in_repository(folder / path, f"{prefix}{path.rstrip('/')}/")
    return found


def _in_repository(folder: Path, prefix: str) -> Iterable[str]:
    """Lists a submodule's files. One that was never checked out has none."""
    return _listing(folder, prefix) if (folder / ".git").exists() else ()


def _everything(root: Path, path: str) -> Iterator[str]:
    if file_status.is_link(root / path) or not (root / path).is_dir():
        yield path
    else:
        for name in set(os.listdir(root / path)) - NEVER:
            yield from _everything(root, f"{path}/{name}")


def _walk(folder: Path, prefix: str, rules: list[tuple[str, GitIgnoreSpec]]) -> Iterator[str]:
    """Outside git: the tree less what `.gitignore` files and the usual cache folders exclude."""
    # A source archive carries its repository's `.gitignore`, and on purpose some files that it names.
    if (folder / ".gitignore").is_file() and not (folder / "PKG-INFO").is_file():
        from pathspec import GitIgnoreSpec

        lines = (folder / ".gitignore").read_text(encoding="utf-8-sig", errors="replace").splitlines()
        rules = [(prefix, GitIgnoreSpec.from_lines(lines)), *rules]
    for item in list(os.scandir(folder)):
        is_folder = file_status.is_folder(item)
        path = prefix + item.name + ("/" if is_folder else "")
        verdicts = (spec.check_file(path[len(start) :]).include for start, spec in rules)
        if item.name in NEVER or item.name in CACHES or item.name.endswith(".noxrig-tmp"):
            continue
        if next((verdict for verdict in verdicts if verdict is not None), False):
            continue
        if not is_folder:
            yield path
        elif not os.path.exists(os.path.join(item.path, "pyvenv.cfg")):
            yield from _walk(Path(item.path), path, rules)
