"""Finds locks that are missing or stale."""

from __future__ import annotations

from noxrig.checks.context import Subject
from noxrig.checks.outcomes import Finding, Outcome, judged
from noxrig.console.terminal import counted
from noxrig.locks import update


def run(subject: Subject) -> Outcome:
    plan = subject.plan
    targets = plan.targets((job, python) for job in plan.config.jobs.values() for python in plan.pythons(job))
    findings = []
    for target in targets:
        if cause := update.check(plan, target)[1]:
            message = update.stale_error(target, cause).message.replace(target.path, "this lock", 1)
            findings.append(Finding(target.path, 1, message, "run `noxrig lock`, and commit the result"))
    return judged(findings, counted(len(targets), "lock"))
