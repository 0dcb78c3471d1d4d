"""Running again what failed: `--failed`, and pytest's own `--lf`, `--ff` and `--sw`."""

import re

TESTS = r"""
import os, pathlib, pytest
BROKEN = pathlib.Path("broken.txt").read_text().split()
def test_a(): assert "a" not in BROKEN
def test_b(): assert "b" not in BROKEN
@pytest.mark.parametrize("text", ["x::y [z]", "-k 'q'\n", "\xe9\0", "long" * 5000, "fine"])
def test_odd(text): assert text == "fine" or "odd" not in BROKEN
@pytest.mark.parametrize("text", [os.urandom(4).hex()])
def test_random(text): assert "random" not in BROKEN
"""


def broken(project, words):
    return project.write(
        {"test_it.py": TESTS, "broken.txt": words, "requirements.in": "pytest\npytest-xdist"}
    )


def counts(cell):
    return cell["partial"], cell["tests"]["passed"], cell["tests"]["failed"]


def test_failed_runs_the_failed_tests_whatever_their_ids_until_they_pass(project):
    broken(project, "b odd").config("python: HERE")
    assert counts(project.test("--failed", expect=1).cell) == (False, 3, 5)
    project.test("--", "-k", "test_a")  # a run of other tests forgets none
    assert counts(project.test("--failed", "--", "-n2", expect=1).cell) == (True, 0, 5)
    assert counts(broken(project, "b").test("--failed", expect=1).cell) == (True, 4, 1)
    assert counts(broken(project, "random").test("--failed").cell) == (True, 1, 0)
    assert counts(project.test("--failed").cell) == (True, 0, 0)
    assert counts(project.test(expect=1).cell) == (False, 7, 1)
    assert counts(project.test("--failed", expect=1).cell) == (True, 0, 1)


def test_after_an_error_in_collection_its_file_runs_and_after_any_other_failure_all(project):
    project.write({"test_a.py": "def test_a(): pass", "test_b.py": "import absent", "check.py": ""})
    project.config("python: HERE\ncommand: [pytest, python check.py]").test(expect=1)
    project.write({"test_b.py": "def test_b(): pass\ndef test_c(): pass", "check.py": "exit(1)"})
    assert counts(project.test("--failed", expect=1).cell) == (True, 2, 0)
    assert counts(project.write({"check.py": ""}).test("--failed").cell) == (False, 3, 0)


def test_pytests_own_options_remember_and_those_that_narrow_are_never_cached(project):
    broken(project, "b").config("python: HERE").test(expect=1)
    assert counts(project.test("--", "--lf", expect=1).cell) == (True, 0, 1)
    cell = project.test("--", "--ff", "-v", expect=1).cell
    assert (counts(cell), re.findall(r"::(test_\w+)", project.read(cell["log"]))[0]) == (
        (False, 7, 1),
        "test_b",
    )
    assert counts(project.test("--", "--sw", expect=1).cell) == (True, 1, 1)
    assert counts(broken(project, "").test("--", "--sw").cell) == (True, 7, 0)
    assert not project.test("--", "--sw").cell["cached"]
    assert project.run("report", "--json", expect=None).json["cells"][0]["status"] == "failed"


def test_last_failed_in_the_projects_settings_narrows_no_whole_run(project):
    broken(project, "b").write({"pytest.ini": "[pytest]\naddopts = --lf"}).config("python: HERE").test(
        expect=1
    )
    assert counts(broken(project, "a").test(expect=1).cell) == (False, 7, 1)
