"""Reads the pins of a pylock.toml, the lock format of PEP 751."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from noxrig.errors import StaleLock, UsageError
from noxrig.locks import markers
from noxrig.locks.lockfile import Pin
from noxrig.locks.spec import LockSpec
from noxrig.machine import uv
from noxrig.machine.indexes import as_url
from noxrig.project.declarations import Project, normalise
from noxrig.project.sources import git_url
from noxrig.system.text_files import read_toml

_MEMBERSHIP = re.compile(r"""["']([^"']*)["']\s+(not\s+)?in\s+(extras|dependency_groups)""")


def pins(owner: Project, file: Path, sources: Sequence[str], wanted: LockSpec) -> tuple[Pin, ...]:
    document = read_toml(file)
    if not str(document["lock-version"]).startswith("1."):
        raise StaleLock(f"noxrig does not know its lock-version, {document['lock-version']}")
    selected = {
        f"{kind}:{normalise(name.strip())}" for kind, _, name in (s.lower().partition(":") for s in sources)
    }
    selected |= {f"group:{normalise(name)}" for name in document.get("default-groups", ())}

    def decided(match: re.Match[str]) -> str:
        holds = f"{'extra' if match[3] == 'extras' else 'group'}:{normalise(match[1])}" in selected
        return f"python_version {'<' if holds == bool(match[2]) else '>='} '3'"

    entries = document.get("packages", ())
    found = []
    for entry in entries:
        name = normalise(entry["name"])
        marker = markers.simplify(_MEMBERSHIP.sub(decided, entry.get("marker", "")), wanted.python)
        if marker is None or name in wanted.local:
            continue
        if "directory" in entry:
            message = f"{file.name} takes {name} from a folder, but the job's requirements do not"
            raise UsageError(message, "list that folder under the job's `project`")
        files = [*entry.get("wheels", ()), *(entry[key] for key in ("sdist", "archive") if key in entry)]
        hashes = (
            f"sha256:{each['hashes']['sha256']}" for each in files if "sha256" in each.get("hashes", ())
        )
        via = [item.via for item in wanted.requirements if item.name == name]
        via += [
            normalise(o["name"])
            for o in entries
            if any(d.get("name") == entry["name"] for d in o.get("dependencies", ()))
        ]
        url, index = _url(owner, entry), entry.get("index")
        if not index and not url and (paths := [each["path"] for each in files if "url" not in each]):
            index = as_url(str(Path(paths[0]).parent), owner.folder)
        index = index if index and index.rstrip("/") != uv.default_index().rstrip("/") else None
        found.append(
            Pin(
                name,
                "" if url else entry["version"],
                marker,
                tuple(sorted(hashes)),
                tuple(dict.fromkeys(via)),
                url,
                index,
            )
        )
    return tuple(found)


def _url(owner: Project, entry: Mapping[str, Any]) -> str | None:
    place = entry.get("vcs") or entry.get("archive")
    if not place:
        return None
    fragment = f"#subdirectory={place['subdirectory']}" if place.get("subdirectory") else ""
    if "vcs" in entry:
        address = place.get("url") or as_url(place["path"], owner.folder)
        return f"{git_url(address)}@{place['commit-id']}{fragment}"
    return place["url"] + fragment if "url" in place else f"./{owner.near(place['path'])}"
