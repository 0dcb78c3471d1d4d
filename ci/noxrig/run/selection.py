"""Turns jobs into cells, and picks those that a command line names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from noxrig.config import Cell, ExecutorKind, Job, Tier
from noxrig.errors import UsageError, did_you_mean
from noxrig.machine.python_versions import Python
from noxrig.project.projects import Projects


@dataclass(frozen=True)
class Selection:
    names: Sequence[str] = ()
    pythons: Sequence[Python] = ()
    # Applies where no name is given; None takes every tier.
    tier: Tier | None = None
    executor: ExecutorKind | None = None


def select(projects: Projects, selection: Selection, with_needs: bool = True) -> list[Cell]:
    """The selected cells, and the cells that they need, in the order of the configuration."""
    jobs = projects.config.jobs
    chosen: dict[str, set[Python]] = {}
    if selection.names:
        for name in selection.names:
            job, python = _named(projects, name)
            pythons = [python] if python else _pythons(projects, job, selection)
            chosen.setdefault(job.name, set()).update(p for p in pythons if p in (selection.pythons or [p]))
    else:
        in_tier = [
            job for job in jobs.values() if selection.tier is None or selection.tier.includes(job.tier)
        ]
        chosen = {job.name: set(_pythons(projects, job, selection)) for job in in_tier}
    _refuse_empty(chosen, selection)
    waiting = [name for name, pythons in chosen.items() if pythons and with_needs]
    needed: set[str] = set()
    while waiting:
        for name in set(jobs[waiting.pop()].needs) - needed:
            needed.add(name)
            waiting.append(name)
            chosen.setdefault(name, set()).update(
                _pythons(projects, jobs[name], selection) or jobs[name].python
            )
    return [
        Cell(replace(job, executor=selection.executor or job.executor), python)
        for job in jobs.values()
        for python in sorted(chosen.get(job.name, ()), key=lambda python: (python.pypy, python))
    ]


def one(projects: Projects, name: str, executor: ExecutorKind | None = None) -> Cell:
    found = select(projects, Selection([name], executor=executor), with_needs=False)
    if len(found) > 1:
        raise UsageError(
            f"`{name}` is a job with several cells", f"name one: {', '.join(c.id for c in found)}"
        )
    return found[0]


def _pythons(projects: Projects, job: Job, selection: Selection) -> list[Python]:
    if not selection.pythons:
        return projects.pythons(job)
    return [python for python in selection.pythons if python in job.python or not job.python]


def _named(projects: Projects, name: str) -> tuple[Job, Python | None]:
    jobs = projects.config.jobs
    if name in jobs:
        return jobs[name], None
    match = re.fullmatch(r"(.+)-((?:pypy)?3\.\d+t?)", name)
    if match and match[1] in jobs:
        job, python = jobs[match[1]], Python.parse(match[2])
        if python in job.python or not job.python:
            return job, python
    known = [*jobs, *(f"{job.name}-{python}" for job in jobs.values() for python in job.python)]
    hint = did_you_mean(name, known)
    if (projects.root / name.partition("::")[0]).exists():
        hint = f"to pass it to the command, write `-- {name}`"
    raise UsageError(f"no job or cell is named `{name}`", hint)


def _refuse_empty(chosen: dict[str, set[Python]], selection: Selection) -> None:
    found = {python for pythons in chosen.values() for python in pythons}
    unused = [str(python) for python in selection.pythons if python not in found]
    if unused:
        raise UsageError(
            f"no selected job runs on Python {', '.join(unused)}", "`noxrig list` prints the cells"
        )
    if not found:
        tier = selection.tier.value if selection.tier else "any"
        raise UsageError(f"no job is in the {tier} tier", "name a job, or pass `--tier nightly`")


def shard(cells: Sequence[Cell], index: int, count: int) -> list[Cell]:
    """Shard `index` of `count`, from 1. Cells joined by `needs` stay together, so each runs once."""
    leader = {cell.job.name: cell.job.name for cell in cells}

    def find(name: str) -> str:
        while leader[name] != name:
            name = leader[name]
        return name

    joined = set()
    for cell in cells:
        for name in cell.job.needs:
            leader[find(name)] = find(cell.job.name)
            joined |= {name, cell.job.name}
    units: dict[str, list[str]] = {}
    for cell in sorted(cells, key=lambda cell: cell.id):
        units.setdefault(find(cell.job.name) if cell.job.name in joined else cell.id, []).append(cell.id)
    shards: list[list[str]] = [[] for _ in range(min(count, len(units)))]
    for unit in sorted(units.values(), key=len, reverse=True):
        min(shards, key=len).extend(unit)
    mine = set(shards[index - 1]) if index <= len(shards) else set()
    return [cell for cell in cells if cell.id in mine]
