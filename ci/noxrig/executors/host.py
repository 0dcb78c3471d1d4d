"""Runs a cell's commands on this machine."""

from __future__ import annotations

import errno
import os
import signal
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from noxrig.errors import ProjectError
from noxrig.machine import programs
from noxrig.machine.interpreters import Interpreter
from noxrig.system import processes
from noxrig.system.processes import Command, Exit, Sink

if TYPE_CHECKING:
    from noxrig.machine.gpus import Gpu


class HostExecutor:
    on_host = True

    def __init__(self, interpreter: Interpreter, folder: Path) -> None:
        self.interpreter = interpreter
        self.images: Mapping[str, str] = {}
        self.inherited: Mapping[str, str] = {"PATH": programs.search_path(os.environ.get("PATH", os.defpath))}
        self.tags: Mapping[str, str] = {processes.OWNER: processes.owner_tag(folder)}

    def kill_orphans(self) -> None:
        processes.kill_orphans(self.tags[processes.OWNER])

    def program(self, name: str, path: str) -> str | None:
        return programs.system_program(name, path)

    def run(self, command: Command, sink: Sink) -> Exit:
        with _starting(command):
            return processes.run(replace(command, env={**command.env, **self.tags}), sink)

    def interact(self, command: Command) -> int:
        with _starting(command):
            process = subprocess.Popen(command.argv, cwd=command.cwd, env=command.env)
        # The terminal sends Ctrl-C to the command itself.
        handlers = {signal.SIGINT: lambda *_: None, signal.SIGTERM: lambda *_: process.terminate()}
        previous = {number: signal.signal(number, handler) for number, handler in handlers.items()}
        try:
            status = process.wait()
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)
        return status if status >= 0 else 128 - status

    @contextmanager
    def session(self, gpu: Gpu | None) -> Iterator[Mapping[str, str]]:
        yield {"CUDA_VISIBLE_DEVICES": gpu.uuid if gpu else ""}

    def create_environment(self, folder: Path) -> None:
        from noxrig.machine import uv

        with uv.scratch() as scratch:
            arguments = [
                "venv",
                "--quiet",
                "--no-project",
                "--python",
                self.interpreter.executable,
                str(folder),
            ]
            uv.run(arguments, "create an environment", scratch)

    def install(self, folder: Path, uv: Callable[[Sequence[str]], None]) -> None:
        uv(["--python", str(folder)])

    def close(self) -> None:
        pass


@contextmanager
def _starting(command: Command) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.filename != command.argv[0]:
            raise
        hint = "make it executable, with a `#!` line that names an installed program"
        if error.errno == errno.E2BIG:
            hint = "shorten the command, or pass the long text in a file"
        raise ProjectError(
            f"cannot start {os.path.basename(error.filename)}: {error.strerror}", hint
        ) from None
