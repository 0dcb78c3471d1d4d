"""What an executor is: it starts a cell's commands, streams their output and stops them."""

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
    marks: Mapping[str, str]

    def end_strays(self) -> None:
        """Ends what a killed run left working in the cell's folder. The caller holds the cell's turn."""

    def program(self, name: str, path: str) -> str | None:
        """A program on this PATH that is no Python tool of the machine's, such as `make` or `sh`."""

    def run(self, command: Command, sink: Sink) -> Exit:
        """Runs a command and leaves none of its processes. Raises KeyboardInterrupt when interrupted."""

    def interact(self, command: Command) -> int:
        """Runs a command on the caller's own input and output."""

    def equipped(self, gpu: Gpu | None) -> AbstractContextManager[Mapping[str, str]]:
        """Gives the commands in this block the job's services and the GPU; yields variables for them."""

    def create_environment(self, folder: Path) -> None:
        """Makes an empty virtual environment."""

    def install(self, folder: Path, uv: Callable[[Sequence[str]], None]) -> None:
        """Calls `uv` with the options that make `uv pip install`, on the host, fill that environment."""

    def close(self) -> None: ...
