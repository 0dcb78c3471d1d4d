"""Finds the shards under some folders, merges them, and works out what is missing."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from noxrig.console.terminal import counted
from noxrig.errors import MachineError, ProjectError, UsageError
from noxrig.report import result_files
from noxrig.report.result_files import MISSING, STATUSES, Check, Damaged, Entry, Licenses, Plan, Run
from noxrig.results import shares
from noxrig.system import state

T = TypeVar("T")
_MARKS = {state.RUN, state.PLAN, state.CHECK, state.LICENSES}
_DEPTH = 3


@dataclass(frozen=True)
class Merged:
    entries: Sequence[Entry]
    # What keeps the results from being whole, as sentences.
    gaps: Sequence[str]
    checks: Sequence[Check]
    licenses: Licenses | None

    @property
    def verdict(self) -> str:
        """The overall result: `failed`, `incomplete` or `passed`."""
        statuses = {"allowed" if entry.is_allowed_failure else entry.status for entry in self.entries}
        if statuses & {"failed", "timeout"}:
            return "failed"
        whole = not (self.gaps or statuses & {"error", MISSING} or statuses == {"skipped"})
        return "passed" if whole else "incomplete"

    @property
    def status(self) -> int:
        return {"failed": ProjectError.status, "incomplete": MachineError.status}.get(self.verdict, 0)

    @property
    def totals(self) -> str:
        counts = Counter(entry.status for entry in self.entries)
        parts = ", ".join(f"{counts[status]} {status}" for status in STATUSES if counts[status])
        if allowed := sum(entry.is_allowed_failure for entry in self.entries):
            parts += f" ({allowed} allowed to fail)"
        return f"{counted(len(self.entries), 'cell')}: {parts}" if parts else "No cell was selected"

    @property
    def failed_checks(self) -> list[str]:
        names = [check.name for check in self.checks if check.status in ("failed", "error")]
        return list(
            dict.fromkeys([*names, *(["licenses"] if self.licenses and not self.licenses.passed else [])])
        )


def merge(folders: Sequence[Path]) -> Merged:
    gaps: list[str] = []
    files: dict[Path, Path] = {}
    for folder in folders:
        if folder.is_file():
            raise UsageError(f"{folder} is a file", "name the folder that holds run.json and results/")
        found = {path.resolve(): path for path in _marks(folder, _DEPTH)}
        gaps += [] if found else [f"{folder} is missing: it holds no results."]
        files.update(found)

    def read(name: str, parse: Callable[[Any, Path], T]) -> Iterator[T]:
        for path in (path for path in files.values() if path.name == name):
            try:
                yield result_files.read(path, parse)
            except Damaged as fault:
                gaps.append(f"{path} {fault}.")

    if not any(path.name in (state.RUN, state.PLAN) for path in files.values()):
        where = ", ".join(map(str, folders))
        raise UsageError(f"there are no results in {where}", "run `noxrig test` first, or name its .noxrig/")
    runs, plans = list(read(state.RUN, result_files.run)), list(read(state.PLAN, result_files.plan))
    checks = [check for found in read(state.CHECK, result_files.checks) for check in found]
    licenses = min(read(state.LICENSES, result_files.licenses), key=lambda found: found.passed, default=None)
    return Merged(
        _with_shares_judged(_entries(runs, plans)), [*_absent_shards(runs), *gaps], checks, licenses
    )


def _with_shares_judged(entries: Sequence[Entry]) -> list[Entry]:
    """Adds each missing share of a split job, and fails shares that passed but are no pass together."""
    groups: dict[tuple[str, str, int], list[Entry]] = {}
    platforms = Counter(entry.id for entry in entries)
    for entry in entries:
        if entry.split:
            # Unless a cell runs on several platforms, its shares belong together wherever they ran.
            several = platforms[entry.id] > 1
            pattern = entry.job.rpartition("-")[0] + f"-{{}}of{entry.split}-{entry.python}"
            groups.setdefault((pattern, entry.platform if several else "", entry.split), []).append(entry)
    found = list(entries)
    for (pattern, platform, count), group in groups.items():
        known = {entry.id for entry in entries if not platform or entry.platform in (platform, "")}
        absent = [name for name in map(pattern.format, range(1, count + 1)) if name not in known]
        found += [result_files.missing(name, platform) for name in absent]
        if len(group) == count and all(entry.good for entry in group):
            passed = (entry.tests.passed for entry in group if entry.tests)
            if reason := shares.fault([entry.share for entry in group], passed):
                found = [
                    replace(e, status="failed", reason=reason, cached=False) if e in group else e
                    for e in found
                ]
    return found


def _entries(runs: Sequence[Run], plans: Sequence[Plan]) -> list[Entry]:
    """One entry for each cell on each platform: its result, or else that it is missing or was left out."""
    expected = [entry for plan in plans for entry in plan.expected]
    expected += [result_files.missing(name, run.platform) for run in runs for name in run.selected]
    # Where a cell ran twice on one platform, the worse result stands.
    reported = sorted((e for run in runs for e in run.entries), key=lambda e: -STATUSES.index(e.status))
    by_id: dict[str, dict[str, Entry]] = {}
    for entry in expected:
        by_id.setdefault(entry.id, {}).setdefault(entry.platform, entry)
    for entry in reported:
        by_id.setdefault(entry.id, {})[entry.platform] = entry
    for entry in (entry for plan in plans for entry in plan.left_out):
        if entry.platform or entry.id not in by_id:
            by_id.setdefault(entry.id, {}).setdefault(entry.platform, entry)
    for own in by_id.values():
        # An entry on any platform answers for a cell that was expected on none in particular.
        if len(own) > 1 and "" in own and own[""].status == MISSING:
            del own[""]
    entries = [entry for own in by_id.values() for entry in own.values()]
    several = len({entry.platform for entry in entries} - {""}) > 1
    return [
        replace(entry, shows_platform=bool(entry.platform) and (several or len(by_id[entry.id]) > 1))
        for entry in entries
    ]


def _marks(folder: Path, depth: int) -> Iterator[Path]:
    """Finds result files under a folder, without descending into a run's own snapshots."""
    if (folder / state.NAME / state.RUN).is_file():
        folder /= state.NAME
    items = sorted(os.scandir(folder), key=lambda item: item.name) if folder.is_dir() else []
    found = [Path(item) for item in items if item.name in _MARKS and item.is_file(follow_symlinks=False)]
    yield from found
    if depth and folder.name != state.NAME and not any(path.name == state.RUN for path in found):
        for item in items:
            if item.is_dir(follow_symlinks=False):
                yield from _marks(Path(item), depth - 1)


def _absent_shards(runs: Sequence[Run]) -> Iterator[str]:
    seen: dict[tuple[int, tuple[str, ...], str], set[int]] = {}
    for run in runs:
        if run.shard:
            key = run.shard[1], tuple(sorted(run.selected)), run.platform
            seen.setdefault(key, set()).add(run.shard[0])
    several = len({run.platform for run in runs}) > 1
    for (count, _, platform), present in seen.items():
        where = f" on {platform}" if several and platform else ""
        absent = (index for index in range(1, count + 1) if index not in present)
        yield from (f"Shard {index} of {count} is missing{where}." for index in islice(absent, 20))
