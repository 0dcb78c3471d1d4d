"""What the summary says of failures, and whose output is shown."""

import io
import os
import re
import shlex

import pytest

from noxrig.config import Cell, Job
from noxrig.console import rerun, summary
from noxrig.console.rerun import Typed
from noxrig.machine.python_versions import Python
from noxrig.results import Failure, Result, Status


def failed(minor, *failures, command=("pytest",)):
    cell = Cell(Job("test", command=(command,)), Python(minor))
    return Result(cell, Status.FAILED, log="log.txt", failures=failures, by_pytest="unittest" not in command)


def test_a_failure_that_cells_share_is_shown_once(tmp_path):
    results = [
        failed(11, Failure("t.py::shared", "KeyError: <A at 0x1>"), Failure("t.py::own", "assert 0")),
        failed(12, Failure("t.py::shared", "KeyError: <A at 0x2>")),
    ]
    text = summary.render(tmp_path, results, 1, Typed(), None, io.StringIO())
    assert re.findall(r"(?m)^test.*: failed|t\.py::\w+|rerun: noxrig test \S+", text) == [
        "test-3.11, test-3.12: failed",
        "t.py::shared",
        "rerun: noxrig test test-3.12",
        "test-3.11: failed",
        "t.py::own",
        "rerun: noxrig test test-3.11",
    ]


@pytest.mark.parametrize(
    ("command", "arguments", "test", "expected"),
    [
        ("pytest", "-x tests --lf", "tests/t.py::a[1 2]", "-- -x 'tests/t.py::a[1 2]'"),
        ("pytest --cov tests", "", "tests/t.py::a[b::c]", "-- tests/t.py::a"),
        ("pytest tests", "", "tests/t.py::A::b[1]", "-- -k b"),
        ("python -m unittest", "", "t.A.test_b (n=2)", "-- -k t.A.test_b"),
        ("make check", "", "tests/t.py::a", "--failed"),
    ],
)
def test_rerun_names_the_test_in_a_way_that_the_command_takes(tmp_path, command, arguments, test, expected):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/t.py").touch()
    result = failed(12, Failure(test, ""), command=tuple(command.split()))
    found = rerun.for_failure(tmp_path, result, Typed(arguments=arguments.split()))
    assert found == f"noxrig test test-3.12 {expected}".replace("'", '"' if os.name == "nt" else "'")


def test_a_failure_has_its_line_in_the_checkout_and_its_rerun_runs_it_alone(project):
    tests = "import pkg\ndef test_raises():\n    pkg.load()\ndef test_asserts():\n\n    assert 0\n"
    project.package().write({"pkg/__init__.py": "import json\ndef load():\n    json.loads('')\n"})
    done = project.write({"tests/test_a.py": tests}).config("python: HERE").run("test", expect=1)
    assert re.findall(r"(?m)^    at (.*)", done.out.replace(os.sep, "/")) == [
        "pkg/__init__.py:3",
        "tests/test_a.py:6",
    ]
    words = shlex.split(re.search("rerun: noxrig test (.*)", done.out)[1])
    assert [each["test"] for each in project.test(*words, expect=1).cell["failures"]] == [
        "tests/test_a.py::test_raises"
    ]


def test_a_named_job_shows_its_output_beside_its_needs_and_from_the_cache(project):
    jobs = "jobs:\n  unit: {command: python -c 'print(6 * 7)'}\n  total: {needs: unit}"
    project.script("print('TOTAL', 99)", jobs)
    for _ in range(2):
        out = project.run("test", "total").out
        assert (out.count("TOTAL 99"), "42\n" in out) == (1, False)
    assert "TOTAL 99" not in project.run("test", "--no-cache").out
