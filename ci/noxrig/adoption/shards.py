"""Assigns the cells that `noxrig list --json` prints to CI runners that can run them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any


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

    @classmethod
    def from_json(cls, cell: Mapping[str, Any]) -> Listed:
        kinds = cell["device"] == "gpu", cell["executor"] == "docker", cell["optional"]
        return cls(cell["id"], cell["job"], cell["python"], *kinds, (*cell["platforms"],), (*cell["needs"],))


@dataclass(frozen=True)
class Runner:
    platform: str
    labels: Sequence[str]
    gpu: bool = False
    # False where it is only hoped for. An optional cell does not wait for such a runner.
    declared: bool = True

    def refusal(self, cell: Listed) -> str | None:
        if cell.platforms and self.platform not in cell.platforms:
            return f"no runner has {' or '.join(cell.platforms)}"
        if cell.gpu and not (self.gpu and (self.declared or not cell.optional)):
            return "no GPU runner is named in NOXRIG_GPU_RUNNER"
        return "only Linux runners have Docker" if cell.docker and self.platform != "linux" else None


@dataclass(frozen=True)
class Shard:
    """The cells of one CI job: a single cell, or a group that `needs` connects."""

    runner: Runner
    cells: Sequence[Listed]

    @property
    def name(self) -> str:
        return self.cells[-1].id + (f"+{len(self.cells) - 1}" if self.cells[1:] else "")


def assign(cells: Sequence[Listed], runners: Sequence[Runner]) -> tuple[list[Shard], dict[str, str]]:
    """Returns the shards, and the reason for each cell that no runner can run."""
    jobs: dict[str, list[Listed]] = {}
    for cell in cells:
        jobs.setdefault(cell.job, []).append(cell)
    shards: list[Shard] = []
    reasons: dict[str, str] = {}
    waiting = list(jobs)
    for runner in runners:
        taken = []
        for name in waiting:
            write_stubs = ((other, runner.refusal(jobs[other][0])) for other in _with_needs(name, jobs))
            other, why = next((each for each in write_stubs if each[1]), (name, None))
            taken += [] if why else [name]
            reasons.setdefault(name, f"it needs {other}, and {why}" if other != name else why or "")
        waiting = [name for name in waiting if name not in taken]
        for group in _joined(taken, jobs):
            own = [cell for cell in cells if cell.job in group]
            shards += [Shard(runner, own)] if len(group) > 1 else [Shard(runner, [cell]) for cell in own]
    return shards, {cell.id: reasons[name] for name in waiting for cell in jobs[name]}


def _with_needs(name: str, jobs: Mapping[str, Sequence[Listed]]) -> list[str]:
    found = [name]
    for job in found:  # grows
        found += [other for other in jobs[job][0].needs if other not in found]
    return found


def _joined(names: Sequence[str], jobs: Mapping[str, Sequence[Listed]]) -> Iterator[set[str]]:
    groups: list[set[str]] = []
    for name in names:
        own = set(_with_needs(name, jobs))
        groups = [*(g for g in groups if not g & own), own.union(*(g for g in groups if g & own))]
    yield from groups
