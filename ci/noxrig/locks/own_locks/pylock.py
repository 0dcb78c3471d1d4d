"""Reads a job's entries from a pylock.toml, the lock format of PEP 751."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from noxrig.errors import StaleLock, UsageError
from noxrig.locks import markers
from noxrig.locks.lockfile import Pin
from noxrig.locks.own_locks.entries import Entry
from noxrig.locks.spec import LockSpec
from noxrig.machine import uv
from noxrig.machine.indexes import as_url
from noxrig.project.declarations import Project, normalise
from noxrig.project.sources import git_url, subdirectory
from noxrig.system.text_files import read_toml, table

_MEMBERSHIP = re.compile(r"""["']([^"']*)["']\s+(not\s+)?in\s+(extras|dependency_groups)""")
_ALWAYS, _NEVER = "python_version >= '3'", "python_version < '3'"


def entries(
    owner: Project, file: Path, extras: Collection[str], groups: Collection[str], wanted: LockSpec
) -> Iterator[Entry]:
    document = read_toml(file)
    if not str(document["lock-version"]).startswith("1."):
        raise StaleLock(f"noxrig does not know its lock-version, {document['lock-version']}")
    selected = {
        "extras": extras,
        "dependency_groups": [*groups, *map(normalise, document.get("default-groups", ()))],
    }

    def decided(match: re.Match[str]) -> str:
        name, negated, collection = match.groups()
        return _ALWAYS if (normalise(name) in selected[collection]) != bool(negated) else _NEVER

    packages = document.get("packages", ())
    for fields in packages:
        name = normalise(fields["name"])
        marker = markers.simplify(_MEMBERSHIP.sub(decided, fields.get("marker", "")), wanted.python)
        if marker is None or name in wanted.local:
            continue
        if "directory" in fields:
            message = f"{file.name} takes {name} from a folder, but the job's requirements do not"
            raise UsageError(message, "list that folder under the job's `project`")
        via = [item.via for item in wanted.requirements if item.name == name]
        via += [normalise(other["name"]) for other in packages if _requires(other, name)]
        url = _url(owner, fields)
        pin = Pin(
            name,
            "" if url else fields["version"],
            marker,
            _hashes(fields),
            tuple(dict.fromkeys(via)),
            url,
            None if url else _index(owner, fields),
        )
        yield Entry(pin, fields.get("version", "0"), revision=table(fields, "vcs").get("requested-revision"))


def _requires(fields: Mapping[str, Any], name: str) -> bool:
    return any(normalise(each.get("name", "")) == name for each in fields.get("dependencies", ()))


def _files(fields: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    return [*fields.get("wheels", ()), *(fields[key] for key in ("sdist", "archive") if key in fields)]


def _hashes(fields: Mapping[str, Any]) -> tuple[str, ...]:
    found = (table(file, "hashes").items() for file in _files(fields))
    known = ("sha256", "sha384", "sha512")
    return tuple(sorted(f"{kind}:{value}" for pairs in found for kind, value in pairs if kind in known))


def _index(owner: Project, fields: Mapping[str, Any]) -> str | None:
    """None for uv's default index, whose files may come from the user's mirror of it."""
    if index := fields.get("index"):
        return None if index.rstrip("/") == uv.default_index().rstrip("/") else str(index)
    paths = [file["path"] for file in _files(fields) if "url" not in file]
    return as_url(str(Path(paths[0]).parent), owner.folder) if paths else None


def _url(owner: Project, fields: Mapping[str, Any]) -> str | None:
    if vcs := fields.get("vcs"):
        address = vcs.get("url") or as_url(vcs["path"], owner.folder)
        return f"{git_url(address)}@{vcs['commit-id']}{subdirectory(vcs)}"
    if archive := fields.get("archive"):
        if "url" in archive:
            return f"{archive['url']}{subdirectory(archive)}"
        return f"./{owner.near(archive['path'])}"
    return None
