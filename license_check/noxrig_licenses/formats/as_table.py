"""The report as aligned text for a terminal."""

from __future__ import annotations

from collections.abc import Iterator

from noxrig_licenses.findings import Report
from noxrig_licenses.formats import messages
from noxrig_licenses.sanitize import one_line, printable

_WIDEST = 46  # a longer cell pushes its own row along, and no other


def render(report: Report) -> str:
    rows = [
        [one_line(cell) if at else printable(cell) for at, cell in enumerate(row)] for row in _rows(report)
    ]
    if not report.judged:
        rows = [row[:2] + row[3:] for row in rows]
    widths = [max(len(cell) for cell in column if len(cell) <= _WIDEST) for column in zip(*rows, strict=True)]
    table = [
        "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows
    ]
    return ("\n".join(table) + "\n\n" if report.findings else "") + conclusion(report)


def conclusion(report: Report) -> str:
    """Format the failures and the summary line. Other formats print this on standard error."""
    lines: list[str] = []
    for heading, details in messages.failures(report):
        lines += [one_line(heading), *(f"  {one_line(detail)}" for detail in details)]
    lines += map(one_line, messages.warnings(report))
    return ("\n".join(lines) + "\n\n" if lines else "") + messages.summary(report) + "\n"


def _rows(report: Report) -> Iterator[list[str]]:
    yield ["package", "licence", "verdict", "scope", "via"]
    for finding in report.findings:
        title, via = one_line(finding.title), messages.route(finding.via[:-1])
        yield [title, str(finding.spdx), finding.verdict.value, finding.scope.value, via]
        for terms, verdict, names in messages.bundled_groups(finding):
            more = f" +{len(names) - 1}" if len(names) > 1 else ""
            yield [f"  bundles {one_line(names[0])[:26]}{more}", terms, verdict.value, "", ""]
