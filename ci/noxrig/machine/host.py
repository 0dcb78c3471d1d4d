"""Caches what one command finds out about this machine: interpreters, indexes, GPUs and compilers."""

from collections.abc import Mapping
from pathlib import Path

from noxrig.machine import gpus, indexes, programs
from noxrig.machine.interpreters import Interpreters
from noxrig.system.memo import once


class Machine:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.interpreters = Interpreters()

    @once
    def indexes(self) -> indexes.Indexes:
        return indexes.discover(self._root)

    @once
    def gpus(self) -> list[gpus.Gpu]:
        return gpus.discover()

    @once
    def compiler(self, command: str, path: str, *, env: Mapping[str, str]) -> str:
        """The version of the compiler that this command finds on this PATH."""
        return programs.compiler(command, {**env, "PATH": path}, self._root)
