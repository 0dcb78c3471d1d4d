"""Lists the files of a copy of a git repository, for a project that takes its version from git."""

import os
import re
from pathlib import Path

from noxrig.system import git
from noxrig.system.checkout import Checkout
from noxrig.system.manifests import Scope

# The settings that decide how the repository is read. The others may hold a password, and stay behind.
_SETTINGS = (
    "core.autocrlf core.eol core.filemode core.symlinks core.ignorecase extensions.objectformat".split()
)
_OBJECTS = re.compile(r"[0-9a-f]{2}/[0-9a-f]+|pack/pack-\w+\.(pack|idx)")


def files(top: Path, state_root: Path) -> dict[str, tuple[str | None, Path | bytes]]:
    """Each file's manifest entry, where it is known, and its bytes, by its path in `.git/`.

    Objects never change, so after the first time only those of new commits are sent.
    """
    own, common = (
        top / path for path in git.output(top, "rev-parse", "--git-dir", "--git-common-dir").splitlines()
    )
    found: dict[str, tuple[str | None, Path | bytes]] = {}
    borrowed = re.findall(r"(?m)^alternate: (.+)", git.output(top, "count-objects", "--verbose"))
    for folder in (common / "objects", *map(Path, borrowed)):
        entries = _Objects(folder, state_root).manifest(Scope()).entries
        found.update({f"objects/{name}": (entry, folder / name) for name, entry in entries.items()})
    for path in filter(Path.is_file, (own / "index", *own.glob("sharedindex.*"), common / "shallow")):
        found[path.name] = None, path.read_bytes()
    branch = git.attempt(top, "symbolic-ref", "--quiet", "HEAD")
    values = {name: git.attempt(top, "config", "--get", name) for name in _SETTINGS}
    values["core.repositoryformatversion"] = "1"
    texts = {
        "HEAD": f"ref: {branch}" if branch else git.output(top, "rev-parse", "HEAD"),
        "packed-refs": git.output(
            top, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags"
        ),
        "config": "\n".join(
            f"[{name.replace('.', '] ')} = {value}" for name, value in values.items() if value
        ),
        # git needs these folders, and an empty one is not sent.
        "refs/.keep": "",
        "objects/.keep": "",
    }
    return found | {name: (None, os.fsencode(text and f"{text}\n")) for name, text in texts.items()}


class _Objects(Checkout):
    """A repository's objects, whose hashes are remembered as those of a checkout's files are."""

    def paths(self) -> list[str]:
        names = (path.relative_to(self.root).as_posix() for path in self.root.glob("*/*"))
        return sorted(filter(_OBJECTS.fullmatch, names))
