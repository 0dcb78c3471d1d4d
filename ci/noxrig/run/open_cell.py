"""Opens a cell, and takes it through the steps before its commands: snapshot, wheels and environment."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from noxrig.builds.project_files import files_of
from noxrig.cache import fingerprint
from noxrig.cache.fingerprint import Fingerprint
from noxrig.cache.store import Cache
from noxrig.config import Cell
from noxrig.environments import variables
from noxrig.environments.variables import Variables
from noxrig.errors import MachineError, ProjectError, Unavailable
from noxrig.executors import Executor
from noxrig.locks import markers
from noxrig.locks.lockfile import Locks
from noxrig.locks.naming import Target
from noxrig.machine import programs
from noxrig.project.declarations import Project
from noxrig.results import history, outputs
from noxrig.system import masking, state, storage
from noxrig.system.manifests import Manifest, Scope
from noxrig.system.processes import Sink
from noxrig.system.version import build_id
from noxrig.workspace import Workspace, hypothesis_examples, toolchain

if TYPE_CHECKING:
    from noxrig.builds.backend import Backend, HookResult
    from noxrig.environments.virtualenv import Environment
    from noxrig.environments.wheel import Wheel
    from noxrig.workspace.source_map import SourceMap

# A job's time-out is for its commands. Its build gets at least this many seconds.
BUILD_TIMEOUT = 600


@contextmanager
def open_cell(
    workspace: Workspace,
    cell: Cell,
    locks: Locks,
    purpose: str = "",
    *,
    cache: Cache | None = None,
    arguments: Sequence[str] = (),
    needed: Sequence[str] | None = None,
    progress: Callable[[str], None] = lambda _: None,
    assignment: Mapping[str, int] | None = None,
) -> Iterator[OpenCell]:
    """Locks a folder for the cell and starts its executor.

    A `purpose`, such as "shell", gets a folder of its own, so that it holds up no test run. `needed` has the
    ids of the cells whose outputs it receives; by default, those whose latest run passed.
    """
    cell = replace(cell, job=workspace.projects.as_run(cell.job, cell.python))
    root, job = workspace.root, cell.job
    if needed is None:
        jobs = (workspace.config.jobs[name] for name in job.needs)
        others = (
            Cell(other, python, share).id
            for other in jobs
            for python, share in itertools.product(workspace.projects.pythons(other), other.shares)
        )
        needed = [other for other in others if history.passed_last_time(root, other)]
    in_place = purpose == "in-place" or (job.in_place and not purpose)
    with ExitStack() as stack:
        if purpose:
            folder = lock_free_folder(root, f"{cell.id}.{purpose}", stack)
        else:
            stack.enter_context(storage.file_lock(state.cell_lock(root, cell.id)))
            folder = state.cell_folder(root, cell.id)
        try:
            executor = workspace.executors.for_cell(cell, folder, progress, in_place)
        except MachineError as error:
            raise Unavailable(error.message, error.hint) from None
        stack.enter_context(closing(executor))
        needs = workspace.locks.spec(Target(workspace.locks.name(job, cell.python))).projects
        local = [path for path, marker in needs.items() if markers.holds(marker, executor.interpreter)]
        outside = [path for path in local if workspace.projects.at(path).is_outside]
        folders = [path for path in local if path not in (*job.project_paths, *outside)]
        yield OpenCell(
            workspace,
            cell,
            locks,
            executor,
            folder,
            cache or Cache(root),
            workspace.checkout.manifest(Scope(job.inputs and (*job.inputs, *folders), job.project_paths)),
            local,
            {path: workspace.checkout.outside(path).manifest(Scope()) for path in outside},
            variables.for_job(job, executor, workspace.variables),
            arguments,
            {name: outputs.digest(state.outputs(root, name), root) for name in needed},
            in_place,
            assignment or {},
        )


def lock_free_folder(root: Path, name: str, stack: ExitStack) -> Path:
    """The first cell folder of this name, or of this name and a number, that no other process is using."""
    names = (f"{name}{number or ''}" for number in itertools.count())
    free = next(n for n in names if stack.enter_context(storage.try_file_lock(state.cell_lock(root, n))))
    return state.cell_folder(root, free)


@dataclass(frozen=True)
class OpenCell:
    """All that goes into one run of a cell. To vary it, make a copy with `dataclasses.replace`."""

    workspace: Workspace
    cell: Cell
    locks: Locks
    executor: Executor
    folder: Path
    cache: Cache
    manifest: Manifest
    # The paths of its projects and their local dependencies, and the files of those outside the root.
    project_paths: Sequence[str]
    outside: Mapping[str, Manifest]
    variables: Variables
    arguments: Sequence[str]
    # A digest of the outputs that it receives, by cell id.
    needs: Mapping[str, str]
    # Whether its commands run in the checkout, with an editable install, and no snapshot is taken.
    in_place: bool = False
    # For a share of a split job: the share of each test that was placed by its duration.
    assignment: Mapping[str, int] = field(default_factory=dict)
    gpu: str | None = None  # its model and driver
    # For a run of other files than the checkout's: where their bytes are, by manifest entry.
    elsewhere: Mapping[str, Path] = field(default_factory=dict)
    # More files of noxrig's own for site-packages.
    modules: Mapping[str, str] = field(default_factory=dict)

    @property
    def root(self) -> Path:
        return self.workspace.root

    @property
    def tree(self) -> Path:
        """The snapshot."""
        return self.folder / "tree"

    @property
    def snapshot(self) -> Path | None:
        return None if self.in_place else self.tree

    @property
    def top(self) -> Path:
        """The root of the files that its commands see."""
        return self.snapshot or self.root

    def working_folder(self) -> Path:
        """Where commands start. It is made if the snapshot has none of its files."""
        (folder := self.top / self.cell.job.cwd).mkdir(parents=True, exist_ok=True)
        return folder

    @property
    def projects(self) -> list[Project]:
        """The packages to build, as the checkout has them."""
        return [
            project for project in map(self.workspace.projects.at, self.project_paths) if project.buildable
        ]

    @cached_property
    def fingerprint(self) -> Fingerprint:
        job, python, on_host = self.cell.job, self.executor.interpreter, self.executor.on_host
        checkout = self.workspace.checkout
        versioned = (files_of(checkout, project)[0] for project in self.projects if project.versioned_by_git)
        arguments = masking.storable("", " ".join(self.arguments)), *map(len, self.arguments)
        machine, env = self.workspace.machine, self.variables.for_build
        return Fingerprint(
            noxrig=build_id(),
            files=self.manifest.digest,
            packages=fingerprint.of_packages(self.locks.tests),
            lock=fingerprint.of_lock(self.locks.tests),
            build_packages=fingerprint.of_packages(self.locks.build),
            build_lock=fingerprint.of_lock(self.locks.build),
            job=fingerprint.of_job(self.cell, self.assignment),
            arguments=storage.digest(arguments)[:16],
            needs=self.needs,
            interpreter={name: value for name, value in asdict(python).items() if name != "executable"},
            variables={name: masking.storable(name, v) for name, v in self.variables.fingerprinted.items()},
            images=dict(self.executor.images),
            programs=toolchain.programs(job, env["PATH"]) if on_host else {},
            compilers=toolchain.compilers(machine, python, [self.manifest, *self.outside.values()], env)
            if on_host
            else {},
            git_version=", ".join(filter(None, (each.git_version() for each in dict.fromkeys(versioned))))
            or None,
            gpu=self.gpu,
            outside={path: manifest.digest for path, manifest in self.outside.items()},
            distribution=machine.distribution() if on_host else None,
        )

    def take_snapshot(self) -> OpenCell:
        """Copies the files and the needed outputs. Returns the cell with the digests of the copies."""
        from noxrig.system import snapshot

        self.executor.kill_orphans()
        storage.empty_folder(self.folder / "home")
        if self.in_place:
            return self
        snapshot.fence(self.folder)
        copied = snapshot.sync(
            self.root, self.manifest, self.tree, self.folder / "tree.stamps", self.elsewhere
        )
        outside = {}
        for path, manifest in self.outside.items():
            copy = self._outside_copy(path)
            outside[path] = snapshot.sync(self.root / path, manifest, copy, copy.with_suffix(".stamps"))
        received = {}
        for name in self.needs:
            with storage.file_lock(state.cell_lock(self.root, name)):
                target = self.tree / "needs" / name
                received[name] = outputs.receive(state.outputs(self.root, name), target, self.root, self.tree)
        hypothesis_examples.restore(state.examples(self.root, self.cell.id), self.tree)
        same = copied is self.manifest and (received, outside) == (self.needs, self.outside)
        return self if same else replace(self, manifest=copied, needs=received, outside=outside)

    def build(self, sink: Sink = lambda _: None) -> dict[Project, Wheel]:
        """The wheels of the snapshot's projects, from the cache where it has them."""
        from noxrig.builds import declarative, wheel_cache
        from noxrig.environments.wheel import check_siblings

        if self.in_place:
            return {}
        own = self.cell.job.project_paths
        copies = {path: self._copy(path) for path in self.project_paths}
        copies = {path: copy for path, copy in copies.items() if copy.buildable}
        plain = all(map(declarative.is_declarative, copies.values()))
        wheels = {}
        for number, (path, copy) in enumerate(copies.items()):
            manifest, project = self.outside.get(path, self.manifest), self.workspace.projects.at(path)
            recipe = wheel_cache.recipe(project, self.fingerprint, self.locks.build, manifest)
            cached = wheel_cache.WheelCache(
                self.cache, copy, manifest, self.folder / "wheels" / str(number), plain
            )
            obtain = cached.obtain_if_package if path in own and copy.may_be_application else cached.obtain
            wheel = obtain(recipe, state.wheel_locks(self.root), partial(self._build, copy, manifest, sink))
            if wheel is None:
                sink(f"noxrig: setuptools cannot build {path}, so it is tested as an application\n".encode())
                continue
            self.workspace.projects.confirm(project, self.cell.python, wheel.metadata)
            wheel.check_python(self.executor.interpreter.version)
            wheels[project] = wheel
        if len(own) > 1:
            check_siblings({w.metadata.name: w for project, w in wheels.items() if project.path in own})
        return wheels

    def install(self, wheels: Mapping[Project, Wheel]) -> SourceMap:
        from noxrig.workspace import runner_hooks, source_map

        environment = self.environment()
        sources = source_map.match(wheels, self.manifest, self.tree, environment.site)
        modules = {**runner_hooks.plugin_files(), **self.modules, **(sources.guard_files() if wheels else {})}
        # An application's tests import it from the snapshot.
        editable, fixed = self._packages_in_place() if self.in_place else ([], [])
        built = [project.path for project in (*editable, *wheels)]
        unbuilt = [path for path in self.cell.job.project_paths if path not in built]
        if folders := [self.top / path / end for path in unbuilt for end in (".", "src")]:
            modules["noxrig_application.pth"] = f"import sys; sys.path += {list(map(str, folders))!a}\n"
        if self.in_place:
            self._install_editable(editable, fixed, modules)
        else:
            environment.prepare(self.locks.tests, list(wheels.values()), modules)
        return sources

    def environment(self, name: str = "env") -> Environment:
        from noxrig.environments.virtualenv import Environment

        locks = self.workspace.locks
        targets = locks.targets([(self.cell.job, self.cell.python)])
        target = targets[-1 if name.startswith("build") else 0]
        spec = locks.spec(target)
        indexes = spec.indexes.with_fallback(self.workspace.machine.indexes())
        return Environment(self.folder / name, self.executor, self.root, indexes, spec, target.is_own)

    def backend(self) -> Backend:
        from noxrig.builds.backend import Backend

        (self.folder / "build").mkdir(parents=True, exist_ok=True)
        timeout = self.cell.job.timeout and max(self.cell.job.timeout, BUILD_TIMEOUT)
        env = {"HOME": str(self.folder / "home"), **self.variables.for_build}
        return Backend(self.folder / "build", self.environment("build/env"), env, timeout)

    def command_variables(self, environment: Environment) -> dict[str, str]:
        ours = {**variables.home_in(self.folder / "home"), "PYTHONUNBUFFERED": "1"}
        ours["HYPOTHESIS_STORAGE_DIRECTORY"] = str(self.tree / hypothesis_examples.STORAGE)
        env = {**self.variables.inherited, **ours, **self.variables.volatile, **self.variables.fingerprinted}
        if self.executor.on_host:
            env["PATH"] = programs.with_tools_hidden(self.folder / "refused", env["PATH"])
        if self.in_place:
            del env["HYPOTHESIS_STORAGE_DIRECTORY"]
            return environment.activate({**env, **variables.real_home()} if self.executor.on_host else env)
        return environment.activate({**env, "GIT_CEILING_DIRECTORIES": str(self.folder)})

    def resolve(self, argv: Sequence[str]) -> list[str]:
        """The command with its program's path."""
        from noxrig.results.verdicts import runs_pytest

        environment, job = self.environment(), self.cell.job
        lacks_pytest = runs_pytest(argv) and not any(environment.site.glob("_pytest"))
        if not lacks_pytest and (found := environment.program(argv[0], self.variables.passed["PATH"])):
            return [found, *argv[1:]]
        if argv[0] in ("sh", "bash") and self.executor.interpreter.system == "windows":
            hint = "install Git for Windows, and put its `bin` folder on the PATH"
            raise MachineError(f"the job's command needs {argv[0]}, which is not on the PATH", hint)
        lock = self.workspace.locks.name(job, self.cell.python).path
        choice = self.workspace.projects.requirements(job)
        sources = choice.sources if choice.lock else choice.files
        hint = f"add it to {sources[0] if sources else 'the `with` or `requirements` of the job'}"
        raise ProjectError(f"{'pytest' if lacks_pytest else argv[0]} is not in its lock, {lock}", hint)

    def _packages_in_place(self) -> tuple[list[Project], list[Wheel]]:
        """The projects to install as editable, and the wheels of those that a container cannot see."""
        unseen = [project for project in self.projects if project.is_outside and not self.executor.on_host]
        if not unseen and not any(project.may_be_application for project in self.projects):
            return self.projects, []
        # Only a build can tell an application from a package.
        wheels = replace(self, in_place=False, needs={}).take_snapshot().build()
        return [project for project in wheels if project not in unseen], [wheels[each] for each in unseen]

    def _install_editable(
        self, projects: Sequence[Project], fixed: Sequence[Wheel], modules: Mapping[str, str]
    ) -> None:
        """Any edit installs again, as it is not known which files an extension or the metadata depend on."""
        from noxrig.builds import editable
        from noxrig.environments.virtualenv import Editable

        environment, (tests, build) = self.environment(), (self.locks.tests, self.locks.build)
        if self.executor.on_host:
            folders = [project.folder for project in projects]
            environment.prepare(tests, (), modules, Editable(folders, build, self.manifest.digest))
        else:
            key = replace(self, needs={}).fingerprint.digest
            wheels = editable.wheels(self.backend(), projects, build, key)
            environment.prepare(tests, [*wheels, *fixed], modules)

    def _outside_copy(self, path: str) -> Path:
        return self.folder / "outside" / storage.digest(path)[:12]

    def _copy(self, path: str) -> Project:
        """The project as the snapshot has it."""
        if path in self.outside:
            return Project((self.root / path).resolve(), ".", self._outside_copy(path))
        return Project(self.root, path, self.tree)

    def _build(self, copy: Project, manifest: Manifest, sink: Sink) -> HookResult:
        backend = self.backend()
        backend.environment.prepare(self.locks.build)
        return backend.call("wheel", copy, copy.snapshot or self.tree, manifest, sink)
