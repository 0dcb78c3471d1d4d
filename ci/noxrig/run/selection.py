"""Turns jobs into cells, and picks those that a command line names."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import product
from typing import NamedTuple

from noxrig.config import Cell, ExecutorKind, Job, Tier
from noxrig.errors import UsageError, did_you_mean
from noxrig.machine.python_versions import Python
from noxrig.project.projects import Projects

# The Python and share of each selected cell, by its job's name.
Chosen = dict[str, set[tuple[Python, int]]]


class _Match(NamedTuple):
    job: Job
    python: Python | None = None  # None for all of the job's
    share: int = 0  # 0 for all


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
    chosen: Chosen = {}
    for name in selection.names:
        for job, python, share in _matching(projects, name):
            pythons = [python] if python else _pythons(projects, job, selection)
            pythons = [each for each in pythons if each in (selection.pythons or [each])]
            chosen.setdefault(job.name, set()).update(product(pythons, [share] if share else job.shares))
    if not selection.names:
        in_tier = (job for job in jobs.values() if not selection.tier or selection.tier.includes(job.tier))
        chosen = {job.name: set(product(_pythons(projects, job, selection), job.shares)) for job in in_tier}
    _refuse_empty(chosen, selection)
    if with_needs:
        _add_needs(projects, selection, chosen)
    found = []
    for job in jobs.values():
        # `--python` can leave some combinations of a needed matrix with no cell.
        needs = tuple(name for name in job.needs if chosen.get(name) or not with_needs)
        job = replace(job, executor=selection.executor or job.executor, needs=needs)
        found += [Cell(job, *each) for each in sorted(chosen.get(job.name, ()), key=lambda p: (p[0].pypy, p))]
    return found


def named_for_arguments(projects: Projects, names: Sequence[str]) -> frozenset[str]:
    """The jobs with `args: false` that the user named. A glob that matches other jobs too names none."""
    found: set[str] = set()
    for name in names:
        jobs = [match.job for match in _matching(projects, name)]
        if not any(job.args for job in jobs):
            found.update(job.name for job in jobs)
    return frozenset(found)


def one(projects: Projects, name: str, executor: ExecutorKind | None = None) -> Cell:
    found = select(projects, Selection([name], executor=executor), with_needs=False)
    if len(found) > 1 and len({cell.whole.id for cell in found}) == 1:
        return found[0].whole
    if len(found) > 1:
        raise UsageError(f"`{name}` stands for several cells", f"name one: {', '.join(c.id for c in found)}")
    return found[0]


def _add_needs(projects: Projects, selection: Selection, chosen: Chosen) -> None:
    jobs, needed = projects.config.jobs, set[str]()
    waiting = [jobs[name] for name, pythons in chosen.items() if pythons]
    while waiting:
        for name in set(waiting.pop().declared_needs) - needed:
            needed.add(name)
            family = projects.config.named(name)
            own = [_pythons(projects, job, selection) for job in family]
            for job, pythons in zip(family, own if any(own) else map(projects.pythons, family), strict=True):
                chosen.setdefault(job.name, set()).update(product(pythons, job.shares))
            waiting += family


def _pythons(projects: Projects, job: Job, selection: Selection) -> list[Python]:
    return list(filter(job.admits, selection.pythons)) if selection.pythons else projects.pythons(job)


def _matching(projects: Projects, name: str) -> Sequence[_Match]:
    """What a name or a glob stands for."""
    config = projects.config
    if jobs := config.named(name):
        return [_Match(job) for job in jobs]
    if parts := re.fullmatch(r"([\w.-]+)-((?:pypy)?3\.\d+t?)", name):
        python = Python.parse(parts[2])
        if jobs := [job for job in config.named(parts[1]) if job.admits(python)]:
            return [_Match(job, python) for job in jobs]
        for job in config.named(parts[1].rpartition("-")[0]):
            if job.admits(python) and (cells := [c for c in _cells(job, [python]) if c.id == name]):
                return [_Match(job, python, cells[0].share)]
    if re.search(r"[*?[]", name) and (found := list(_by_glob(projects, name))):
        return [match for match in found if match.job.tier is not Tier.MANUAL] or found
    known = [*config.jobs, *(job.declared_name for job in config.jobs.values())]
    known += [cell.id for job in config.jobs.values() for cell in _cells(job, job.python)]
    hint = did_you_mean(name, list(dict.fromkeys(known)))
    if os.path.exists(projects.root / name.partition("::")[0]):
        hint = f"to pass it to the command, write `-- {name}`"
    raise UsageError(f"no job or cell is named `{name}`", hint)


def _by_glob(projects: Projects, glob: str) -> Iterator[_Match]:
    for job in projects.config.jobs.values():
        if fnmatchcase(job.name, glob) or fnmatchcase(job.declared_name, glob):
            yield _Match(job)
            continue
        for cell in _cells(job, projects.pythons(job)):
            if fnmatchcase(cell.id, glob) or fnmatchcase(cell.whole.id, glob):
                yield _Match(job, cell.python, cell.share)


def _cells(job: Job, pythons: Sequence[Python]) -> list[Cell]:
    return [Cell(job, python, share) for python, share in product(pythons, job.shares)]


def _refuse_empty(chosen: Chosen, selection: Selection) -> None:
    found = {python for pythons in chosen.values() for python, _ in pythons}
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
