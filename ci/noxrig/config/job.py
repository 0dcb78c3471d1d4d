"""The settings of a job, and the parser for each of its keys."""

from __future__ import annotations

import posixpath
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum

from noxrig.config import shell_words
from noxrig.config.yaml_nodes import ODD_SPACE, Node, odd_space_error
from noxrig.errors import UsageError
from noxrig.machine.python_versions import Python


class Tier(str, Enum):
    PRESUBMIT = "presubmit"
    CONTINUOUS = "continuous"
    NIGHTLY = "nightly"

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

    @property
    def project_paths(self) -> tuple[str, ...]:
        return (".",) if self.project is None else self.project


def _pythons(node: Node) -> tuple[Python, ...]:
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
    if not re.fullmatch(r"(uv|poetry|pdm)\.lock|pylock(\.[^.]+)?\.toml", posixpath.basename(path)):
        hint = "name uv.lock, pylock.toml, poetry.lock or pdm.lock, or remove the key for noxrig's own locks"
        raise node.error(f"`{node.value}` is not a lock that noxrig can install from", hint)
    return path


def _words(node: Node) -> tuple[str, ...]:
    text = node.text().replace("\\\n", " ").strip()
    try:
        words = shell_words.split(text)
    except ValueError as error:
        raise node.error(f"cannot split `{text[:200]}`: {str(error).lower()}", "close the quote") from None
    if not words:
        raise node.error(f"`{node.key}` is empty", "give it a value, or remove the key")
    if words[0].startswith("-"):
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


def _service(name: str, node: Node) -> Service:
    keys = node.fields(["image", "env", "ready"])
    if "image" not in keys:
        raise node.error(f"the service `{name}` has no image", 'add `image: "postgres:17"`, for example')
    env = _variables(keys["env"]) if "env" in keys else {}
    return Service(name, keys["image"].text(), env, _words(keys["ready"]) if "ready" in keys else ())


KEYS: dict[str, Callable[[Node], object]] = {
    "python": _pythons,
    "project": _paths,
    "requirements": _paths,
    "lock": _lock,
    "command": lambda node: tuple(_words(item) for item in _filled(node)),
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
