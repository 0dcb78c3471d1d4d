"""Prepares a cell as a run would, and hands it to the user."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from noxrig.cache.store import Cache
from noxrig.config.job import Device
from noxrig.environments.virtualenv import Editable, Environment
from noxrig.errors import RigError
from noxrig.executors import Command, Executor
from noxrig.locks.lock_set import Plan
from noxrig.locks.refresh import ensure
from noxrig.machine import gpus
from noxrig.results import outputs
from noxrig.run import open_cell
from noxrig.run.open_cell import Stage
from noxrig.run.selection import Cell
from noxrig.system import interrupts, storage
from noxrig.workspace import runner_hooks

# What a person at a terminal needs, and a test must not depend on.
_INTERACTIVE = ("TERM", "COLORTERM", "TERMINFO", "NO_COLOR", "EDITOR", "PAGER", "DISPLAY", "SSH_AUTH_SOCK")


@dataclass(frozen=True)
class Entered:
    stage: Stage
    environment: Environment
    cwd: Path
    env: dict[str, str]

    def command(self, argv: Sequence[str]) -> Command:
        return Command(self.stage.resolve(argv, self.environment, self.env), self.cwd, self.env)


def _say(text: str) -> None:
    print(text, file=sys.stderr)


@contextmanager
def prepared(plan: Plan, cell: Cell, in_place: bool = False) -> Iterator[Entered]:
    """The cell, ready for commands. It has a folder of its own, so that an open shell holds up no run."""
    name = f"{cell.id}.{'in-place' if in_place else 'shell'}"
    with ExitStack() as stack:
        with interrupts.deferred():
            folder = free_folder(plan.root, name, stack)
            cards = gpus.discover() if cell.job.device is Device.GPU else None
            executor = stack.enter_context(
                closing(open_cell.executor_for(plan, cell, folder, _say, in_place))
            )
            locks = ensure(plan, [cell], False, _say)[cell.id]
            if isinstance(locks, RigError):
                raise locks
            received = outputs.folder_of(plan.root, "x").parent
            needed = [
                path.name
                for job in cell.job.needs
                for path in sorted(received.glob(f"{job}-*"))
                if path.name.rpartition("-")[0] == job
            ]
            stage = Stage(plan, cell, locks, executor, folder, Cache(plan.root), needed=needed)
            executor.end_strays()
            entered = _in_checkout(stage) if in_place else _in_snapshot(stage)
            gpu = stack.enter_context(gpus.held(cards)) if cards else None
            entered.env.update(stack.enter_context(executor.equipped(gpu)))
        yield entered


def enter(plan: Plan, cell: Cell, argv: Sequence[str], in_place: bool) -> int:
    with prepared(plan, cell, in_place) as entered:
        if not argv:
            where = "the checkout" if in_place else "a snapshot, where edits are lost (--in-place keeps them)"
            _say(f"You are in {cell.id}, in {where}. Leave with `exit`.")
        resolved = argv and entered.command(argv).argv
        return hand_over(entered.stage.executor, cell.id, entered.cwd, entered.env, resolved)


def hand_over(executor: Executor, name: str, cwd: Path, env: dict[str, str], argv: Sequence[str]) -> int:
    """Runs the command on the user's terminal, or with none a shell that has `name` in its prompt."""
    env = {**env, **{key: os.environ[key] for key in _INTERACTIVE if key in os.environ}}
    if argv:
        return executor.interact(Command(argv, cwd, env))
    usual = os.environ.get("COMSPEC", "cmd") if os.name == "nt" else os.environ.get("SHELL", "/bin/sh")
    shell = [usual if executor.on_host else "/bin/sh"]
    # Start-up files would put the user's own Python back in front.
    shell += {"bash": ["--norc"], "zsh": ["-f"], "fish": ["--no-config"]}.get(os.path.basename(shell[0]), [])
    return executor.interact(Command(shell, cwd, {**env, "PS1": f"({name}) $ "}))


def free_folder(root: Path, name: str, stack: ExitStack) -> Path:
    number = 0
    while not stack.enter_context(storage.try_holding(open_cell.turn_of(root, f"{name}{number or ''}"))):
        number += 1
    return open_cell.folder_of(root, f"{name}{number or ''}")


def _in_snapshot(stage: Stage) -> Entered:
    stage.take_snapshot()
    stage.install(stage.build(lambda _: None))
    environment = stage.environment("env")
    env = stage.command_variables(environment)
    env.update(runner_hooks.pytest_variables(env, stage.tree, stage.manifest, None, colour=False))
    return Entered(stage, environment, stage.tree, env)


def _in_checkout(stage: Stage) -> Entered:
    plan, environment = stage.plan, stage.environment("env")
    storage.empty_folder(stage.folder / "home")
    # Which files a compiled extension or the metadata rest on is not known, so any edit installs again.
    folders = [project.folder for project in plan.built(stage.cell.job)]
    if stage.executor.on_host:
        install = Editable(folders, stage.locks.build, stage.manifest.digest)
        environment.prepare(stage.locks.tests, editable=install)
    else:
        from noxrig.builds import editable

        environment.prepare(stage.locks.tests, editable.wheels(stage))
    env = stage.command_variables(environment)
    for name in ("GIT_CEILING_DIRECTORIES", "HYPOTHESIS_STORAGE_DIRECTORY"):
        env.pop(name)
    if stage.executor.on_host:
        env["HOME"] = os.path.expanduser("~")
    return Entered(stage, environment, Path.cwd(), env)
