"""Answers, for each job: its projects, their metadata, its Pythons and its requirements."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Protocol

from noxrig.config import Config, Job
from noxrig.errors import MachineError, UsageError
from noxrig.machine.host import Machine
from noxrig.machine.python_versions import Python
from noxrig.project import default_requirements, own_lock
from noxrig.project.declarations import Metadata, Project
from noxrig.project.default_requirements import RequirementSources
from noxrig.system.memo import once

if TYPE_CHECKING:
    from noxrig.project.defaults import Defaults

DEFAULT_OLDEST = 10


class StaleMetadata(Exception):
    """Assumed metadata proved wrong, so the command must restart and ask the backend."""


class Backends(Protocol):
    """Answers the questions that only a project's build backend can."""

    @property
    def assumed(self) -> Collection[Project]:
        """The projects whose metadata came from before their last edit."""

    def metadata(self, project: Project, python: Python | None) -> Metadata: ...

    def build_requirements(self, project: Project, python: Python) -> Sequence[str]:
        """Those that the backend asks for beyond `build-system.requires`."""

    def lock_header(self, project: Project, python: Python) -> str:
        """The metadata as a line for the build lock, from which a fresh clone reads it with no index."""


class Projects:
    def __init__(self, config: Config, machine: Machine, backends: Backends, offline: bool = False) -> None:
        self.config, self.root = config, config.root
        self.interpreters, self.backends = machine.interpreters, backends
        self._machine, self._offline = machine, offline

    @once
    def at(self, path: str) -> Project:
        return Project(self.root, path)

    def of(self, job: Job) -> list[Project]:
        """Returns the job's projects, including those that are not packages."""
        return [self.at(path) for path in job.project_paths]

    def built(self, job: Job) -> list[Project]:
        return [project for project in self.of(job) if project.buildable]

    def metadata(self, project: Project, python: Python | None = None) -> Metadata:
        return project.static_metadata or self.backends.metadata(project, python)

    def confirm(self, project: Project, python: Python, built: Metadata) -> None:
        """Checks assumed metadata against that of the wheel."""
        assumed = project in self.backends.assumed
        if assumed and built.without_paths() != self.metadata(project, python).without_paths():
            raise StaleMetadata

    @once
    def requirements(self, job: Job, python: Python | None = None) -> RequirementSources:
        """They vary by Python only where they come from tox or Hatch."""
        if job.own_lock:
            return own_lock.named(job, job.own_lock, self.of(job), self.metadata)
        named = default_requirements.named(self.root, job)
        own = self._covering_lock(job)
        if named or job.project_paths != (".",):
            usual = named or default_requirements.guess(self.of(job), self.metadata)
            return own if own and not self._has_noxrig_locks(usual) else usual
        defaults = self._defaults()
        if not own:
            return defaults.requirements(python)
        usual = default_requirements.guess(self.of(job), self.metadata)
        is_locked = self._has_noxrig_locks(usual, defaults.lock_folders())
        return defaults.requirements(python) if is_locked else defaults.completed(own)

    def as_run(self, job: Job, python: Python) -> Job:
        """The job with the command that was chosen with its requirements, if it states neither."""
        is_open = not (job.names_command or job.cwd) and job.requirements is None
        if not (is_open and job.project_paths == (".",)):
            return job
        choice = self.requirements(job, python)
        if choice.chosen is None and not (choice.lock and not job.lock):
            return job
        return self._defaults().as_run(job, python, choice)

    def describe_run(self, job: Job, python: Python) -> list[str]:
        """What `as_run` changes, as phrases."""
        ran = self.as_run(job, python)
        commands = " and ".join(f"`{shlex.join(argv)}`" for argv in ran.commands())
        found = (
            [commands + (f" in {ran.cwd}" if ran.cwd else "")]
            if ran.command != job.command or ran.cwd != job.cwd
            else []
        )
        added = [name for name in ran.env if name not in job.env]
        return [*found, f"setting {', '.join(added)}"] if added else found

    @once
    def _defaults(self) -> Defaults:
        from noxrig.project.defaults import Defaults  # a configured project does without

        return Defaults(self.config, self.at("."), self.metadata, self._machine, self._offline)

    @once
    def _covering_lock(self, job: Job) -> RequirementSources | None:
        if job.with_ or not job.is_locked:
            return None
        return own_lock.covering(job, self.of(job), self.metadata)

    def _has_noxrig_locks(self, usual: RequirementSources, more: Collection[str] = ()) -> bool:
        """Whether noxrig's locks already serve any job that could use the project's own."""
        folders = {"requirements", *more, *(posixpath.dirname(name) for name in usual.files)}
        for path in (path for folder in folders for path in (self.root / folder).glob("*_lock_*.txt")):
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                header = file.read(4096)
            if "_build_lock_" not in path.name and (listed := re.search(r"(?m)^# jobs: (.*)", header)):
                jobs = [
                    self.config.jobs[name]
                    for name in listed[1].strip().split(", ")
                    if name in self.config.jobs
                ]
                renamed = not jobs and path.name.startswith("requirements_lock_") and "lowest" not in header
                if renamed or any(not job.lock and self._covering_lock(job) for job in jobs):
                    return True
        return False

    def pythons(self, job: Job) -> list[Python]:
        """The configured Pythons, or else the installed ones that `requires-python` admits."""
        if job.python:
            return list(job.python)
        from packaging.specifiers import InvalidSpecifier, SpecifierSet

        stated = ",".join(filter(None, (self.metadata(project).requires_python for project in self.of(job))))
        try:
            admitted = SpecifierSet(stated)
        except InvalidSpecifier:
            raise UsageError(f"`requires-python` cannot be `{stated}`", "write it like `>=3.10`") from None
        installed = self.interpreters.installed(DEFAULT_OLDEST)
        found = [
            p for p in installed if admitted.contains(self.interpreters.require(p).version.rstrip("+"), True)
        ]
        if not found:
            fitting = next(
                (minor for minor in range(DEFAULT_OLDEST, 30) if f"3.{minor}.99" in admitted), None
            )
            hint = f"run `uv python install 3.{fitting}`" if fitting else "name one with `--python`"
            raise MachineError(f"no installed Python from 3.{DEFAULT_OLDEST} on meets `{stated}`", hint)
        return [python for python in found if job.admits(python)]
