"""Rebuilds a reported environment, on the host or in a container, and opens a shell in it."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

from noxrig.config import Cell, Device, ExecutorKind, Job
from noxrig.dumps import collector
from noxrig.dumps.model import Dump
from noxrig.environments import variables
from noxrig.environments.virtualenv import Environment
from noxrig.errors import MachineError, ProjectError
from noxrig.executors import Executor
from noxrig.executors.host import HostExecutor
from noxrig.machine import gpus, programs
from noxrig.machine.python_versions import Python
from noxrig.repro import installer, requirements
from noxrig.run import open_cell, shell
from noxrig.system import interrupts, storage
from noxrig.workspace import Workspace

Say = Callable[[str], None]


@dataclass(frozen=True)
class Choices:
    """The options given on the command line, which override the report."""

    executor: ExecutorKind = ExecutorKind.HOST
    image: str | None = None
    python: Python | None = None
    allow_source: bool = False


def enter(workspace: Workspace, report: Dump, choices: Choices, argv: Sequence[str], say: Say) -> int:
    reported, stated = requirements.packages_of(report), choices.python or requirements.python_of(report)
    devices = _available_gpus() if report.gpus else []
    job = Job(
        "repro", executor=choices.executor, image=choices.image, device=Device.GPU if devices else Device.CPU
    )
    cell = Cell(job, stated or workspace.machine.interpreters.own().python)
    with ExitStack() as stack:
        with interrupts.deferred():
            folder = open_cell.lock_free_folder(workspace.root, f"{cell.id}.report", stack)
            executor = stack.enter_context(closing(_executor(workspace, cell, report, folder, say)))
            environment = Environment(folder / "env", executor, workspace.root, workspace.machine.indexes())
            home = storage.empty_folder(folder / "home")
            storage.remove(environment.folder)
            executor.create_environment(environment.folder)
            missed = installer.install(environment, reported.packages, choices.allow_source)
            gpu = stack.enter_context(gpus.reserve(devices)) if devices else None
            passed = variables.for_job(job, executor).passed
            # Or `pip install`, typed in the shell, would alter the machine's own Python.
            path = passed["PATH"]
            if executor.on_host:
                path = programs.with_tools_hidden(folder / "refused", path)
            env = environment.activate({**passed, **variables.home_in(home), "PATH": path})
            env.update(stack.enter_context(executor.session(gpu)))
            here = collector.within(environment, folder, env)
        count, total = len(reported.packages.keys() & (here.packages or {}).keys()), len(reported.packages)
        say(f"Rebuilt Python {executor.interpreter.version} with {count} of {total} packages.")
        unknown = [] if stated else ["Python version: the report names none; choose one with --python"]
        gaps = [
            *unknown,
            *requirements.unmatched(replace(report, packages=None), here),
            *missed,
            *reported.refused,
        ]
        gaps += report.notes if report.noxrig is None and report.cpu is None else ()
        if gaps:
            say("\n  ".join(["Could not match:", *gaps]))
        if not argv:
            say("You are in the reporter's environment. Leave with `exit`.")
        return shell.hand_over(
            executor, "repro", Path.cwd(), env, argv and _resolved(argv, environment, passed["PATH"])
        )


def _available_gpus() -> list[gpus.Gpu]:
    try:
        return gpus.discover()
    except MachineError:
        return []


def _executor(workspace: Workspace, cell: Cell, report: Dump, folder: Path, say: Say) -> Executor:
    if cell.job.executor is ExecutorKind.DOCKER:
        return workspace.executors.for_cell(cell, folder, say, in_place=True)
    version = (report.python or {}).get("version")
    exact = next(
        (found for found in workspace.machine.interpreters.every(cell.python) if found.version == version),
        None,
    )
    try:
        return HostExecutor(exact or workspace.machine.interpreters.require(cell.python), folder)
    except MachineError as error:
        hint = f"{error.hint}; or pass `--executor docker`, or another version with `--python`"
        raise MachineError(error.message, hint) from None


def _resolved(argv: Sequence[str], environment: Environment, path: str) -> list[str]:
    """Returns the command with its program's path. Python tools must be in the environment."""
    if found := environment.program(name := argv[0], path):
        return [found, *argv[1:]]
    raise ProjectError(
        f"{name} is not among the report's packages", "add a `NAME==VERSION` line to a listing"
    )
