"""The settings of a job, and the parser for each of its keys."""

from __future__ import annotations

import posixpath
import re
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum

from noxrig.config import shell_words
from noxrig.config.yaml_nodes import ODD_SPACE, Node, odd_space_error
from noxrig.errors import UsageError
from noxrig.machine.python_versions import Python

NO_LOCK = "none"
MAX_SPLIT = 256
# As the first word of a command, this has its exit status ignored, as in tox and make.
IGNORE_STATUS = "-"
# `{args}` or `{args:DEFAULT}` in a command.
_ARGS = re.compile(r"\{args(?::((?:[^{}]|\{[^{}]*\})*))?\}")


class Tier(str, Enum):
    PRESUBMIT = "presubmit"
    CONTINUOUS = "continuous"
    NIGHTLY = "nightly"
    MANUAL = "manual"

    def includes(self, other: Tier) -> bool:
        return list(Tier).index(other) <= list(Tier).index(self)


class Device(str, Enum):
    CPU = "cpu"
    GPU = "gpu"


class ExecutorKind(str, Enum):
    HOST = "host"
    DOCKER = "docker"


class Resolution(str, Enum):
    HIGHEST = "highest"
    LOWEST = "lowest"


class Platform(str, Enum):
    LINUX = "linux"
    MACOS = "macos"
    WINDOWS = "windows"


def this_platform() -> str:
    return {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)


@dataclass(frozen=True)
class Service:
    name: str
    image: str
    env: Mapping[str, str] = field(hash=False)
    ready: tuple[str, ...]


@dataclass(frozen=True)
class Job:
    """A job's settings. Where `project` or `requirements` is None, noxrig chooses."""

    name: str
    python: tuple[Python, ...] = ()
    project: tuple[str, ...] | None = None
    requirements: tuple[str, ...] | None = None
    lock: str | None = None
    command: tuple[tuple[str, ...], ...] = (("pytest",),)
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    junit: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict, hash=False)
    pass_env: tuple[str, ...] = ()
    volatile_env: tuple[str, ...] = ()
    cache: bool = True
    platforms: tuple[Platform, ...] = ()
    runs_on: tuple[Platform, ...] = ()
    timeout: float | None = None
    retries: int = 0
    device: Device = Device.CPU
    optional: bool = False
    executor: ExecutorKind = ExecutorKind.HOST
    image: str | None = None
    network: bool = False
    memory: int | None = None
    tier: Tier = Tier.PRESUBMIT
    resolution: Resolution = Resolution.HIGHEST
    needs: tuple[str, ...] = ()
    services: tuple[Service, ...] = ()
    with_: tuple[str, ...] = ()
    args: bool = True
    allow_failure: bool = False
    in_place: bool = False
    cwd: str = ""
    description: str = ""
    split: int = 1
    # For one combination of a matrix: the name of each axis and of its value.
    matrix: tuple[tuple[str, str], ...] = ()
    # The Pythons that `exclude` takes from a job that runs on all those installed.
    excluded: tuple[Python, ...] = ()
    # `name` and `needs` as the file has them, before matrices are expanded.
    declared_as: str = ""
    declared_needs: tuple[str, ...] = ()
    with_line: int = field(default=0, compare=False)
    names_command: bool = field(default=False, compare=False)

    @property
    def declared_name(self) -> str:
        return self.declared_as or self.name

    @property
    def own_lock(self) -> str | None:
        """The project's own lock, if `lock` names one."""
        return self.lock if self.is_locked else None

    @property
    def is_locked(self) -> bool:
        return self.lock != NO_LOCK

    @property
    def shares(self) -> Sequence[int]:
        """The `share` of each of its cells on one Python."""
        return range(1, self.split + 1) if self.split > 1 else [0]

    def share_name(self, share: int) -> str:
        return f"{self.name}-{share}of{self.split}" if share else self.name

    def admits(self, python: Python) -> bool:
        return python in self.python if self.python else python not in self.excluded

    def commands(self, arguments: Sequence[str] = ()) -> list[list[str]]:
        """The commands, with the arguments in place of each `{args}`, or else at the very end."""
        return [argv for argv, _ in self.steps(arguments)]

    def steps(self, arguments: Sequence[str] = ()) -> list[tuple[list[str], bool]]:
        """Each of `commands`, and whether its exit status is ignored."""
        has_place = any(_ARGS.search(word) for words in self.command for word in words)
        found = []
        for words in self.command:
            if argv := [each for word in unmarked(words) for each in _with_args(word, arguments)]:
                found.append((argv, words[0] == IGNORE_STATUS))
        if not has_place:
            found[-1][0].extend(arguments)
        return found

    @property
    def project_paths(self) -> tuple[str, ...]:
        return (".",) if self.project is None else self.project


def unmarked(words: Sequence[str]) -> Sequence[str]:
    """A command without its leading `-`, if it has one."""
    return words[1:] if words and words[0] == IGNORE_STATUS else words


def _with_args(word: str, arguments: Sequence[str]) -> list[str]:
    """Inside a longer word, as in `sh -c "pytest {args}"`, the arguments are quoted for a shell."""
    if whole := _ARGS.fullmatch(word):
        try:
            return list(arguments) or shell_words.split(whole[1] or "")
        except ValueError:  # a lone quote is then meant as it stands
            return [whole[1]]
    return [_ARGS.sub(lambda found: shlex.join(arguments) or found[1] or "", word)]


def read_pythons(node: Node) -> tuple[Python, ...]:
    found = []
    for item in _filled(node):
        text = item.text()
        try:
            found.append(Python.parse(text))
        except UsageError as error:
            raise item.error(error.message, error.hint) from None
    return tuple(dict.fromkeys(found))


def _platforms(node: Node) -> tuple[Platform, ...]:
    return tuple(dict.fromkeys(item.choice(Platform) for item in _filled(node)))


def _filled(node: Node) -> list[Node]:
    if not node.items():
        raise node.error(f"`{node.key}` is empty", "give it a value, or remove the key")
    return node.items()


def read_path(node: Node) -> str:
    path = posixpath.normpath(node.text().strip().replace("\\", "/"))
    if path.partition("/")[0] in ("", "..") or re.match(r"\w:/", path):
        raise node.error(f"`{node.value}` is outside the project", "write a path from the project's root")
    return path


def _paths(node: Node) -> tuple[str, ...]:
    return tuple(dict.fromkeys(read_path(item) for item in node.items()))


def _globs(node: Node) -> tuple[str, ...]:
    """Reads globs. pathlib takes `**` only as a whole path part, so `**.xml` becomes `**/*.xml`."""

    def plain(part: str) -> str:
        deep = "**/" if part.startswith("**") else ""
        return part if part == "**" else deep + re.sub(r"\*+", "*", part)

    return tuple("/".join(map(plain, path.split("/"))) for path in _paths(node))


def _lock(node: Node) -> str | None:
    if node.value is None:
        return None
    path = posixpath.normpath(node.text().strip().replace("\\", "/"))
    if path.lower() == NO_LOCK:
        return NO_LOCK
    if not re.fullmatch(r"(uv|poetry|pdm)\.lock|pylock(\.[^.]+)?\.toml", posixpath.basename(path)):
        hint = "write uv.lock, pylock.toml, poetry.lock, pdm.lock or none, or remove the key"
        raise node.error(f"`{node.value}` is not a lock that noxrig can install from", hint)
    return path


def _command(node: Node) -> tuple[str, ...]:
    if isinstance(node.value, list):
        hint = 'to ignore a command\'s exit status, quote it with its dash: `- "- coverage erase"`'
        raise node.error(f"`{node.key}` has a list inside its list", hint)
    return _words(node, may_be_marked=True)


def _words(node: Node, may_be_marked: bool = False) -> tuple[str, ...]:
    text = node.text().replace("\\\n", " ").strip()
    try:
        words = shell_words.split(text)
    except ValueError as error:
        raise node.error(f"cannot split `{text[:200]}`: {str(error).lower()}", "close the quote") from None
    if not (argv := unmarked(words) if may_be_marked else words):
        raise node.error(f"`{node.key}` is empty", "give it a value, or remove the key")
    if argv[0].startswith("-"):
        hint = "each item is a whole command: write `command: pytest -x`, not `[pytest, -x]`"
        raise node.error(f"`{text[:200]}` is an option, not a command", hint)
    # Passed on as arguments, these would let a command that was meant to run be left out in silence.
    unquoted = re.sub(r""""(?:\\.|[^"\\])*"|'[^']*'""", "x", text, flags=re.S)
    if "\n" in unquoted or {"&&", "||", "|", ">", ">>"} & set(unquoted.split()):
        hint = 'write a list with one command to an item, or `sh -c "…"`'
        raise node.error(f"`{node.key}` runs with no shell, so it cannot chain or redirect commands", hint)
    # Inside an argument it may be meant. In the program's name or before an option it cannot be.
    if odd := re.search(rf"^[^ \t]*?({ODD_SPACE})|({ODD_SPACE})-", unquoted):
        raise odd_space_error(node.path, node.line, odd[1] or odd[2])
    return tuple(words)


def _variables(node: Node) -> dict[str, str]:
    for name, item in node.mapping().items():
        if not re.fullmatch(r"[^=\s\0]+", name):
            raise item.error(f"`{name}` cannot name a variable", "write `env: {NAME: value}`")
    return {name: "" if item.value is None else item.text() for name, item in node.mapping().items()}


def read_size(node: Node) -> int:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([kmgt]?)(?:i?b?)", node.text().strip().lower())
    if not match or not float(match[1]):
        raise node.error(f"`{node.value}` is not a size", f"write `{node.key}: 512m` or `{node.key}: 8g`")
    return int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))


def _split(node: Node) -> int:
    count = 1 if node.value is None else node.count()
    if not 1 <= count <= MAX_SPLIT:
        raise node.error(f"`split` cannot be {count}", f"give a number of cells from 1 to {MAX_SPLIT}")
    return count


def _service(name: str, node: Node) -> Service:
    keys = node.fields(["image", "env", "ready"])
    if "image" not in keys:
        raise node.error(f"the service `{name}` has no image", 'add `image: "postgres:17"`, for example')
    env = _variables(keys["env"]) if "env" in keys else {}
    return Service(name, keys["image"].text(), env, _words(keys["ready"]) if "ready" in keys else ())


KEYS: dict[str, Callable[[Node], object]] = {
    "python": read_pythons,
    "project": _paths,
    "requirements": _paths,
    "with": lambda node: tuple(text.strip() for text in node.texts()),
    "lock": _lock,
    "args": Node.flag,
    "allow_failure": Node.flag,
    "in_place": Node.flag,
    "cwd": lambda node: "" if node.value is None else read_path(node),
    "description": lambda node: " ".join(" ".join(node.texts()).split()),
    "command": lambda node: tuple(map(_command, _filled(node))),
    "inputs": _globs,
    "outputs": _globs,
    "junit": _globs,
    "env": _variables,
    "pass_env": Node.texts,
    "volatile_env": Node.texts,
    "cache": Node.flag,
    "platforms": _platforms,
    "runs_on": _platforms,
    "timeout": lambda node: None if node.value is None else node.seconds(),
    "retries": Node.count,
    "split": _split,
    "device": lambda node: node.choice(Device),
    "optional": Node.flag,
    "executor": lambda node: node.choice(ExecutorKind),
    "image": lambda node: None if node.value is None else node.text(),
    "network": Node.flag,
    "memory": lambda node: None if node.value is None else read_size(node),
    "tier": lambda node: node.choice(Tier),
    "resolution": lambda node: node.choice(Resolution),
    "needs": Node.texts,
    "services": lambda node: tuple(_service(name, item) for name, item in node.mapping().items()),
}
