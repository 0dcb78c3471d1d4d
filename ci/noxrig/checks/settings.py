"""Reads the `checks` section of ci/rig.yaml."""

import doctest
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from noxrig.config import Config
from noxrig.config.job import read_size
from noxrig.config.yaml_nodes import Node
from noxrig.errors import did_you_mean


@dataclass(frozen=True)
class Patterns:
    """Path globs, as in .gitignore: the last match decides, and `!` negates."""

    globs: Sequence[str] = ()
    separator: str = "/"

    def __contains__(self, name: str) -> bool:
        for glob in reversed(self.globs):
            bare = glob.removeprefix("!").removeprefix("./").rstrip(self.separator).replace("**/", "*")
            if fnmatchcase(name, bare) or fnmatchcase(name, f"{bare}{self.separator}*"):
                return not glob.startswith("!")
        return False


@dataclass(frozen=True)
class Ban:
    """Packages that a job's locks, or a Bazel target, must not depend on."""

    job: str | None
    bazel: str | None
    packages: tuple[str, ...]
    line: int


@dataclass(frozen=True)
class Settings:
    """The checks' settings. Each field is named CHECK_KEY."""

    off: frozenset[str] = frozenset()
    base_branch: str | None = None
    files_ignore: Patterns = field(default_factory=Patterns)
    files_max_size: int = 1 << 20
    lint_format: bool = True
    lint_ignore: Patterns = field(default_factory=Patterns)
    api_ignore: Patterns = field(default_factory=Patterns)
    wheel_ignore: Patterns = field(default_factory=Patterns)
    wheel_max_size: int = 100 << 20
    doctests_ignore: Patterns = field(default_factory=Patterns)
    doctests_options: tuple[str, ...] | None = None
    doctests_setup: str = ""
    forbidden: tuple[Ban, ...] = ()


def _paths(node: Node) -> Patterns:
    return Patterns([text.replace("\\", "/") for text in node.texts()])


def _dotted(node: Node) -> Patterns:
    return Patterns(node.texts(), ".")


def _options(node: Node) -> tuple[str, ...]:
    known = [name.lower() for name in doctest.OPTIONFLAGS_BY_NAME]
    for item in node.items():
        if item.text().lower() not in known:
            raise item.error(f"doctest has no option `{item.value}`", did_you_mean(item.text(), known))
    return tuple(text.upper() for text in node.texts())


# In the order in which they run: the quickest first.
_KEYS: Mapping[str, Mapping[str, Callable[[Node], object]]] = {
    "base": {"branch": Node.text},
    "files": {"ignore": _paths, "max_size": read_size},
    "lint": {"format": Node.flag, "ignore": _paths},
    "locks": {},
    "forbidden": {},
    "api": {"ignore": _dotted},
    "wheel": {"ignore": _paths, "max_size": read_size},
    "doctests": {"ignore": _dotted, "options": _options, "setup": Node.text},
    "licenses": {},
}
NAMES = list(_KEYS)


def read(config: Config) -> Settings:
    section = config.sections.get("checks")
    values: dict[str, Any] = {}
    off = set()
    for name, node in (section.fields(NAMES) if section else {}).items():
        if isinstance(node.value, str):
            off.update([] if node.flag() else [name])
        elif name == "forbidden":
            entries = [node] if isinstance(node.value, dict) else node.items()
            values[name] = tuple(_ban(entry, config) for entry in entries)
        elif not _KEYS[name] and node.value:
            raise node.error(
                f"the check `{name}` has no settings", f"write `{name}: true` or `{name}: false`"
            )
        else:
            given = node.fields(list(_KEYS[name]))
            values.update({f"{name}_{key}": _KEYS[name][key](value) for key, value in given.items()})
    return Settings(frozenset(off), **values)


def _ban(node: Node, config: Config) -> Ban:
    keys = node.fields(["job", "bazel", "packages"]) if isinstance(node.value, dict) else {}
    if ("job" in keys) == ("bazel" in keys) or "packages" not in keys or not keys["packages"].items():
        hint = 'write `- {job: test, packages: ["nvidia-*"]}` or `- {bazel: //app, packages: ["@cuda"]}`'
        raise node.error("an entry of `forbidden` takes `packages`, and either `job` or `bazel`", hint)
    job, bazel = (keys[key].text() if key in keys else None for key in ("job", "bazel"))
    if job is not None and not config.named(job):
        raise keys["job"].error(f"there is no job `{job}`", did_you_mean(job, list(config.jobs)))
    return Ban(job, bazel, keys["packages"].texts(), node.line)
