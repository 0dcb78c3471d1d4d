"""Real projects for the benchmarks, each ready for noxrig, bare pytest and pytest-testmon."""

from __future__ import annotations

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from timing import ENV, SCRIPTS, run

from noxrig.affected import record
from noxrig.machine.interpreters import Interpreters
from noxrig.machine.python_versions import Python

PYTHON = "3.12"
# Each project, and what its tests need besides pytest.
SUITES = {
    "sqlparse==0.5.3": [],
    "flask==3.1.3": ["pytest==9.0.2", "werkzeug==3.1.5", "asgiref", "python-dotenv"],
    "marshmallow==4.4.0": ["simplejson", "tzdata"],
}
BARE = {**ENV, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
TESTMON = ["-p", "testmon.pytest_testmon", "--testmon"]


def unpack(requirement: str, folder: Path, pythons: list[str], needs: list[str]) -> Path:
    """Downloads a source archive, and makes it a checkout with one job."""
    name = requirement.partition("=")[0]
    run(sys.executable, "-m", "pip", "download", "--no-deps", f"--no-binary={name}", requirement, cwd=folder)
    shutil.unpack_archive(next(folder.glob(f"{name}-*.tar.gz")), folder / name, filter="data")
    source = next((folder / name).iterdir())
    (source / ".gitignore").write_text(".nox\n.tox\nbuild\n*.egg-info\n")
    (source / "ci").mkdir()
    (source / "ci/rig.yaml").write_text(
        f"python: {pythons}\nrequirements: requirements.in\ncommand: pytest -q\n"
    )
    (source / "requirements.in").write_text("\n".join(["pytest", *needs]))
    run("git", "init", cwd=source)
    return source


@dataclass(frozen=True)
class Suite:
    recorded: Path  # a checkout in which `noxrig test --affected` has run
    peer: Path  # one with an editable install, in which pytest-testmon has run
    scripts: Path  # of that install

    @classmethod
    def prepare(cls, requirement: str, folder: Path) -> Suite:
        source = unpack(requirement, folder, [PYTHON], SUITES[requirement])
        peer, venv = Path(shutil.copytree(source, f"{source}-peer")), Path(f"{source}-venv")
        python = Interpreters().require(Python.parse(PYTHON)).executable
        run(SCRIPTS / "uv", "venv", "--python", python, venv, cwd=folder)
        packages = ["pytest", "pytest-testmon", *SUITES[requirement], "-e", peer]
        run(SCRIPTS / "uv", "pip", "install", "--python", venv, *packages, cwd=folder)
        run(venv / "bin/pytest", "-q", *TESTMON, cwd=peer, env=BARE)
        run(SCRIPTS / "noxrig", "test", "--affected", cwd=source)
        return cls(source, peer, venv / "bin")

    def record(self) -> record.Record:
        found = record.load(next(self.recorded.glob(".noxrig/cells/*/records/*.zip")))
        assert found is not None
        return found
