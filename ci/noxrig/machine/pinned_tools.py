"""Installs a tool that noxrig asks about the tool's own files, such as tox, in the user's cache."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib import metadata

from noxrig.errors import MachineError, ProjectError
from noxrig.machine import uv
from noxrig.machine.host import Machine
from noxrig.machine.interpreters import scripts_folder
from noxrig.system import storage


def python_with(machine: Machine, pins: Mapping[str, str], oldest: int) -> str:
    """A Python, 3.`oldest` or later, that has these releases: noxrig's own if it does."""
    with suppress(metadata.PackageNotFoundError):
        if all(metadata.version(name) == version for name, version in pins.items()):
            return sys.executable
    tool, interpreter = next(iter(pins)), machine.interpreters.own()
    if interpreter.python.minor < oldest:
        if not (installed := machine.interpreters.installed(oldest)):
            raise MachineError(
                f"{tool} needs Python 3.{oldest} or later", f"run `uv python install 3.{oldest}`"
            )
        interpreter = machine.interpreters.require(installed[0])
    folder = storage.user_cache() / "tools" / f"{tool}-{storage.digest(pins, interpreter)[:12]}"
    with storage.file_lock(folder.with_suffix(".lock")), uv.scratch() as scratch:
        if not (folder / "installed").exists():
            print(f"Fetching {tool} {pins[tool]}, to read its configuration.", file=sys.stderr)
            storage.remove(folder)
            uv.run(["venv", "--python", interpreter.executable, str(folder)], f"install {tool}", scratch)
            wanted = [f"{name}=={version}" for name, version in pins.items()]
            # The tool is public, and an extra index that comes first may hold only other releases of it.
            anywhere = ["--index-strategy", "unsafe-first-match"]
            try:
                uv.run(
                    ["pip", "install", "--python", str(folder), *anywhere, *wanted],
                    f"install {tool}",
                    scratch,
                    machine.indexes(),
                )
            except ProjectError as error:  # no fault of the project's
                raise MachineError(error.message, f"add {' and '.join(wanted)} to your index") from None
            (folder / "installed").touch()
    return str(scripts_folder(folder, interpreter.system) / "python")
