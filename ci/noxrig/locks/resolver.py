"""Turns a demand into pins with the chosen resolver, from the right indexes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from noxrig.errors import MachineError, ProjectError
from noxrig.locks import index_pages, uv_resolver
from noxrig.locks.lockfile import Pin
from noxrig.locks.spec import Demand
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

    def resolve(self, demand: Demand, preferred: Sequence[Pin]) -> list[Pin]:
        """Pins that meet the demand, and stay at the `preferred` releases wherever those will do."""
        if not demand.requirements:
            return []
        try:
            pins = self._from_right_indexes(demand, preferred)
        except ProjectError as error:
            raise _with_askers(error, demand) from None
        names = {pin.name for pin in pins}
        askers: dict[str, set[str]] = {}
        for item in demand.requirements:
            askers.setdefault(item.name, set()).add(item.via)
        return [
            replace(pin, via=(*sorted(askers.get(pin.name, ())), *sorted(names.intersection(pin.via))))
            for pin in sorted(pins, key=lambda pin: (pin.name, pin.release, pin.marker))
        ]

    def _from_right_indexes(self, demand: Demand, preferred: Sequence[Pin]) -> list[Pin]:
        every = demand.indexes.over(self.settings)
        if not every.no_index and (folder := local_folder(every.main or "")) and not folder.is_dir():
            raise MachineError(
                "an index did not answer: its folder does not exist", "check your index settings"
            )
        fewer = index_pages.without_mirrors(every, (item.name for item in demand.requirements))
        if fewer == every:
            return self._run(demand, every, preferred)
        try:
            pins = self._run(demand, fewer, preferred)
        except (ProjectError, MachineError) as error:
            try:  # an indirect dependency may be on the disk alone
                return self._run(demand, every, preferred)
            except ProjectError:
                raise error from None
        needed = index_pages.without_mirrors(every, (pin.name for pin in pins))
        return pins if needed == fewer else self._run(demand, needed, preferred)

    def _run(self, demand: Demand, indexes: Indexes, preferred: Sequence[Pin]) -> list[Pin]:
        if self.pip_tools_on is None:
            return uv_resolver.resolve(self.root, demand, indexes, preferred, self.pre, self.refresh)
        from noxrig.locks import pip_tools_resolver

        return pip_tools_resolver.resolve(self.root, demand, indexes, preferred, self.pre, self.pip_tools_on)


def _with_askers(error: ProjectError, demand: Demand) -> ProjectError:
    """The resolver sees one flat input, so it says "you require"; this adds who does."""
    named = set(
        map(normalise, re.findall(r"[A-Za-z0-9][\w.-]*[A-Za-z0-9]", error.message.partition("\n")[2]))
    )
    lines = [f"  {item.where} asks for {item}" for item in demand.requirements if item.name in named]
    lines += [f"  {item.where} allows only {item}" for item in demand.constraints if item.name in named]
    absent = "was not found in the" in error.message
    hint = "check the name, and the index" if absent else "change one of these requirements"
    return ProjectError("\n".join([error.message, *lines]), hint if lines else None)
