"""Resolves and writes locks, changing as few pins as possible."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from noxrig.errors import ProjectError
from noxrig.locks import existing_pins, lockfile, requirements_file, staleness
from noxrig.locks import spec as spec
from noxrig.locks.lock_set import LockSet
from noxrig.locks.lockfile import Lock, Pin
from noxrig.locks.naming import Target
from noxrig.locks.requirements_file import Dependency
from noxrig.locks.spec import BACKEND, LockSpec
from noxrig.machine import cores
from noxrig.system import storage


@dataclass(frozen=True)
class Options:
    upgrade: bool = False
    packages: tuple[Dependency, ...] = ()
    pre: bool = False
    pip_tools: bool = False

    def frees(self, name: str) -> bool:
        return self.upgrade or any(item.name == name for item in self.packages)


@dataclass(frozen=True)
class Change:
    target: Target
    old: Lock | None
    new: Lock
    # The files whose pins a first lock started from.
    seeded_from: tuple[str, ...] = ()


def max_parallel() -> int:
    """How many locks to resolve in parallel. Each uv opens many connections, and too many fail."""
    return min(cores.usable(), 8)


def relock(lock_set: LockSet, target: Target, options: Options) -> Change:
    """Resolves the lock anew, and writes nothing."""
    from noxrig.locks.resolver import Resolver

    job, python = lock_set.job_of(target), target.name.python
    lock_spec = asked = lock_set.spec(target)
    old = lockfile.read(lock_set.root, target.path, strict=False)
    start = existing_pins.ExistingPins(old.pins if old else ())
    if old is None and not lock_spec.lowest and not options.upgrade:
        start = existing_pins.find(
            lock_set.root, target, lock_set.projects.requirements(job).files, lock_set.projects.of(job)
        )
    # A moved bound is no reason to keep a pin, and neither is a lock that was made the other way.
    if old and old.terms != lock_spec.terms and "lowest" in old.terms + lock_spec.terms:
        start = existing_pins.ExistingPins()
    preferred = [pin for pin in start.pins if not options.frees(pin.name)]
    if target.build:
        asked = replace(asked, requirements=(*asked.requirements, *_backend_asks(lock_set, target, old)))
    asked = replace(
        asked, constraints=(*asked.constraints, *(item for item in options.packages if item.specifier))
    )
    interpreter = lock_set.machine.interpreters.require(python) if options.pip_tools else None
    refresh = options.upgrade or options.pre or bool(options.packages)
    resolver = Resolver(lock_set.root, lock_set.machine.indexes(), options.pre, refresh, interpreter)
    if options.pre and preferred and not options.packages:
        early = {pin.name for pin in resolver.resolve(asked, []) if Version(pin.version or "0").is_prerelease}
        preferred = [pin for pin in preferred if pin.name not in early]
    pins = _with_old_hashes(resolver.resolve(asked, preferred), old, options)
    pins = tuple(_within_hashes(pin, lock_spec) for pin in pins)
    platform = sys.platform if options.pip_tools else None
    new = Lock(
        pins,
        str(python),
        target.name.jobs,
        lock_spec.terms,
        platform,
        lockfile.needs_of(pins),
        _described(lock_set, target),
    )
    if cause := staleness.cause(new, lock_spec):
        raise ProjectError(f"could not lock for Python {python}: {cause}")
    kept = {(pin.name, pin.version) for pin in pins} & {(pin.name, pin.version) for pin in start.pins}
    used = {start.origins.get(name) for name, _ in kept}
    return Change(
        target, old, new, tuple(path for path in dict.fromkeys(start.origins.values()) if path in used)
    )


def write(lock_set: LockSet, changes: Sequence[Change]) -> list[Change]:
    """Writes the locks that changed, apart from line endings, and returns those changes."""
    real = [change for change in changes if change.new != change.old or lock_set.check(change.target)[1]]
    storage.write_together(
        {lock_set.root / change.target.path: change.new.render().encode() for change in real}
    )
    return real


def first_lock_notes(changes: Sequence[Change]) -> list[str]:
    groups: dict[str, list[Change]] = {}
    for change in changes:
        if change.old is None:
            groups.setdefault(change.target.name.stem, []).append(change)
    notes = []
    for stem, group in groups.items():
        pythons = ", ".join(map(str, sorted({change.target.name.python for change in group})))
        seeds = list(dict.fromkeys(path for change in group for path in change.seeded_from))
        start = f", starting from the pins in {' and '.join(seeds)}" if seeds else ""
        paths = group[0].target.path if len(group) == 1 else f"{stem}_*lock_*.txt"
        notes.append(f"Locked for Python {pythons}{start}. Commit {paths}.")
    return notes


def _described(lock_set: LockSet, target: Target) -> tuple[str, ...]:
    unstated = [
        project for project in lock_set.projects.built(lock_set.job_of(target)) if not project.static_metadata
    ]
    return tuple(
        lock_set.projects.backends.lock_header(project, target.name.python)
        for project in unstated
        if target.build
    )


def _backend_asks(lock_set: LockSet, target: Target, old: Lock | None) -> list[Dependency]:
    asking = [
        project for project in lock_set.projects.built(lock_set.job_of(target)) if project.backend_may_ask
    ]
    texts = [
        text
        for project in asking
        for text in lock_set.projects.backends.build_requirements(project, target.name.python)
    ]
    # A backend asks for ninja or CMake only where the machine lacks them; another machine's answer stays.
    if old and asking:
        texts += [pin.name for pin in old.pins if BACKEND in pin.via]
    return spec.applying(
        (requirements_file.wanted(text, BACKEND, BACKEND) for text in texts), target.name.python
    )


def _within_hashes(pin: Pin, lock_spec: LockSpec) -> Pin:
    for item in lock_spec.requirements + lock_spec.constraints:
        if item.name == pin.name and (
            allowed := tuple(digest for digest in pin.hashes if digest in item.hashes)
        ):
            return replace(pin, hashes=allowed)
    return pin


def _with_old_hashes(pins: Sequence[Pin], old: Lock | None, options: Options) -> tuple[Pin, ...]:
    """Keeps the old hashes of releases that stay, so that new files enter only on an upgrade."""
    trusted = {
        (pin.name, pin.release): pin.hashes
        for pin in (old.pins if old and old.python else ())
        if staleness.well_hashed(pin) and not options.frees(pin.name) and not (pin.url or "").startswith(".")
    }
    return tuple(replace(pin, hashes=trusted.get((pin.name, pin.release), pin.hashes)) for pin in pins)
