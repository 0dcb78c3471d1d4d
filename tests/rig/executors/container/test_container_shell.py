"""`noxrig shell` in a container."""

import os
import subprocess

import pytest


def test_a_command_gets_the_callers_streams_and_gives_its_status(boxed):
    code = "import sys; print(sys.stdin.read().upper()); print('aside', file=sys.stderr); sys.exit(7)"
    boxed.script(code).run("lock")
    with boxed.start("shell", boxed.cell, "--", "python", "check.py", stdin=subprocess.PIPE) as process:
        out, err = process.communicate("piped " * 100_000, timeout=120)
    assert (process.returncode, out, err) == (7, "PIPED " * 100_000 + "\n", "aside\n")


def test_at_a_terminal_in_place_edits_reach_the_checkout(boxed):
    pty, termios = pytest.importorskip("pty"), pytest.importorskip("termios")
    text = boxed.package().read("pyproject.toml").replace("flit_core.buildapi", "hatchling.build")
    boxed.write({"pyproject.toml": text.replace("flit_core", "hatchling")})  # it asks for more when editable
    boxed.config("python: HERE\nrequirements: []")
    ours, theirs = pty.openpty()
    before = termios.tcgetattr(theirs)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    typed = b"test -t 0 && cd pkg && python -c 'import pkg; print(pkg.__file__)' > ../where; exit 5\n"
    with boxed.start("shell", boxed.cell, "--in-place", **streams) as process:
        os.write(ours, typed)
        try:
            assert process.wait(120) == 5
        finally:
            process.kill()
    assert termios.tcgetattr(theirs) == before
    os.close(ours), os.close(theirs)
    assert boxed.read("where") == f"{boxed.root}/pkg/__init__.py\n"


def test_in_place_has_a_dependency_from_outside_the_root(boxed):
    boxed.package(dependencies=["outer"], more='[tool.uv.sources]\nouter.path = "../outer"')
    boxed.package("outer", folder="../outer").config("python: HERE\nrequirements: []")
    boxed.run("shell", boxed.cell, "--in-place", "--", "python", "-I", "-c", "import outer, pkg")
