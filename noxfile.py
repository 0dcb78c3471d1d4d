# /// script
# dependencies = ["nox", "noxrig @ ."]
# ///
"""`ci/dev nox` runs every check. The cells of ci/rig.yaml are sessions too."""

import os
import sys
from pathlib import Path

import nox

import noxrig

nox.options.default_venv_backend = "none"


def dev(session: nox.Session, *command: str) -> None:
    """Runs a command in the locked development environment, however nox was started."""
    session.run(sys.executable, str(Path(__file__).parent / "ci" / "dev"), *command, log=False)


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, formatting, the rules on imports, and the locks."""
    dev(session, "ruff", "check", "--quiet")
    dev(session, "ruff", "format", "--check", "--quiet")
    dev(session, "lint-imports", "--no-cache")
    dev(session, "noxrig", "lock", "--check")


@nox.session
def types(session: nox.Session) -> None:
    """Check the source with mypy, strictly."""
    for platform in ("linux", "win32"):
        dev(session, "mypy", "--platform", platform)
        dev(session, "mypy", "--platform", platform, "ci/dev", "noxfile.py")
        with session.chdir("runtime"):
            dev(session, "mypy", "--platform", platform)


@nox.session
def licenses(session: nox.Session) -> None:
    """Check every locked dependency against the policy in ci/rig.yaml."""
    dev(session, "noxrig", "licenses")


noxrig.register()


@nox.session
def tests(session: nox.Session) -> None:
    """Test the harness, and tensorlet against TensorFlow's answers."""
    workers = min((os.cpu_count() or 1) + 1, 8)  # one more than the cores, as tests also wait for services
    dev(session, "pytest", *(session.posargs or ["-q", "--dist=loadfile", f"-n{workers}"]))
