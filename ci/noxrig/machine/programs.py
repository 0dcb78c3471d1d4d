"""Finds programs on the host, and keeps the caller's Python tools out of cells."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from noxrig.machine.interpreters import pyenv_root
from noxrig.system import storage

TOOLS = """
    pytest py.test coverage mypy pyright ty ruff black isort flake8 pylint bandit codespell sphinx-build
    mkdocs nosetests pre-commit tox nox twine pip pip3
""".split()


@cache
def search_path(path: str) -> str:
    """PATH without the caller's virtual environments, pyenv's Pythons, or folders relative to the caller."""

    def foreign(folder: Path) -> bool:
        return (
            not folder.is_absolute()
            or os.path.exists(folder.parent / "pyvenv.cfg")
            or pyenv_root() in folder.parents
        )

    return os.pathsep.join(folder for folder in path.split(os.pathsep) if not foreign(Path(folder)))


def system_program(name: str, path: str) -> str | None:
    """A program on PATH that is no part of any Python installation, such as `make` or `sh`."""
    found = (
        None
        if os.path.dirname(name) or name.startswith(("python", "pypy"))
        else shutil.which(name, path=path)
    )
    if found is None:
        return None
    with open(found, "rb") as file:
        start = file.read(300)
    # pipx and `uv tool` link to a program in an environment of its own.
    in_environment = (Path(found).resolve().parent.parent / "pyvenv.cfg").exists()
    script = start.startswith(b"#!") and (b"python" in start.partition(b"\n")[0] or b"'''exec'" in start)
    return None if in_environment or script else found


def write_stubs(folder: Path, names: Iterable[str]) -> Path:
    """Writes stub scripts that fail, to hide these tools from make and sh when put first on PATH."""
    storage.empty_folder(folder)
    for name in names:
        script = f"#!/bin/sh\necho '{name} is not in the lock of this cell' >&2\nexit 127\n"
        (folder / name).write_text(script, encoding="utf-8")
        (folder / name).chmod(0o755)
    return folder


def with_tools_hidden(folder: Path, path: str) -> str:
    """The host's PATH, with its well-known Python tools hidden."""
    found = [name for name in TOOLS if shutil.which(name, path=path)]
    return f"{write_stubs(folder, found)}{os.pathsep}{path}"


def compiler(command: str, env: Mapping[str, str], cwd: Path) -> str:
    """Returns a compiler's version line, with a digest of its program, which may be a wrapper."""
    import shlex

    try:
        words = shlex.split(command)
        program = shutil.which(
            os.path.join(cwd, words[0]) if os.sep in words[0] else words[0], path=env.get("PATH")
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
    return f"{text.partition(chr(10))[0]} ({storage.digest(text, storage.file_digest(program))[:12]})"
