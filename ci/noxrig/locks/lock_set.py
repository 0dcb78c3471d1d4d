"""The locks of a project: which file serves each cell, what it must satisfy, and whether it still does."""

from collections.abc import Iterable
from dataclasses import replace

from noxrig.config import Job
from noxrig.errors import ProjectError
from noxrig.locks import lockfile, naming, spec, staleness
from noxrig.locks.lockfile import Lock
from noxrig.locks.naming import LockName, Target
from noxrig.locks.spec import LockSpec
from noxrig.machine.host import Machine
from noxrig.machine.python_versions import Python
from noxrig.project.projects import Projects
from noxrig.system.checkout import Checkout
from noxrig.system.memo import once

MISSING = "it does not exist"


class LockSet:
    def __init__(self, projects: Projects, checkout: Checkout, machine: Machine) -> None:
        self.root, self.projects, self.checkout, self.machine = projects.root, projects, checkout, machine

    def name(self, job: Job, python: Python) -> LockName:
        return self._names(python)[job.name]

    def targets(self, cells: Iterable[tuple[Job, Python]]) -> list[Target]:
        found = (
            Target(self.name(job, python), build)
            for job, python in cells
            for build in (False, True)
            if not build or self.projects.built(job)
        )
        return list(dict.fromkeys(found))

    def job_of(self, target: Target) -> Job:
        """One of the jobs that share this lock; all of them ask for the same."""
        return self.projects.config.jobs[target.name.jobs[0]]

    @once
    def spec(self, target: Target) -> LockSpec:
        projects, job, python = self.projects, self.job_of(target), target.name.python
        if target.build:
            return spec.for_build(
                projects.built(job), python, self.spec(replace(target, build=False)).indexes
            )
        metadata = {project: projects.metadata(project, python) for project in projects.of(job)}
        return spec.for_tests(self.root, projects.requirements(job), metadata, python, job.resolution)

    def check(self, target: Target) -> tuple[Lock, None] | tuple[None, str]:
        """The lock if it is fresh, or else why it is stale."""
        wanted = self.spec(target)
        try:
            lock = lockfile.read(self.root, target.path)
        except lockfile.NewerFormat:
            raise
        except ProjectError as error:
            return None, error.message.replace(f"{target.path}:", "line ")
        if lock is None:
            return None, MISSING
        cause = staleness.cause(lock, wanted)
        return (lock, None) if cause is None else (None, cause)

    @once
    def _names(self, python: Python) -> dict[str, LockName]:
        requests = {}
        for job in self.projects.config.jobs.values():
            if python in job.python or not job.python:
                choice = self.projects.requirements(job)
                asked = (
                    frozenset(choice.sources),
                    choice.guessed,
                    frozenset(job.project_paths),
                    job.resolution,
                )
                requests[job.name] = naming.usual_stem(choice.files), asked
        return naming.assign(requests, python, lambda path: lockfile.header_of(self.root / path).jobs)


def stale_error(target: Target, cause: str) -> ProjectError:
    condition = "is missing" if cause == MISSING else f"is stale: {cause}"
    return ProjectError(f"{target.path} {condition}", "run `noxrig lock`")
