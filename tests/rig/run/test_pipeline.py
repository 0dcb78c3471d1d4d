"""What counts as a pass, and what the user is told when it is not one."""

import os
import re
import subprocess
import sys

import pytest

MIXED = """
import pytest
import pkg
def test_good(): pass
def test_bad(): pkg.fail()
@pytest.mark.skip
def test_skipped(): pass
@pytest.mark.xfail
def test_expected(): assert False
def test_broken(absent): pass
"""


def test_the_summary_names_failures_the_log_and_the_rerun_with_the_checkouts_paths(project, two_pythons):
    project.package().write(
        {"pkg/__init__.py": "def fail():\n    raise ValueError('wrong')", "tests/test_a.py": MIXED}
    )
    done = project.config(f"python: {two_pythons}").run("test", "--", "-k", "not none", expect=1)
    quoted = '"not none"' if os.name == "nt" else "'not none'"
    for python in two_pythons:
        assert re.search(rf"test-{python} +failed +1 passed, 1 failed, 1 error, 2 skipped +\d", done.out)
        assert f"rerun: noxrig test test-{python} -- -k {quoted}" in done.out
    assert "tests/test_a.py::test_bad - ValueError: wrong" in done.out
    assert "\x1b" not in done.text
    log = re.search(r"log: +(\S+)", done.out)[1]
    for text in (project.read(log), project.read(log.replace("log.txt", "junit.xml"))):
        assert f"pkg{os.sep}__init__.py:2: ValueError" in text
        assert ".noxrig" not in text


def test_a_run_in_which_no_test_passed_is_not_a_pass_and_is_not_cached(project):
    project.write(
        {
            "skips/test_a.py": "import pytest\ndef test_it(): pytest.skip('no GPU')",
            "none/test_b.py": "",
            "exits/test_c.py": "import os\ndef test_a(): pass\ndef test_b(): os._exit(0)",
            "hidden/test_d.py": "def test_a(): pass\ndef test_b(): assert False",
        }
    )
    shell, then = ("cmd /c", "&") if os.name == "nt" else ("sh -c", ";")
    project.config(f"""
        python: HERE
        jobs:
          all:
            command: {shell} "pytest skips"
    """)
    assert project.test(expect=1).cell["reason"] == "no test ran: every test was skipped"
    assert not project.test(expect=1).cell["cached"]
    for command, reason in [
        ("pytest none", "no test ran: none was found"),
        ("pytest exits", "pytest ended before its session did"),
        (f"{shell} 'pytest hidden {then} exit 0'", "tests failed, though the command exited with 0"),
        ("pytest --version", "no test ran"),
    ]:
        project.config(f"python: HERE\njobs:\n  all:\n    command: {command}")
        assert project.test(expect=1).cell["reason"] == reason


@pytest.mark.parametrize(("body", "expect"), [("pass", 0), ("self.skipTest('no')", 1)])
def test_unittest_must_run_a_test_too(project, body, expect):
    project.write({"test_a.py": f"import unittest\nclass A(unittest.TestCase):\n def test_it(self): {body}"})
    project.script("", "jobs: {a: {command: [python -m unittest, python -V]}}").test(expect=expect)


def test_counts_are_the_outer_sessions_even_with_the_users_own_junit_file(project):
    inner = """
        import subprocess, sys
        def test_outer(tmp_path):
            (tmp_path / "test_inner.py").write_text("def test_it(): assert False")
            assert subprocess.run([sys.executable, "-m", "pytest", tmp_path]).returncode == 1
    """
    project.write({"test_a.py": inner}).config(
        "python: HERE\ncommand: pytest --junitxml=my.xml\noutputs: my.xml"
    )
    cell = project.test().cell
    assert cell["tests"] == {"passed": 1, "failed": 0, "errors": 0, "skipped": 0}
    assert "test_outer" in project.read(cell["junit"])
    assert "test_outer" in project.read(f".noxrig/out/{project.cell}/my.xml")


def test_commands_run_in_turn_until_one_fails_and_the_last_gets_the_arguments(project):
    project.script("import sys\nprint('got', sys.argv[1:])\nsys.exit('stop' in sys.argv)")
    base = "python: HERE\nproject: null\nrequirements: []\n"
    project.config(base + "command: [python check.py a, python check.py b]")
    done = project.test("--", "$HOME; x")
    assert "got ['a']\ngot ['b', '$HOME; x']" in done.err
    assert done.cell["tests"] is None
    project.config(base + "command: [python check.py stop, python check.py b]")
    assert "['b']" not in project.test(expect=1).err


def test_a_pass_on_retry_is_flaky_and_not_cached(project, tmp_path):
    marker = tmp_path / "tried"
    code = f"""
        import pathlib
        assert not pathlib.Path("left").exists()
        pathlib.Path("left").touch()
        marker = pathlib.Path({str(marker)!r})
        tried = marker.exists()
        marker.touch()
        assert tried
    """
    project.script(code, "retries: 2")
    assert project.test().cell["status"] == "flaky"
    again = project.test().cell
    assert (again["status"], again["cached"]) == ("passed", False)


def test_one_cells_output_streams_as_it_comes(project, tmp_path):
    go = tmp_path / "go"
    project.script(
        f"import os, time\nprint('waiting')\nwhile not os.path.exists({str(go)!r}): time.sleep(0.02)",
        "timeout: 60",
    )
    with project.start("test") as process:
        assert "waiting\n" in process.stdout
        go.touch()
        assert "1 passed" in process.communicate()[0]


def test_cells_run_at_the_same_time(project, tmp_path):
    code = f"""
        import os, sys, time
        open(os.path.join({str(tmp_path)!r}, sys.argv[1]), "w")
        while not os.path.exists(os.path.join({str(tmp_path)!r}, sys.argv[2])): time.sleep(0.02)
    """
    jobs = "timeout: 60\njobs: {a: {command: python check.py a b}, b: {command: python check.py b a}}"
    project.script(code, jobs).run("test", "-j", "2")


@pytest.mark.parametrize("no_color", ["", "1"])
@pytest.mark.posix("it needs a pseudo-terminal")
def test_a_terminal_gets_live_progress_and_colour_unless_told_not_to(project, no_color):
    import pty

    project.script("import time; time.sleep(1.5)", "jobs: {a: {}, b: {}}")
    ours, theirs = pty.openpty()
    with project.start("test", stdout=theirs, env={"TERM": "xterm", "NO_COLOR": no_color}) as process:
        os.close(theirs)
        shown = subprocess.run(["cat"], stdin=ours, capture_output=True, text=True).stdout
    os.close(ours)
    assert process.returncode == 0
    assert "of 2 done" in shown
    assert ("\x1b[32m" in shown) == (not no_color)


def test_help_and_a_cached_run_load_nothing_heavy(project):
    project.script("").test()
    code = "import sys; from noxrig.cli import main; main(['test']); print(*sys.modules)"
    said = subprocess.run(
        [sys.executable, "-c", code], cwd=project.root, env=project.env, capture_output=True, text=True
    )
    assert "cached" in said.stdout
    assert not {"docker", "nox", "httpx", "rich"} & set(said.stdout.split())
    helped = project.run("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert not re.search(r"\| +(yaml|packaging|dataclasses)\b", helped.err)
    assert project.run("--version").out.startswith("noxrig 0.")
