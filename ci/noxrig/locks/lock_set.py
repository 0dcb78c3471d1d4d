"""Works out, for each job and Python, which locks there are and what each must hold."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from noxrig.config import Config
from noxrig.config.job import Job
from noxrig.errors import MachineError, ProjectError, UsageError
from noxrig.locks import lockfile, naming
from noxrig.locks.naming import LockName
from noxrig.machine import indexes
from noxrig.machine.interpreters import Interpreters
from noxrig.machine.python_versions import Python
from noxrig.project import default_requirements
from noxrig.project.declarations import Metadata, Project
from noxrig.project.default_requirements import Choice
from noxrig.system.checkout import Checkout
from noxrig.system.memo import Memo
from noxrig.system.text_files import read_text

DEFAULT_OLDEST = 10


@dataclass(frozen=True)
class Target:
    """One lock file: of a job's requirements, or of what builds its projects."""

    name: LockName
    build: bool = False

    @property
    def path(self) -> str:
        return self.name.build_path if self.build else self.name.path


class WrongHope(Exception):
    """Start again with a plan that is not hopeful."""


class Plan:
    """What noxrig knows of a checkout and its machine for one command. Each answer is found once."""

    def __init__(self, config: Config, hopeful: bool = False, offline: bool = False) -> None:
        """A `hopeful` plan assumes that editing a module left the project's metadata as it was.

        That saves a run of the backend. It raises `WrongHope` once a lock or a wheel says otherwise.
        Where noxrig has no state yet, it takes the metadata from a build lock, as an `offline` plan does.
        """
        self.hopeful, self.offline = hopeful, offline
        self.assumed: set[Project] = set()
        self.config = config
        self.root = config.root
        self.interpreters = Interpreters()
        self.checkout = Checkout(config.root)
        self.memo = Memo()

    @cached_property
    def indexes(self) -> indexes.Indexes:
        return indexes.discover(self.root)

    def projects(self, job: Job) -> list[Project]:
        """The job's projects, those that are no package among them."""
        paths = (".",) if job.project is None else job.project
        return [self.memo(("project", path), Project, self.root, path) for path in paths]

    def built(self, job: Job) -> list[Project]:
        return [project for project in self.projects(job) if project.buildable]

    def metadata(self, project: Project, python: Python | None = None) -> Metadata:
        if project.static_metadata or not project.buildable:
            return project.static_metadata or Metadata("", "", (), ())
        from noxrig.builds import metadata_cache

        return metadata_cache.inspect(self, project, python).metadata

    def confirm(self, project: Project, python: Python, built: Metadata) -> None:
        if project in self.assumed and built != self.metadata(project, python):
            raise WrongHope

    def pythons(self, job: Job) -> list[Python]:
        """The configured Pythons, or else the installed ones that `requires-python` admits."""
        if job.python:
            return list(job.python)
        from packaging.specifiers import InvalidSpecifier, SpecifierSet

        stated = ",".join(
            filter(None, (self.metadata(project).requires_python for project in self.projects(job)))
        )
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
        return found

    def choice(self, job: Job) -> Choice:
        def choose() -> Choice:
            return default_requirements.named(self.root, job) or default_requirements.guess(
                self.projects(job), self.metadata
            )

        return self.memo(("choice", job.name), choose)

    def lock_name(self, job: Job, python: Python) -> LockName:
        return self.memo(("names", python), lambda: self._assign(python))[job.name]

    def targets(self, cells: Iterable[tuple[Job, Python]]) -> list[Target]:
        found: dict[Target, None] = {}
        for job, python in cells:
            target = Target(self.lock_name(job, python))
            found.update(dict.fromkeys([target, *[replace(target, build=True)] * bool(self.built(job))]))
        return list(found)

    def job_of(self, target: Target) -> Job:
        """One of the jobs that share this lock; all of them ask for the same."""
        return self.config.jobs[target.name.jobs[0]]

    def build_lock_paths(self) -> list[str]:
        """Every build lock there is. A job's own cannot be named before its projects' metadata is known."""
        usual = (f"requirements/{path.name}" for path in self.root.glob("requirements/*_build_lock_*.txt"))
        listed = (path for path in self.checkout.paths() if "_build_lock_" in path and path.endswith(".txt"))
        return sorted({*usual, *listed})

    def read(self, path: str, strict: bool = True) -> lockfile.Lock | None:
        """The lock in this file, or None where there is no file."""
        if not (self.root / path).is_file():
            return None
        return lockfile.parse(read_text(self.root / path, ProjectError), path, strict)

    def _assign(self, python: Python) -> dict[str, LockName]:
        wishes = {}
        for job in self.config.jobs.values():
            if python in job.python or not job.python:
                choice = self.choice(job)
                projects = frozenset(project.path for project in self.projects(job))
                asked = frozenset(choice.sources), choice.guessed, projects, job.resolution
                wishes[job.name] = naming.usual_stem(choice.files), asked
        return naming.assign(wishes, python, lambda path: lockfile.header_of(self.root / path).jobs)
