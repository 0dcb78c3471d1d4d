"""Checks the locked packages against the licence policy."""

import noxrig_licenses as checker
from noxrig import config, licensing
from noxrig.checks.context import CheckContext
from noxrig.checks.outcomes import Finding, Outcome, judged, skipped
from noxrig.console.terminal import counted


def run(context: CheckContext) -> Outcome:
    policy = context.workspace.config.sections.get("licenses")
    if policy is None:
        return skipped(f"{config.PATH} has no `licenses` policy; `noxrig licenses` drafts one")
    report = licensing.check_project(context.workspace.locks)
    findings = [_refusal(context, found, policy.line) for found in report.findings if found.verdict.fails]
    findings += [
        Finding(config.PATH, policy.line, f"an exception is not used: {name}", "remove it", warning=True)
        for name in report.unused_exceptions
    ]
    return judged(findings, counted(len(report.findings), "package"))


def _refusal(context: CheckContext, found: checker.Finding, policy_line: int) -> Finding:
    workspace = context.workspace
    locks = (
        workspace.locks.name(job, each).path
        for job in workspace.config.jobs.values()
        for each in workspace.projects.pythons(job)
    )
    places = (
        (path, line) for path in locks if (line := context.line_of_pin(path, found.name, found.version))
    )
    message = f"{found.title} is {found.verdict.value}: {'; '.join(found.problems) or found.spdx}"
    fix = f"drop it, or add `{found.name}` to `licenses.exceptions` in {config.PATH}, with a reason"
    return Finding(*next(places, (config.PATH, policy_line)), f"{message}\n{' -> '.join(found.via)}", fix)
