"""Formats the summary of a run: a table, then the cause, log and rerun command of each failure."""

import os
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TextIO

from noxrig.console import terminal
from noxrig.results import Result, Status, history
from noxrig.system import logs
from noxrig_bot import mask_secrets

MAX_FAILURES = 10
STYLES = {"passed": "green", "cached": "green", "flaky": "yellow", "skipped": "yellow"}
STYLES |= dict.fromkeys(("failed", "timeout", "error"), "red")


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 100 else f"{seconds / 60:.1f} min"


def render(
    root: Path,
    results: Sequence[Result],
    seconds: float,
    rerun: Sequence[str],
    streamed: bool,
    stream: TextIO,
) -> str:
    """Formats the summary. `rerun` has the arguments to add to each rerun command."""
    rows = [("cell", "status", "tests", "time", "note"), *map(_row, results)]
    blocks = [terminal.table(rows, stream, STYLES)]
    alike: dict[object, list[Result]] = {}
    for result in results:
        if result.status not in (Status.PASSED, Status.SKIPPED):
            alike.setdefault((result.status, result.reason, tuple(result.failures)), []).append(result)
    for group in alike.values():
        title = f"{', '.join(result.cell.id for result in group)}: {group[0].status.value}"
        lines = [
            f"  {line}"
            for line in terminal.printable("\n".join(_details(root, group, rerun, streamed))).split("\n")
        ]
        blocks.append("\n".join([terminal.paint(title, STYLES[group[0].status.value], stream), *lines]))
    return "\n\n".join([*blocks, terminal.paint(_totals(results, seconds), "bold", stream)])


def _row(result: Result) -> tuple[str, ...]:
    note = result.reason.partition("\n")[0].rstrip(":") if result.reason else result.miss or ""
    note = note or (f"on {result.gpu['model']}" if result.gpu else "")
    if len(note) > 60 and result.status is not Status.SKIPPED:
        note = f"{note[:59]}…"
    time = duration(result.seconds) if result.log and not result.cached else ""
    status = "cached" if result.cached else result.status.value
    return result.cell.id, status, str(result.tests or ""), time, terminal.printable(note)


def _details(root: Path, group: Sequence[Result], rerun: Sequence[str], streamed: bool) -> Iterator[str]:
    first = group[0]
    if first.reason:
        yield first.reason
    for failure in first.failures[:MAX_FAILURES]:
        yield f"{failure.test} - {failure.message}" if failure.message else failure.test
    if len(first.failures) > MAX_FAILURES and first.tests:
        yield f"and {max(first.tests.failed + first.tests.errors, len(first.failures)) - MAX_FAILURES} more"
    ran = any(phase.name == "test" for phase in first.phases)
    if first.log and ran and not (first.failures or first.hint or streamed):
        end = logs.tail(root / first.log, 4000).decode(errors="replace").splitlines()
        yield from (
            f"| {line}" for line in [line for line in end if line and not line.startswith("noxrig: ")][-12:]
        )
    if first.hint:
        yield f"hint:  {first.hint}"
    for result in group:
        if result.log:
            yield f"log:   {os.path.relpath(root / result.log)}"
            yield f"rerun: {mask_secrets(shlex.join(['noxrig', 'test', result.cell.id, *rerun]))}"
    if first.status is Status.FAILED and first.log and history.last_pass(root, first.cell.id):
        yield f"why:   {mask_secrets(shlex.join(['noxrig', 'why', first.cell.id, *rerun]))}"


def _totals(results: Sequence[Result], seconds: float) -> str:
    counts = Counter(result.status for result in results)
    cached = sum(result.cached for result in results)
    parts = [
        f"{counts[status]} {status.value}"
        + (f" ({cached} cached)" if cached and status is Status.PASSED else "")
        for status in Status
        if counts[status]
    ]
    return f"{len(results)} cell{'s' if len(results) != 1 else ''} in {duration(seconds)}: {', '.join(parts)}"
