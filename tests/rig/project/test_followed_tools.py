"""With no configuration, noxrig follows what tox or Hatch says of the tests, and its locks remember it."""

import json
import re
import shutil
import sys

import pytest

from noxrig import config
from noxrig.errors import MachineError, UsageError
from noxrig.machine import pinned_tools
from noxrig.machine.python_versions import Python
from noxrig.project.declarations import Project
from noxrig.project.defaults.answers import Answer, Recipe
from noxrig.project.defaults.command import choose as choose_command
from noxrig.project.defaults.sources import choose as choose_sources
from noxrig.workspace import Workspace

pytestmark = pytest.mark.skipif(sys.version_info < (3, 11), reason="the pinned tox needs Python 3.11")

TEST = "def test_it(): pass"
TOX = """
[tox]
envlist = HERE-{oldest,unit}, lint
[testenv]
deps =
    unit: -r needs.txt
    unit: libb
    oldest: absent
constraints = bounds.txt
extras = unit: fast
setenv = WORDS = a, b
commands = pytest --cov=pkg {posargs} tests
[testenv:lint]
commands = flake8
"""


def projects_of(project):
    workspace = Workspace(config.load(project.root))
    return workspace.projects, workspace.config.jobs["test"]


def without_tools(monkeypatch):
    def refuse(*_, **__):
        raise MachineError("the index has no tox")

    monkeypatch.setattr(pinned_tools, "python_with", refuse)


def test_toxs_answer_is_locked_and_is_asked_for_again_only_once_its_settings_change(
    project, index, monkeypatch, capsys
):
    for name, version in (("liba", "1.0"), ("liba", "2.0"), ("libb", "1.0"), ("libc", "1.0")):
        index.add(name, version)
    project.package(more='optional-dependencies = {fast = ["libc"], dev = ["absent"]}')
    test = "import os, liba, libb, libc\ndef test_it(): assert os.environ['WORDS'] == 'a, b'"
    project.write({"tox.ini": TOX, "needs.txt": "liba", "bounds.txt": "liba<2", "tests/test_a.py": test})
    done = project.write({"examples/test_b.py": "import absent"}).test("--python", project.python)
    assert "from tox.ini and needs.txt and extra:fast; `pytest -o testpaths=tests`; setting WORDS" in done.err
    assert project.pins(project.lock_name.replace("requirements", "needs"))["liba"] == "1.0"

    shutil.rmtree(project.root / ".noxrig")
    without_tools(monkeypatch)
    project.write({"tox.ini": "# a comment\n" + TOX.replace("flake8", "ruff check") + "[flake8]\na = 1"})
    projects, job = projects_of(project)
    assert projects.as_run(job, Python(13)).env == {"WORDS": "a, b"}
    assert not capsys.readouterr().err
    project.run("lock", "--check", "--python", project.python)

    project.write({"tox.ini": TOX.replace("unit: libb", "")})
    stale = project.run("lock", "--check", "--python", project.python, expect=1)
    assert "tox's settings in tox.ini have changed" in stale.err
    project.run("lock", "--python", project.python)
    assert "libb" not in project.pins(project.lock_name.replace("requirements", "needs"))


def test_a_lock_that_records_no_answer_keeps_its_choice(project, index):
    index.add("liba")
    project.package(more='optional-dependencies.dev = ["liba"]').run("lock", "--python", project.python)
    lock = f"requirements/{project.lock_name}"
    project.write({lock: re.sub(r"# chosen: .*\n", "", project.read(lock)), "tox.ini": TOX})
    assert "unchanged" in project.run("lock", "--python", project.python).err
    projects, job = projects_of(project)
    assert projects.as_run(job, Python(12)) == job


def test_each_python_gets_its_nearest_environment_and_the_newest_framework(project):
    text = """
        [tox]
        envlist = py310-dj{32,42}, py312-dj{42,52,main}, pypy3-dj60
        [testenv]
        install_command = pip install -c bounds.txt {packages}
        extras = test, check
        deps =
            dj42: django<5
            dj52: django<6
            -r unshipped.txt
        change_dir = tests
        commands =
            python manage.py test {posargs}
            coverage report
    """
    project.package(more='optional-dependencies = {test = ["liba"], check = ["pytest-ruff"]}')
    project.write({"tox.ini": text, "bounds.txt": "", "tests/manage.py": "", "tests/test_a.py": TEST})
    projects, job = projects_of(project)
    old, new = (projects.requirements(job, Python(minor)) for minor in (9, 14))
    assert (old.lines, new.lines) == (("django<5", "-c bounds.txt"), ("django<6", "-c bounds.txt"))
    assert str(new).endswith("from tox.ini and extra:test, but not unshipped.txt, which it lacks")
    ran = projects.as_run(job, Python(12))
    assert (ran.commands(["-v"]), ran.cwd) == ([["python", "manage.py", "test", "-v"]], "tests")
    projects, job = projects_of(project.config("command: pytest"))
    assert projects.as_run(job, Python(12)) == job


def test_a_selection_is_not_followed_where_other_environments_or_commands_run_other_tests(project):
    text = """
        env_list = ["py312-unit", "py312-slow", "py313"]
        env.py312-unit.commands = [["pytest", "--asyncio-mode=auto", "-m", "not slow", "tests"]]
        env.py312-slow.commands = [["pytest", "-m", "slow"]]
        env.py313.commands = [["pytest", "tests"], ["python", "-m", "testtools.run", "discover"]]
    """
    projects, job = projects_of(project.package().write({"tox.toml": text, "tests/test_a.py": TEST}))
    assert projects.as_run(job, Python(12)).commands() == [["pytest", "--asyncio-mode=auto"]]
    assert projects.as_run(job, Python(13)).commands() == [["pytest"]]


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("setenv = PIP_INDEX_URL = https://h.test/a", "PIP_INDEX_URL"),
        ("deps = -c https://h.test/a", "the web"),
    ],
)
def test_an_index_or_constraints_that_no_lock_can_hold_are_refused(project, setting, named):
    text = f"[testenv]\n{setting}\ncommands = pytest"
    projects, job = projects_of(project.package().write({"tox.ini": text}))
    with pytest.raises(UsageError, match=named):
        projects.requirements(job)


def test_where_tox_cannot_be_had_the_usual_names_serve_with_a_warning(project, monkeypatch, capsys):
    without_tools(monkeypatch)
    projects, job = projects_of(project.package().write({"tox.ini": "[testenv]\ndeps = liba"}))
    assert projects.requirements(job).sources == ("tox.ini",)
    assert "warning: tox.ini is not followed: the index has no tox" in capsys.readouterr().err


def test_hatchs_overrides_count_and_its_script_runs_where_pytest_finds_nothing(project, request, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(request.config.rootpath / ".pytest_cache"))
    text = """
        [envs.check]
        dependencies = ["liba"]
        matrix = [{python = ["3.12"]}]
        overrides.matrix.python.dependencies = ["libb"]
        scripts.run = "python -m unittest checks"
    """
    projects, job = projects_of(project.package().write({"hatch.toml": text}))
    choice = projects.requirements(job)
    assert (choice.sources, choice.lines) == (("group:check",), ("liba", "libb"))
    assert json.loads(choice.chosen)["tool"] == "Hatch"
    assert projects.as_run(job, Python(12)).commands() == [["python", "-m", "unittest", "checks"]]


@pytest.mark.parametrize(
    ("recipe", "sources", "command"),
    [
        (Recipe(commands=(("python", "tests.py"),)), (), "python tests.py"),
        (Recipe(commands=(("python", "-m", "unittest"),)), (), "pytest"),
        (Recipe(commands=(("python", "runtests.py"),)), (), "pytest"),
        (Recipe(commands=(("poetry", "run", "pytest"),), installs_more=True), ("extra:dev",), "pytest"),
    ],
)
def test_a_shipped_script_runs_the_tests_and_another_installer_leaves_their_needs_unsaid(
    project, recipe, sources, command
):
    project.package(more='optional-dependencies.dev = ["liba"]').write({"tests.py": "", "test_a.py": TEST})
    own = Project(project.root, ".")
    assert choose_sources(own, own.static_metadata, Answer("tox", "tox.ini"), recipe).sources == sources
    assert " ".join(choose_command(own, recipe).commands[0]) == command
