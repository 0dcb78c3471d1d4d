"""Decides whether a lock still satisfies its requirements, without using an index."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import urlsplit

from packaging.markers import InvalidMarker, Marker
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from noxrig.locks import bounds, markers
from noxrig.locks.lockfile import Lock, Pin
from noxrig.locks.requirements_file import Dependency
from noxrig.locks.spec import BACKEND, LockSpec
from noxrig.project.declarations import normalise

_HASH = re.compile(r"sha256:[0-9a-fA-F]{64}|sha384:[0-9a-fA-F]{96}|sha512:[0-9a-fA-F]{128}")
Pins = Mapping[str, Sequence[Pin]]


def cause(lock: Lock, lock_spec: LockSpec) -> str | None:
    """Why the lock is stale, as a phrase, or None where it is fresh."""
    return next(_causes(lock, lock_spec), None)


def well_hashed(pin: Pin) -> bool:
    return bool(pin.hashes) and all(map(_HASH.fullmatch, pin.hashes))


def _causes(lock: Lock, lock_spec: LockSpec) -> Iterator[str]:
    if lock.python != str(lock_spec.python):
        yield (
            f"it is for Python {lock.python}, not {lock_spec.python}"
            if lock.python
            else "it has no noxrig header"
        )
    if lock.platform not in (None, sys.platform):
        yield f"pip-tools wrote it for {lock.platform} alone"
    if lock.chosen and lock_spec.chosen and lock.chosen != lock_spec.chosen:
        named = re.search(r'"tool":"(.*?)","file":"(.*?)"', lock_spec.chosen + lock.chosen)
        yield f"{named[1]}'s settings in {named[2]} have changed" if named else "its `chosen` line is damaged"
    pins: dict[str, list[Pin]] = {}
    for pin in lock.pins:
        yield from _flaws(pin, pins.get(pin.name, ()), lock_spec)
        pins.setdefault(pin.name, []).append(pin)
    for item in lock_spec.requirements:
        here = not (lock.platform and item.marker) or Marker(item.marker).evaluate()
        yield from _unmet(item, pins.get(item.name, ()), lock, lock_spec, required=here)
    for item in lock_spec.constraints + lock_spec.overrides:
        yield from _unmet(item, pins.get(item.name, ()), lock, lock_spec, required=False)
    if changed := sorted(set(lock.terms) ^ set(lock_spec.terms)):
        term = {"lowest": "`resolution: lowest`"}.get(changed[0], changed[0])
        yield f"{term} is {'now' if changed[0] in lock_spec.terms else 'no longer'} asked for"
    if lock.settings is not None and (
        changed := sorted(set(lock.settings) ^ set(lock_spec.recorded_settings))
    ):
        key = changed[0].partition("=")[0]
        yield (
            f"the {key.replace('source ', 'source of ')} has changed"
            if " " in key
            else f"`{key}` has changed"
        )
    for pin in lock.pins:
        yield from bounds.violations(pin, lock.bounds.get(f"{pin.name} {pin.version}", ()), pins)
        for name in lock.needs.get(f"{pin.name} {pin.version}", ()):
            if name not in pins:
                yield f"{pin.name} {pin.version} needs {name}, which has no pin"
    yield from _unwanted(pins, lock_spec)


def _flaws(pin: Pin, earlier: Sequence[Pin], lock_spec: LockSpec) -> Iterator[str]:
    if not well_hashed(pin) and not pin.commit:
        yield f"{pin.name} {pin.release} has {'a malformed hash' if pin.hashes else 'no hashes'}"
    try:
        Version(pin.version or "0")
        here = markers.matching_platforms(pin.marker, lock_spec.python)
    except (InvalidMarker, InvalidVersion):
        yield f"the pin of {pin.name} is malformed"
    if any(here & markers.matching_platforms(other.marker, lock_spec.python) for other in earlier):
        yield f"{pin.name} is pinned twice"
    if pin.name in lock_spec.local:
        yield f"it pins {pin.name}, which is now one of the job's projects"
    elif pin.name in lock_spec.unbuilt:
        yield f"it pins {pin.name}, which {lock_spec.unbuilt[pin.name]} takes from a folder"
    elif pin.name in map(normalise, lock_spec.excluded):
        yield f"it pins {pin.name}, which the project excludes"


def unmet(pins: Sequence[Pin], lock_spec: LockSpec) -> Iterator[str]:
    """The requirements that another tool's pins do not meet. It need cover no platform but this one."""
    here = {place for place in markers.PLACES if place[0] == sys.platform}
    for item in (*lock_spec.requirements, *lock_spec.overrides):
        applies = not item.marker or (
            bool(here) and here <= markers.matching_platforms(item.marker, lock_spec.python)
        )
        own = [pin for pin in pins if pin.name == item.name]
        required = applies and item in lock_spec.requirements
        yield from _unmet(item, own, Lock(platform="any"), lock_spec, required)


def _unmet(
    item: Dependency, pins: Sequence[Pin], lock: Lock, lock_spec: LockSpec, required: bool
) -> Iterator[str]:
    uncovered = set(asked := markers.matching_platforms(item.marker, lock_spec.python))
    for pin in pins:
        shared = asked & markers.matching_platforms(pin.marker, lock_spec.python)
        uncovered -= shared
        if (shared or (len(pins) == 1 and required)) and not _satisfies(pin, item, lock_spec):
            yield f"{item.where} asks for {item}, but {pin.name} {pin.release} is pinned"
        if shared and item.hashes and not set(pin.hashes) <= set(item.hashes):
            yield f"{item.where} allows other hashes for {pin.name} than it has"
    if required and (not pins or (uncovered and not lock.platform)):
        yield f"{item.where} asks for {item}, which has no pin" + (
            f" for {min(uncovered)[0]}" if pins else ""
        )


def _satisfies(pin: Pin, item: Dependency, lock_spec: LockSpec) -> bool:
    if item.url and item.url.startswith("git+"):  # the header records the tag or branch
        return _repository(pin.url or "") == _repository(item.url)
    if item.url:
        return pin.url is not None and pin.url.partition("#")[0] == item.url.partition("#")[0]
    if pin.url:
        others = (*lock_spec.requirements, *lock_spec.constraints, *lock_spec.overrides)
        return any(other.name == pin.name and other.url for other in others)
    return SpecifierSet(item.specifier).contains(pin.version, prereleases=True)


def _repository(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.hostname}{parts.path.partition('@')[0].rstrip('/').removesuffix('.git')}".lower()


def _unwanted(pins: Pins, lock_spec: LockSpec) -> Iterator[str]:
    """Finds pins that nothing requires any more. A pin with no `# via` comment is trusted."""
    children: dict[str, list[str]] = {}
    for name, releases in pins.items():
        for parent in [parent for pin in releases for parent in pin.via] or [BACKEND]:
            children.setdefault(parent, []).append(name)
    waiting = [BACKEND, *(item.name for item in lock_spec.requirements)]
    reached = set(waiting)
    while waiting:
        fresh = set(children.get(waiting.pop(), ())) - reached
        reached |= fresh
        waiting += fresh
    for name, releases in pins.items():
        if name not in reached or (name in lock_spec.elsewhere and not releases[0].via):
            yield f"it pins {name}, which nothing asks for on Python {lock_spec.python}"
