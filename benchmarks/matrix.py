"""Times a matrix under noxrig, nox, tox-uv and bare pytest: `ci/dev python benchmarks/matrix.py`."""

from __future__ import annotations

import argparse
import itertools
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from suites import unpack
from timing import ENV, SCRIPTS, add_clock, compare, medians, processor_time, run, together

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


def measure(requirement: str, folder: Path, peers: Path, args: argparse.Namespace) -> None:
    source = unpack(requirement, folder, PYTHONS, [])
    (source / "noxfile.py").write_text(NOXFILE)
    (source / "tox.ini").write_text(TOX)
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

    clock = processor_time if args.processor_time else time.perf_counter
    sides = {
        "noxrig": lambda: run(SCRIPTS / "noxrig", "test", cwd=copies["noxrig"], env=env),
        "tox -p": lambda: run(peers / "tox", "-p", cwd=copies["tox"], env=env),
        "bare pytest": lambda: together([[venv / "bin/pytest", "-q"] for venv in ready], copies["bare"]),
        "nox -r, parallel": lambda: run(peers / "nox", "-r", *PARALLEL, cwd=copies["nox"], env=env),
    }
    cold = {name: sides[name] for name in ("noxrig", "tox -p")}
    unchanged = {
        "noxrig": sides["noxrig"],
        "nox -R": lambda: run(peers / "nox", "-R", cwd=copies["nox"], env=env),
    }
    for title, runs, before, targets in [
        ("after an edit", sides, edit, {"tox -p": 0.6, "bare pytest": 1.3}),
        ("nothing changed", unchanged, lambda _: None, {"nox -R": 0.1}),
        ("no environments", cold, clear, {"tox -p": 0.8}),
    ]:
        if args.only in (None, title):
            compare(f"{requirement}, {title}", medians(runs, args.rounds, before, clock), targets)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("projects", nargs="*", default=list(PROJECTS))
    parser.add_argument("--only", choices=["after an edit", "nothing changed", "no environments"])
    add_clock(parser)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run(SCRIPTS / "uv", "venv", "--python", sys.executable, "peers", cwd=folder)
        run(SCRIPTS / "uv", "pip", "install", "--python", "peers", "nox", "tox", "tox-uv", cwd=folder)
        for requirement in args.projects:
            measure(requirement, folder, folder / "peers/bin", args)


if __name__ == "__main__":
    main()
