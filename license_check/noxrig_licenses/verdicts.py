"""Applies a policy to findings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from noxrig_licenses import spdx
from noxrig_licenses.findings import Finding, Report, Scope, Verdict
from noxrig_licenses.policy import Policy, Waiver

_BY_SEVERITY = list(Verdict)


def judge(project: str, findings: Sequence[Finding], policy: Policy | None) -> Report:
    if policy is None:
        return Report(project, tuple(_unjudged(finding) for finding in findings), judged=False)
    judged = [_judged(finding, policy) for finding in findings]
    used = {waiver for _, waivers in judged for waiver in waivers}
    unused = tuple(f"{w.package} ({w.license})" for w in policy.exceptions if w not in used)
    return Report(project, tuple(finding for finding, _ in judged), judged=True, unused_exceptions=unused)


def _unjudged(finding: Finding) -> Finding:
    def verdict(expression: spdx.Expression) -> Verdict:
        return Verdict.UNKNOWN if expression == spdx.UNKNOWN else Verdict.ALLOWED

    bundled = tuple(replace(part, verdict=verdict(part.spdx)) for part in finding.bundled)
    worst = max([verdict(finding.spdx), *(part.verdict for part in bundled)], key=_BY_SEVERITY.index)
    return replace(finding, bundled=bundled, verdict=worst)


def _judged(finding: Finding, policy: Policy) -> tuple[Finding, list[Waiver]]:
    """Return the finding with its verdicts set, and the exceptions that it uses."""
    expressions = finding.licenses
    present = {node for expression in expressions for node in spdx.nodes(expression)}
    own = [waiver for waiver in policy.exceptions if waiver.is_for(finding.name)]
    applicable = [waiver for waiver in own if present.issuperset(spdx.operands(waiver.license, "AND"))]
    waived = {part for waiver in applicable for part in spdx.operands(waiver.license, "AND")}

    verdict, *verdicts = (_verdict(expression, finding.scope, policy, waived) for expression in expressions)
    bundled = tuple(replace(part, verdict=v) for part, v in zip(finding.bundled, verdicts, strict=True))
    problems = [_problem("", finding.spdx, finding.evidence)] if verdict.fails else []
    problems += [_problem(f"bundles {p.name}: ", p.spdx, p.evidence) for p in bundled if p.verdict.fails]
    if problems:
        problems += [f"its exception for {w.license} has lapsed" for w in own if w not in applicable]

    refusals = [part for expression in expressions for part in policy.refused(expression, finding.scope)]
    obstacles = {node for refusal in refusals for node in spdx.nodes(refusal)}
    needed = [w for w in applicable if not obstacles.isdisjoint(spdx.operands(w.license, "AND"))]
    judged = replace(
        finding,
        bundled=bundled,
        verdict=max([verdict, *verdicts], key=_BY_SEVERITY.index),
        problems=tuple(problems),
        reasons=tuple(dict.fromkeys(waiver.reason for waiver in needed)),
    )
    return judged, needed


def _verdict(
    expression: spdx.Expression, scope: Scope, policy: Policy, waived: set[spdx.Expression]
) -> Verdict:
    if not policy.refused(expression, scope):
        return Verdict.ALLOWED
    if not policy.refused(expression, scope, waived):
        return Verdict.EXCEPTED
    return Verdict.UNKNOWN if expression == spdx.UNKNOWN else Verdict.DENIED


def _problem(subject: str, expression: spdx.Expression, evidence: str) -> str:
    fault = "the licence cannot be told" if expression == spdx.UNKNOWN else f"{expression} is not allowed"
    return f"{subject}{fault} ({evidence})"
