"""What is carried over from tox and Hatch, and what is listed as not."""

import sys

import pytest

from noxrig import config
from noxrig.adoption.draft import Draft
from noxrig.adoption.rig_yaml import draft_config
from noxrig.errors import UsageError
from noxrig.workspace import Workspace

pytestmark = pytest.mark.skipif(sys.version_info < (3, 11), reason="the pinned tox needs Python 3.11")

TOX = r"""
[tox]
env_list = py{27,310,311}-dj{4, 5}-{lite,full}, pypy3.11-dj4-lite  # a comment
    py311-main, lint, style, system, site
requires = tox-docker
[base]
deps = pytest>=8
[testenv]
extras = speed
deps =
    {[base]deps}
    -r{toxinidir}/more.txt
    -c bounds.txt
    dj4: django<5
    dj5: django>=5
    main: https://h.test/django/main.tar.gz
    py310: tomli
ignore_outcome =
    main: true
setenv =
    SECRET_KEY = a: b
    TOKEN = {env:TOKEN:}
    lite: SIZE = small
    full: SIZE = large
    main: SIZE = {env:WANTED:any}
passenv = CI, HF_*
commands_pre = python -m pip install --upgrade pip
commands =
    - coverage erase
    {envpython} -m pytest -k "a or b" \
        --basetemp={envtmpdir} {posargs:tests -x}
[testenv:lint]
basepython = python3.11
skip_install = True
deps = flake8
change_dir = src
platform = linux|darwin
depends = py*-dj*
commands =
    flake8 {toxinidir}/tests {posargs}
    python -c "print(\{1: 2\})"
[testenv:style]
commands = pre-commit run
[testenv:system]
sitepackages = true
[testenv:site]
deps = x @ git+https://me:hunter22@h.test/x
[testenv:release]
description = Upload it
commands = twine upload
"""


def carried(project, files):
    usual = {"pyproject.toml": '[project]\nname = "pkg"\nversion = "1"\n'}
    project.write({**usual, "more.txt": "", "bounds.txt": "", "src/x.py": "", **files})
    workspace = Workspace(config.load(project.root))
    draft_config(draft := Draft(project.root), workspace.projects, workspace.machine)
    draft.write()
    return config.load(project.root).jobs, draft


def cells(jobs):
    return {name: " ".join(map(str, job.python)) for name, job in jobs.items()}


@pytest.mark.parametrize("encode", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_factors_become_axes_and_every_setting_is_carried_or_listed(project, encode, monkeypatch):
    monkeypatch.setenv("WANTED", "the caller's")
    jobs, draft = carried(project, {"tox.ini": encode(TOX)})
    assert {name: pythons for name, pythons in cells(jobs).items() if name not in ("style", "release")} == {
        "test-dj4-lite": "3.10 3.11 pypy3.11",
        "test-dj4-full": "3.10 3.11",
        "test-dj5-lite": "3.10 3.11",
        "test-dj5-full": "3.10 3.11",
        "main": "3.11",
        "lint": "3.11",
    }
    job, main, lint = jobs["test-dj5-full"], jobs["main"], jobs["lint"]
    start = ["python", "-m", "pytest", "-k", "a or b", "--basetemp=.tmp"]
    assert job.steps() == [(["coverage", "erase"], True), ([*start, "tests", "-x"], False)]
    assert job.commands(["-q"])[-1] == [*start, "-q"]
    assert (job.env, job.pass_env) == ({"SECRET_KEY": "a: b", "SIZE": "large"}, ("CI", "HF_*", "TOKEN"))
    assert job.requirements == ("more.txt", "extra:speed")
    assert set(job.with_) == {"django>=5", "pytest>=8", "-c bounds.txt", "tomli ; python_version == '3.10'"}
    assert (main.lock, main.allow_failure, main.env["SIZE"]) == ("none", True, "any")
    assert "https://h.test/django/main.tar.gz" in main.with_
    assert lint.commands(["-v"]) == [["flake8", "../tests", "-v"], ["python", "-c", "print({1: 2})"]]
    assert (lint.project, lint.platforms, lint.cwd) == ((), ("linux", "macos"), "src")
    assert (lint.args, job.args, lint.declared_needs) == (False, True, ("test",))
    assert (jobs["style"].in_place, jobs["release"].tier, jobs["release"].description) == (
        True,
        "manual",
        "Upload it",
    )
    said = "\n".join(draft.not_carried)
    assert len(draft.not_carried) == 6
    for words in (
        "py27-dj4-lite, py27-dj4-full",
        "system_site_packages",
        "credentials",
        "WANTED",
        "tox-docker",
        "in lint: `depends` became `needs`",
    ):
        assert words in said
    assert "hunter22" not in said + project.read(config.PATH)


def test_toml_is_read_and_a_first_install_command_becomes_requirements(project):
    text = """
        env_list = ["3.12", "min", "late"]
        skip_missing_interpreters = true
        [env_run_base]
        runner = "uv-venv-lock-runner"
        dependency_groups = ["tests"]
        commands = [["pytest", {replace = "posargs", default = [], extend = true}]]
        [env.min]
        commands = [["uv", "pip", "install", "liba==1"], ["pytest"]]
        [env.late]
        commands = [["python", "-m", "build"], ["pip", "install", "dist/x.whl"]]
    """
    jobs, draft = carried(project, {"tox.toml": text})
    assert [(job.name, job.lock, job.with_, job.commands()) for job in jobs.values()] == [
        ("test", "uv.lock", (), [["pytest"]]),
        ("min", None, ("liba==1",), [["pytest"]]),
    ]
    assert (jobs["test"].requirements, jobs["test"].optional) == (("group:tests",), True)
    assert draft.not_carried[0].startswith("left out late: a command installs packages after")
    assert draft.not_carried[1].startswith("in 3.12, min: the built wheel")
    assert draft.not_carried[2].startswith("in min: the versions are not those of uv.lock")


def test_other_environments_do_not_stand_in_for_tests_that_were_not_carried(project):
    text = "[tox]\nenvlist = py311, lint\n[testenv]\ncommands = pytest {envdir}/lib\n"
    text += "[testenv:lint]\ncommands = flake8"
    jobs, draft = carried(project, {"tox.ini": text})
    assert {name: job.commands() for name, job in jobs.items()} == {
        "test": [["pytest"]],
        "lint": [["flake8"]],
    }
    assert draft.not_carried[0].startswith("left out py311: ")
    assert "No tests came from tox" in draft.notes[0]
    assert "after mending tox.ini, delete ci/rig.yaml" in draft.notes[0]


@pytest.mark.posix("under tox too, only Linux and macOS have a script without .exe")
def test_commands_find_the_folders_and_scripts_that_tox_gave_them(project):
    text = """
        [tox]
        envlist = HERE
        [testenv]
        deps =
            pytest
            coverage
        setenv = PYTHONHASHSEED = 7
        commands =
            python -c "open(r'{envtmpdir}/made', 'w')"
            coverage run {envbindir}/pytest {posargs}
    """
    test = "import os\ndef test_a(): assert os.environ['PYTHONHASHSEED'] == '7'\ndef test_b(): 1/0"
    project.package().write({"tox.ini": text, "test_a.py": test}).run("init")
    assert project.test("--", "-k", "not test_b").cell["tests"]["passed"] == 1


def test_paths_arguments_and_the_installers_variables_keep_their_meaning(project):
    text = """
        [tox]
        envlist = py311, docs, diff
        [testenv]
        setenv =
            PIP_CONSTRAINT = {toxinidir}/bounds.txt
            PIP_PRE = 1
        commands =
            pytest --cov {envsitepackagesdir}/pkg
            coverage report
            diff: diff-cover coverage.xml
        [testenv:docs]
        commands = sphinx-build -d {toxworkdir}/docs_tree docs docs/_build {posargs}
    """
    jobs, draft = carried(project, {"tox.ini": text})
    test, docs = jobs["test"], jobs["docs"]
    assert test.commands(["-x"]) == [["pytest", "--cov=pkg", "-x"], ["coverage", "report"]]
    assert (test.with_, test.env, test.in_place) == (("-c bounds.txt",), {"PIP_PRE": "1"}, False)
    assert (docs.commands()[0][2], docs.outputs) == (".tmp/docs_tree", ("docs/_build",))
    assert jobs["diff"].in_place
    assert "does not see PIP_PRE" in draft.not_carried[0]
    assert draft.not_carried[1].startswith("in diff: a command needs git")


def test_a_glob_that_tox_has_expanded_and_a_dash_before_tests_are_reported(project):
    text = "[tox]\nenvlist = py311\n[testenv]\ncommands = - pytest {glob:src/*.py}"
    jobs, draft = carried(project, {"tox.ini": text})
    assert jobs["test"].commands() == [["pytest", "src/x.py"]]
    assert "no longer ignores failed tests" in draft.not_carried[0]
    assert "`{glob:PATTERN}` became the files that match it now" in draft.not_carried[1]


def test_a_default_command_runs_tests_and_an_empty_start_is_reported(project):
    text = "[tox]\nenvlist = py311-a\n[testenv]\nchange_dir = {envtmpdir}\ncommands = {posargs:pytest -q}"
    jobs, draft = carried(project, {"tox.ini": text})
    assert (list(jobs), jobs["a"].args) == (["a"], True)
    assert draft.not_carried == [
        "in py311-a: commands start in the project's root, not in an empty `change_dir`"
    ]


def test_depends_keeps_steps_apart_and_makes_tests_wait_for_nothing_needless(project):
    text = """
        [tox]
        envlist = style, clean, py311, coverage-{combine,report}, site-{build,check}
        [testenv]
        depends =
            py311: style, clean
            report: coverage-combine
            check: site-build
        commands =
            style: pre-commit run
            clean: coverage erase
            py311: coverage run -m pytest
            combine: coverage combine
            report: coverage report
            build: mkdocs build
            check: mkdocs check
    """
    jobs, _ = carried(project, {"tox.ini": text})
    assert {name: job.needs for name, job in jobs.items() if job.needs} == {
        "coverage-combine": ("test",),
        "coverage-report": ("coverage-combine", "test"),
        "site-check": ("site-build",),
    }


def test_what_a_matrix_cannot_say_makes_jobs_of_its_own(project):
    text = """
        [tox]
        envlist = 3.1{0-2}, py311-{pg,my}
        [testenv]
        deps =
            pg: psycopg
            my: mysqlclient
        setenv =
            pg: DB = postgres
            my: DB = maria
        commands =
            pytest
            3.12: mypy
    """
    jobs, _ = carried(project, {"tox.ini": text})
    assert cells(jobs) == {"test": "3.10 3.11", "test-mypy": "3.12", "pg": "3.11", "my": "3.11"}


@pytest.mark.parametrize(("values", "joined"), [("dj4,dj5", "test-dj"), ("pg,my", "test-")])
def test_an_unrelated_environment_does_not_keep_the_others_from_a_matrix(project, values, joined):
    one, two = values.split(",")
    text = f"[tox]\nenvlist = py311-{{{values},odd}}\n[testenv]\ndeps =\n {one}: liba\n {two}: libb\n"
    jobs, _ = carried(project, {"tox.ini": text + "commands =\n !odd: pytest\n odd: pytest -m odd"})
    assert [name.startswith(joined) for name in jobs if name != "odd"] == [True, True]


def test_a_coverage_report_that_needs_git_runs_in_the_checkout(project):
    text = """
        [tox]
        envlist = HERE, report
        [testenv]
        deps = coverage
        commands = coverage run -m unittest
        [testenv:report]
        skip_install = true
        commands =
            coverage report --fail-under=100
            git rev-parse HEAD
    """
    test = "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): pass"
    project.package().write({"tox.ini": text, "test_a.py": test}).commit().run("init")
    assert len(project.test().cells) == 2


def test_a_coverage_report_gets_the_data_of_the_tests(project, index):
    for version in ("1.0", "2.0"):
        index.add("liba", version)
    text = """
        [tox]
        envlist = HERE-a{1,2}, report
        [testenv]
        deps =
            pytest
            coverage
            a1: liba<2
        setenv = COVERAGE_FILE = {toxworkdir}/.coverage.{envname}
        commands = coverage run --source=pkg -m pytest {posargs}
        [testenv:report]
        skip_install = true
        commands =
            coverage combine {toxworkdir}
            coverage report --fail-under=100
        [flake8]
    """
    code = "import importlib.util\nif importlib.util.find_spec('liba'):\n    A = 1\nelse:\n    B = 2\n"
    project.package().write(
        {"tox.ini": text, "pkg/__init__.py": code, "test_a.py": "def test_a(): import pkg"}
    )
    assert "tox.ini also has settings for flake8" in project.run("init").out
    (project.root / "tox.ini").unlink()
    assert len(project.test("--locked", "--", "-k", "test_a").cells) == 3


def test_a_file_of_other_tools_settings_is_no_tox_configuration(project):
    jobs, draft = carried(project, {"tox.ini": "[flake8]\nmax-line-length = 100\n"})
    assert (list(jobs), draft.source) == (["test"], "")


def test_a_wrong_file_is_refused_with_its_cause(project):
    with pytest.raises(UsageError, match=r"tox cannot read tox\.ini: .*already exists"):
        carried(project, {"tox.ini": "[testenv]\ndeps = a\ndeps = b"})


def test_hatchs_matrix_becomes_axes_and_its_other_scripts_manual_jobs(project, request, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(request.config.rootpath / ".pytest_cache"))
    text = """
        [envs.db]
        dependencies = ["pytest"]
        features = ["fast"]
        env-vars.SERIES = "{matrix:django}"
        matrix = [{python = ["3.11", "3.12"], django = ["4.2", "5.2"]}]
        overrides.matrix.django.dependencies = [
            {value = "django~=4.2.0", if = ["4.2"]}, {value = "django~=5.2.0", if = ["5.2"]}
        ]
        scripts.run = "pytest {args:tests}"
        [envs.lint]
        detached = true
        scripts.all = "ruff check && mypy"
        scripts.types = "mypy {args:src tests}"
        scripts.others = ["cd docs && make", "echo 'a && b'", "- a && b", "- pylint"]
        dependencies = ["sub @ {root:uri}/sub"]
        env-vars.MYPYPATH = "{root}/stubs"
        env-vars.LEVEL = "{env:LEVEL:1}"
        [envs.hatch-test]
        matrix = [{python = ["3.12"]}]
        extra-args = ["-m", "not slow"]
        parallel = true
    """
    jobs, draft = carried(project.package("sub", folder="sub"), {"hatch.toml": text})
    assert str(project.root) not in project.read(config.PATH)
    others = jobs.pop("lint-others").steps()
    assert jobs.pop("lint-types").commands(["x"]) == [["mypy", "x"]]
    assert jobs.pop("test").commands() == [
        ["pytest", "-p", "no:randomly", "-n", "logical", "-m", "not slow", "tests"]
    ]
    assert cells(jobs) == {"db-django4.2": "3.11 3.12", "db-django5.2": "3.11 3.12", "lint-all": "3.12"}
    job, lint = jobs["db-django5.2"], jobs["lint-all"]
    assert (job.with_, job.requirements) == (("pytest", "django~=5.2.0"), ("extra:fast",))
    assert (job.env, job.commands(["-x"]), job.commands()) == (
        {"SERIES": "5.2"},
        [["pytest", "-x"]],
        [["pytest", "tests"]],
    )
    assert (lint.commands(), lint.tier, lint.project) == ([["ruff", "check"], ["mypy"]], "manual", ())
    assert others == [
        (["sh", "-c", "cd docs && make"], False),
        (["sh", "-c", "echo 'a && b'"], False),
        (["sh", "-c", "a && b"], True),
        (["pylint"], True),
    ]
    assert draft.not_carried == ["`{env:NAME}` became its default, for LEVEL"]


def test_the_options_of_hatch_test_go_to_the_tests_and_not_to_a_report(project, request, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(request.config.rootpath / ".pytest_cache"))
    text = """
        [envs.hatch-test]
        matrix = [{python = ["3.12"]}]
        scripts.run = "coverage run -m pytest && coverage report"
    """
    jobs, _ = carried(project, {"hatch.toml": text})
    assert jobs["test"].commands() == [
        ["coverage", "run", "-m", "pytest", "-p", "no:randomly", "tests"],
        ["coverage", "report"],
    ]
