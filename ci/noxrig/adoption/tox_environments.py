"""Converts one tox environment to a job's settings, and lists what cannot be converted."""

import os
import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from noxrig.config.job import KEYS
from noxrig.config.yaml_nodes import Node
from noxrig.errors import UsageError
from noxrig.locks import requirements_file
from noxrig.machine.python_versions import Python
from noxrig.project.tox_ini import ToxFile, Untranslatable, substitute
from noxrig_bot import mask_secrets

_PYTHON = re.compile(r"(?:(pypy)|py|python|cpython|(?=\d\.))(?:(\d)\.?(\d*)(t?))?")
_CARRIED = "deps extras dependencygroups commands commandspre commandspost setenv passenv basepython base"
_CARRIED += " skipinstall package platform constraints"
# These ask for what noxrig always does, or change no result.
_NEEDLESS = "description labels allowlistexternals whitelistexternals wheelbuildenv envdir recreate download"
_NEEDLESS += " constrainpackagedeps usefrozenconstraints parallelshowoutput"
_INSTEAD = {
    "usedevelop": "the tests import the built wheel instead",
    "changedir": "commands start in the root, so the paths in them now lead from there",
}
# A word of a command that may be a path: no option, no module of `-m`, and no part of a substitution's name.
_PATH = re.compile(r"(?:(?<=\s)(?<!-m )|(?<=\{posargs:))[\w.][\w./-]*(?=[\s}]|$)")
_PLATFORMS = {"linux": "linux", "darwin": "macos", "win32": "windows"}


@dataclass(frozen=True)
class JobSettings:
    """A job's settings other than its Pythons and dependencies."""

    commands: tuple[str, ...]
    sources: tuple[str, ...]  # extra:NAME and group:NAME
    builds: bool
    env: tuple[tuple[str, str], ...]
    pass_env: tuple[str, ...]
    platforms: tuple[str, ...]


@dataclass(frozen=True)
class ToxEnv:
    job: str
    # None where tox would use the one that runs it.
    python: Python | None
    deps: tuple[str, ...]  # lines of a file in requirements/
    shape: JobSettings


class Reader:
    """Converts one environment. Raises Untranslatable if the job would test less than tox did."""

    def __init__(self, root: Path, tox: ToxFile, name: str) -> None:
        self.root, self.tox, self.name = root, tox, name
        self.keys = tox.keys(name)
        self.lost: list[str] = []

    def read(self) -> ToxEnv:
        factors = self.name.split("-")
        pythons = [factor for factor in (*factors, *self._words("basepython")) if _PYTHON.fullmatch(factor)]
        python = next(filter(None, map(_python, pythons)), None)
        job = re.sub(r"[^\w.-]|^\W", "", "-".join(f for f in factors if f not in pythons))[:50] or "test"
        for key in sorted(self.keys.keys() - {*_CARRIED.split(), *_NEEDLESS.split()}):
            if (value := " ".join(self._lines(key))).lower() not in ("", "false"):
                self._lose(key, value, _INSTEAD.get(key, "noxrig has no such setting"))
        sources = [f"extra:{name}" for name in self._words("extras")]
        sources += [f"group:{name}" for name in self._words("dependencygroups")]
        variables, passed = self._variables()
        wanted = "|".join(self._lines("platform"))
        shape = JobSettings(
            tuple(self._commands()),
            tuple(dict.fromkeys(sources)),
            self._builds(),
            tuple(variables.items()),
            tuple(dict.fromkeys([*self._words("passenv"), *passed])),
            tuple(
                ours for theirs, ours in _PLATFORMS.items() if theirs[:3] in wanted.replace("darwin", "dar")
            ),
        )
        return ToxEnv(job, python, tuple(dict.fromkeys(self._deps())), shape)

    def _lines(self, key: str) -> list[str]:
        return self.tox.lines(self.keys[key], key, self.name) if key in self.keys else []

    def _words(self, key: str) -> list[str]:
        return re.findall(r"[^\s,]+", " ".join(substitute(line, self.name) for line in self._lines(key)))

    def _lose(self, key: str, line: str, why: str) -> None:
        self.lost.append(f"[{self.keys[key]}] {key} `{mask_secrets(line)}`: {why}")

    def _builds(self) -> bool:
        off = [*self._words("skipinstall"), *self.tox.lines("tox", "skipsdist", "")]
        develops = "true" in map(str.lower, self._words("usedevelop"))
        skips = "true" in map(str.lower, off) or self._words("package") == ["skip"]
        return develops or not skips or any(re.match(r"(-e ?)?\.(\[|$)", d) for d in self._lines("deps"))

    def _variables(self) -> tuple[dict[str, str], list[str]]:
        variables, passed = {}, []
        for line in self._lines("setenv"):
            name, equals, value = map(str.strip, line.partition("="))
            try:
                if not (equals and re.fullmatch(r"\w+", name)):
                    raise Untranslatable("it sets no single variable")
                if re.fullmatch(rf"\{{env:{name}:?\}}", value):
                    passed.append(name)
                else:
                    variables[name] = self._substituted("setenv", line).partition("=")[2].strip()
            except Untranslatable as fault:
                self._lose("setenv", line, str(fault))
        return variables, passed

    def _substituted(self, key: str, line: str) -> str:
        text = substitute(line, self.name)
        if "{env:" in line:
            self._lose(key, line, "the variable's default stands in its place")
        return text

    def _commands(self) -> Iterator[str]:
        if not self._lines("commands"):
            raise Untranslatable("it has no commands")
        for key in ("commandspre", "commands", "commandspost"):
            for line in self._lines(key):
                if line.startswith("-"):
                    self._lose(key, line, "noxrig ignores no failure, so the command is left out")
                elif command := self._substituted(key, self._from_root(line)):
                    yield self._command(re.sub(r"^py\.test\b", "pytest", command))

    def _from_root(self, line: str) -> str:
        try:
            folder = " ".join(self._words("changedir"))
        except Untranslatable:
            return line

        def moved(word: re.Match[str]) -> str:
            path = posixpath.normpath(posixpath.join(folder, word[0]))
            there = (self.root / folder).is_dir() and os.path.exists(self.root / path)
            return path if folder and there else word[0]

        return _PATH.sub(moved, line)

    def _command(self, text: str) -> str:
        if re.match(r"(git|pre-commit|prek|check-manifest)\b", text):
            raise Untranslatable(f"`{text}` needs git, and a cell runs in a copy of the files")
        if re.match(r"(python\S* -\w*m |uv )?pip\S* install\b", text):
            raise Untranslatable(f"`{text}` installs what no lock holds; make it a requirement")
        if text.startswith("!"):
            raise Untranslatable(f"`{text}` is expected to fail")
        try:
            KEYS["command"](Node(text, self.tox.path, 0, "command"))
        except UsageError:
            raise Untranslatable(f"`{text}` is not one plain command") from None
        return shlex.join(shlex.split(text)) if "  " in text else text

    def _deps(self) -> Iterator[str]:
        lines = [*self._lines("deps"), *(f"-c {line}" for line in self._lines("constraints"))]
        for line in filter(None, (self._substituted("deps", line) for line in lines)):
            included = re.fullmatch(r"(?:-([rc])\s*|--(r|c)(?:equirement|onstraint)[=\s]+)(.+)", line)
            if own := re.fullmatch(r"(?:-e\s*)?\.(\[.*\])?", line):
                if own[1]:
                    self._lose("deps", line, "name its extras under `requirements`, as extra:NAME")
            elif included and (self.root / included[3]).is_file():
                path = posixpath.relpath(included[3].replace("\\", "/"), "requirements")
                yield f"-{included[1] or included[2]} {shlex.quote(path)}"
            elif included:
                self._lose("deps", line, "there is no such file in the project")
            elif re.match(r"--(pre|prefer-binary|no-binary|only-binary)\b", line) or _can_be_locked(line):
                yield line
            else:
                self._lose("deps", line, "only releases go into a lock; set an index as you would for pip")


def _can_be_locked(line: str) -> bool:
    try:
        requirements_file.check_hashable(requirements_file.wanted(line, "", ""))
    except UsageError:
        return False
    return True


def _python(factor: str) -> Python | None:
    match = _PYTHON.fullmatch(factor)
    assert match
    pypy, major, minor, threaded = match.groups()
    if not minor and not pypy and major != "2":
        return None
    try:
        return Python.parse(f"{pypy or ''}{major}.{minor}{threaded}")
    except UsageError:
        why = "names no version; write one such as pypy3.11" if pypy and not minor else "is older than 3.8"
        raise Untranslatable(f"its Python {why}") from None
