"""The locks of a project: which file serves each cell, what it must satisfy, and whether it still does."""

import posixpath
import sys
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import replace

from noxrig.config import Job
from noxrig.errors import ProjectError, UsageError
from noxrig.locks import gather, lockfile, naming, staleness
from noxrig.locks.lockfile import Lock
from noxrig.locks.naming import LockName, Target
from noxrig.locks.spec import LockSpec
from noxrig.machine.host import Machine
from noxrig.machine.python_versions import Python
from noxrig.project import own_lock
from noxrig.project.declarations import Project
from noxrig.project.projects import Projects
from noxrig.system import state
from noxrig.system.checkout import Checkout
from noxrig.system.memo import once

MISSING = "it does not exist"


class LockSet:
    def __init__(self, projects: Projects, checkout: Checkout, machine: Machine) -> None:
        self.root, self.projects, self.checkout, self.machine = projects.root, projects, checkout, machine

    def name(self, job: Job, python: Python) -> LockName:
        return self._names(python)[job.name]

    def targets(self, cells: Iterable[tuple[Job, Python]]) -> list[Target]:
        found = []
        for job, python in cells:
            found.append(Target(name := self.name(job, python)))
            found += [Target(self._build_name(name), build=True)] if self.built(name) else []
        return list(dict.fromkeys(found))

    def job_of(self, target: Target) -> Job:
        """One of the jobs that share this lock; all of them ask for the same."""
        return self.projects.config.jobs[target.name.jobs[0]]

    def built(self, name: LockName) -> list[Project]:
        """The packages that a lock's jobs build: their own projects and their local dependencies."""
        projects = map(self.projects.at, self.spec(Target(name)).projects)
        return [project for project in projects if project.buildable]

    @once
    def spec(self, target: Target) -> LockSpec:
        if not target.build:
            return gather.for_tests(self.projects, self.job_of(target), target.name.python)
        tests = self.spec(Target(target.name))
        return gather.for_build(self.built(target.name), tests.python, tests.indexes, tests.settings)

    def check(self, target: Target) -> tuple[Lock, None] | tuple[None, str]:
        """The lock if it is fresh, or else why it is stale."""
        wanted = self.spec(target)
        if target.is_unlocked or not (self.root / target.path).is_file():
            self.refuse_settings(target, None)
            return None, MISSING
        if target.is_own:
            from noxrig.locks import own_locks

            self.refuse_settings(target, None)
            return own_locks.check(self.projects, self.job_of(target), target.path, wanted)
        try:
            lock = lockfile.read(self.root, target.path) or Lock()
        except lockfile.NewerFormat:
            raise
        except ProjectError as error:
            return None, error.message.replace(f"{target.path}:", "line ")
        cause = staleness.cause(lock, wanted)
        self.refuse_settings(target, None if cause else lock)
        if cause:
            return None, cause
        if lock.settings is None and not target.build and "exclude-newer" in wanted.settings.values:
            self._warn(
                "an earlier noxrig wrote these locks, and ignored `exclude-newer`",
                "run `noxrig lock`",
            )
        pins = (replace(pin, index=wanted.index_of(pin.name, pin.marker)) for pin in lock.pins)
        return replace(lock, pins=tuple(pins)) if wanted.ties or wanted.settings.ties else lock, None

    def refuse_settings(self, target: Target, fresh: Lock | None) -> None:
        """Raises for a setting that noxrig cannot obey, or warns if an earlier noxrig wrote the lock."""
        for error in self.spec(target).settings.refused:
            if fresh is None or fresh.settings is not None:
                raise error
            self._warn(error.message, error.hint)

    @once
    def _warn(self, message: str, hint: str | None) -> None:
        print(f"warning: {message}\nhint: {hint}", file=sys.stderr)

    @once
    def _names(self, python: Python) -> dict[str, LockName]:
        requests, own = {}, {}
        inline_stems: dict[Hashable, str] = {}
        for job in (job for job in self.projects.config.jobs.values() if job.admits(python)):
            choice = self.projects.requirements(job, python)
            asked = (
                frozenset((*choice.sources, *choice.lines, *job.with_)),
                choice.guessed,
                frozenset(job.project_paths),
                job.resolution,
            )
            stem = naming.usual_stem(choice.files)
            if choice.lock or not job.is_locked:
                stem = f"{state.BUILD_LOCKS}/{job.name}"
                own[job.name] = LockName(stem, python, (job.name,), choice.lock, job.is_locked)
            elif job.with_:  # no file's name would say what this lock holds
                folder = posixpath.dirname(stem) or self._folder_for_root_input(job, python)
                named = posixpath.join(folder, job.name)
                requests[job.name] = inline_stems.setdefault(asked, named), asked
            else:
                requests[job.name] = stem, asked
        return own | naming.assign(requests, python, lambda path: lockfile.header_of(self.root / path).jobs)

    def _folder_for_root_input(self, job: Job, python: Python) -> str:
        """A matrix has dozens of locks, which would crowd the root. One that is already there stays."""
        return "" if job.name in self._jobs_locked_in_root(python) else naming.FOLDER

    @once
    def _jobs_locked_in_root(self, python: Python) -> set[str]:
        paths = self.root.glob(LockName("*", python, ()).path)
        return {job for path in paths for job in lockfile.header_of(path).jobs}

    @once
    def _build_name(self, name: LockName) -> LockName:
        """Jobs that build the same projects share a build lock: one that exists, or else the first job's."""
        if (self.root / name.build_path).is_file():
            return name
        for other in self._existing_first(name.python, name.own, name.locked):
            with suppress(UsageError, ProjectError):  # a fault of that job's is not this one's
                if other == name or self._build_inputs(other) == self._build_inputs(name):
                    return other
        return name

    @once
    def _existing_first(self, python: Python, own: str | None, locked: bool) -> list[LockName]:
        names = (name for name in self._names(python).values() if (name.own, name.locked) == (own, locked))
        return sorted(dict.fromkeys(names), key=lambda name: not (self.root / name.build_path).is_file())

    def _build_inputs(self, name: LockName) -> object:
        return set(self.built(name)), self.spec(Target(name)).indexes


def stale_error(target: Target, cause: str) -> ProjectError:
    condition = "is missing" if cause == MISSING else f"is stale: {cause}"
    command = own_lock.COMMANDS[own_lock.kind_of(target.path)] if target.is_own else "`noxrig lock`"
    return ProjectError(f"{target.path} {condition}", f"run {command}")
