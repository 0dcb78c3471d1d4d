"""Reads the entries of a poetry.lock."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from noxrig.locks import markers
from noxrig.locks.lockfile import Pin
from noxrig.locks.own_locks.entries import Entry, file_hashes
from noxrig.project import poetry
from noxrig.project.declarations import Project, normalise
from noxrig.project.sources import git_url, subdirectory
from noxrig.system.text_files import read_text, read_toml, table


def entries(owner: Project, file: Path) -> Iterator[Entry]:
    document = read_toml(file)
    writer = re.search(r"by Poetry (\d+)\.(\d+)", read_text(file).partition("\n")[0])
    extras_have_markers = writer is not None and (int(writer[1]), int(writer[2])) >= (2, 1)
    older_files = table(document, "metadata", "files")
    for fields in document["package"]:
        source = table(fields, "source")
        kind, url = source.get("type"), _url(owner, source)
        pin = Pin(
            normalise(fields["name"]),
            "" if url else fields["version"],
            _marker(fields),
            file_hashes(fields.get("files") or older_files.get(fields["name"], ())),
            url=url,
            index=source["url"] if kind == "legacy" else None,
        )
        revision = source.get("reference") if kind == "git" else None
        requires = _requires(fields, extras_have_markers)
        yield Entry(pin, fields["version"], kind == "directory", requires, revision)


def _url(owner: Project, source: Mapping[str, Any]) -> str | None:
    kind = source.get("type")
    if kind == "git":
        return f"{git_url(source['url'])}@{source['resolved_reference']}{subdirectory(source)}"
    if kind == "url":
        return f"{source['url']}{subdirectory(source)}"
    return f"./{owner.near(source['url'])}" if kind == "file" else None


def _marker(fields: Mapping[str, Any]) -> str:
    marker = fields.get("markers", "")
    if isinstance(marker, dict):  # by group; a group that is left out has it everywhere
        marker = markers.either(*(marker.get(group, "") for group in fields["groups"]))
    return poetry.marker({"python": fields.get("python-versions", "*"), "markers": marker})


def _requires(fields: Mapping[str, Any], extras_have_markers: bool) -> dict[str, list[str]]:
    """`extras` lists all that each extra adds, but `dependencies` has only what the project made use of."""
    dependencies = list(poetry.entries(table(fields, "dependencies")))
    requires = {"": [poetry.requirement(name, own) for name, own in dependencies if not own.get("optional")]}
    for extra, texts in table(fields, "extras").items():
        listed = {normalise(re.split(r"[^\w.-]", text)[0]): text for text in texts}
        locked = [(name, own) for name, own in dependencies if normalise(name) in listed]
        requires[normalise(extra)] = [poetry.requirement(*each) for each in locked]
        if extras_have_markers:  # so what has none must be pinned, if this extra is asked for
            unlocked = listed.keys() - {normalise(name) for name, _ in locked}
            requires[normalise(extra)] += [name for name in sorted(unlocked) if ";" not in listed[name]]
    return requires
