"""Finds the pins that a project already has, for its first lock to start from."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from noxrig.locks import lockfile
from noxrig.locks.lockfile import Pin
from noxrig.locks.naming import Target
from noxrig.machine.python_versions import Python
from noxrig.project import own_lock
from noxrig.project.declarations import Project, normalise
from noxrig.system import storage
from noxrig.system.text_files import read_text, read_toml, table

# noxrig's own locks, and files that hold the oldest releases on purpose.
_NOT_USUAL = re.compile(r"_lock_|(?<![a-z])(min|minimal|minimum|lowest|oldest)(?![a-z])")


@dataclass(frozen=True)
class ExistingPins:
    pins: tuple[Pin, ...] = ()
    # The file that each package's pins are from.
    origins: Mapping[str, str] = field(default_factory=dict)


def find(
    root: Path, target: Target, inputs: Sequence[str], projects: Sequence[Project], first: Sequence[str]
) -> ExistingPins:
    """Collects pins from the project's other lock files. The file nearest the lock's input wins."""
    pins: dict[str, list[Pin]] = {}
    origins = {}
    for path in dict.fromkeys([*first, *_candidates(root, target, inputs, projects)]):
        if (root / path).is_file():
            fresh = [pin for pin in _pins_in(root / path) if pin.name not in pins and pin.version]
            for pin in fresh:
                origins[pin.name] = path
                pins.setdefault(pin.name, []).append(Pin(pin.name, pin.version, pin.marker))
    return ExistingPins(tuple(pin for releases in pins.values() for pin in releases), origins)


def _candidates(
    root: Path, target: Target, inputs: Sequence[str], projects: Sequence[Project]
) -> Iterator[str]:
    yield from (f"{path.removesuffix('.in')}.txt" for path in inputs if path.endswith(".in"))
    for project in (*projects, Project(root, ".")):
        yield from own_lock.present(project)
        for pattern in ("*requirements*.txt", "requirements/*.txt"):
            for path in sorted(
                project.folder.glob(pattern), key=lambda path: ("test" not in path.name, path.name)
            ):
                if not _NOT_USUAL.search(path.name) and b"# via" in path.read_bytes():
                    yield project.file(path.relative_to(project.folder).as_posix())
    # A Python that joins the matrix starts from its nearest neighbour.
    for distance in (0, -1, 1, -2, 2):
        neighbour = replace(target.name, python=Python(target.name.python.minor + distance))
        yield replace(target, name=neighbour).path


def _pins_in(path: Path) -> Sequence[Pin]:
    if path.suffix == ".txt":
        return lockfile.parse(read_text(path), storage.shown(path), strict=False).pins
    document = read_toml(path)
    return [
        Pin(normalise(str(entry["name"])), str(entry["version"]), _marker(entry))
        for entry in map(table, document.get("package", document.get("packages", [])))
        if "name" in entry and "version" in entry
    ]


def _marker(entry: dict[str, object]) -> str:
    forks = entry.get("resolution-markers")
    return " or ".join(f"({fork})" for fork in forks) if isinstance(forks, list) else ""
