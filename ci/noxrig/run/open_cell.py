"""Takes one cell through the steps before its commands: fingerprint, snapshot, wheel and environment."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from noxrig import __version__
from noxrig.cache import fingerprint
from noxrig.cache.fingerprint import Fingerprint
from noxrig.cache.store import Cache
from noxrig.config.job import ExecutorKind
from noxrig.environments import variables
from noxrig.errors import MachineError, ProjectError, UsageError
from noxrig.executors import Executor, Sink
from noxrig.locks.lock_set import Plan, Target
from noxrig.locks.lockfile import Lock
from noxrig.machine import programs
from noxrig.project.declarations import Project
from noxrig.results import outputs
from noxrig.run.selection import Cell
from noxrig.system import git, masking, storage
from noxrig.system.checkout import Manifest, Scope
from noxrig.system.version import code_digest
from noxrig.workspace import hypothesis_examples

if TYPE_CHECKING:
    from noxrig.builds.backend import Answer
    from noxrig.environments.virtualenv import Environment
    from noxrig.environments.wheel import Wheel
    from noxrig.workspace.source_map import Twins

# A job's time-out is for its commands. Its build gets at least this many seconds.
BUILD_TIMEOUT = 600


@dataclass(frozen=True)
class Locks:
    tests: Lock
    build: Lock = field(default_factory=Lock)


def folder_of(root: Path, cell_id: str) -> Path:
    """With links resolved, since that is how the cell's own programs spell its paths."""
    return (storage.state_folder(root) / "cells" / cell_id).resolve()


def turn_of(root: Path, cell_id: str) -> Path:
    """The lock file that guards a cell's folder, results and outputs."""
    return storage.state_folder(root) / "turns" / cell_id


def executor_for(
    plan: Plan, cell: Cell, folder: Path, progress: Callable[[str], None], in_place: bool = False
) -> Executor:
    """With `in_place`, commands can reach the checkout too."""
    if os.pathsep in str(folder):
        raise MachineError(
            f"the project's path holds `{os.pathsep}`, so no environment in it can be put on PATH",
            "move or rename the folder",
        )
    if cell.job.executor is ExecutorKind.DOCKER:
        from noxrig.executors import container

        return container.for_cell(plan, cell, folder, progress, in_place)
    from noxrig.executors.host import Host

    if cell.job.services:
        raise UsageError(f"`{cell.job.name}` has services, which need containers", "set `executor: docker`")
    return Host(plan.interpreters.require(cell.python), folder)


@dataclass
class Stage:
    """One cell in its folder. The caller holds the cell's turn."""

    plan: Plan
    cell: Cell
    locks: Locks
    executor: Executor
    folder: Path
    cache: Cache
    arguments: Sequence[str] = ()
    # The ids of the cells whose outputs this one receives.
    needed: Sequence[str] = ()
    # For a run of other files than the checkout's: where their bytes are, by entry.
    elsewhere: Mapping[str, Path] = field(default_factory=dict)
    # More files of noxrig's own for site-packages.
    modules: Mapping[str, str] = field(default_factory=dict)

    @property
    def tree(self) -> Path:
        return self.folder / "tree"

    @cached_property
    def projects(self) -> list[Project]:
        return self.plan.built(self.cell.job)

    @cached_property
    def variables(self) -> variables.Variables:
        return variables.for_job(self.cell.job, self.executor)

    @cached_property
    def manifest(self) -> Manifest:
        """Of the checkout until `take_snapshot`, and from then on of the snapshot."""
        job = self.cell.job
        return self.plan.checkout.manifest(Scope(job.inputs, tuple(p.path for p in self.plan.projects(job))))

    @cached_property
    def parts(self) -> Fingerprint:
        plan, job = self.plan, self.cell.job
        interpreter = {
            name: value for name, value in asdict(self.executor.interpreter).items() if name != "executable"
        }
        versioned = any(project.versioned_by_git for project in plan.built(job))
        return Fingerprint(
            noxrig=f"{__version__}+{code_digest()}",
            files=self.manifest.digest,
            packages=fingerprint.of_packages(self.locks.tests),
            lock=fingerprint.of_lock(self.locks.tests),
            build_packages=fingerprint.of_packages(self.locks.build),
            build_lock=fingerprint.of_lock(self.locks.build),
            job=fingerprint.of_job(self.cell),
            arguments=storage.digest(
                [masking.storable("", " ".join(self.arguments)), *map(len, self.arguments)]
            )[:16],
            needs={name: outputs.digest(outputs.folder_of(plan.root, name)) for name in self.needed},
            interpreter=interpreter,
            variables={
                name: masking.storable(name, value) for name, value in self.variables.fingerprinted.items()
            },
            images=dict(self.executor.images),
            programs=self._programs(),
            compilers=self._compilers(),
            git_version=plan.memo("git", lambda: git.describe(plan.root)) if versioned else None,
            gpu=None,
        )

    def take_snapshot(self) -> None:
        """Copies the files and the needed outputs, and makes the fingerprint that of the copies."""
        from noxrig.system import snapshot

        root, parts = self.plan.root, self.parts
        snapshot.fence(self.folder)
        self.manifest = snapshot.sync(
            root, self.manifest, self.tree, self.folder / "tree.stamps", self.elsewhere
        )
        received = {}
        for name in self.needed:
            with storage.holding(turn_of(root, name)):
                received[name] = outputs.receive(
                    outputs.folder_of(root, name), self.tree / "needs" / name, root, self.tree
                )
        self.parts = replace(parts, files=self.manifest.digest, needs=received)
        storage.empty_folder(self.folder / "home")
        hypothesis_examples.restore(hypothesis_examples.folder_of(root, self.cell.id), self.tree)

    def build(self, sink: Sink) -> dict[Project, Wheel]:
        from noxrig.builds import wheel_cache
        from noxrig.environments import wheel

        turns = storage.state_folder(self.plan.root) / "turns" / ".wheels"
        wheels = {}
        for number, project in enumerate(self.projects):
            shelf = wheel_cache.Shelf(
                self.cache, project, self.manifest, self.folder / "wheels" / str(number)
            )
            recipe = wheel_cache.recipe(project, self.parts, self.locks.build, self.manifest)
            wheels[project] = shelf.obtain(recipe, turns, partial(self._make, project, sink))
            self.plan.confirm(project, self.cell.python, wheels[project].metadata)
            wheels[project].check_python(self.executor.interpreter.version)
        if len(wheels) > 1:
            wheel.check_siblings({found.metadata.name: found for found in wheels.values()})
        return wheels

    def install(self, wheels: Mapping[Project, Wheel]) -> Twins:
        from noxrig.workspace import runner_hooks, source_map

        environment = self.environment("env")
        paired = source_map.match(wheels, self.manifest, self.tree, environment.site)
        modules = {**runner_hooks.plugin_files(), **self.modules, **(paired.guard_files() if wheels else {})}
        environment.prepare(self.locks.tests, list(wheels.values()), modules)
        return paired

    def environment(self, name: str) -> Environment:
        from noxrig.environments.virtualenv import Environment
        from noxrig.locks.update import demand_of

        demand = demand_of(self.plan, Target(self.plan.lock_name(self.cell.job, self.cell.python)))
        environment = Environment(
            self.folder / name, self.executor, self.plan.root, demand.indexes.over(self.plan.indexes)
        )
        return (
            environment
            if name.startswith("build")
            else replace(environment, options=demand.options, local=demand.local)
        )

    def command_variables(self, environment: Environment) -> dict[str, str]:
        ours = {"HOME": str(self.folder / "home"), "PYTHONUNBUFFERED": "1"}
        ours["HYPOTHESIS_STORAGE_DIRECTORY"] = str(self.tree / hypothesis_examples.STORAGE)
        env = {**self.variables.inherited, **ours, **self.variables.volatile, **self.variables.fingerprinted}
        if self.executor.on_host:
            env["PATH"] = programs.behind_refusals(self.folder / "refused", env["PATH"])
        return environment.activate({**env, "GIT_CEILING_DIRECTORIES": str(self.folder)})

    def resolve(self, argv: Sequence[str], environment: Environment, env: Mapping[str, str]) -> list[str]:
        """The command with its program's path. A Python tool comes from the cell's environment alone."""
        import shutil

        from noxrig.results.verdicts import runs_pytest

        name = argv[0]
        own = shutil.which(name, path=environment.scripts) if not os.path.dirname(name) else None
        if not own and not os.path.dirname(name) and (environment.scripts / name).is_symlink():
            own = str(environment.scripts / name)  # a container's Python: the link leads nowhere on the host
        missing = "pytest" if runs_pytest(argv) and not any(environment.site.glob("_pytest")) else None
        if not missing and (own or os.path.dirname(name)):
            return [own or name, *argv[1:]]
        if not missing and (found := self.executor.program(name, self.variables.passed["PATH"])):
            return [found, *argv[1:]]
        lock = self.plan.lock_name(self.cell.job, self.cell.python).path
        sources = self.plan.choice(self.cell.job).files
        hint = f"add it to {sources[0] if sources else 'the `requirements` of the job'}"
        raise ProjectError(f"{missing or name} is not in its lock, {lock}", hint)

    def _make(self, project: Project, sink: Sink) -> Answer:
        from noxrig.builds.backend import Workshop

        environment = self.environment("build/env")
        (self.folder / "build").mkdir(exist_ok=True)
        environment.prepare(self.locks.build)
        timeout = self.cell.job.timeout and max(self.cell.job.timeout, BUILD_TIMEOUT)
        env = {"HOME": str(self.folder / "home"), **self.variables.for_build}
        return Workshop(self.folder / "build", environment, env, timeout).call(
            "wheel", project, self.tree, self.manifest, sink
        )

    def _programs(self) -> dict[str, str]:
        if not self.executor.on_host:
            return {}
        path = self.variables.passed["PATH"]
        names = {argv[0] for argv in self.cell.job.command}
        found = {name: name if os.path.isabs(name) else programs.system_program(name, path) for name in names}
        return {
            name: storage.file_digest(path)[:16]
            for name, path in found.items()
            if path and os.path.isfile(path)
        }

    def _compilers(self) -> dict[str, str]:
        env, plan = self.variables.for_build, self.plan
        if not self.executor.on_host:
            return {}
        compiles = plan.memo(("compiles", self.manifest.digest), lambda: fingerprint.compiles(self.manifest))
        usual = {"CC": self.executor.interpreter.compiler or "cl", "CXX": "c++"} if compiles else {}
        named = {**usual, **{name: env[name] for name in ("CC", "CXX", "FC") if env.get(name)}}
        if compiles and any(path.endswith("Cargo.toml") for path in self.manifest.entries):
            named["rustc"] = "rustc"
        return {
            name: plan.memo(("compiler", command, env["PATH"]), programs.compiler, command, env, plan.root)
            for name, command in named.items()
        }
