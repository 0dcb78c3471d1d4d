"""Reads the entries of a pdm.lock."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from noxrig.locks.lockfile import Pin
from noxrig.locks.own_locks.entries import Entry, file_hashes
from noxrig.locks.spec import LockSpec
from noxrig.project import poetry
from noxrig.project.declarations import Project, normalise
from noxrig.project.sources import git_url, subdirectory
from noxrig.system.text_files import read_toml, table

_URL_OF_REQUIREMENT = re.compile(r"\s*@ .*?(?= ;|$)")
_NAME_OF_EDITABLE = re.compile(r"-e \S*[#&]egg=([\w.-]+(?:\[.*?\])?)\S*")


def entries(owner: Project, file: Path, wanted: LockSpec) -> list[Entry]:
    document = read_toml(file)
    older_files = table(document, "metadata", "files")
    found: dict[tuple[str, str], Entry] = {}
    # A release has one table of its own, and one more for each set of its extras.
    for fields in sorted(document.get("package", ()), key=lambda fields: "extras" in fields):
        name, version, url = normalise(fields["name"]), fields.get("version", "0"), _url(owner, fields)
        marker = poetry.marker(
            {"python": fields.get("requires_python", "*"), "markers": fields.get("marker", "")}
        )
        hashes = file_hashes(fields.get("files") or older_files.get(f"{fields['name']} {version}", ()))
        # The lock does not say which index served it.
        index = None if url else wanted.index_of(name, "")
        entry = Entry(
            Pin(name, "" if url else version, marker, hashes, url=url, index=index),
            version,
            is_folder=url is not None and url.startswith(".") and not (owner.root / url).is_file(),
            revision=fields.get("ref", "") if "git" in fields else None,
        )
        requires = found.setdefault((name, version), entry).requires
        for extra in fields.get("extras", [""]):
            requires.setdefault(normalise(extra), []).extend(map(_by_name, fields.get("dependencies", ())))
    return list(found.values())


def _url(owner: Project, fields: Mapping[str, Any]) -> str | None:
    if "git" in fields:
        return f"{git_url(fields['git'])}@{fields['revision']}{subdirectory(fields)}"
    place = fields.get("path") or fields.get("url", "")
    if "path" in fields or "${PROJECT_ROOT}" in place:
        return f"./{owner.near(re.sub(r'.*[$][{]PROJECT_ROOT[}]', '.', place))}"
    return place or None


def _by_name(requirement: str) -> str:
    """Drops a requirement's URL, which the entry of that name has."""
    return _URL_OF_REQUIREMENT.sub("", _NAME_OF_EDITABLE.sub(r"\1", requirement))
