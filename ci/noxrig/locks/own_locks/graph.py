"""Follows the dependencies of a lock's entries from a job's requirements, to find the pins that it needs."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from noxrig.errors import StaleLock, UsageError
from noxrig.locks import markers, requirements_file
from noxrig.locks.lockfile import Pin
from noxrig.locks.own_locks.entries import Entry
from noxrig.locks.requirements_file import Dependency
from noxrig.locks.spec import LockSpec, applying
from noxrig.project.declarations import normalise


def pins(entries: Iterable[Entry], wanted: LockSpec, extras: frozenset[str], lock_name: str) -> list[Pin]:
    """`extras` are the job's, on which an entry's marker may depend."""
    by_name: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        by_name[entry.pin.name].append(entry)
    excluded = set(map(normalise, wanted.excluded))
    # The markers under which each entry is needed, with an extra or ("") without.
    needed: dict[tuple[Entry, str], list[str]] = defaultdict(list)
    askers: dict[Entry, list[str]] = defaultdict(list)
    waiting = deque(wanted.requirements)
    while waiting:
        item = waiting.popleft()
        if item.name in excluded:
            continue
        is_direct = item in wanted.requirements
        if not (by_name[item.name] or item.marker or is_direct):
            raise StaleLock(f"{item.where} asks for {item}, which has no pin")
        for entry, marker in _serving(item, by_name[item.name], wanted, extras):
            if entry.is_folder and is_direct:
                raise StaleLock(f"it takes {item.name} from a folder, but the project no longer does")
            if entry.is_folder:
                message = f"{lock_name} takes {item.name} from a folder, and only {item.via} requires it"
                raise UsageError(message, "add it to the project's dependencies or to the job's group")
            askers[entry].append(item.via)
            for extra in ("", *item.extras):
                if _adds_platforms(marker, needed[entry, extra], wanted):
                    waiting += _requirements(entry, extra, marker, wanted)
                needed[entry, extra].append(marker)
    found = (
        replace(entry.pin, marker=markers.either(*needed[entry, ""]), via=tuple(dict.fromkeys(via)))
        for entry, via in askers.items()
    )
    return sorted(found, key=lambda pin: (pin.name, pin.release))


def _requirements(entry: Entry, extra: str, marker: str, wanted: LockSpec) -> list[Dependency]:
    name, texts = entry.pin.name, entry.requires.get(extra, ())
    items = (requirements_file.wanted(text, name, f"{name} {entry.version}") for text in texts)
    return [
        replace(item, marker=markers.both(marker, item.marker))
        for item in applying(items, wanted.python, frozenset([extra]))
    ]


def _adds_platforms(marker: str, earlier: Sequence[str], wanted: LockSpec) -> bool:
    if not earlier or (not marker and "" not in earlier):
        return True
    covered = markers.matching_platforms(markers.either(*earlier), wanted.python)
    return not markers.matching_platforms(marker, wanted.python) <= covered


def _serving(
    item: Dependency, entries: Sequence[Entry], wanted: LockSpec, extras: frozenset[str]
) -> Iterator[tuple[Entry, str]]:
    """Yields the entries that serve a requirement, each with the marker under which it does."""
    if len(entries) == 1:
        yield entries[0], item.marker
        return
    allowed = SpecifierSet(item.specifier)
    fitting = [entry for entry in entries if allowed.contains(entry.version, prereleases=True)]
    for entry in sorted(fitting or entries, key=lambda entry: Version(entry.version), reverse=True):
        if (own := markers.simplify(entry.pin.marker, wanted.python, extras)) is not None:
            yield entry, markers.both(item.marker, own)
            if not own:
                return
