"""Formats what `noxrig why` found, as text and as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from noxrig import config
from noxrig.config.job import NO_LOCK
from noxrig.console import terminal
from noxrig.project.projects import Projects
from noxrig.system import storage
from noxrig.why.investigation import Finding
from noxrig.why.model import Change, Kind
from noxrig.why.search import Fault, Outcome, Verdict

_VERDICTS = {
    Verdict.PASSES: "{cell} passes as it is now, so there is nothing to explain.",
    Verdict.FLAKY: "{cell} is flaky: the same set-up both passed and failed, so no change can be blamed.",
    Verdict.SAME: "Nothing differs from {good}{but}, yet {cell} fails every time.",
    Verdict.OUTSIDE: "{cell} fails even with every change since {good} undone.",
    Verdict.NO_PASS: "{cell} has no pass on record here to compare with.\n"
    "hint: name a commit at which it passed: noxrig why {cell} --good REV",
}
_ELSEWHERE = "outside the fingerprint: the clock, the network, or a file that the cell does not own"


def to_json(finding: Finding) -> dict[str, object]:
    faults = finding.conclusion.faults
    return {
        "cell": finding.cell.id,
        "verdict": finding.conclusion.verdict.value,
        "runs": finding.runs,
        "culprits": [
            {**asdict(change), "kind": change.kind.value, "fault": number}
            for number, fault in enumerate(faults, 1)
            for change in _changes(fault)
        ],
        "unproven": [asdict(item) for item in finding.unproven],
        "remedy": [line for fault in faults for line in fault.steps[0].remedy],
    }


def text(projects: Projects, finding: Finding) -> str:
    conclusion = finding.conclusion
    blocks = [list(_fault(fault)) for fault in conclusion.faults] or [list(_verdict(finding))]
    if finding.unproven:
        lines = (f"  {item.name}: {item.reason}" for item in finding.unproven)
        blocks.append(["Unproven, as these differ but cannot be tried alone:", *lines])
    if conclusion.faults:
        changes = [change for fault in conclusion.faults for change in _changes(fault)]
        undone = "this" if len(changes) == 1 else "these"
        # Only states that the history really had are tried.
        later = " and all later edits" if any(change.kind is Kind.COMMIT for change in changes) else ""
        blocks.append(
            [f"Proved in {finding.runs} runs: {finding.cell.id} passes with {undone}{later} undone."]
        )
        blocks[-1] += _remedies(projects, finding)
    return terminal.printable("\n\n".join("\n".join(lines) for lines in blocks))


def _changes(fault: Fault) -> list[Change]:
    return [change for step in reversed(fault.steps) for change in step.changes]


def _verdict(finding: Finding) -> Iterator[str]:
    verdict, but = finding.conclusion.verdict, " that can be tried" if finding.unproven else ""
    yield _VERDICTS[verdict].format(cell=finding.cell.id, good=finding.good, but=but)
    yield from _evidence(finding.conclusion.outcome)
    if verdict in (Verdict.SAME, Verdict.OUTSIDE):
        yield f"The cause is {'listed below, or ' if finding.unproven else ''}{_ELSEWHERE}."


def _fault(fault: Fault) -> Iterator[str]:
    changes = _changes(fault)
    if len(changes) == 1:
        yield f"Culprit: {_described(changes[0])}"
    else:
        yield f"Culprits, which {'fail' if len(fault.steps) > 1 else 'can be installed'} only together:"
        yield from (f"  {_described(change)}" for change in changes)
    along = [
        c for step in fault.steps for other in step.needs for c in other.changes if c.kind is Kind.PACKAGE
    ]
    if along:
        yield f"  tried with what it requires: {', '.join(dict.fromkeys(change.name for change in along))}"
    yield from _evidence(fault.outcome)


def _evidence(outcome: Outcome | None) -> Iterator[str]:
    if outcome:
        yield f"  fails: {outcome.summary}"
        yield from [f"  log:   {storage.shown(outcome.log)}"] if outcome.log else []


def _described(change: Change) -> str:
    good, bad = (
        value if value is None else value[:19] if value.startswith("sha256:") else value or '""'
        for value in (change.good, change.bad)
    )
    if change.kind is Kind.COMMIT:
        return f"commit {change.name[:12]}, {change.detail}"
    if change.kind is Kind.SOURCE:
        return f"file {change.name}, {'added' if good is None else 'deleted' if bad is None else 'edited'}"
    start = f"{'build ' if change.detail == 'build' else ''}{change.kind.value} {change.name}"
    if good is None or bad is None:
        return f"{start} {good or bad}, {'added' if good is None else 'removed'}"
    return f"{start} {good} -> {bad}"


def _remedies(projects: Projects, finding: Finding) -> list[str]:
    groups: dict[str, list[str]] = {}
    for fault in finding.conclusion.faults:
        step = fault.steps[0]
        groups.setdefault(_heading(projects, finding, step.changes[0], step.remedy), []).extend(step.remedy)
    return [line for heading, lines in groups.items() for line in (heading, *dict.fromkeys(lines))]


def _heading(projects: Projects, finding: Finding, change: Change, remedy: Sequence[str]) -> str:
    if not remedy:
        verbs = {Kind.PACKAGE: "stop requiring", Kind.VARIABLE: "unset"} if change.good is None else {}
        return f"To get around it, {verbs.get(change.kind, 'restore the old')} {change.name}."
    if change.kind is Kind.PACKAGE:
        choice = projects.requirements(finding.cell.job)
        inputs = choice.files
        if finding.cell.job.lock == NO_LOCK:
            return f"To pin around it, add this to the job's `with` in {config.PATH}:"
        if choice.lock and change.detail != "build":
            return f"To pin around it, hold this version in {choice.lock}, with the tool that writes it:"
        if inputs and change.detail != "build":
            return f"To pin around it, put this in {inputs[0]} and run `noxrig lock`:"
        return "To pin around it, give this to `noxrig lock --upgrade-package`:"
    return {
        Kind.COMMIT: "To undo it:",
        Kind.SOURCE: "To see the edit:",
        Kind.INTERPRETER: "To run on the old one:",
    }.get(change.kind, f"To pin around it, set this for the job in {config.PATH}:")
