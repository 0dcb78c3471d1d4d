"""Finds locks that are missing or stale."""

from noxrig.checks.context import CheckContext
from noxrig.checks.outcomes import Finding, Outcome, judged
from noxrig.console.terminal import counted
from noxrig.locks import lock_set


def run(context: CheckContext) -> Outcome:
    workspace = context.workspace
    targets = workspace.locks.targets(
        (job, python) for job in workspace.config.jobs.values() for python in workspace.projects.pythons(job)
    )
    findings = []
    for target in targets:
        if cause := workspace.locks.check(target)[1]:
            message = lock_set.stale_error(target, cause).message.replace(target.path, "this lock", 1)
            findings.append(Finding(target.path, 1, message, "run `noxrig lock`, and commit the result"))
    return judged(findings, counted(len(targets), "lock"))
