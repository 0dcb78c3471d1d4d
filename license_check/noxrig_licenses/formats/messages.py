"""The messages that several output formats share."""

from __future__ import annotations

from collections import Counter

from noxrig_licenses.findings import Finding, Report, Verdict


def route(via: tuple[str, ...]) -> str:
    return " > ".join(via)


def bundled_groups(finding: Finding) -> list[tuple[str, Verdict, list[str]]]:
    """Group a finding's bundled code by licence, as (licence, verdict, names)."""
    groups: dict[tuple[str, Verdict], list[str]] = {}
    for part in finding.bundled:
        groups.setdefault((str(part.spdx), part.verdict), []).append(part.name)
    return [(terms, verdict, names) for (terms, verdict), names in groups.items()]


def failures(report: Report) -> list[tuple[str, list[str]]]:
    """List a heading and details for each failure in the report."""
    failed = [finding for finding in report.findings if report.judged and finding.verdict.fails]
    return [
        *((f"{f.verdict.value}: {f.title}", [*f.problems, f"via {route(f.via)}"]) for f in failed),
        *(
            (f"missing: {g.name}", ["linked, but its licence is not shipped", f"via {route(g.via)}"])
            for g in report.missing
        ),
        *(
            (f"extra: {g.name}", ["its licence is shipped, but it is not linked", f"via {route(g.via)}"])
            for g in report.extra
        ),
    ]


def warnings(report: Report) -> list[str]:
    return [f"unused exception: {name}" for name in report.unused_exceptions]


def summary(report: Report) -> str:
    counts = Counter(finding.verdict for finding in report.findings)
    parts = [f"{counts[verdict]} {verdict.value}" for verdict in Verdict if report.judged and counts[verdict]]
    parts += [
        f"{len(gaps)} {word}" for word, gaps in (("missing", report.missing), ("extra", report.extra)) if gaps
    ]
    parts += [] if report.judged else ["not judged, for lack of a policy"]
    total = len(report.findings)
    return f"{total} {'package' if total == 1 else 'packages'}" + (f": {', '.join(parts)}" if parts else "")
