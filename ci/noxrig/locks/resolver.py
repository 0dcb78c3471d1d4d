"""Resolves a lock's requirements to pins, with uv or pip-tools."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from noxrig.errors import MachineError, ProjectError
from noxrig.locks import index_pages, uv_resolver
from noxrig.locks.lockfile import Lock, Pin
from noxrig.locks.requirements_file import wanted
from noxrig.locks.spec import LockSpec, Tie
from noxrig.machine.indexes import Indexes, local_folder
from noxrig.machine.interpreters import Interpreter
from noxrig.project.declarations import normalise


@dataclass(frozen=True)
class Resolver:
    root: Path
    settings: Indexes
    pre: bool = False
    refresh: bool = False
    # Given, pip-tools resolves on it in place of uv.
    pip_tools_on: Interpreter | None = None

    def resolve(self, lock_spec: LockSpec, preferred: Sequence[Pin]) -> Lock:
        """Returns pins that meet the spec, keeping the `preferred` releases where possible."""
        if not lock_spec.requirements:
            return Lock()
        try:
            found = self._from_right_indexes(lock_spec, preferred)
            # A tie holds only for a direct requirement, so an indirect one that has a tie is made direct.
            widened = lock_spec
            while more := _indirect_tied(found, widened):
                widened = _with_direct(widened, more)
                found = self._from_right_indexes(widened, preferred)
        except ProjectError as error:
            raise _with_origins(error, lock_spec) from None
        names = {pin.name for pin in found.pins}
        required_by: dict[str, set[str]] = {}
        for item in lock_spec.requirements:
            required_by.setdefault(item.name, set()).add(item.via)
        pins = (
            replace(pin, via=(*sorted(required_by.get(pin.name, ())), *sorted(names.intersection(pin.via))))
            for pin in sorted(found.pins, key=lambda pin: (pin.name, pin.release, pin.marker))
        )
        return replace(found, pins=tuple(pins))

    def _from_right_indexes(self, lock_spec: LockSpec, preferred: Sequence[Pin]) -> Lock:
        every = lock_spec.indexes.with_fallback(self.settings)
        if not every.no_index and (folder := local_folder(every.main or "")) and not folder.is_dir():
            raise MachineError(
                "an index did not answer: its folder does not exist", "check your index settings"
            )
        fewer = index_pages.without_mirrors(every, (item.name for item in lock_spec.requirements))
        if fewer == every:
            return self._run(lock_spec, every, preferred)
        try:
            pins = self._run(lock_spec, fewer, preferred)
        except (ProjectError, MachineError) as error:
            try:  # an indirect dependency may be on the disk alone
                return self._run(lock_spec, every, preferred)
            except ProjectError:
                raise error from None
        needed = index_pages.without_mirrors(every, (pin.name for pin in pins.pins))
        return pins if needed == fewer else self._run(lock_spec, needed, preferred)

    def _run(self, lock_spec: LockSpec, indexes: Indexes, preferred: Sequence[Pin]) -> Lock:
        if self.pip_tools_on is None:
            return uv_resolver.resolve(self.root, lock_spec, indexes, preferred, self.pre, self.refresh)
        from noxrig.locks import pip_tools_resolver

        return Lock(
            tuple(
                pip_tools_resolver.resolve(
                    self.root, lock_spec, indexes, preferred, self.pre, self.pip_tools_on
                )
            )
        )


def _indirect_tied(lock: Lock, lock_spec: LockSpec) -> list[Pin]:
    direct = {item.name for item in lock_spec.requirements}
    return [pin for pin in lock.pins if pin.index and pin.name not in direct]


def _with_direct(lock_spec: LockSpec, pins: Sequence[Pin]) -> LockSpec:
    added = (replace(wanted(pin.name, "", ""), marker=pin.marker) for pin in pins)
    tied = {tie.name for tie in lock_spec.ties}
    ties = dict.fromkeys(Tie(pin.name, pin.index) for pin in pins if pin.index and pin.name not in tied)
    return replace(lock_spec, requirements=(*lock_spec.requirements, *added), ties=(*lock_spec.ties, *ties))


def _with_origins(error: ProjectError, lock_spec: LockSpec) -> ProjectError:
    """Adds to a resolver's error the file and line of each requirement that it names."""
    named = set(
        map(normalise, re.findall(r"[A-Za-z0-9][\w.-]*[A-Za-z0-9]", error.message.partition("\n")[2]))
    )
    lines = [f"  {item.where} asks for {item}" for item in lock_spec.requirements if item.name in named]
    lines += [f"  {item.where} allows only {item}" for item in lock_spec.constraints if item.name in named]
    absent = "was not found in the" in error.message
    hint = "check the name, and the index" if absent else "change one of these requirements"
    return ProjectError("\n".join([error.message, *lines]), hint if lines else None)
