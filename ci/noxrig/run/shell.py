"""Prepares a cell as a run would, and hands it to the user."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from noxrig.config import Cell, Device
from noxrig.errors import Unavailable
from noxrig.executors import Executor
from noxrig.locks.refresh import ensure_one
from noxrig.machine import gpus
from noxrig.run import gpu_check
from noxrig.run.open_cell import OpenCell, open_cell
from noxrig.system import command_lines, interrupts
from noxrig.system.processes import Command
from noxrig.workspace import Workspace, runner_hooks

# What a person at a terminal needs, and a test must not depend on.
_INTERACTIVE = ("TERM", "COLORTERM", "TERMINFO", "NO_COLOR", "EDITOR", "PAGER", "DISPLAY", "SSH_AUTH_SOCK")
_NO_STARTUP_FILES = {"bash": ["--norc"], "zsh": ["-f"], "fish": ["--no-config"], "cmd.exe": ["/d"]}


def _say(text: str) -> None:
    print(text, file=sys.stderr)


@contextmanager
def prepared(
    workspace: Workspace, cell: Cell, in_place: bool = False, needs_gpu: bool = False
) -> Iterator[tuple[OpenCell, Path, dict[str, str]]]:
    """The cell ready for commands, with their working folder and variables.

    A GPU that cannot be used is an error with `needs_gpu`. Otherwise it is a warning.
    """
    with ExitStack() as stack:
        with interrupts.deferred():
            devices = workspace.machine.gpus() if cell.job.device is Device.GPU else None
            locks = ensure_one(workspace.locks, cell, False, _say)
            opened = stack.enter_context(
                open_cell(workspace, cell, locks, "in-place" if in_place else "shell", progress=_say)
            )
            opened = opened.take_snapshot()
            opened.install(opened.build())
            env = opened.command_variables(opened.environment())
            if not in_place:
                env.update(
                    runner_hooks.pytest_variables(env, opened.tree, opened.manifest, None, colour=False)
                )
            gpu = stack.enter_context(gpus.reserve(devices)) if devices else None
            env.update(stack.enter_context(opened.executor.session(gpu)))
            if gpu:
                try:
                    _say(gpu_check.confirm(opened, gpu, env))
                except Unavailable as error:
                    if needs_gpu:
                        raise
                    _say(f"warning: {error.message}")
        yield opened, Path.cwd() if in_place else opened.working_folder(), env


def enter(workspace: Workspace, cell: Cell, argv: Sequence[str], in_place: bool) -> int:
    in_place = in_place or cell.job.in_place
    with prepared(workspace, cell, in_place, needs_gpu=bool(argv)) as (opened, cwd, env):
        if not argv:
            where = "the checkout" if in_place else "a snapshot, where edits are lost (--in-place keeps them)"
            _say(f"You are in {cell.id}, in {where}. Leave with `exit`.")
        return hand_over(opened.executor, cell.id, cwd, env, argv and opened.resolve(argv))


def hand_over(executor: Executor, name: str, cwd: Path, env: dict[str, str], argv: Sequence[str]) -> int:
    """Runs the command on the user's terminal, or with none a shell that has `name` in its prompt."""
    env = {**env, **{key: os.environ[key] for key in _INTERACTIVE if key in os.environ}}
    if argv:
        return executor.interact(Command(argv, cwd, env))
    shell = [command_lines.user_shell() if executor.on_host else "/bin/sh"]
    # Start-up files would put the user's own Python back in front.
    shell += _NO_STARTUP_FILES.get(os.path.basename(shell[0]).lower(), [])
    return executor.interact(Command(shell, cwd, {**env, **command_lines.prompt_variables(name)}))
