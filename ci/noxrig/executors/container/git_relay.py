"""Runs a container build's git commands on the host, so that images need neither git nor the repository."""

import json
import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from noxrig import scripts
from noxrig.system import storage
from noxrig.system.processes import Command

# What the tools that take a version or a list of files from git ask.
_QUESTIONS = """
    --version version archive cat-file check-attr check-ignore describe diff diff-files diff-index
    for-each-ref log ls-files ls-tree merge-base name-rev rev-list rev-parse shortlog show show-ref status
""".split()
# These can write too. Each is answered with no name, or with a word that makes it list.
_SUBCOMMANDS = {"remote": "get-url", "submodule": "status"}
_LISTS_REFS = "--contains --no-contains --merged --no-merged --points-at --list -l".split()
_WRITES = re.compile(r"--(set-up|edit|remove-|rename-)|-[eu]")
_REFUSED = ("--output", "--exec", "--remote=", "--no-index", "--ext-diff", "--file", "--unset", "--delete")


def work_tree(cwd: Path, top: Path) -> Path | None:
    """Finds the git work tree below `top` that contains `cwd`."""
    above = (path for path in (cwd, *cwd.parents) if top in path.parents)
    return next((path for path in above if (path / ".git/commondir").is_file()), None)


class GitRelay:
    def __init__(self, folder: Path, tree: Path, python: str) -> None:
        """`tree` is the checkout, or a work tree that shares its repository."""
        self._tree = tree.resolve()
        self._env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        if (lent := tree / ".git/commondir").is_file():  # read now, since the build can write there
            self._env |= {"GIT_DIR": str(lent.parent), "GIT_WORK_TREE": str(tree)}
            self._env["GIT_COMMON_DIR"] = os.fsdecode(lent.read_bytes())
        self._folder = storage.empty_folder(folder)
        (folder / "bin").mkdir()
        (folder / "bin/git").write_text(
            f"#!{python} -IS\n{scripts.source('container_git')}", encoding="utf-8"
        )
        (folder / "bin/git").chmod(0o755)

    def offered_to(self, command: Command) -> Command:
        return replace(command, env={**command.env, "PATH": f"{self._folder / 'bin'}:{command.env['PATH']}"})

    def serve(self) -> None:
        for asked in list(self._folder.glob("*.asked")):
            request = json.loads(asked.read_bytes())
            asked.unlink()
            status, out, error = self._answer(Path(request["cwd"]), request["argv"], request["input"])
            head = f"{status} {len(error)}\n".encode()
            storage.write_atomically(asked.with_suffix(".answer"), head + error + out)

    def _answer(self, cwd: Path, argv: Sequence[str], feed: str) -> tuple[int, bytes, bytes]:
        cwd, question = _split(cwd, list(argv))
        if not cwd.resolve().is_relative_to(self._tree) or not cwd.is_dir():
            return 128, b"", b"fatal: not a git repository\n"
        if not only_reads(question):
            said = f"fatal: a build in a container may only read from git: git {' '.join(question)}\n"
            return 128, b"", os.fsencode(said)
        git = ["git", "-c", "log.showSignature=false", "--no-pager", *question]
        done = subprocess.run(git, cwd=cwd, env=self._env, input=os.fsencode(feed), capture_output=True)
        return done.returncode, done.stdout, done.stderr


def _split(cwd: Path, argv: list[str]) -> tuple[Path, list[str]]:
    """Separates git's global options from its subcommand. Only `-C` is obeyed."""
    while argv and argv[0].startswith("-") and argv[0] != "--version":
        option = argv.pop(0)
        if option in ("-C", "-c", "--git-dir", "--work-tree") and argv:
            value = argv.pop(0)
            cwd = cwd / value if option == "-C" else cwd
    return cwd, argv


def only_reads(question: Sequence[str]) -> bool:
    if not question or any(word.startswith(_REFUSED) or word in ("-o", "-d", "-D") for word in question):
        return False
    verb, *rest = question
    names = [word for word in rest if not word.startswith("-")]
    if verb in _QUESTIONS:
        return verb != "archive" or not any(word.startswith("-o") for word in rest)
    if any(map(_WRITES.match, rest)):
        return False
    if verb in ("symbolic-ref", "config"):
        return len(names) <= 1 and names != ["edit"]
    if verb in _SUBCOMMANDS:
        return not names or names[0] == _SUBCOMMANDS[verb]
    return verb in ("branch", "tag") and (
        not names or any(word.partition("=")[0] in _LISTS_REFS for word in rest)
    )
