"""Formats the JSON of `noxrig check` and `noxrig test` as sections of a pull request's comment.

The pull request's own code wrote these files, so all their text is untrusted.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from noxrig_bot.errors import InputError
from noxrig_bot.input_files import parse_json, read_input
from noxrig_bot.markdown import inline_code
from noxrig_bot.tracker.payloads import MALFORMED, text_of

_LARGEST_FILE = 16 << 20
_MOST_ROWS = 40
_MOST_FINDINGS = 3
_ROOM = 11_000
_NOUNS = {"check": "check", "test": "cell"}
# Worst first. Any status that is not here counts as a failure.
_STATUSES = ("failed", "timeout", "error", "unknown", "warning", "flaky", "passed", "skipped")
_FAILURES = _STATUSES[:4]
# What to say of a workflow run that left no results, by its conclusion.
_NO_RESULTS = {
    "action_required": "is waiting for a maintainer to approve it",
    "cancelled": "was cancelled before it had results",
    "failure": "failed before it had results; see its log",
    "startup_failure": "could not start; see its log",
    "timed_out": "timed out before it had results; see its log",
}


@dataclass(frozen=True)
class _Row:
    name: str
    status: str
    details: tuple[str, ...]
    counts: str = ""
    more: int = 0


def _status(entry: Any) -> str:
    return str(entry["status"]) if entry["status"] in _STATUSES else "unknown"


def _cell(cell: Any) -> _Row:
    tests = cell.get("tests") or {}
    counts = [
        f"{int(tests[key])} {key}" for key in ("failed", "errors", "passed", "skipped") if tests.get(key)
    ]
    counts += ["cached"] if cell.get("cached") else []
    name = " on ".join(filter(None, (text_of(cell, "id"), text_of(cell, "platform"))))
    return _Row(name, _status(cell), (text_of(cell, "reason"),), ", ".join(counts))


def _check(check: Any) -> _Row:
    findings = check.get("findings") or []
    shown = (
        ": ".join(filter(None, (text_of(x, "path"), text_of(x, "message"))))
        for x in findings[:_MOST_FINDINGS]
    )
    details = (text_of(check, "reason"), *shown)
    return _Row(text_of(check, "name"), _status(check), details, more=max(0, len(findings) - _MOST_FINDINGS))


def _line(row: _Row) -> str:
    details = [row.counts, *map(inline_code, row.details), f"and {row.more} more" if row.more else ""]
    status = f"**{row.status}**" if row.status in _FAILURES else row.status
    return f"| {inline_code(row.name, 80)} | {status} | {'<br>'.join(filter(None, details))} |"


def _section(command: str, noun: str, rows: list[_Row]) -> str:
    rows = sorted(rows, key=lambda row: _STATUSES.index(row.status))
    tally = Counter(row.status for row in rows)
    verdict = (
        "failed" if tally.keys() & _FAILURES else "passed" if tally.keys() - {"skipped"} else "ran nothing"
    )
    counts = ", ".join(f"{count} {status}" for status, count in tally.items())
    heading = f"**`noxrig {command}` {verdict}**{': ' if counts else ''}{counts}."
    lines = [_line(row) for row in rows[:_MOST_ROWS]]
    while sum(map(len, lines)) > _ROOM:
        lines.pop()
    table = "\n".join([f"| {noun} | status | details |", "| --- | --- | --- |", *lines]) if lines else ""
    rest = f"And {len(rows) - len(lines)} more." if len(rows) > len(lines) else ""
    return "\n\n".join(filter(None, (heading, table, rest)))


def _files(paths: Sequence[Path], optional: bool) -> Iterable[Path]:
    for path in paths:
        if optional and not path.exists():
            continue
        found = sorted(path.rglob("*.json")) if path.is_dir() else [path]
        if not found and not optional:
            raise InputError(f"{path} holds no .json file")
        yield from found


def read_results(paths: Sequence[Path], conclusion: str | None = None) -> dict[str, str]:
    """Read result files and folders, and return the Markdown of the comment's sections, by name.

    `conclusion` is that of the workflow run that they come from, if any. A run may have left no results.
    """
    run_failed = conclusion not in (None, "", "success")
    rows: dict[str, list[_Row]] = {}
    hint = "give the output of `noxrig check --json` or `noxrig test --json`"
    for path in _files(paths, optional=conclusion is not None):
        content = read_input(path, _LARGEST_FILE)
        if run_failed and not content.strip():  # the shell made the file, and then the command failed
            continue
        data: Any = parse_json(content, str(path))
        try:
            if data["schema"] != 1:
                raise ValueError
            command, read, key = ("check", _check, "checks") if "checks" in data else ("test", _cell, "cells")
            rows.setdefault(command, []).extend(map(read, data[key]))
        except (*MALFORMED, OverflowError):
            raise InputError(f"{path} does not hold noxrig's results", hint) from None
    if run_failed and rows and not any(row.status in _FAILURES for found in rows.values() for row in found):
        # A shard that died wrote no file, and the others must not pass for the whole.
        unseen = _Row("the workflow", "error", ("it failed outside these results; see its log",))
        rows.setdefault("test", []).append(unseen)
    sections = {name: _section(name, _NOUNS[name], found) for name, found in rows.items()}
    if paths and conclusion:
        outcome = _NO_RESULTS.get(conclusion, "ended with no results")
        sections["run"] = "" if rows else f"**The test workflow {outcome}.**"
    return sections
