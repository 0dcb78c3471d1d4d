"""Picks the cells that the changes since a commit can affect."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from noxrig import config
from noxrig.config import Cell, Job
from noxrig.errors import UsageError
from noxrig.locks.lock_set import LockSet
from noxrig.locks.naming import Target
from noxrig.locks.requirements_file import RequirementsFiles
from noxrig.system import git, revisions
from noxrig.system.manifests import Scope


def affected(lock_set: LockSet, cells: Sequence[Cell], revision: str) -> list[Cell]:
    """The cells whose files, locks or job changed, those that need them, and all that these need."""
    commit = revisions.fork_point(lock_set.root, revision)
    paths = revisions.changed_paths(lock_set.root, commit)
    before = _jobs_at(lock_set, commit) if config.PATH in paths else lock_set.projects.config.jobs
    ids = {cell.id for cell in cells if _touched(lock_set, cell, paths, before)}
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


def _jobs_at(lock_set: LockSet, commit: str) -> Mapping[str, Job]:
    text = git.attempt(lock_set.root, "show", f"{commit}:./{config.PATH}")
    try:
        return config.parse(lock_set.root, os.fsencode(text)).jobs if text is not None else {}
    except UsageError:
        return {}


def _touched(lock_set: LockSet, cell: Cell, paths: Sequence[str], before: Mapping[str, Job]) -> bool:
    job, old = lock_set.projects.config.jobs[cell.job.name], before.get(cell.job.name)
    if (
        old is None
        or replace(old, python=job.python, excluded=job.excluded) != job
        or not old.admits(cell.python)
    ):
        return True
    projects = lock_set.projects.of(job)
    local = lock_set.spec(Target(lock_set.name(job, cell.python))).projects
    if any(path.startswith("..") for path in (*local, lock_set.name(job, cell.python).path)):
        return True  # `paths` has nothing from outside the root
    read = RequirementsFiles(lock_set.root)
    for name in lock_set.projects.requirements(job).files:
        read.read(lock_set.root / name)
    read.read_inline(job)
    locks = [target.path for target in lock_set.targets([(job, cell.python)])]
    images = [
        image.replace("{python}", str(cell.python))
        for image in (job.image or "", *(s.image for s in job.services))
    ]
    # A Dockerfile's folder is its context.
    contexts = [os.path.dirname(image) or "." for image in images if (lock_set.root / image).is_file()]
    if not job.inputs:
        return bool(paths)
    scope = Scope(
        (*job.inputs, *read.files, *(local.keys() - set(job.project_paths)), *locks, *contexts),
        tuple(project.path for project in projects),
    )
    # git names a changed submodule, not the files in it.
    inside = any(glob.startswith(f"{path}/") for path in paths for glob in job.inputs)
    return inside or bool(scope.select(paths))
