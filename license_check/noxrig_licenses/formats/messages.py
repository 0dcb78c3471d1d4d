"""The sentences that several formats share, and what makes a package's text safe to show."""

from __future__ import annotations

import re
from collections import Counter

from noxrig_licenses.findings import Finding, Report, Verdict

# Terminal controls, and the marks that reorder text or break a line.
_UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    return _UNSEEN.sub("\ufffd", text.replace("\f", ""))


def line(text: str) -> str:
    return " ".join(plain(text).split())


def route(via: tuple[str, ...]) -> str:
    return " > ".join(via)


def bundled_groups(finding: Finding) -> list[tuple[str, Verdict, list[str]]]:
    """Each licence among the bundled works, with its verdict and the works' names."""
    groups: dict[tuple[str, Verdict], list[str]] = {}
    for part in finding.bundled:
        groups.setdefault((str(part.spdx), part.verdict), []).append(part.name)
    return [(terms, verdict, names) for (terms, verdict), names in groups.items()]


def failures(report: Report) -> list[tuple[str, list[str]]]:
    """A heading and its details for each thing that fails the check."""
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
    parts = (
        [f"{counts[verdict]} {verdict.value}" for verdict in Verdict if counts[verdict]]
        if report.judged
        else []
    )
    parts += [
        f"{len(gaps)} {word}" for word, gaps in (("missing", report.missing), ("extra", report.extra)) if gaps
    ]
    parts += [] if report.judged else ["not judged, for lack of a policy"]
    total = len(report.findings)
    return f"{total} {'package' if total == 1 else 'packages'}" + (f": {', '.join(parts)}" if parts else "")
