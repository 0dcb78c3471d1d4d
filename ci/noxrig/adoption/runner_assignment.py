"""Assigns the cells that `noxrig list --json` prints to CI runners that can run them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

Jobs = Mapping[str, Sequence["Listed"]]


@dataclass(frozen=True)
class Listed:
    id: str
    job: str
    python: str
    gpu: bool
    docker: bool
    optional: bool
    platforms: tuple[str, ...]
    needs: tuple[str, ...]
    runs_on: tuple[str, ...] = ()
    is_share: bool = False  # of a split job

    @classmethod
    def from_json(cls, cell: Mapping[str, Any]) -> Listed:
        kinds = cell["device"] == "gpu", cell["executor"] == "docker", cell["optional"]
        lists = (*cell["platforms"],), (*cell["needs"],), (*cell.get("runs_on", ()),)
        return cls(cell["id"], cell["job"], cell["python"], *kinds, *lists, bool(cell.get("split")))


@dataclass(frozen=True)
class Runner:
    platform: str
    labels: Sequence[str]
    gpu: bool = False
    # False where it is only hoped for. An optional cell does not wait for such a runner.
    declared: bool = True

    def refusal(self, cell: Listed) -> str | None:
        if cell.platforms and self.platform not in cell.platforms:
            return f"it runs only on {' and '.join(cell.platforms)}"
        if cell.gpu and self.platform != "linux":
            return "only Linux runners have a GPU"
        if cell.gpu and not (self.gpu and (self.declared or not cell.optional)):
            return "no GPU runner is named under `runners`"
        return "only Linux runners have Docker" if cell.docker and self.platform != "linux" else None


@dataclass(frozen=True)
class Shard:
    """The cells of one CI job: a single cell, or a group that `needs` connects."""

    runner: Runner
    cells: Sequence[Listed]
    name: str


@dataclass(frozen=True)
class Unassigned:
    """A cell that no runner can run. `platform` is one of its `runs_on`, if it has any."""

    cell: Listed
    platform: str | None
    reason: str


def assign(cells: Sequence[Listed], runners: Sequence[Runner]) -> tuple[list[Shard], list[Unassigned]]:
    """Gives each job the first runner that can run it, once for each platform in its `runs_on`."""
    jobs: dict[str, list[Listed]] = {}
    for cell in cells:
        jobs.setdefault(cell.job, []).append(cell)
    taken: list[list[str]] = [[] for _ in runners]
    unassigned: list[Unassigned] = []
    for name, own in jobs.items():
        for platform in own[0].runs_on or [None]:
            allowed = [platform] if platform else own[0].platforms
            refusals = {
                index: _refusal(runner, name, jobs)
                for index, runner in enumerate(runners)
                if not allowed or runner.platform in allowed
            }
            if able := [index for index, why in refusals.items() if why is None]:
                taken[able[0]].append(name)
            else:
                why = next(iter(refusals.values()), None)
                reason = why or f"no {' or '.join(allowed)} runner is named under `runners`"
                unassigned += [Unassigned(cell, platform, reason) for cell in own]
    shards = []
    for runner, names in zip(runners, taken, strict=True):
        for group in _joined(names, jobs):
            own = [cell for cell in cells if cell.job in group]
            for part in [own] if len(group) > 1 else [[cell] for cell in own]:
                shards.append(Shard(runner, part, part[-1].id + (f"+{len(part) - 1}" if part[1:] else "")))
    return _with_unique_names(shards), unassigned


def _refusal(runner: Runner, name: str, jobs: Jobs) -> str | None:
    """Why this runner cannot run a job together with those that it needs."""
    for other in _with_needs(name, jobs):
        if why := runner.refusal(jobs[other][0]):
            return why if other == name else f"it needs {other}, and {why.replace('it runs', 'that runs')}"
    return None


def _with_unique_names(shards: Sequence[Shard]) -> list[Shard]:
    """Adds the kind of runner to a name that would not tell it. Artifacts of one name replace each other."""
    counts = Counter(shard.name for shard in shards)
    return [
        replace(shard, name=f"{shard.name}-{'gpu' if shard.runner.gpu else shard.runner.platform}")
        if counts[shard.name] > 1 or any(cell.runs_on for cell in shard.cells)
        else shard
        for shard in shards
    ]


def _with_needs(name: str, jobs: Jobs) -> list[str]:
    found = [name]
    for job in found:  # grows
        found += [other for other in jobs[job][0].needs if other not in found]
    return found


def _joined(names: Sequence[str], jobs: Jobs) -> Iterator[set[str]]:
    groups: list[set[str]] = []
    for name in names:
        own = set(_with_needs(name, jobs))
        groups = [*(g for g in groups if not g & own), own.union(*(g for g in groups if g & own))]
    yield from groups
