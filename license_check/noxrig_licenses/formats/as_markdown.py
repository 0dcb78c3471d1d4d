"""The report as Markdown, for a pull request or a job's summary."""

from __future__ import annotations

import re

from noxrig_licenses.findings import Finding, Report
from noxrig_licenses.formats import messages
from noxrig_licenses.sanitize import one_line


def render(report: Report) -> str:
    lines = [f"## Third-party licences of {_text(report.project)}", "", f"{messages.summary(report)}.", ""]
    notes: list[str] = []
    for heading, details in messages.failures(report):
        notes += [f"- **{_text(heading)}**", *(f"  - {_text(detail)}" for detail in details)]
    notes += (f"- {_text(warning)}" for warning in messages.warnings(report))
    lines += [*notes, ""] if notes else []
    lines += ["| package | licence | verdict | scope | via | bundled | evidence |", "|" + " --- |" * 7]
    lines += (
        "| " + " | ".join(map(_text, _cells(finding, report.judged))) + " |" for finding in report.findings
    )
    return "\n".join(lines) + "\n"


def _cells(finding: Finding, judged: bool) -> list[str]:
    verdict = finding.verdict.value + "".join(f": {reason}" for reason in finding.reasons) if judged else ""
    groups = messages.bundled_groups(finding)
    bundled = "; ".join(f"{', '.join(names)}: {terms}" for terms, _, names in groups)
    via = messages.route(finding.via)
    return [finding.title, str(finding.spdx), verdict, finding.scope.value, via, bundled, finding.evidence]


def _text(text: str) -> str:
    """No markup, and nothing that a forge would turn into a link, a mention or a reference."""
    entities = one_line(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    escaped = re.sub(r"[\\`*_\[\]|~$!]", r"\\\g<0>", entities)
    return re.sub(r"(?i)[@#](?=\w)|:(?=//)|www(?=\.)", r"\g<0>&#8203;", escaped)
