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
    targets = [target for target in targets if not target.is_state]
    findings = []
    for target in targets:
        if cause := workspace.locks.check(target)[1]:
            error = lock_set.stale_error(target, cause)
            message = error.message.replace(target.path, "this lock", 1)
            findings.append(Finding(target.path, 1, message, f"{error.hint}, and commit the result"))
    return judged(findings, counted(len({target.path for target in targets}), "lock"))
