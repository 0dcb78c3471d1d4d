"""Turns the differences between two locks into steps, grouped so that every trial can be installed."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from packaging.requirements import Requirement

from noxrig.locks.lockfile import Lock, Pin
from noxrig.project.declarations import normalise
from noxrig.why.model import Change, Kind, Setup, Step, Transition


@dataclass(frozen=True)
class InstalledLock:
    """A lock, with the versions and requirements of its packages as installed."""

    lock: Lock
    versions: Mapping[str, str]
    requires: Mapping[str, Sequence[str]]
    markers: Mapping[str, str]
    # What the installer said, where it failed.
    install_error: str = ""

    @cached_property
    def extras(self) -> set[tuple[str, str]]:
        """Each package with each of its extras that is in use."""
        terms = [match for term in self.lock.terms if (match := re.fullmatch(r"(.+)\[(.+)\]", term))]
        found: set[tuple[str, str]] = set()
        for name, extra in [*((name, "") for name in self.versions), *(term.groups() for term in terms)]:
            list(self._asked(name, [extra], found))
        return found

    def asked(self, name: str) -> list[Requirement]:
        """Returns the package's requirements, including those of the extras that it uses."""
        return list(self._asked(name, [extra for owner, extra in self.extras if owner == name], set()))

    def _asked(self, name: str, extras: Sequence[str], done: set[tuple[str, str]]) -> Iterator[Requirement]:
        for extra in extras:
            if (name, extra) not in done:
                done.add((name, extra))
                for asked in self._applying(name, extra):
                    yield asked
                    yield from self._asked(normalise(asked.name), sorted(asked.extras), done)

    def _applying(self, name: str, extra: str) -> list[Requirement]:
        found = []
        for text in self.requires.get(name, ()):
            with suppress(ValueError, KeyError):
                asked = Requirement(text)
                if asked.marker.evaluate({**self.markers, "extra": extra}) if asked.marker else not extra:
                    found.append(asked)
        return found

    def meets(self, asked: Requirement) -> bool:
        version = self.versions.get(normalise(asked.name))
        return version is not None and (not asked.specifier or asked.specifier.contains(version, True))


def by_name(lock: Lock) -> dict[str, tuple[Pin, ...]]:
    found: dict[str, tuple[Pin, ...]] = {}
    for pin in lock.pins:
        found[pin.name] = (*found.get(pin.name, ()), pin)
    return found


def uninstallable(good: InstalledLock, new: Lock) -> list[str]:
    """Returns the changed packages that the installer's error message names."""
    old, present = by_name(good.lock), by_name(new)
    pinned = set(re.findall(r"([a-z0-9][a-z0-9-]*)==", good.install_error))
    absent = set(re.findall(r"[a-z0-9][a-z0-9-]*", good.install_error)) - old.keys()
    return sorted(name for name in pinned | absent if old.get(name) != present.get(name))


def renewed(old: Lock, new: Lock, names: Collection[str]) -> Lock:
    kept = (pin for pin in old.pins if pin.name not in names)
    return replace(old, pins=(*kept, *(pin for pin in new.pins if pin.name in names)))


def setup(pins: Mapping[str, tuple[Pin, ...]], build: bool) -> Setup:
    return Setup(build_pins=pins) if build else Setup(pins=pins)


def transition(good: InstalledLock, bad: InstalledLock, build: bool) -> Transition:
    old, new = by_name(good.lock), by_name(bad.lock)
    changes = {
        name: change
        for name in sorted({*good.versions, *bad.versions})
        if (change := _change(name, good, bad, old.get(name, ()), new.get(name, ()), build))
    }
    reach = _reach(changes, good, bad)
    pinnable = {name for name, version in good.versions.items() if version != bad.versions.get(name)}
    steps: dict[str, Step] = {}
    for name in sorted(changes, key=lambda name: len(reach[name])):
        if name not in steps:
            together = sorted(other for other in reach[name] if name in reach[other])
            needs = tuple(dict.fromkeys(steps[other] for other in sorted(reach[name] - set(together))))
            # A new package leaves the lock when those that brought it go back.
            undone = [other for other in changes if name in reach[other]] if name not in old else together
            step = Step(
                tuple(changes[other] for other in together),
                setup({other: new.get(other, ()) for other in together}, build),
                needs,
                tuple(f"{other}=={good.versions[other]}" for other in undone if other in pinnable),
            )
            steps.update(dict.fromkeys(together, step))
    start = {**new, **{name: old.get(name, ()) for name in changes}}
    return Transition(setup(start, build), tuple(dict.fromkeys(steps.values())))


def _change(
    name: str, good: InstalledLock, bad: InstalledLock, old: Sequence[Pin], new: Sequence[Pin], build: bool
) -> Change | None:
    was, now = good.versions.get(name), bad.versions.get(name)
    if was == now:
        files = [
            {digest for pin in pins if pin.version in (was, "") for digest in pin.hashes}
            for pins in (old, new)
        ]
        if files[0] == files[1]:
            return None
        now = f"{now} (other files)"
    return Change(Kind.PACKAGE, name, was, now, "build" if build else None)


def _reach(changes: Mapping[str, Change], good: InstalledLock, bad: InstalledLock) -> dict[str, set[str]]:
    """For each changed package, returns all the packages that must change together with it."""
    forces: dict[str, set[str]] = {name: set() for name in changes}
    for name in changes:
        for asked in bad.asked(name):
            if (other := normalise(asked.name)) in changes and not good.meets(asked):
                forces[name].add(other)
        for asked in good.asked(name):
            if (other := normalise(asked.name)) in changes and not bad.meets(asked):
                forces[other].add(name)
    reach = {}
    for name in changes:
        reach[name], waiting = {name}, [name]
        while waiting:
            fresh = forces[waiting.pop()] - reach[name]
            reach[name] |= fresh
            waiting += fresh
    return reach
