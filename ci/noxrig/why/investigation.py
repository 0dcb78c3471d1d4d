"""Collects what changed since a cell passed, and runs the search on those changes."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from noxrig import config
from noxrig.cache import fingerprint
from noxrig.config import Cell, Device
from noxrig.locks.lockfile import Lock
from noxrig.locks.refresh import ensure_one
from noxrig.results import Counts, Failure, Result, Status, history
from noxrig.run.open_cell import OpenCell, open_cell
from noxrig.system import manifests, storage
from noxrig.why import baselines, environment_changes, pin_changes, source_changes
from noxrig.why.baselines import Baseline
from noxrig.why.model import Change, Kind, Setup, Step, Transition, Unproven
from noxrig.why.old_files import OldFiles
from noxrig.why.search import Conclusion, Outcome, Search, Verdict
from noxrig.why.trials import Trials, outcome_of
from noxrig.workspace import Workspace

Say = Callable[[str], None]
_LOCK = re.compile(r"_lock_(pypy)?3_\d+t?\.txt$")
_NOUNS = {Kind.PACKAGE: "pin", Kind.SOURCE: "file"}


@dataclass(frozen=True)
class Finding:
    cell: Cell
    conclusion: Conclusion
    runs: int = 0
    # What the cell was compared with.
    good: str | None = None
    unproven: tuple[Unproven, ...] = ()


def investigate(
    workspace: Workspace, cell: Cell, revision: str | None, arguments: Sequence[str], say: Say
) -> Finding:
    gpu = workspace.machine.gpus()[0].kind if cell.job.device is Device.GPU else None
    locks = ensure_one(workspace.locks, cell, True, say)
    with open_cell(workspace, cell, locks, "why", arguments=arguments, progress=say) as opened:
        now = replace(opened, gpu=gpu)
        old_files = OldFiles(workspace.root, now.folder / "old", _with_config(now))
        good = (
            baselines.at_revision(now, revision, old_files, _selector(now))
            if revision
            else baselines.last_pass(now)
        )
        if good is None:
            return Finding(cell, Conclusion(Verdict.NO_PASS))
        trials = Trials(now, old_files, say)
        transitions = [
            environment_changes.of_place(
                good, now, baselines.job_in(old_files, good.files.get(config.PATH), cell.job)
            ),
            environment_changes.of_variables(good, now),
            *_of_pins(good, now, trials),
        ]
        # Where pins moved, the files that list them are no suspects of their own, until nothing else is.
        repinned = any(
            change.kind is Kind.PACKAGE for t in transitions for s in t.steps for change in s.changes
        )
        listings = _listings(good, now, old_files) if repinned else []
        for held in (listings, []) if listings else ([],):
            every = [
                *transitions,
                source_changes.transition(old_files, good.files, good.commit, _selector(now), held),
            ]
            conclusion = _search(every, good, now, trials, say)
            if conclusion.verdict is not Verdict.OUTSIDE:
                break
        unproven = [*good.unproven, *(item for r in every for item in r.unproven)]
        unproven += [
            Unproven(change.kind.value, change.name, "it changes how the cell fails, on top of a culprit")
            for step in conclusion.suspects
            for change in step.changes
        ]
        return Finding(
            cell,
            conclusion,
            trials.runs,
            good.title,
            (*unproven, *environment_changes.unrestorable(good, now)),
        )


def _with_config(now: OpenCell) -> dict[str, str]:
    path = now.root / config.PATH
    own = {config.PATH: manifests.PLAIN + storage.file_digest(path)} if path.is_file() else {}
    return {**own, **now.manifest.entries}


def _selector(now: OpenCell) -> Callable[[Sequence[str]], Collection[str]]:
    job = now.cell.job
    inputs = job.inputs and (*job.inputs, *set(now.project_paths).difference(job.project_paths), config.PATH)
    return manifests.Scope(inputs, job.project_paths).select


def _listings(good: Baseline, now: OpenCell, old_files: OldFiles) -> list[str]:
    choice = now.workspace.projects.requirements(now.cell.job)
    inputs = [*choice.files, choice.lock]
    changed = fingerprint.changed_keys(good.files, old_files.present)
    return [path for path in changed if path in inputs or _LOCK.search(path)]


def _of_pins(good: Baseline, now: OpenCell, trials: Trials) -> Iterator[Transition]:
    for old, new, build in (
        (good.locks.build, now.locks.build, True),
        (good.locks.tests, now.locks.tests, False),
    ):
        if fingerprint.of_lock(old) == fingerprint.of_lock(new):
            yield Transition(pin_changes.setup(pin_changes.by_name(new), build))
        else:
            yield _between(old, new, build, trials)


def _between(old: Lock, new: Lock, build: bool, trials: Trials) -> Transition:
    """Returns the steps between two locks. An old release that cannot be installed stays new."""
    side, unproven = trials.install_lock(old, build), []
    while names := pin_changes.uninstallable(side, new):
        for name in filter(side.versions.__contains__, names):
            unproven.append(Unproven("package", name, f"{side.versions[name]} can no longer be installed"))
        side = trials.install_lock(pin_changes.renewed(side.lock, new, names), build)
    return replace(
        pin_changes.transition(side, trials.install_lock(new, build), build), unproven=tuple(unproven)
    )


def _search(
    transitions: Sequence[Transition], good: Baseline, now: OpenCell, trials: Trials, say: Say
) -> Conclusion:
    start, steps = Setup().patched(transition.start for transition in transitions), _ordered(transitions)
    kinds = Counter(_NOUNS.get(change.kind, change.kind.value) for step in steps for change in step.changes)
    counted = ", ".join(f"{count} {noun}{'s' if count != 1 else ''}" for noun, count in kinds.items())
    say(f"Comparing {now.cell.id} with {good.title}. Changes to try: {counted or 'none'}.")

    first_runs: dict[frozenset[Step], int] = {}

    def run(applied: frozenset[Step], tests: Sequence[str]) -> Outcome:
        label = _label(applied, steps, first_runs)
        first_runs.setdefault(applied, trials.runs + 1)
        return trials.run(start.patched(step.patch for step in steps if step in applied), tests, label)

    return Search(steps, run).conclude(_recorded(now))


def _label(applied: frozenset[Step], steps: Sequence[Step], first_runs: Mapping[frozenset[Step], int]) -> str:
    """Describes a set of steps for the progress line, differently for each set."""
    if applied in first_runs:
        return f"as in run {first_runs[applied]}"
    if len(applied) in (0, len(steps)):
        return "as it is now" if len(applied) == len(steps) else "as it was"

    def changes(some: Collection[Step]) -> list[Change]:
        return [change for step in some for change in step.changes]

    first, *more = changes(applied)
    if not more:
        name = first.name[: 12 if first.kind is Kind.COMMIT else None]
        return f"with only {'the image ' if first.kind is Kind.IMAGE else ''}{name} changed"
    count = 1 + len(more)
    another = any(len(changes(other)) == count for other in first_runs)
    return f"with {'another ' if another else ''}{count} of {len(changes(steps))} changes"


def _ordered(transitions: Sequence[Transition]) -> list[Step]:
    """Orders the steps so that packages are added before code changes, and removed after."""
    steps = [step for transition in transitions for step in transition.steps]
    needed = {other for step in steps for other in step.needs}

    def removes(step: Step) -> bool:
        return all(change.kind is Kind.PACKAGE and change.bad is None for change in step.changes)

    return sorted(steps, key=lambda step: removes(step) and step not in needed)


def _recorded(now: OpenCell) -> Outcome | None:
    """Returns how the cell's latest run failed, if it had the same fingerprint."""
    record = history.latest(now.root, now.cell.id)
    if not record or record["fingerprint"] != now.fingerprint.digest or not record["log"]:
        return None
    if (status := Status(record["status"])) not in (Status.FAILED, Status.TIMEOUT, Status.FLAKY):
        return None
    counts, failures = (
        record["tests"] and Counts(**record["tests"]),
        [Failure(**f) for f in record["failures"]],
    )
    result = Result(now.cell, status, record["reason"], tests=counts, failures=failures)
    return outcome_of(now.cell.job, result, now.root / record["log"])
