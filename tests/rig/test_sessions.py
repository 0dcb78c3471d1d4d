import pytest

NOXFILE = """
import nox
import noxrig

noxrig.register()

@nox.session(venv_backend="none")
def own(session): pass
"""
JOBS = """
jobs:
  unit:
  absent: {python: "3.41", tier: nightly}
  after: {needs: absent, tier: nightly}
  elsewhere: {platforms: ELSEWHERE}
"""


@pytest.fixture
def nox(project):
    jobs = JOBS.replace("ELSEWHERE", project.other_platform)
    project.script("import sys\nprint('got', sys.argv[1:])\nsys.exit('fail' in sys.argv)", jobs)
    project.write({"noxfile.py": NOXFILE})
    return lambda *words, **options: project.run(*words, program="nox", **options)


def test_cells_are_tagged_sessions_beside_the_users_own(nox, project):
    listed = {session["session"]: session["tags"] for session in nox("--list", "--json").json}
    assert listed[f"unit-{project.python}"] == ["unit", "cpu", "presubmit"]
    assert "own" in listed
    assert [session["session"] for session in nox("--list", "--json", "-t", "absent").json] == ["absent-3.41"]
    assert "skipped" in nox().err


def test_a_session_passes_its_arguments_on_and_fails_as_its_cell_does(nox, project):
    assert "got ['-k', 'name']" in nox("-s", f"unit-{project.python}", "--", "-k", "name").out
    nox("-s", f"unit-{project.python}", "--", "fail", expect=1)


def test_a_missing_python_fails_its_session_and_those_that_need_it(nox, project):
    assert "Python 3.41 is not installed" in nox("-s", "absent-3.41", expect=1).err
    nox("-s", f"after-{project.python}", expect=1)


def test_a_wrong_configuration_stops_nox_with_the_line(nox, project):
    project.config("pyton: 3.12")
    assert "ci/rig.yaml:1: unknown key" in nox("--list", expect=2).err
