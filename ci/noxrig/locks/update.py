"""Resolves and writes locks, changing as few pins as possible."""

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from packaging.version import Version

from noxrig.config import Resolution
from noxrig.errors import ProjectError
from noxrig.locks import existing_pins, lockfile, naming, requirements_file, spec, staleness
from noxrig.locks.existing_pins import ExistingPins
from noxrig.locks.lock_set import LockSet, stale_error
from noxrig.locks.lockfile import Lock, Pin
from noxrig.locks.naming import Target
from noxrig.locks.requirements_file import Dependency
from noxrig.locks.spec import BACKEND, LockSpec
from noxrig.machine import cores, uv
from noxrig.system import storage


@dataclass(frozen=True)
class Options:
    upgrade: bool = False
    packages: tuple[Dependency, ...] = ()
    pre: bool = False
    pip_tools: bool = False

    def may_upgrade(self, name: str) -> bool:
        return self.upgrade or any(item.name == name for item in self.packages)


@dataclass(frozen=True)
class Change:
    target: Target
    old: Lock | None
    new: Lock
    # The files whose pins a first lock started from.
    seeded_from: tuple[str, ...] = ()
    # The versions in `--upgrade-package` that it cannot take, each with the reason.
    refused: Mapping[Dependency, ProjectError] = field(default_factory=dict)


def max_parallel() -> int:
    """How many locks to resolve in parallel. Each uv opens many connections, and too many fail."""
    return min(cores.usable(), 8)


def relock(lock_set: LockSet, target: Target, options: Options) -> Change:
    """Resolves the lock anew, and writes nothing. A lock that another tool writes is only checked."""
    from noxrig.locks.resolver import Resolver

    python, lock_spec = target.name.python, lock_set.spec(target)
    fresh, cause = lock_set.check(target)
    if target.is_own:
        if fresh is None:
            raise stale_error(target, cause or "")
        return Change(target, fresh, fresh)
    old = lockfile.read(lock_set.root, target.path, strict=False)
    if target.is_unlocked:
        old, options = None, Options(upgrade=True)
        named = (_with_name(lock_set, item) for item in lock_spec.unnamed)
        lock_spec = replace(lock_spec, requirements=(*lock_spec.requirements, *named))
    start = _starting_pins(lock_set, target, old, options)
    preferred = [pin for pin in start.pins if not options.may_upgrade(pin.name)]
    asked = _with_kept_commits(lock_spec, old, preferred)
    if target.build:
        asked = replace(asked, requirements=(*asked.requirements, *_backend_asks(lock_set, target, old)))
    asked = replace(
        asked, constraints=(*asked.constraints, *(item for item in options.packages if item.specifier))
    )
    interpreter = lock_set.machine.interpreters.require(python) if options.pip_tools else None
    refresh = options.upgrade or options.pre or bool(options.packages)
    resolver = Resolver(lock_set.root, lock_set.machine.indexes(), options.pre, refresh, interpreter)
    if options.pre and preferred and not options.packages:
        newest = resolver.resolve(asked, []).pins
        early = {pin.name for pin in newest if Version(pin.version or "0").is_prerelease}
        preferred = [pin for pin in preferred if pin.name not in early]
    resolved = resolver.resolve(asked, preferred)
    pins = tuple(_within_hashes(pin, lock_spec) for pin in _with_old_hashes(resolved.pins, old, options))
    new = Lock(
        pins,
        str(python),
        target.name.jobs,
        lock_spec.terms,
        sys.platform if options.pip_tools else None,
        lockfile.needs_of(pins),
        _described(lock_set, target),
        None if lock_spec.settings.refused else lock_spec.recorded_settings,
        resolved.bounds,
        lock_spec.chosen,
    )
    if cause := staleness.cause(new, lock_spec):
        raise ProjectError(f"could not lock for Python {python}: {cause}")
    if (
        fresh
        and old
        and old.settings is None
        and not new.settings
        and replace(new, settings=None, bounds={}) == old
    ):
        new = old  # a lock from an earlier noxrig is not rewritten only to add to its header
    kept = {(pin.name, pin.version) for pin in pins} & {(pin.name, pin.version) for pin in start.pins}
    used = {start.origins.get(name) for name, _ in kept}
    return Change(
        target, old, new, tuple(path for path in dict.fromkeys(start.origins.values()) if path in used)
    )


def upgrade(lock_set: LockSet, target: Target, options: Options) -> Change:
    """Relocks with those of the versions in `--upgrade-package` that this lock can take."""
    try:
        return relock(lock_set, target, options)
    except ProjectError:
        if not any(item.specifier for item in options.packages):
            raise
    taken = tuple(item for item in options.packages if not item.specifier)
    change, refused = relock(lock_set, target, replace(options, packages=taken)), {}
    for item in (item for item in options.packages if item.specifier):
        try:
            change = relock(lock_set, target, replace(options, packages=(*taken, item)))
            taken = (*taken, item)
        except ProjectError as error:
            refused[item] = error
    return replace(change, refused=refused)


def write(lock_set: LockSet, changes: Sequence[Change]) -> list[Change]:
    """Writes the locks that changed, apart from line endings, and returns those changes."""
    real = [change for change in changes if change.new != change.old or lock_set.check(change.target)[1]]
    storage.write_together(
        {lock_set.root / change.target.path: change.new.render().encode() for change in real}
    )
    return [change for change in real if not change.target.is_state]


def _with_name(lock_set: LockSet, item: Dependency) -> Dependency:
    """Asks uv which package is at a URL."""
    with uv.scratch() as folder:
        (folder / "url.in").write_text(f"{item.url}\n", encoding="utf-8")
        arguments = ["pip", "compile", "url.in", "--no-deps", "--no-header", "--no-annotate", "--quiet"]
        said = uv.run(arguments, f"fetch a URL of {item.where}", folder, lock_set.machine.indexes())
    return replace(item, name=said.splitlines()[-1].partition(" ")[0])


def _starting_pins(lock_set: LockSet, target: Target, old: Lock | None, options: Options) -> ExistingPins:
    """The releases to keep where they will do: the lock's own, or for a first lock the project's."""
    lock_spec, job = lock_set.spec(target), lock_set.job_of(target)
    # A moved bound is no reason to keep a pin, and neither is a lock that was made the other way.
    if old and (old.terms == lock_spec.terms or "lowest" not in old.terms + lock_spec.terms):
        return ExistingPins(old.pins)
    if options.upgrade or (old and not lock_spec.lowest):
        return ExistingPins()
    first = naming.build_lock_paths(lock_set.checkout) if target.build else []
    first = [path for path in first if path.endswith(f"_{target.name.python.suffix}.txt")]
    if lock_spec.lowest:  # its test tools stay level with those of the other jobs
        jobs = (
            other
            for other in lock_set.projects.config.jobs.values()
            if other.resolution is not Resolution.LOWEST
        )
        python = target.name.python
        first = [lock_set.name(other, python).path for other in jobs if other.admits(python)]
    files = lock_set.projects.requirements(job, target.name.python).files
    found = existing_pins.find(lock_set.root, target, files, lock_set.projects.of(job), first)
    bounded = {item.name for item in lock_spec.requirements if lock_spec.lowest and spec.lower_bounds(item)}
    return replace(found, pins=tuple(pin for pin in found.pins if pin.name not in bounded))


def _with_kept_commits(lock_spec: LockSpec, old: Lock | None, preferred: Sequence[Pin]) -> LockSpec:
    """Keeps the pinned commit of each git dependency whose source is as it was, though a branch has moved."""
    same = set(lock_spec.recorded_settings).intersection((old and old.settings) or ())
    names = {text.partition("=")[0].removeprefix("source ") for text in same}
    kept = {pin.name: pin.url for pin in preferred if pin.commit and pin.name in names}

    def pinned(items: Sequence[Dependency]) -> tuple[Dependency, ...]:
        return tuple(
            replace(item, url=kept[item.name]) if item.url and item.name in kept else item for item in items
        )

    return replace(
        lock_spec,
        requirements=pinned(lock_spec.requirements),
        constraints=pinned(lock_spec.constraints),
        overrides=pinned(lock_spec.overrides),
    )


def first_lock_notes(changes: Sequence[Change]) -> list[str]:
    groups: dict[str, list[Change]] = {}
    for change in changes:
        if change.old is None and not change.target.is_state:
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
    unstated = [project for project in lock_set.built(target.name) if not project.static_metadata]
    return tuple(
        lock_set.projects.backends.lock_header(project, target.name.python)
        for project in unstated
        if target.build
    )


def _backend_asks(lock_set: LockSet, target: Target, old: Lock | None) -> list[Dependency]:
    asking = [project for project in lock_set.built(target.name) if project.backend_may_ask]
    texts = [
        text
        for project in asking
        for text in lock_set.projects.backends.build_requirements(project, target.name.python)
    ]
    # What a backend asked for on another platform stays.
    if old and asking:
        texts += [pin.name for pin in old.pins if BACKEND in pin.via]
    texts = [
        f"{text} ; sys_platform == 'linux'" if re.fullmatch(r"patchelf[^;]*", text) else text
        for text in texts
    ]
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
        (pin.name, pin.release, pin.index): pin.hashes
        for pin in (old.pins if old and old.python else ())
        if staleness.well_hashed(pin)
        and not options.may_upgrade(pin.name)
        and not (pin.url or "").startswith(".")
    }
    return tuple(
        replace(pin, hashes=trusted.get((pin.name, pin.release, pin.index), pin.hashes)) for pin in pins
    )
