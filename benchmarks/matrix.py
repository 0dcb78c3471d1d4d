"""Times a matrix under noxrig, nox, tox-uv and bare pytest: `ci/dev python benchmarks/matrix.py`."""

from __future__ import annotations

import argparse
import itertools
import os
import shutil
import sys
import tempfile
from pathlib import Path

from timing import ENV, SCRIPTS, compare, medians, run, together

from noxrig.machine.interpreters import Interpreters
from noxrig.machine.python_versions import Python

PYTHONS = ["3.11", "3.12", "3.13"]
# Each project, and the module that gets the one-line edit.
PROJECTS = {"cachetools==6.1.0": "src/cachetools/__init__.py", "sqlparse==0.5.3": "sqlparse/utils.py"}
NOXFILE = f"""import nox
@nox.session(python={PYTHONS}, venv_backend="uv")
def tests(session):
    session.install("pytest", ".")
    session.run("pytest", "-q")
"""
TOX = f"""[tox]
env_list = {",".join(PYTHONS)}
[testenv]
package = wheel
wheel_build_env = .pkg
deps = pytest
commands = pytest -q
"""
PARALLEL = ["--allow-parallel", f"--parallel={len(PYTHONS)}"]
EDITS = itertools.count()


def unpack(requirement: str, folder: Path) -> Path:
    name = requirement.partition("=")[0]
    run(sys.executable, "-m", "pip", "download", "--no-deps", f"--no-binary={name}", requirement, cwd=folder)
    shutil.unpack_archive(next(folder.glob(f"{name}-*.tar.gz")), folder / name)
    source = next((folder / name).iterdir())
    (source / "noxfile.py").write_text(NOXFILE)
    (source / "tox.ini").write_text(TOX)
    (source / ".gitignore").write_text(".nox\n.tox\nbuild\n*.egg-info\n")
    (source / "ci").mkdir()
    (source / "ci/rig.yaml").write_text(f"python: {PYTHONS}\nrequirements: requirements.in\n")
    (source / "requirements.in").write_text("pytest\n")
    run("git", "init", cwd=source)
    return source


def measure(requirement: str, folder: Path, peers: Path, rounds: int) -> None:
    source = unpack(requirement, folder)
    found = [Interpreters().require(Python.parse(name)).executable for name in PYTHONS]
    env = {**ENV, "PATH": os.pathsep.join([str(peers), *map(os.path.dirname, found), ENV["PATH"]])}
    copies = {
        name: Path(shutil.copytree(source, f"{source}-{name}")) for name in ("noxrig", "nox", "tox", "bare")
    }
    ready = [folder / f"{source.name}-{name}" for name in PYTHONS]
    for python, venv in zip(found, ready, strict=True):
        run(SCRIPTS / "uv", "venv", "--python", python, venv, cwd=folder)
        run(SCRIPTS / "uv", "pip", "install", "--python", venv, "pytest", "-e", copies["bare"], cwd=folder)

    def edit(side: str) -> None:
        with (copies[side.split()[0]] / PROJECTS[requirement]).open("a") as file:
            file.write(f"EDIT = {next(EDITS)}\n")

    def clear(side: str) -> None:
        for state in (".noxrig", ".tox"):
            shutil.rmtree(copies[side.split()[0]] / state, ignore_errors=True)

    sides = {
        "noxrig": lambda: run(SCRIPTS / "noxrig", "test", cwd=copies["noxrig"], env=env),
        "tox -p": lambda: run(peers / "tox", "-p", cwd=copies["tox"], env=env),
        "bare pytest": lambda: together([[venv / "bin/pytest", "-q"] for venv in ready], copies["bare"]),
        "nox -r": lambda: run(peers / "nox", "-r", cwd=copies["nox"], env=env),
        "nox -r, parallel": lambda: run(peers / "nox", "-r", *PARALLEL, cwd=copies["nox"], env=env),
    }
    compare(
        f"{requirement}, after an edit", medians(sides, rounds, edit), {"tox -p": 0.6, "bare pytest": 1.4}
    )
    unchanged = {
        "noxrig": sides["noxrig"],
        "nox -R": lambda: run(peers / "nox", "-R", cwd=copies["nox"], env=env),
    }
    compare(f"{requirement}, nothing changed", medians(unchanged, rounds), {"nox -R": 0.1})
    cold = {name: sides[name] for name in ("noxrig", "tox -p")}
    compare(f"{requirement}, no environments", medians(cold, rounds, clear), {"tox -p": 0.8})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("projects", nargs="*", default=list(PROJECTS))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run(SCRIPTS / "uv", "venv", "--python", sys.executable, "peers", cwd=folder)
        run(SCRIPTS / "uv", "pip", "install", "--python", "peers", "nox", "tox", "tox-uv", cwd=folder)
        for requirement in args.projects:
            measure(requirement, folder, folder / "peers/bin", args.rounds)


if __name__ == "__main__":
    main()
