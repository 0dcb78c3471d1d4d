"""Formats check outcomes for a terminal and as GitHub annotations."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TextIO

from noxrig.checks.context import CheckContext
from noxrig.checks.outcomes import Outcome, Status
from noxrig.console import terminal

MAX_FINDINGS = 30
_STYLES = {"passed": "green", "warning": "yellow", "skipped": "dim", "failed": "red", "error": "red"}


def heading(context: CheckContext) -> str:
    if context.base is None or context.changed is None:
        return "Checking every file."
    return f"Checking {terminal.counted(len(context.changed), 'file')} changed since {context.base.revision}."


def block(outcome: Outcome, stream: TextIO) -> str:
    """Formats a check's status line, with its findings below."""
    word = outcome.status.value
    status = terminal.paint(word, _STYLES[word], stream) + " " * (9 - len(word))
    lines = [f"{outcome.name:<11}{status}{_quoted(outcome.reason or '')}".rstrip()]
    for finding in outcome.findings[:MAX_FINDINGS]:
        place = f"{finding.path}:{finding.line}: " if finding.path else ""
        lines += [f"  - {_quoted(place + finding.message)}", f"    fix: {_quoted(finding.fix)}"]
    if len(outcome.findings) > MAX_FINDINGS:
        lines.append(f"  and {len(outcome.findings) - MAX_FINDINGS} more; `--json` prints them all")
    return "\n".join(lines)


def _quoted(text: str) -> str:
    """Prefixes continuation lines, so that a CI runner cannot read project text as a command."""
    whole = terminal.printable(text).encode(errors="replace").decode()
    return whole.replace("##[", "## [").replace("\n", "\n    | ")


def totals(outcomes: Sequence[Outcome], stream: TextIO) -> str:
    counts = Counter(outcome.status for outcome in outcomes)
    parts = ", ".join(f"{counts[status]} {status.value}" for status in Status if counts[status])
    return terminal.paint(f"{len(outcomes)} checks: {parts}", "bold", stream)


def for_github(outcome: Outcome, prefix: str) -> Iterator[str]:
    """Yields annotations. `prefix` is the path from the repository's top to the project's root."""
    title = f"title=noxrig {outcome.name}"
    if outcome.status is Status.ERROR:
        yield f"::error {title}::{_escaped(outcome.reason or '')}"
    for finding in outcome.findings[:MAX_FINDINGS]:
        file = _escaped(prefix + finding.path).replace(":", "%3A").replace(",", "%2C")
        place = f"file={file},line={finding.line}," if finding.path else ""
        text = _escaped(f"{finding.message}\nfix: {finding.fix}")
        yield f"::{'warning' if finding.warning else 'error'} {place}{title}::{text}"


def _escaped(text: str) -> str:
    whole = terminal.printable(text).encode(errors="replace").decode()
    return whole.replace("%", "%25").replace("\n", "%0A")
