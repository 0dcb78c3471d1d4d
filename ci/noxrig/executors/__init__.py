"""The interface of an executor, which starts a cell's commands, streams their output and stops them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from noxrig.system.processes import Command, Exit, Sink

if TYPE_CHECKING:
    from noxrig.machine.gpus import Gpu
    from noxrig.machine.interpreters import Interpreter


class Executor(Protocol):
    """Runs one cell's commands. Paths under the cell's folder are the same inside and outside."""

    interpreter: Interpreter
    # The id of each image that the cell uses, by its name.
    images: Mapping[str, str]
    # Whether commands run on the caller's machine, and so share its programs and settings.
    on_host: bool
    # The variables that every command starts from, such as an image's own.
    inherited: Mapping[str, str]
    # Variables for uv, by which a run that was killed has its processes found.
    tags: Mapping[str, str]

    def kill_orphans(self) -> None:
        """Kills the processes that a killed run left in the cell's folder. Needs the cell's lock."""

    def program(self, name: str, path: str) -> str | None:
        """Finds a program on this PATH, such as `make`, unless it is one of the machine's Python tools."""

    def run(self, command: Command, sink: Sink) -> Exit:
        """Runs a command and leaves none of its processes. Raises KeyboardInterrupt when interrupted."""

    def interact(self, command: Command) -> int:
        """Runs a command on the caller's own input and output."""

    def session(self, gpu: Gpu | None) -> AbstractContextManager[Mapping[str, str]]:
        """Provides the job's services and GPU to commands in this block, and yields their variables."""

    def create_environment(self, folder: Path) -> None:
        """Makes an empty virtual environment."""

    def install(self, folder: Path, uv: Callable[[Sequence[str]], None]) -> None:
        """Calls `uv` with the options that make `uv pip install`, on the host, fill that environment."""

    def close(self) -> None: ...
