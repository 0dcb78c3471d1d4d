"""Builds each project's wheel for the checks, and runs check scripts against the installed wheel."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from noxrig import scripts
from noxrig.checks.context import CheckContext
from noxrig.config import Cell, Device, ExecutorKind, Job, Tier, this_platform
from noxrig.environments.virtualenv import Environment
from noxrig.environments.wheel import Wheel
from noxrig.errors import ProjectError
from noxrig.locks.lockfile import Locks
from noxrig.project.declarations import Project
from noxrig.run.open_cell import OpenCell, open_cell
from noxrig.system import storage
from noxrig.system.logs import Rewriter
from noxrig.system.masking import spellings
from noxrig.system.memo import once
from noxrig.system.processes import Command
from noxrig.workspace import source_map

# For a job with no time-out of its own.
TIMEOUT = 600


@dataclass
class BuiltProject:
    """A project, its job's wheels, and the open cell that built them."""

    project: Project
    opened: OpenCell
    wheels: Mapping[Project, Wheel]

    @property
    def wheel(self) -> Wheel:
        return self.wheels[self.project]

    @property
    def build_file(self) -> str:
        names = ("pyproject.toml", "setup.py", "setup.cfg")
        return self.project.file(next(name for name in names if (self.project.folder / name).is_file()))

    @cached_property
    def _sources(self) -> dict[str, str]:
        paired = source_map.match({self.project: self.wheel}, self.opened.manifest, self.opened.tree, Path())
        return {name: source for source, name in paired.pairs.items()}

    def source_of(self, member: str) -> str | None:
        """The file of the checkout that a file of the wheel came from."""
        paths = (
            source + member[len(name) :]
            for name, source in self._sources.items()
            if f"{member}/".startswith(f"{name}/")
        )
        path = next(paths, self.project.file(member))
        return path if path in self.opened.manifest.entries else None

    def run(self, script: str, environment: Environment, request: Mapping[str, object]) -> Any:
        """Runs one of `scripts/` in an empty folder, and returns its answer."""
        opened, folder = self.opened, storage.empty_folder(self.opened.folder / "script")
        (folder / "main.py").write_text(scripts.source(script), "utf-8")
        (folder / "request.json").write_text(json.dumps(request), "utf-8")
        # Isolated, so that no PYTHONPATH puts another copy of the project first.
        argv = [environment.python, "-I", "-X", "utf8", str(folder / "main.py"), str(folder)]
        cwd, timeout = storage.empty_folder(folder / "cwd"), opened.cell.job.timeout or TIMEOUT
        said = bytearray()

        def keep(chunk: bytes) -> None:
            said[:] = (said + chunk)[-2000:]

        with opened.executor.session(None) as more:
            env = {**opened.command_variables(environment), **more}
            ended = opened.executor.run(Command(argv, cwd, env, timeout), keep)
        masked = Rewriter({f"{environment.site}{os.sep}": "", **spellings(opened.variables.passed)})
        if ended.status or not (folder / "answer.json").is_file():
            how = (
                f"took over {timeout:g} s" if ended.timed_out else f"ended Python with status {ended.status}"
            )
            at = (folder / "at").read_text("utf-8") if (folder / "at").is_file() else self.wheel.path.name
            output = masked.text(said.decode(errors="replace"))
            raise ProjectError(f"{at} {how}\n{output}".strip(), "make it return")
        return _masked(json.loads((folder / "answer.json").read_bytes()), masked)


def _masked(value: Any, rewriter: Rewriter) -> Any:
    if isinstance(value, dict):
        return {key: _masked(item, rewriter) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, rewriter) for item in value]
    return rewriter.text(value) if isinstance(value, str) else value


def module_of(member: str) -> str | None:
    """The dotted name of a wheel's file, where it can be imported."""
    found = re.fullmatch(r"((?:\w+/)*?\w+)(?:/__init__)?(?:\.py|(?:\.[\w-]+)?\.(?:so|pyd))", member)
    return found[1].replace("/", ".") if found else None


@once
def for_projects(context: CheckContext) -> Sequence[BuiltProject]:
    workspace = context.workspace
    jobs: dict[Project, Job] = {}
    for job in sorted(workspace.config.jobs.values(), key=_plainest_first):
        if not job.platforms or this_platform() in job.platforms:
            jobs.update({project: job for project in workspace.projects.built(job) if project not in jobs})
    built = {job: _build(context, job) for job in dict.fromkeys(jobs.values())}
    return [BuiltProject(project, *built[job]) for project, job in jobs.items() if project in built[job][1]]


def _plainest_first(job: Job) -> tuple[object, ...]:
    special = job.device is Device.GPU, job.executor is ExecutorKind.DOCKER, bool(job.services), job.optional
    return not job.is_locked, special, list(Tier).index(job.tier)


def _build(context: CheckContext, job: Job) -> tuple[OpenCell, dict[Project, Wheel]]:
    workspace = context.workspace
    pythons = sorted(workspace.projects.pythons(job), key=lambda p: (p.pypy, p.threaded, -p.minor))
    cell = Cell(job, next(filter(workspace.machine.interpreters.find, pythons), pythons[0]))
    locks = Locks(*map(context.lock, workspace.locks.targets([(job, cell.python)])))
    opened = context.stack.enter_context(
        open_cell(workspace, cell, locks, "check", needed=())
    ).take_snapshot()
    return opened, opened.build()
