"""What a command can say without a shell: globs, and that its exit status is ignored."""

import pytest

from noxrig.errors import ProjectError
from noxrig.run import command_globs

BASE = "python: HERE\nproject: null\n"


def test_a_glob_becomes_sorted_paths_that_no_program_takes_for_options(project):
    project.write(dict.fromkeys(["b c.txt", "a.txt", "-f.txt", ".hidden.txt", "deep/er/d.txt"], ""))
    words = ["cat", "{glob:**/*.txt}", "*.txt", "--in={glob:*}"]
    paths = ["./-f.txt", "a.txt", "b c.txt", "deep/er/d.txt"]
    assert command_globs.expand(words, project.root) == ["cat", *paths, *words[2:]]
    with pytest.raises(ProjectError, match=r"no file matches `\{glob:\*\.csv\}`"):
        command_globs.expand(["cat", "{glob:*.csv}"], project.root)


def test_a_glob_sees_what_an_earlier_command_made_and_fails_the_cell_if_that_is_nothing(project):
    text = """
        requirements: []
        cwd: sub
        command:
          - python -c "import sys; open(sys.argv[1], 'w')" {args:made.whl}
          - python -c "import sys; assert sys.argv[1:] == ['made.whl']" {glob:*.whl}
    """
    project.write({"sub/a": ""}).config(BASE + text.replace("\n        ", "\n").rstrip())
    assert project.test().cell["status"] == "passed"
    assert "no file matches `{glob:*.whl}`" in project.test("--", "other.zip", expect=1).cell["reason"]


def test_a_dash_ignores_the_exit_status_of_its_command_alone(project):
    commands = """command: ['- python -c "exit(3)"', 'python -c "import sys; exit(len(sys.argv) - 1)"']"""
    project.config(f"{BASE}requirements: []\n{commands}")
    assert project.test().cell["status"] == "passed"
    assert b"its exit status, 3, is ignored" in project.state_bytes()
    assert project.test("--", "a", "b", expect=1).cell["reason"] == "`python` exited with 2"


@pytest.mark.parametrize(
    ("test", "more", "status"),
    [
        ("def test_a(): assert 0", "", "failed"),
        ("", "", "failed"),
        ("def test_a(): pass", "env: {PYTEST_ADDOPTS: --wrong}", "failed"),
        ("import os\ndef test_a(): pass\ndef test_b(): os._exit(1)", "", "failed"),
        ("import time\ndef test_a(): time.sleep(60)", "timeout: 1", "timeout"),
    ],
    ids=["a failure", "no test", "a wrong option", "a crash", "a time-out"],
)
def test_a_dash_lets_no_broken_run_of_tests_pass(project, test, more, status):
    project.write({"test_a.py": test}).config(f"{BASE}with: pytest\ncommand: ['- pytest', python -V]\n{more}")
    assert project.test(expect=1).cell["status"] == status


@pytest.mark.parametrize(
    ("command", "said"),
    [("\n  - - coverage erase", "quote it with its dash"), ("'-'", "is empty"), ("'- -x'", "is an option")],
)
def test_a_misplaced_dash_is_explained(project, command, said):
    assert said in project.config(f"command: {command}").run("list", expect=2).err


def test_a_command_that_is_only_the_arguments_fails_without_them(project):
    project.config(f"{BASE}requirements: []\ncommand: '{{args}}'")
    assert "only `{args}`" in project.test(expect=1).cell["reason"]
    assert project.test("--", "python", "-V").cell["status"] == "passed"
