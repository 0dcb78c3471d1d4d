"""Drafts a policy from what a check found."""

from __future__ import annotations

import json
import textwrap

from noxrig_licenses import spdx
from noxrig_licenses.families import is_restrictive
from noxrig_licenses.findings import Report, Scope
from noxrig_licenses.policy import Policy


def starter_policy(report: Report) -> str:
    """Return YAML that allows the permissive licences found, and drafts exceptions for the rest."""
    found = {term for finding in report.findings for part in finding.licenses for term in spdx.terms(part)}
    allow = {spdx.Term(term.id) for term in found - {spdx.UNKNOWN} if not is_restrictive(term.id)}
    policy = Policy(tuple(allow))
    refused: dict[str, dict[spdx.Expression, None]] = {}
    for finding in report.findings:
        for expression in finding.licenses:
            for part in policy.refused(expression, Scope.SHIPS):
                refused.setdefault(finding.name, {})[part] = None
    names = ", ".join(sorted((term.id for term in allow), key=str.lower))
    lines = ["licenses:"]
    lines += textwrap.wrap(
        f"allow: [{names}]", 100, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False
    )
    lines += ["  exceptions:"] if refused else []
    for name, parts in refused.items():
        entries = [f'{{license: {part}, reason: "TODO: say why"}}' for part in parts]
        key = json.dumps(name) if name.startswith(("@", "/")) else name
        lines += (
            [f"    {key}: {entries[0]}"]
            if len(entries) == 1
            else [f"    {key}:", *(f"      - {e}" for e in entries)]
        )
    return "\n".join(lines) + "\n"
