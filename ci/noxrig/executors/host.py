"""Runs a cell's commands on this machine."""

from __future__ import annotations

import errno
import os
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

# Logs are UTF-8. On Windows, Python would write to a pipe in a code page that lacks most characters.
_ENCODING = {"PYTHONIOENCODING": "utf-8"} if os.name == "nt" else {}


class HostExecutor:
    on_host = True

    def __init__(self, interpreter: Interpreter, folder: Path) -> None:
        self.interpreter = interpreter
        self.images: Mapping[str, str] = {}
        path = programs.search_path(os.environ.get("PATH", os.defpath))
        self.inherited: Mapping[str, str] = {"PATH": path, **_ENCODING}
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
            return processes.interact(command)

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
        if os.name == "nt":
            hint = "Windows starts only .exe and .bat files; name a script's interpreter, as in `python x.py`"
        if error.errno == errno.E2BIG:
            hint = "shorten the command, or pass the long text in a file"
        raise ProjectError(
            f"cannot start {os.path.basename(error.filename)}: {error.strerror}", hint
        ) from None
