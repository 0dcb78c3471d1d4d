"""Picks the cells that the changes since a commit can affect."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from noxrig import config
from noxrig.config.job import Job
from noxrig.errors import UsageError
from noxrig.locks.lock_set import Plan
from noxrig.locks.requirements_file import Inputs
from noxrig.run.selection import Cell
from noxrig.system import git
from noxrig.system.checkout import Scope


def fork_point(plan: Plan, revision: str) -> str:
    """The commit at which HEAD left this revision."""
    if not git.is_checkout(plan.root):
        raise UsageError("there is no history to compare with, because this folder is not in git")
    commit = git.attempt(
        plan.root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"
    )
    if commit is None:
        raise UsageError(f"git knows no commit `{revision}`", "fetch it first; a shallow clone may lack it")
    return git.attempt(plan.root, "merge-base", commit, "HEAD") or commit


def changed_paths(plan: Plan, commit: str) -> list[str]:
    """Paths from the root that differ from the commit, whether committed, edited, deleted or new."""
    # Not `git diff` against the work tree, which would write the index to refresh it.
    plain = ("--no-renames", "--ignore-submodules=none")
    committed = git.paths(plan.root, "diff", "--name-only", "--relative", *plain, commit, "HEAD")
    start = len("XY ") + len(git.prefix(plan.root))
    edited = git.paths(plan.root, "status", "--porcelain", "--untracked-files=all", *plain, ".")
    return list(dict.fromkeys([*committed, *(line[start:] for line in edited)]))


def affected(plan: Plan, cells: Sequence[Cell], revision: str) -> list[Cell]:
    """The cells whose files, locks or job changed, those that need them, and all that these need."""
    commit = fork_point(plan, revision)
    paths = changed_paths(plan, commit)
    before = _jobs_at(plan, commit) if config.PATH in paths else plan.config.jobs
    ids = {cell.id for cell in cells if _touched(plan, cell, paths, before)}
    for follow_needs in (False, True):
        while True:
            hit = [cell.job for cell in cells if cell.id in ids]
            names, needed = {job.name for job in hit}, {name for job in hit for name in job.needs}
            more = {
                c.id for c in cells if (c.job.name in needed if follow_needs else names & set(c.job.needs))
            }
            if more <= ids:
                break
            ids |= more
    return [cell for cell in cells if cell.id in ids]


def _jobs_at(plan: Plan, commit: str) -> Mapping[str, Job]:
    text = git.attempt(plan.root, "show", f"{commit}:./{config.PATH}")
    try:
        return config.parse(plan.root, os.fsencode(text)).jobs if text is not None else {}
    except UsageError:
        return {}


def _touched(plan: Plan, cell: Cell, paths: Sequence[str], before: Mapping[str, Job]) -> bool:
    job, old = plan.config.jobs[cell.job.name], before.get(cell.job.name)
    if (
        old is None
        or replace(old, python=job.python) != job
        or cell.python not in (old.python or [cell.python])
    ):
        return True
    projects = plan.projects(job)
    read = Inputs(plan.root, own=[project.folder.resolve() for project in projects])
    for name in plan.choice(job).files:
        read.read(plan.root / name)
    locks = [target.path for target in plan.targets([(job, cell.python)])]
    images = [
        image.replace("{python}", str(cell.python))
        for image in (job.image or "", *(s.image for s in job.services))
    ]
    # A Dockerfile's folder is its context.
    contexts = [os.path.dirname(image) or "." for image in images if (plan.root / image).is_file()]
    if not job.inputs:
        return bool(paths)
    scope = Scope((*job.inputs, *read.files, *locks, *contexts), tuple(project.path for project in projects))
    # git names a changed submodule, not the files in it.
    inside = any(glob.startswith(f"{path}/") for path in paths for glob in job.inputs)
    return inside or bool(scope.select(paths))
