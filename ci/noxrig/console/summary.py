"""Formats the summary of a run: a table, then the cause, log and rerun command of each failure."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TextIO

from noxrig.console import rerun, terminal
from noxrig.console.rerun import Typed
from noxrig.results import Failure, Result, Status, history
from noxrig.system import logs, storage

HEADINGS = ("cell", "status", "tests", "time", "note")
MAX_FAILURES = 10
# Of a named job's output, this many bytes from the end are shown.
MAX_OUTPUT = 1 << 16
STYLES = {"passed": "green", "cached": "green", "flaky": "yellow", "skipped": "yellow"}
STYLES |= dict.fromkeys(("failed", "timeout", "error"), "red")


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 100 else f"{seconds / 60:.1f} min"


def render(
    root: Path, results: Sequence[Result], seconds: float, typed: Typed, streamed: str | None, stream: TextIO
) -> str:
    """Formats the summary. `streamed` is the id of the cell whose output was shown as it came."""
    named = [result for result in results if _shows_output(result, results, typed.names, streamed)]
    blocks = [_block(result.cell.id, "bold", _output(root, result), stream) for result in named]
    blocks = [block for block in blocks if "\n" in block]
    blocks.append(terminal.table([HEADINGS, *map(row, results)], stream, STYLES))
    shown = {streamed, *(result.cell.id for result in named)}
    bad = [result for result in results if result.status not in (Status.PASSED, Status.SKIPPED)]
    groups = _groups(bad)
    last = {result.cell.id: number for number, (group, _) in enumerate(groups) for result in group}
    for number, (group, failures) in enumerate(groups):
        closing = [result for result in group if last[result.cell.id] == number]
        lines = [
            *_causes(root, group[0], failures, group[0].cell.id in shown),
            *_next_steps(root, closing, typed),
        ]
        title = f"{', '.join(result.cell.id for result in group)}: {group[0].status.value}"
        blocks.append(_block(title, STYLES[group[0].status.value], lines, stream))
    return "\n\n".join([*blocks, terminal.paint(_totals(results, seconds), "bold", stream)])


def row(result: Result) -> tuple[str, ...]:
    note = result.reason.partition("\n")[0].rstrip(":") if result.reason else result.miss or ""
    note = note or (f"on {result.gpu['model']}" if result.gpu else "")
    if result.cache_source == "shared":
        note = f"from the shared cache; {note}".removesuffix("; ")
    if result.share and not (note or result.share.ran.tests):
        note = "the other shares have all the tests"
    if result.is_allowed_failure:
        note = f"allowed to fail; {note}".removesuffix("; ")
    if len(note) > 60 and result.reason and result.status is not Status.SKIPPED:
        note = f"{note[:59]}…"
    if result.partial and result.status is not Status.SKIPPED:
        note = f"partial: {note}"
    time = duration(result.seconds) if result.log and not result.cached else ""
    status = "cached" if result.cached else result.status.value
    return result.cell.id, status, str(result.tests or ""), time, terminal.printable(note)


def failure_lines(root: Path, failure: Failure) -> Iterator[str]:
    yield f"{failure.test} - {failure.message}" if failure.message else failure.test
    if failure.place:
        yield f"  at {storage.shown(root / failure.place)}"


def log_end(root: Path, result: Result) -> list[str]:
    """The last lines of what a cell's commands printed."""
    if not result.log or not any(phase.name == "test" for phase in result.phases):
        return []
    end = logs.tail(root / result.log, 4000).decode(errors="replace").splitlines()
    return [f"| {line}" for line in end if line and not line.startswith("noxrig: ")][-12:]


def _block(title: str, style: str, lines: Sequence[str], stream: TextIO) -> str:
    body = terminal.printable("\n".join(lines)).split("\n") if lines else []
    return "\n".join([terminal.paint(title, style, stream), *(f"  {line}".rstrip() for line in body)])


def _shows_output(
    result: Result, results: Sequence[Result], names: Sequence[str], streamed: str | None
) -> bool:
    """A job that is named shows its output, unless that is the same suite's on several Pythons."""
    cell = result.cell
    if not result.log or (cell.id == streamed and not result.cached):
        return False
    job = cell.job.declared_name
    if result.tests is None:
        return not {job, cell.job.name, cell.id}.isdisjoint(names)
    return job in names and sum(other.cell.job.declared_name == job for other in results) == 1


def _output(root: Path, result: Result) -> list[str]:
    text = logs.tail(root / (result.log or ""), MAX_OUTPUT).decode(errors="replace")
    start = re.search(r"(?m)^\$ ", text)  # the build's output comes before the first command
    whole = len(text) < MAX_OUTPUT // 2
    lines = text[start.start() :].splitlines() if start else [] if whole else text.splitlines()[1:]
    return [line for line in lines if not line.startswith("noxrig: ")]


def _groups(results: Sequence[Result]) -> list[tuple[list[Result], list[Failure]]]:
    """Each set of cells that went wrong alike, with the failures that exactly those cells have."""
    sharing: dict[object, tuple[dict[str, Result], Failure | None]] = {}
    for result in results:
        failures: Sequence[Failure | None] = result.failures
        for failure in failures or [None]:
            # Messages often hold addresses and temporary paths, which differ in every cell.
            same = failure and (failure.test, failure.place, re.split(r"[^\w.]", failure.message)[0])
            cells, _ = sharing.setdefault((result.status, result.reason, same), ({}, failure))
            cells[result.cell.id] = result
    groups: dict[tuple[str, ...], tuple[list[Result], list[Failure]]] = {}
    for cells, shared in sharing.values():
        groups.setdefault(tuple(cells), (list(cells.values()), []))[1].extend([shared] if shared else [])
    return sorted(groups.values(), key=lambda group: -len(group[0]))


def _causes(root: Path, first: Result, failures: Sequence[Failure], output_shown: bool) -> Iterator[str]:
    if first.reason:
        yield first.reason
    for failure in failures[:MAX_FAILURES]:
        yield from failure_lines(root, failure)
    if len(failures) > MAX_FAILURES:
        unnamed = first.tests.failed + first.tests.errors - len(first.failures) if first.tests else 0
        yield f"and {len(failures) + max(unnamed, 0) - MAX_FAILURES} more"
    if not (first.failures or first.hint or output_shown):
        yield from log_end(root, first)
    if first.hint:
        yield f"hint:  {first.hint}"


def _next_steps(root: Path, results: Sequence[Result], typed: Typed) -> Iterator[str]:
    for result in results:
        if result.log:
            yield f"log:   {storage.shown(root / result.log)}"
            yield f"rerun: {rerun.for_failure(root, result, typed)}"
    for first in results[:1]:
        comparable = first.status is Status.FAILED and not (first.partial and typed.arguments)
        if comparable and first.log and history.last_pass(root, first.cell.id):
            yield f"why:   {rerun.command('why', first, typed, typed.arguments)}"


def _totals(results: Sequence[Result], seconds: float) -> str:
    parts = []
    for status, count in sorted(
        Counter(r.status for r in results).items(), key=lambda p: [*Status].index(p[0])
    ):
        own = [result for result in results if result.status is status and status is not Status.SKIPPED]
        kinds = {"cached": sum(r.cached for r in own), "partial": sum(r.partial for r in own)}
        kinds["allowed to fail"] = sum(result.is_allowed_failure for result in own)
        among = ", ".join(f"{number} {kind}" for kind, number in kinds.items() if number)
        parts.append(f"{count} {status.value}" + (f" ({among})" if among else ""))
    return f"{len(results)} cell{'s' if len(results) != 1 else ''} in {duration(seconds)}: {', '.join(parts)}"
