"""Caches what one command finds out about this machine: interpreters, indexes, GPUs and compilers."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from noxrig.machine.interpreters import Interpreters
from noxrig.system.memo import once

if TYPE_CHECKING:
    from noxrig.machine import gpus, indexes


class Machine:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.interpreters = Interpreters()

    @once
    def indexes(self) -> indexes.Indexes:
        from noxrig.machine import indexes

        return indexes.discover(self._root)

    @once
    def distribution(self) -> str:
        """The operating system and its release, such as `debian 12`."""
        import platform

        if sys.platform != "linux":
            return f"{sys.platform} {platform.mac_ver()[0] or platform.version()}"
        with suppress(OSError):
            release = platform.freedesktop_os_release()
            return f"{release['ID']} {release.get('VERSION_ID') or release.get('BUILD_ID', '')}".strip()
        return "linux"

    @once
    def gpus(self) -> list[gpus.Gpu]:
        from noxrig.machine import gpus

        return gpus.discover()

    @once
    def compiler(self, command: str, path: str, *, env: Mapping[str, str]) -> str:
        """The version of the compiler that this command finds on this PATH."""
        from noxrig.machine import programs

        return programs.compiler(command, {**env, "PATH": path}, self._root)
