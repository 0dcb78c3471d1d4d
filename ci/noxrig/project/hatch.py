"""Reads Hatch's environments: what each installs, from where, and the members of its workspace."""

import glob
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any
from urllib.parse import quote

from noxrig.system.text_files import table

_GROUPS = {"hatch-test": "test", "default": "dev"}


@dataclass(frozen=True)
class Member:
    path: str  # from the project's folder
    features: tuple[str, ...]


def group_of(environment: str) -> str:
    """The name by which a job selects an environment, as `group:NAME`."""
    return _GROUPS.get(environment, environment)


def environment(settings: Mapping[str, Any], name: str) -> dict[str, Any]:
    """An environment's settings, with those that it inherits. `settings` is [tool.hatch] or hatch.toml."""
    found: dict[str, Any] = {}
    seen = set()
    while name not in seen:
        seen.add(name)
        own = table(settings, "envs", name)
        shared = table(settings, "sources") if name == "default" else {}
        sources = {**shared, **table(own, "sources"), **table(found, "sources")}
        found = {**own, **found, **({"sources": sources} if sources else {})}
        if not (own.get("detached") or name.startswith("hatch-")):
            name = own.get("template", "default")
    return found


def requirements(env: Mapping[str, Any], folder: Path) -> list[str]:
    """What an environment installs beside the project's own dependencies and its dependency groups."""
    local = [Member("", tuple(env["features"]))] if env.get("features") else []
    return [
        *env.get("dependencies", ()),
        *env.get("extra-dependencies", ()),
        *(
            f"{{root:uri}}/{quote(each.path)}[{','.join(each.features)}]"
            for each in [*local, *members(env, folder)]
        ),
    ]


def scripts(env: object) -> Mapping[str, Any]:
    return table(env, "scripts")


def members(env: Mapping[str, Any], folder: Path) -> Iterator[Member]:
    workspace = table(env, "workspace")
    for entry in workspace.get("members", ()):
        fields = table(entry) or {"path": entry}
        pattern = str(fields.get("path")).replace("{root}/", "")
        for path in sorted(Path(found).as_posix() for found in glob.glob(pattern, root_dir=folder)):
            excluded = any(fnmatch(path, str(each)) for each in workspace.get("exclude", ()))
            if (folder / path / "pyproject.toml").is_file() and not excluded:
                yield Member(path, tuple(fields.get("features", ())))


def sources(env: Mapping[str, Any]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Yields each package's name with its source, in the keys that uv uses."""
    for name, entry in table(env, "sources").items():
        fields = table(entry) or {"path": entry}
        if "path" in fields:
            fields = {"path": f"{fields['path']}/{fields.get('subdirectory', '')}"}
        yield name, fields
