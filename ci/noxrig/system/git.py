"""Runs read-only git commands on a checkout."""

import os
import shutil
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path

from noxrig.errors import MachineError
from noxrig.system import storage

# A hook sets these for its own repository and its half-made commit.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")
# Or git would leave the files in a long path out of its lists.
_SETTINGS = ("-c", "core.longpaths=true") if os.name == "nt" else ()
_ENCODING = sys.getfilesystemencoding()


def _run(
    folder: Path, *arguments: str, feed: bytes = b"", index: Path | None = None
) -> subprocess.CompletedProcess[bytes]:
    """`index` is a file to use in place of the checkout's index."""
    env = {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
    env.update({"GIT_INDEX_FILE": str(index)} if index else {})
    apart = ["-c", "core.splitIndex=false", "-c", f"core.hooksPath={os.devnull}"] if index else []
    argv = ["git", "--no-optional-locks", *_SETTINGS, *apart, *arguments]
    return subprocess.run(argv, cwd=folder, env=env, input=feed, capture_output=True)


def attempt(folder: Path, *arguments: str) -> str | None:
    """The command's output, or None where it fails."""
    done = _run(folder, *arguments)
    return None if done.returncode else _text(done.stdout)


def output(folder: Path, *arguments: str, feed: bytes = b"", index: Path | None = None) -> str:
    return _text(raw_output(folder, *arguments, feed=feed, index=index))


def _text(data: bytes) -> str:
    """Not `os.fsdecode`, which on Windows raises for bytes that are not UTF-8."""
    return data.decode(_ENCODING, "surrogateescape").removesuffix("\n")


def raw_output(folder: Path, *arguments: str, feed: bytes = b"", index: Path | None = None) -> bytes:
    done = _run(folder, *arguments, feed=feed, index=index)
    if done.returncode:
        raise MachineError(f"`git {arguments[0]}` failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def paths(folder: Path, command: str, *arguments: str) -> list[str]:
    return output(folder, command, "-z", *arguments).split("\0")[:-1]


def is_checkout(folder: Path) -> bool:
    """Whether git tracks this folder. One that an outer repository ignores is outside git."""
    if not shutil.which("git"):
        return False
    if (folder / ".git").exists():
        return True
    outer = any((parent / ".git").exists() for parent in folder.parents)
    return outer and _run(folder, "check-ignore", "--quiet", ".").returncode == 1


def was_tracked_or_is_ignored(root: Path, glob: str) -> bool:
    """Whether an absent path was once tracked, or is ignored and so may yet be made."""
    if not is_checkout(root):
        return False
    ignored = attempt(root, "check-ignore", "--", glob, f"{glob}/")
    return bool(ignored or attempt(root, "log", "-1", "--format=%h", "--", glob))


def describe(root: Path) -> str | None:
    """Summarises what a version taken from git depends on: commit, tags, branch and edits."""
    commit = attempt(root, "rev-parse", "--verify", "--quiet", "HEAD") if is_checkout(root) else None
    if commit is None:
        return None
    described = output(root, "describe", "--tags", "--long", "--always")
    tags = output(root, "tag", "--merged", "HEAD", "--format=%(refname) %(objectname)")
    branch = attempt(root, "symbolic-ref", "--quiet", "HEAD")
    dirty = "-dirty" if output(root, "status", "--porcelain", "--untracked-files=no") else ""
    return f"{described}{dirty} ({storage.digest(commit, tags, branch)[:12]})"


def has_edits(root: Path) -> bool:
    """Whether the folder is in git, and differs from its commit."""
    return is_checkout(root) and bool(attempt(root, "status", "--porcelain", "."))


def prefix(root: Path) -> str:
    """The path from the top of the checkout down to `root`."""
    return output(root, "rev-parse", "--show-prefix")


def top_level(root: Path) -> Path:
    return Path(output(root, "rev-parse", "--show-toplevel"))


def add_work_tree(root: Path, top: Path, present: Collection[str]) -> None:
    """Makes `top` a work tree of the checkout's repository, with an index of its own.

    `present` names the files from `root` that were copied; the absence of others is no edit.
    """
    own, common = output(root, "rev-parse", "--git-dir", "--git-common-dir").splitlines()
    folder = storage.empty_folder(top / ".git")
    (folder / "commondir").write_bytes(os.fsencode((root / common).resolve()))
    shutil.copyfile(root / own / "HEAD", folder / "HEAD")
    for index in (*(root / own).glob("index"), *(root / own).glob("sharedindex.*")):
        shutil.copyfile(index, folder / index.name)
    start = prefix(root)
    checkout = top_level(root)
    absent = [
        path
        for path in paths(top, "ls-files")
        if not (path.startswith(start) and path[len(start) :] in present) and os.path.lexists(checkout / path)
    ]
    output(
        top, "update-index", "--skip-worktree", "-z", "--stdin", feed=os.fsencode("\0".join([*absent, ""]))
    )
