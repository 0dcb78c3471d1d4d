"""`noxrig watch`, driven by real saves."""

import threading
from contextlib import contextmanager

import psutil
import pytest

from noxrig.machine.interpreters import Interpreters

PASSED = "The whole suite has passed"
TESTS = """
import os, pathlib, time, code_
def test_one(): assert code_.one() == 1
def test_slow():
    if os.path.exists(gate := os.environ["GATE"]):
        pathlib.Path(gate).write_text(str(os.getpid()))
        time.sleep(600)
"""


@contextmanager
def watching(project, wait_until, *words):
    """Yields a function that waits for a text, and returns all that was printed up to it since the last."""
    lines = []
    with project.start("watch", *words, interruptible=True) as process:
        reader = threading.Thread(target=lambda: lines.extend(iter(process.stdout.readline, "")))
        reader.start()

        def until(text):
            wait_until(lambda: any(text in line for line in lines[:]) or process.poll() is not None)
            end = next(number for number, line in enumerate([*lines, text]) if text in line) + 1
            said, lines[:end] = "".join(lines[:end]), []
            assert text in said, said + process.stderr.read()
            return said

        try:
            yield until
            project.press_ctrl_c(process)
            assert (process.wait(60), process.stderr.read()) == (130, "")
        finally:
            process.kill()
            reader.join()


def test_a_save_runs_the_affected_tests_then_all_and_stops_the_run_before(project, wait_until, tmp_path):
    pythons = Interpreters().installed(12)
    if not pythons:
        pytest.skip("this needs a Python from 3.12 on")
    gate = tmp_path / "gate"
    project.write({"test_a.py": TESTS, "code_.py": "def one(): return 1", ".gitignore": "ignored*\n"})
    project.config(f"python: '{pythons[0]}'\nenv: {{GATE: {gate}}}").commit()
    with watching(project, wait_until) as until:
        assert "changed" not in until(PASSED)  # though it wrote the locks
        gate.touch()
        project.write({".code_.py.swp": "", "code_.py~": "", "4913": "", "ignored.txt": ""})
        project.write({"code_.py": "def one(): return 2"})
        said = until("Failed. Running the other tests.")
        assert next(line for line in said.splitlines() if line.endswith("changed")) == "code_.py changed"
        assert "1 failed  " in said
        assert "test_a.py::test_one - assert 2 == 1\n    at test_a.py:3" in said
        wait_until(gate.read_text)
        stopped = int(gate.read_text())
        gate.unlink()
        project.write({"code_.py": "def one(): return 3 - 2"})
        assert PASSED not in until("Passed so far")
        assert stopped not in psutil.pids()
        assert "2 passed" in until(PASSED)
    assert project.run("report", "--json").json["cells"][0]["tests"]["passed"] == 2


def test_it_sees_new_folders_and_outlasts_a_broken_configuration(project, wait_until):
    project.script("import os\nassert not os.path.exists('new/deep/bad')")
    good = project.read("ci/rig.yaml")
    with watching(project, wait_until) as until:
        until(PASSED)
        (project.root / "new/deep").mkdir(parents=True)
        project.config("pyton: 3")
        assert "did you mean `python`" in until("Could not run")
        project.config(good)
        until(PASSED)
        project.write({"new/deep/bad": ""})
        assert "AssertionError" in until("Failed. Waiting")


def test_what_a_job_writes_in_the_checkout_starts_no_run(project, wait_until):
    code = "import pathlib, time\npathlib.Path('stamp').write_text(str(time.time()))\ntime.sleep(0.5)"
    with watching(project.script(code, "in_place: true"), wait_until) as until:
        assert "changed" not in until(PASSED)
        project.write({"saved.txt": ""})
        assert until(PASSED).split()[:2] == ["saved.txt", "changed"]


def test_a_wrong_name_or_a_debugger_is_refused_at_once(project):
    assert "did you mean `test`" in project.script("").run("watch", "tset", expect=2).err
    assert "--failed -- --pdb" in project.run("watch", "--", "--pdb", expect=2).err
