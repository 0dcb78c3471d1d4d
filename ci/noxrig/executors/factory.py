"""Makes the executor for a cell. Cells of one command share the container engine and its images."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from noxrig.config import Cell, ExecutorKind
from noxrig.errors import MachineError, UsageError
from noxrig.executors import Executor
from noxrig.machine.interpreters import Interpreter, Interpreters
from noxrig.machine.python_versions import Python
from noxrig.system.checkout import Checkout
from noxrig.system.memo import once

if TYPE_CHECKING:
    from noxrig.executors.container.images import Images


class Executors:
    def __init__(self, checkout: Checkout, interpreters: Interpreters) -> None:
        self._checkout, self._interpreters = checkout, interpreters

    @once
    def images(self) -> Images:
        from noxrig.executors.container.images import Images

        return Images(self._checkout)

    @once
    def _interpreter(self, python: Python, *, progress: Callable[[str], None]) -> Interpreter:
        if found := self._interpreters.find(python):
            return found
        from noxrig.machine import python_downloads

        return python_downloads.obtain(self._interpreters, python, progress)

    def for_cell(
        self, cell: Cell, folder: Path, progress: Callable[[str], None], in_place: bool = False
    ) -> Executor:
        """Pulls or builds any image that is missing. With `in_place`, a container also sees the checkout."""
        if os.pathsep in str(folder):
            raise MachineError(
                f"the project's path holds `{os.pathsep}`, so no environment in it can be put on PATH",
                "move or rename the folder",
            )
        if cell.job.executor is ExecutorKind.DOCKER:
            if sys.platform != "win32":
                from noxrig.executors.container.executor import ContainerExecutor

                return ContainerExecutor(cell, folder, self.images(), self._interpreters, progress, in_place)
            raise MachineError("containers cannot share a Windows path", "run noxrig in WSL")
        from noxrig.executors.host import HostExecutor

        if cell.job.services:
            raise UsageError(
                f"`{cell.job.name}` has services, which need containers", "set `executor: docker`"
            )
        return HostExecutor(self._interpreter(cell.python, progress=progress), folder)
