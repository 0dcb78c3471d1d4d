"""Culprits that are neither pins nor files, failures with no culprit, and which tests are rerun."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest


def test_a_changed_variable_is_named(project):
    project.script("import os\nassert os.environ['MODE'] == 'fast'", "pass_env: [MODE, OTHER]")
    project.test(env={"MODE": "fast"})
    done = project.run("why", project.cell, "--json", env={"MODE": "slow", "OTHER": "1"})
    (culprit,) = done.json["culprits"]
    assert culprit.items() >= {"kind": "variable", "name": "MODE", "good": "fast", "bad": "slow"}.items()
    assert done.err.splitlines()[-1] == 'env: {MODE: "fast"}'


def test_a_changed_secret_is_unproven(project):
    project.script("import os\nassert os.environ['API_TOKEN'].startswith('first')", "pass_env: [API_TOKEN]")
    project.test(env={"API_TOKEN": "first-value"})
    done = project.run("why", project.cell, "--json", env={"API_TOKEN": "second-value"}, expect=1)
    assert (done.json["culprits"], [item["name"] for item in done.json["unproven"]]) == ([], ["API_TOKEN"])
    assert "Unproven" in done.err
    assert "-value" not in done.text
    assert b"-value" not in project.state_bytes()


@pytest.fixture
def next_release(tmp_path, project):
    """A second installation of this Python, which gives another patch number."""
    prefix, library = tmp_path / "next", Path(sysconfig.get_path("stdlib"))
    (prefix / "lib" / library.name).mkdir(parents=True)
    for path in (*library.iterdir(), *library.parent.glob("libpython*")):
        if path.name != "sitecustomize.py":
            (prefix / "lib" / path.relative_to(library.parent)).symlink_to(path)
    code = f"import platform\nplatform.python_version = lambda: '{project.python}.99'\n"
    (prefix / "lib" / library.name / "sitecustomize.py").write_text(code)
    (prefix / "bin").mkdir()
    shutil.copy(os.path.realpath(sys.executable), prefix / "bin" / f"python{project.python}")
    return {"PATH": f"{prefix / 'bin'}{os.pathsep}{project.env['PATH']}"}


@pytest.mark.posix("its second Python is made of links")
def test_a_new_interpreter_is_named_and_one_that_is_gone_is_unproven(project, why, next_release, tmp_path):
    project.script("import platform\nassert not platform.python_version().endswith('.99')").test()
    (culprit,) = why(env=next_release)["culprits"]
    assert (culprit["kind"], culprit["bad"]) == ("interpreter", f"{project.python}.99")
    project.script("import platform\nassert platform.python_version().endswith('.99')").test(env=next_release)
    shutil.rmtree(tmp_path / "next" / "bin")
    assert [item["kind"] for item in why(expect=1)["unproven"]] == ["interpreter"]


def test_with_nothing_changed_it_says_whether_the_cell_passes_fails_or_is_flaky(project, why, tmp_path):
    outside = tmp_path / "outside"
    outside.write_text("P")
    turn = "t = f.read(); f.seek(0); f.write(t[1:] + t[0])"
    code = f"f = open({str(outside)!r}, 'r+'); {turn}; assert t[0] == 'P'"
    project.script(code).test()
    assert why(expect=1)["verdict"] == "passes"
    outside.write_text("F")
    assert "Nothing differs" in project.run("why", project.cell, expect=1).out
    outside.write_text("FP")
    assert "is flaky" in project.run("why", project.cell, expect=1).out
    project.write({"innocent.txt": ""})
    answer = why(expect=1)
    assert (answer["verdict"], answer["culprits"]) == ("flaky", [])


def test_a_pass_of_a_part_does_not_replace_the_last_whole_pass(project, why, blamed):
    project.script("import sys, a\nassert a.OK or sys.argv[1:]").write({"a.py": "OK = 1\n"}).test()
    project.write({"a.py": "OK = 0\n"}).test("--", "part")
    assert blamed(why()) == [("source", "a.py")]


SUITE = """
import a
def test_slow():
    open({tally!r}, "a").write("x")
    a.warmed = True
def test_fails():
    assert {check}
"""


@pytest.mark.parametrize(
    ("check", "narrowed"), [("a.OK", True), ("a.OK or not vars(a).get('warmed')", False)]
)
def test_only_the_failing_tests_are_rerun_where_they_fail_alone(
    project, why, blamed, tmp_path, check, narrowed
):
    tally = tmp_path / "tally"
    suite = SUITE.format(tally=str(tally), check=check)
    # pytest's root is not the folder that it starts in, so its ids need translating.
    project.write({"sub/test_a.py": suite, "sub/a.py": "OK = 1\n", "sub/pytest.ini": ""})
    project.config("python: HERE\nproject: null\ncommand: pytest sub").test()
    project.write({"sub/a.py": "OK = 0\n", "sub/b.py": ""})
    tally.write_text("")
    answer = why()
    assert blamed(answer) == [("source", "sub/a.py")]
    # Narrowed, the whole suite runs only as it is now, and with the culprit undone.
    assert (len(tally.read_text()) == 2 < answer["runs"]) is narrowed
