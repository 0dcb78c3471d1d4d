"""Finds programs on the host, and keeps the caller's Python tools out of cells."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from noxrig.machine.interpreters import pyenv_root
from noxrig.system import command_lines, file_status, manifests, storage

TOOLS = """
    pytest py.test coverage mypy pyright ty ruff black isort flake8 pylint bandit codespell sphinx-build
    mkdocs nosetests pre-commit tox nox twine pip pip3
""".split()
# The .exe that pip or uv makes for a script is smaller than this.
_LARGEST_LAUNCHER = 1 << 20


@cache
def search_path(path: str) -> str:
    """PATH without the caller's virtual environments, pyenv's Pythons, or folders relative to the caller."""

    def foreign(folder: Path) -> bool:
        return (
            not folder.is_absolute()
            or os.path.exists(folder.parent / "pyvenv.cfg")
            or pyenv_root() in folder.parents
            or (os.name == "nt" and _holds_python_tools(folder))
        )

    folders = (folder.strip('"') if os.name == "nt" else folder for folder in path.split(os.pathsep))
    return os.pathsep.join(folder for folder in folders if not foreign(Path(folder)))


def _holds_python_tools(folder: Path) -> bool:
    """On Windows, pip installs programs in `Scripts`: beside a Python, or beside the user's packages."""
    beside = ("python.exe", "pypy.exe", "site-packages")
    return folder.name.lower() == "scripts" and any(os.path.exists(folder.parent / name) for name in beside)


def system_program(name: str, path: str) -> str | None:
    """A program on PATH that is no part of any Python installation, such as `make` or `sh`."""
    if os.path.dirname(name) or os.path.normcase(name).startswith(("python", "pypy")):
        return None
    found = command_lines.which(name, path)
    return None if found is None or _is_python_tool(Path(found)) else found


def _is_python_tool(program: Path) -> bool:
    try:
        with program.open("rb") as file:
            start = file.read(_LARGEST_LAUNCHER if os.name == "nt" else 300)
    except OSError:  # a program may be started but not read, as one from the Microsoft Store is
        return False
    if start.startswith(b"MZ") and len(start) < _LARGEST_LAUNCHER and b"__main__.py" in start:
        return True
    if start.startswith(b"#!") and (b"python" in start.partition(b"\n")[0] or b"'''exec'" in start):
        return True
    # pipx and `uv tool` link to a program in an environment of its own.
    return (program.resolve().parent.parent / "pyvenv.cfg").exists()


def digest(program: str) -> str:
    try:
        return storage.file_digest(program)
    except OSError:
        return storage.digest(manifests.stamp(file_status.lstat(program)))


def write_stubs(folder: Path, names: Iterable[str]) -> Path:
    """Writes stub scripts that fail, to hide these tools from make and sh when put first on PATH."""
    storage.empty_folder(folder)
    for name in names:
        script = f"#!/bin/sh\necho '{name} is not in the lock of this cell' >&2\nexit 127\n"
        (folder / name).write_bytes(script.encode())
        (folder / name).chmod(0o755)
    return folder


def with_tools_hidden(folder: Path, path: str) -> str:
    """The host's PATH, with its well-known Python tools hidden."""
    found = [name for name in TOOLS if command_lines.which(name, path)]
    folders = [write_stubs(folder, found)]
    if os.name == "nt" and found:
        # cmd.exe finds the batch file first. Other programs look only for an .exe, and cannot start this one.
        folders.append(storage.empty_folder(folder / "programs"))
        for name in found:
            script = f"@echo {name} is not in the lock of this cell 1>&2\r\n@exit /b 127\r\n"
            (folder / f"{name}.bat").write_bytes(script.encode())
            (folders[1] / f"{name}.exe").touch()
    return os.pathsep.join([*map(str, folders), path])


def compiler(command: str, env: Mapping[str, str], cwd: Path) -> str:
    """Returns a compiler's version line, with a digest of its program, which may be a wrapper."""
    try:
        words = command_lines.split(command)
        program = command_lines.which(
            os.path.join(cwd, words[0]) if os.path.dirname(words[0]) else words[0], env["PATH"]
        )
        if program is None:
            return "none"
        said = subprocess.run(
            [program, *words[1:], "--version"],
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=10,
        )
    except (OSError, ValueError, IndexError, subprocess.TimeoutExpired):
        return "unknown"
    text = (said.stdout + said.stderr).decode(errors="replace").strip()
    return f"{text.partition(chr(10))[0]} ({storage.digest(text, digest(program))[:12]})"
