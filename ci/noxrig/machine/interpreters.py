"""Finds Python interpreters: on PATH, those of pyenv and uv, and those that the system knows of."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from noxrig import scripts
from noxrig.errors import MachineError, UsageError
from noxrig.machine.python_versions import Python
from noxrig.system import file_status, manifests, storage

PROGRAM = re.compile(r"(?:python|pypy)(?:3(?:\.(\d+)t?)?)?(?:\.exe)?")
# On macOS, the Pythons of python.org and of Homebrew need not be on PATH.
_MACOS_FOLDERS = (
    "/Library/Frameworks/Python*.framework/Versions/3.*/bin",
    "/opt/homebrew/opt/python@3.*/bin",
    "/usr/local/opt/python@3.*/bin",
)
_APPLE_TOOLS = ("/Library/Developer/CommandLineTools", "/Applications/Xcode.app", "/var/db/xcode_select_link")


@dataclass(frozen=True)
class Interpreter:
    name: str
    executable: str
    version: str
    build: str
    abi: str
    system: str
    machine: str
    libc: str
    compiler: str

    @classmethod
    def from_probe(cls, output: str) -> Interpreter:
        """Parses the output of `scripts/interpreter_probe.py`. Raises ValueError for any other."""
        try:
            return cls(**json.loads(output.strip().splitlines()[-1]))
        except (IndexError, TypeError):
            raise ValueError(output) from None

    @property
    def python(self) -> Python:
        return Python.parse(self.name)


class Interpreters:
    """The machine's interpreters, each probed once and remembered until its file changes."""

    def __init__(self) -> None:
        self._probed: dict[str, Interpreter | None] = {}
        self._guard = threading.Lock()

    def find(self, python: Python) -> Interpreter | None:
        for minor, path in self._candidates:
            found = self._probe(path) if minor in (None, python.minor) else None
            if found and found.name == str(python):
                return found
        return None

    def require(self, python: Python) -> Interpreter:
        if found := self.find(python):
            return found
        other = f", or `pyenv install {python}`" if shutil.which("pyenv") else ""
        raise MachineError(
            f"Python {python} is not installed", f"run `uv python install {python.uv_request}`{other}"
        )

    def forget(self) -> None:
        """Looks again, after a Python was installed."""
        vars(self).pop("_candidates", None)

    def installed(self, oldest: int) -> list[Python]:
        """The ordinary CPython builds, from 3.`oldest` on."""
        minors = {minor for minor, _ in self._candidates if minor}
        for minor, path in self._candidates:
            if minor is None and (found := self._probe(path)):
                with suppress(UsageError):
                    minors.add(found.python.minor)
        return [Python(minor) for minor in sorted(minors) if minor >= oldest and self.find(Python(minor))]

    def every(self, python: Python, *first: str) -> Iterator[Interpreter]:
        """Each installation of this Python, after any that is at one of the paths `first`."""
        paths = (path for minor, path in self._candidates if minor in (None, python.minor))
        return (found for found in map(self._probe, [*first, *paths]) if found and found.name == str(python))

    def own(self) -> Interpreter:
        """The interpreter that runs noxrig."""
        found = self._probe(sys.executable)
        if found is None:
            raise MachineError(f"cannot start {sys.executable}")
        return found

    @cached_property
    def _candidates(self) -> list[tuple[int | None, str]]:
        """Programs that may be a Python, best first, with the minor version that their name gives."""
        found: dict[str, tuple[int | None, str]] = {}
        for folder in dict.fromkeys(map(os.path.realpath, _folders())):
            with suppress(OSError):
                names = (name for name in map(os.path.normcase, os.listdir(folder)) if name.startswith("py"))
                for match in filter(None, map(PROGRAM.fullmatch, sorted(names, reverse=True))):
                    path = os.path.join(folder, match[0])
                    if match[1] or not re.search(r"/[23]\.\d\.\d+/bin$", folder):
                        found.setdefault(os.path.realpath(path), (int(match[1]) if match[1] else None, path))
        if sys.platform == "win32":
            from noxrig.system.windows import registry

            for minor, path in registry.pythons():
                found.setdefault(os.path.realpath(path), (minor, path))
        elif sys.platform == "darwin" and not any(map(os.path.exists, _APPLE_TOOLS)):
            found.pop("/usr/bin/python3", None)  # it would only open a dialog that offers to install them
        return [*found.values(), (sys.version_info.minor, sys.executable)]

    def _probe(self, path: str) -> Interpreter | None:
        with self._guard:
            if path not in self._probed:
                try:
                    self._probed[path] = _probe(path)
                except (OSError, ValueError, subprocess.SubprocessError):
                    self._probed[path] = None
            return self._probed[path]


def scripts_folder(folder: Path, system: str) -> Path:
    return folder / ("Scripts" if system == "windows" else "bin")


def site_packages(folder: Path, system: str, python: str) -> Path:
    name = python if python.startswith("pypy") else f"python{python}"
    return folder / ("Lib" if system == "windows" else f"lib/{name}") / "site-packages"


def pyenv_root() -> Path:
    usual = "~/.pyenv/pyenv-win" if os.name == "nt" else "~/.pyenv"
    return Path(os.environ.get("PYENV_ROOT") or os.path.expanduser(usual))


def _folders() -> Iterator[str]:
    pyenv = list(_installations(pyenv_root() / "versions"))
    for folder in filter(os.path.isabs, os.get_exec_path()):
        # A shim answers only for the versions that pyenv has selected, and slowly.
        yield from pyenv if Path(folder) == pyenv_root() / "shims" else [folder]
    yield from pyenv
    data = (
        os.environ.get("XDG_DATA_HOME") or os.environ.get("APPDATA") or os.path.expanduser("~/.local/share")
    )
    yield from _installations(Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or Path(data, "uv", "python")))
    if sys.platform == "darwin":
        from glob import glob

        yield from (folder for pattern in _MACOS_FOLDERS for folder in sorted(glob(pattern)))


def _installations(parent: Path) -> Iterator[str]:
    with suppress(OSError):
        newest_first = sorted(
            os.listdir(parent), key=lambda name: [-int(n) for n in re.findall(r"\d+", name)]
        )
        for name in newest_first:
            yield str(parent / name if os.name == "nt" else parent / name / "bin")


def _stamp(*programs: str) -> str:
    # A Python built as a shared library can be replaced with its launcher left as it was; so can libc.
    beside = ("../pyvenv.cfg", "python3.dll") if os.name == "nt" else ("../lib",)
    others = (Path(program).parent / name for program in sorted(set(programs)) for name in beside)
    statuses = [*map(file_status.lstat, programs), *map(file_status.stat, filter(Path.exists, others))]
    return storage.digest(list(map(manifests.stamp, statuses)), scripts.source("interpreter_probe"))


def _probe(path: str) -> Interpreter:
    real = os.path.realpath(path)
    memo = storage.user_cache() / "interpreters" / f"{storage.digest(real)[:16]}.json"
    with suppress(OSError):
        record = storage.read_record(memo)
        if record and record["stamp"] == _stamp(real, record["interpreter"]["executable"]):
            return Interpreter(**record["interpreter"])
    # A framework build on macOS takes the second for its own path.
    withheld = ("PYTHON", "__PYVENV_LAUNCHER__")
    env = {name: value for name, value in os.environ.items() if not name.startswith(withheld)}
    done = subprocess.run(
        [path, "-s", "-c", scripts.source("interpreter_probe")],
        cwd=os.path.dirname(real),
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        timeout=10,
        check=True,
    )
    found = Interpreter.from_probe(done.stdout.decode(errors="replace"))
    # A wrapper or shim may start another Python next time. An environment's launcher on Windows does not.
    is_launcher = os.name == "nt" and (Path(real).parent.parent / "pyvenv.cfg").exists()
    if found.executable == real or is_launcher:
        with suppress(OSError):
            stamp = _stamp(real, found.executable)
            storage.write_record(memo, {"stamp": stamp, "interpreter": asdict(found)})
    return found
