"""Reads poetry.lock and pdm.lock, and follows their dependency graph from a job's requirements."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from noxrig.errors import StaleLock, UsageError
from noxrig.locks import markers, requirements_file
from noxrig.locks.lockfile import Pin
from noxrig.locks.requirements_file import Dependency
from noxrig.locks.spec import LockSpec, applying
from noxrig.project import poetry
from noxrig.project.declarations import Project, normalise
from noxrig.project.sources import git_url
from noxrig.system.text_files import read_toml, table


@dataclass(eq=False)
class _Package:
    pin: Pin  # its marker says where this release is the one to use
    version: str
    is_folder: bool
    # Its requirements, by the extra that adds them; under "" are those that it always has.
    requires: dict[str, list[str]] = field(default_factory=dict)


def pins(owner: Project, file: Path, sources: Sequence[str], wanted: LockSpec) -> tuple[Pin, ...]:
    document = read_toml(file)
    is_pdm = "lock_version" in table(document, "metadata")
    packages: dict[str, list[_Package]] = {}
    for package in (_of_pdm if is_pdm else _of_poetry)(owner, document):
        packages.setdefault(package.pin.name, []).append(package)
    extras = frozenset(
        normalise(source[6:].strip()) for source in sources if source.lower().startswith("extra:")
    )
    reached: dict[_Package, tuple[list[str], list[str]]] = {}  # the markers, and who requires it
    followed: dict[tuple[_Package, str], list[str]] = {}
    waiting = list(wanted.requirements)
    for item in waiting:  # grows
        if item.name in map(normalise, wanted.excluded):
            continue
        if item.name not in packages and not item.marker and item not in wanted.requirements:
            raise StaleLock(f"{item.where} asks for {item}, which has no pin")
        for package, marker in _releases(item, packages.get(item.name, []), wanted, extras):
            if package.is_folder:
                raise _from_folder(file, item, wanted)
            for found, value in zip(reached.setdefault(package, ([], [])), (marker, item.via), strict=True):
                found.append(value)
            for extra in ("", *item.extras):
                if not _adds_platforms(marker, followed.setdefault((package, extra), []), wanted):
                    continue
                followed[package, extra].append(marker)
                texts = package.requires.get(extra, ())
                more = (
                    requirements_file.wanted(text, item.name, f"{item.name} {package.version}")
                    for text in texts
                )
                waiting += [
                    replace(each, marker=markers.both(marker, each.marker))
                    for each in applying(more, wanted.python, frozenset([extra]))
                ]
    found_pins = (
        replace(package.pin, marker=markers.either(*texts), via=tuple(dict.fromkeys(via)))
        for package, (texts, via) in reached.items()
    )
    return tuple(sorted(found_pins, key=lambda pin: (pin.name, pin.release)))


def _from_folder(file: Path, item: Dependency, wanted: LockSpec) -> Exception:
    if item in wanted.requirements:
        return StaleLock(f"it takes {item.name} from a folder, but the project no longer does")
    message = f"{file.name} takes {item.name} from a folder, and only {item.via} requires it"
    return UsageError(message, "add it to the project's dependencies or to the job's group")


def _adds_platforms(marker: str, earlier: Sequence[str], wanted: LockSpec) -> bool:
    if not earlier or (not marker and "" not in earlier):
        return True
    return not markers.places(marker, wanted.python) <= markers.places(
        markers.either(*earlier), wanted.python
    )


def _releases(
    item: Dependency, locked: Sequence[_Package], wanted: LockSpec, extras: frozenset[str]
) -> Iterator[tuple[_Package, str]]:
    """Yields the locked releases that serve a requirement, each with the marker under which it does."""
    if len(locked) == 1:
        yield locked[0], item.marker
        return
    fitting = [p for p in locked if SpecifierSet(item.specifier).contains(p.version, prereleases=True)]
    for package in sorted(fitting or locked, key=lambda package: Version(package.version), reverse=True):
        if (own := markers.simplify(package.pin.marker, wanted.python, extras)) is not None:
            yield package, markers.both(item.marker, own)
            if not own:
                return


def _hashes(entry: Mapping[str, Any], document: Mapping[str, Any]) -> tuple[str, ...]:
    files = entry.get("files") or table(document, "metadata", "files").get(entry["name"], ())  # older locks
    return tuple(sorted({each["hash"] for each in files if each.get("hash", "").startswith("sha")}))


def _of_poetry(owner: Project, document: Mapping[str, Any]) -> Iterator[_Package]:
    for entry in document.get("package", ()):
        source = table(entry, "source")
        kind, place = source.get("type"), source.get("url", "")
        fragment = f"#subdirectory={source['subdirectory']}" if source.get("subdirectory") else ""
        urls = {
            "git": f"{git_url(place)}@{source.get('resolved_reference')}{fragment}",
            "url": place + fragment,
            "file": f"./{owner.near(place or '.')}",
        }
        url, given = urls.get(str(kind)), entry.get("markers", "")
        by_group = (
            markers.either(*given.values())
            if isinstance(given, dict) and len(given) == len(entry["groups"])
            else ""
        )
        marker = poetry.marker(
            {
                "python": entry.get("python-versions", "*"),
                "markers": given if isinstance(given, str) else by_group,
            }
        )
        name, index = normalise(entry["name"]), place if kind == "legacy" else None
        pin = Pin(
            name, "" if url else entry["version"], marker, _hashes(entry, document), url=url, index=index
        )
        package = _Package(pin, entry["version"], kind == "directory")
        for dependency, fields in poetry.entries(table(entry, "dependencies")):
            having = [
                normalise(extra)
                for extra, texts in table(entry, "extras").items()
                if any(normalise(re.split(r"[^\w.-]", text)[0]) == normalise(dependency) for text in texts)
            ]
            for extra in having if fields.get("optional") else [""]:
                package.requires.setdefault(extra, []).append(poetry.requirement(dependency, fields))
        yield package


def _of_pdm(owner: Project, document: Mapping[str, Any]) -> Iterator[_Package]:
    found: dict[tuple[str, str], _Package] = {}
    # A package has one entry of its own, and one more for each set of its extras.
    for entry in sorted(document.get("package", ()), key=lambda entry: "extras" in entry):
        fragment = f"#subdirectory={entry['subdirectory']}" if entry.get("subdirectory") else ""
        path = owner.near(entry["path"].replace("${PROJECT_ROOT}", ".")) if "path" in entry else None
        url = f"{git_url(entry['git'])}@{entry['revision']}{fragment}" if "git" in entry else entry.get("url")
        url = f"./{path}" if path else url
        name, version = normalise(entry["name"]), entry.get("version", "0")
        marker = poetry.marker(
            {"python": entry.get("requires_python", "*"), "markers": entry.get("marker", "")}
        )
        pin = Pin(name, "" if url else version, marker, _hashes(entry, document), url=url)
        is_folder = bool(path and not (owner.root / path).is_file())
        package = found.setdefault((name, version), _Package(pin, version, is_folder))
        texts = [re.sub(r"\s*@ .*?( ;|$)", r"\1", text) for text in entry.get("dependencies", ())]
        for extra in entry.get("extras", [""]):
            package.requires.setdefault(normalise(extra), []).extend(texts)
    yield from found.values()
