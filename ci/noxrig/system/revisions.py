"""Reads commits and their files from git, submodules included, and leaves the checkout's index alone."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from noxrig.errors import UsageError
from noxrig.system import git

SUBMODULE = "160000"
_AS_THEY_ARE = ("--no-renames", "--ignore-submodules=none")


@dataclass(frozen=True)
class Blob:
    """A file as a commit holds it."""

    mode: str
    id: str
    # The submodule that holds it, as a path from the root with a slash after it; empty for the root's own.
    within: str = ""


def head(root: Path) -> str | None:
    """Returns the HEAD commit, reading .git directly where possible, since every run needs it."""
    folder = next((above / ".git" for above in (root, *root.parents) if (above / ".git").exists()), None)
    if folder is None:
        return None
    with suppress(OSError, ValueError):
        if folder.is_file():
            folder = folder.parent / folder.read_text("utf-8").removeprefix("gitdir:").strip()
        name = (folder / "HEAD").read_text("utf-8").strip()
        if not name.startswith("ref: "):
            return name
        if (folder / "commondir").is_file():
            folder = folder / (folder / "commondir").read_text("utf-8").strip()
        if (folder / name[5:]).is_file():
            if (found := (folder / name[5:]).read_text("utf-8").strip()).isalnum():
                return found
        elif not (folder / "reftable").exists():
            packed = (folder / "packed-refs").read_text("utf-8") if (folder / "packed-refs").is_file() else ""
            before, found, _ = packed.partition(f" {name[5:]}\n")
            return before.rpartition("\n")[2] if found else None
    return git.attempt(root, "rev-parse", "--verify", "--quiet", "HEAD") if git.is_checkout(root) else None


def exists(root: Path, commit: str) -> bool:
    return git.attempt(root, "cat-file", "-e", f"{commit}^{{commit}}") is not None


def files_at(root: Path, commit: str, within: str = "") -> dict[str, Blob]:
    """Returns the commit's files, by path from the root."""
    found: dict[str, Blob] = {}
    for line in git.paths(root / within, "ls-tree", "-r", commit):
        facts, _, path = line.partition("\t")
        mode, _, name = facts.split()
        found.update(expand(root, within + path, Blob(mode, name, within)))
    return found


def expand(root: Path, path: str, blob: Blob) -> dict[str, Blob]:
    """The file itself, or the files of a submodule that is checked out."""
    if blob.mode != SUBMODULE:
        return {path: blob}
    present = (root / path / ".git").exists() and exists(root / path, blob.id)
    return files_at(root, blob.id, f"{path}/") if present else {}


def between(root: Path, old: str, new: str) -> list[str]:
    """The paths that differ between two commits. A submodule is named as a whole."""
    return git.paths(root, "diff-tree", "-r", "--name-only", "--relative", *_AS_THEY_ARE, old, new)


def differing(root: Path, commit: str, committed: Mapping[str, Blob], paths: Iterable[str]) -> list[str]:
    """Those of `paths` whose bytes in the checkout are not the commit's. `committed` is its files."""
    start = 3 + len(git.prefix(root))
    # `git diff` would write the index, to refresh it.
    named = {line[start:] for line in git.paths(root, "status", "--porcelain", "-uno", *_AS_THEY_ARE, ".")}
    named.update(between(root, commit, "HEAD") if commit != head(root) else ())
    return [
        path
        for path in paths
        if path in named
        or path not in committed
        or (committed[path].within and not named.isdisjoint(p.as_posix() for p in Path(path).parents))
    ]


def resolve(root: Path, revision: str) -> str:
    commit = git.attempt(
        root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"
    )
    if commit is None:
        raise UsageError(f"git knows no commit `{revision}`", "fetch it first; a shallow clone may lack it")
    return commit


def fork_point(root: Path, revision: str) -> str:
    """The commit at which HEAD left this revision."""
    if not git.is_checkout(root):
        raise UsageError("there is no history to compare with, because this folder is not in git")
    commit = resolve(root, revision)
    return git.attempt(root, "merge-base", commit, "HEAD") or commit


def changed_paths(root: Path, commit: str) -> list[str]:
    """Paths from the root that differ from the commit, whether committed, edited, deleted or new."""
    # Not `git diff` against the work tree, which would write the index to refresh it.
    committed = git.paths(root, "diff", "--name-only", "--relative", *_AS_THEY_ARE, commit, "HEAD")
    start = len("XY ") + len(git.prefix(root))
    edited = git.paths(root, "status", "--porcelain", "--untracked-files=all", *_AS_THEY_ARE, ".")
    return list(dict.fromkeys([*committed, *(line[start:] for line in edited)]))
