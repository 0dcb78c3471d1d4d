"""Finds the locks that noxrig wrote and that no job uses any more."""

import os
import re
from pathlib import Path

from noxrig import config
from noxrig.locks import lockfile, naming
from noxrig.locks.lock_set import LockSet
from noxrig.machine.python_versions import Python
from noxrig.project.default_requirements import VARIABLE

_LOCK = re.compile(r"(.+?)(_build)?_lock_((?:pypy)?3_\d+t?)\.txt")


def find(lock_set: LockSet) -> list[str]:
    """A lock for a Python that is not installed, or for another value of the variable, is not unused."""
    jobs, root = lock_set.projects.config.jobs, lock_set.root
    usual = (f"{naming.FOLDER}/{path.name}" for path in root.glob(f"{naming.FOLDER}/*_lock_*.txt"))
    found = []
    for path in sorted({*usual, *(path for path in lock_set.checkout.paths() if "_lock_" in path)}):
        match, header = _LOCK.fullmatch(path), lockfile.header_of(root / path)
        if not match or header.python != match[3].replace("_", ".") or not _is_ours(lock_set, path):
            continue
        python = Python.parse(match[3].replace("_", "."))
        running = [job for job in jobs.values() if job.admits(python)]
        used = {target.path for target in lock_set.targets((job, python) for job in running)}
        has_input = any((root / f"{match[1]}{suffix}").is_file() for suffix in ("", ".in", ".txt"))
        steered = any(
            job.name in header.jobs and job.requirements is None and not job.lock for job in running
        )
        if path not in used and not (steered and (has_input or os.environ.get(VARIABLE))):
            found.append(path)
    return found


def _is_ours(lock_set: LockSet, path: str) -> bool:
    """Whether the lock lies where this project's locks can, and not in an example or a nested project."""
    projects = lock_set.projects
    folders = {
        os.path.dirname(name)
        for job in projects.config.jobs.values()
        for name in projects.requirements(job).files
    }
    if os.path.dirname(path) in {"", naming.FOLDER, *folders}:
        return True
    marks = (config.PATH, *config.PROJECT_FILES)
    return not any(
        (lock_set.root / parent / mark).is_file() for parent in Path(path).parents[:-1] for mark in marks
    )
