"""Divides a split job's tests among its cells, and judges those cells together."""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import Enum, auto
from pathlib import Path

from noxrig.config import Cell
from noxrig.results import Result, Status, shares
from noxrig.system import git, state, storage
from noxrig.system.checkout import Checkout
from noxrig.system.manifests import Scope

# The share of each test, by its key. A test that is not named goes by the hash of its id.
Assignment = Mapping[str, int]
# A new assignment changes every share's fingerprint, so it has to shorten the longest share by this much.
_GAIN = 0.1
_HINT = "make the tests' ids the same in every run, and run the shares from the same commit"


class Division(Enum):
    """How a run may divide the tests."""

    AS_BEFORE = auto()  # it has arguments, so its durations are not the suite's
    EXACTLY_AS_BEFORE = auto()  # it goes by what each share ran last time
    IMPROVED_IF_EDITED = auto()  # unless a cached pass would be given up
    IMPROVED = auto()


def assignments(
    checkout: Checkout, cells: Sequence[Cell], division: Division, shared_cache: bool
) -> dict[str, Assignment]:
    """Returns the assignment for each share, by cell id."""
    groups: dict[str, list[Cell]] = {}
    for cell in (cell for cell in cells if cell.share):
        groups.setdefault(cell.whole.id, []).append(cell)
    # Others may test this very commit, and their passes can be used only if all divide it alike.
    by_hash = bool(groups) and shared_cache and not git.has_edits(checkout.root)
    found = {}
    for group in groups.values():
        assignment = _choose(checkout, group, division, by_hash and group[0].job.cache)
        found.update({cell.id: assignment for cell in group})
    return found


def _choose(checkout: Checkout, group: Sequence[Cell], division: Division, by_hash: bool) -> Assignment:
    root, job = checkout.root, group[0].job
    path = state.splits(root, f"{group[0].whole.id}.{job.split}")
    last = storage.read_record(path) or {"assignment": {}, "files": None}
    assignment: Assignment = last["assignment"]
    if division is Division.EXACTLY_AS_BEFORE:
        return assignment
    files = checkout.manifest(Scope(job.inputs, job.project_paths)).digest
    if by_hash or len(group) < job.split:  # the other shares run where these durations are not known
        assignment = {}
    elif division is Division.AS_BEFORE:
        return assignment
    elif files != last["files"] or division is Division.IMPROVED or not job.cache:
        assignment = improved(assignment, _durations(root, group), job.split)
    storage.write_record(path, {"assignment": assignment, "files": files})
    return assignment


def _durations(root: Path, group: Sequence[Cell]) -> list[Mapping[str, float]]:
    records = (storage.read_record(state.results(root, cell.id) / state.DURATIONS) for cell in group)
    return [record["seconds"] for record in records if record]


def improved(current: Assignment, measured: Sequence[Mapping[str, float]], count: int) -> Assignment:
    """Gives the longest test to the emptiest share, and so on. `measured` has each share's durations."""
    seconds = {key: value for share in measured for key, value in share.items()}
    loads = [(0.0, share) for share in range(1, count + 1)]
    assignment = {}
    for key in sorted(seconds, key=lambda key: (-seconds[key], key)):
        load, assignment[key] = loads[0]
        heapq.heapreplace(loads, (load + seconds[key], assignment[key]))
    longest = max((sum(share.values()) for share in measured), default=0)
    gain = longest - max(loads)[0]
    return assignment if gain > max(_GAIN * longest, 0.1) else current


def judged(result: Result, done: Mapping[str, Result]) -> list[Result]:
    """Once all shares of a cell have passed, returns each as failed if they are no pass together."""
    cell = result.cell
    ids = (replace(cell, share=share).id for share in cell.job.shares)
    group = [done[name] for name in ids if name in done and done[name].status.good] if cell.share else []
    if len(group) < cell.job.split or any(each.partial for each in group):
        return []
    passed = (each.tests.passed for each in group if each.tests)
    reason = shares.fault([each.share for each in group], passed)
    if reason is None:
        return []
    hint = None if reason.startswith("no test ran") else _HINT
    return [
        replace(each, status=Status.FAILED, reason=reason, hint=hint, cache_source=None) for each in group
    ]
