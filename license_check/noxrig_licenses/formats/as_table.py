"""The report as aligned text for a terminal."""

from __future__ import annotations

from collections.abc import Iterator

from noxrig_licenses.findings import Report
from noxrig_licenses.formats import messages

_WIDEST = 46  # a longer cell pushes its own row along, and no other


def render(report: Report) -> str:
    rows = [
        [messages.line(cell) if at else messages.plain(cell) for at, cell in enumerate(row)]
        for row in _rows(report)
    ]
    if not report.judged:
        rows = [row[:2] + row[3:] for row in rows]
    widths = [max(len(cell) for cell in column if len(cell) <= _WIDEST) for column in zip(*rows, strict=True)]
    table = [
        "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows
    ]
    return "\n".join([*table, ""] * bool(report.findings)) + "\n" * bool(report.findings) + conclusion(report)


def conclusion(report: Report) -> str:
    """What failed and the count, which other formats also show, on standard error."""
    lines: list[str] = []
    for heading, details in messages.failures(report):
        lines += [messages.line(heading), *(f"  {messages.line(detail)}" for detail in details)]
    lines += map(messages.line, messages.warnings(report))
    return "\n".join([*lines, *[""] * bool(lines), messages.summary(report)]) + "\n"


def _rows(report: Report) -> Iterator[list[str]]:
    yield ["package", "licence", "verdict", "scope", "via"]
    for finding in report.findings:
        title = messages.line(finding.title)
        yield [
            title,
            str(finding.spdx),
            finding.verdict.value,
            finding.scope.value,
            messages.route(finding.via[:-1]),
        ]
        for terms, verdict, names in messages.bundled_groups(finding):
            more = f" +{len(names) - 1}" if len(names) > 1 else ""
            yield [f"  bundles {messages.line(names[0])[:26]}{more}", terms, verdict.value, "", ""]
