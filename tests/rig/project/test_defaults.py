"""What noxrig chooses for a project that has never heard of it."""

import pytest

from noxrig import config
from noxrig.machine.python_versions import Python
from noxrig.workspace import Workspace

SETUPTOOLS = """
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
[project]
name = "pkg"
version = "1.0"
"""
FROM_WHEEL = "import pkg\ndef test_it():\n    assert 'site-packages' in pkg.__file__\n"


def one_python(project, *words, **options):
    return project.test("--python", project.python, *words, **options)


def test_a_src_layout_outside_git_in_an_odd_folder_runs_and_says_what_it_chose(new_project, index):
    index.add("helper")
    project = new_project("C# prøjekt 文 100%20")
    project.write(
        {
            "pyproject.toml": SETUPTOOLS + '[project.optional-dependencies]\nTests = ["helper"]',
            "src/pkg/__init__.py": "",
            "tests/test_ünï code.py": "import helper\n" + FROM_WHEEL,
        }
    )
    done = one_python(project)
    assert done.cell["tests"] == {"passed": 1, "failed": 0, "errors": 0, "skipped": 0}
    assert "pytest and the requirements from extra:tests" in done.err
    assert {"helper", "pytest"} <= set(project.pins(f"requirements/{project.lock_name}"))
    assert {path.name for path in project.root.iterdir()} == {
        ".noxrig",
        "pyproject.toml",
        "requirements",
        "src",
        "tests",
    }
    assert 'classname="tests.test_ünï code"' in project.read(done.cell["junit"])


@pytest.mark.parametrize(
    ("files", "chosen"),
    [
        (
            {"more": '[dependency-groups]\ndev = ["absent"]\ntest = [{include-group = "a"}]\na = ["helper"]'},
            "group:test",
        ),
        ({"more": '[tool.poetry.group.test.dependencies]\nhelper = "^1.0"'}, "group:test"),
        ({"requirements-dev.txt": "absent", "tests/requirements.txt": "helper"}, "tests/requirements.txt"),
        (
            {"requirements-dev.txt": "-e .[x]", "more": 'optional-dependencies.x = ["helper"]'},
            "requirements-dev.txt",
        ),
        ({"more": '[tool.hatch.envs.hatch-test]\nextra-dependencies = ["helper"]'}, "group:test"),
        ({"tox.ini": "[testenv]\ndeps =\n  helper\n  py27: absent\n[testenv:a]\ndeps = absent"}, "tox.ini"),
        ({"requirements.in": "helper", "test-requirements.txt": "absent"}, "from requirements.in"),
    ],
)
def test_test_requirements_are_found_under_the_usual_names(project, index, files, chosen):
    index.add("helper", "1.5")
    index.add("helper", "2.0" if "poetry" in files.get("more", "") else "0.1")
    project.package(more=files.pop("more", "")).write(files)
    done = project.run("lock", "--python", project.python, "--json")
    assert chosen in done.err
    assert project.pins(done.json["locks"][0]["path"])["helper"] == "1.5"


def test_a_folder_with_no_package_still_runs_its_tests(project):
    project.write(
        {"pyproject.toml": "[tool.ruff]", "app.py": "", "test_app.py": "import app\ndef test_it(): pass"}
    )
    assert "no package to build" in one_python(project).err


UNITTEST = "import unittest\nclass A(unittest.TestCase):\n    def test_it(self): pass\n"


def chosen(project):
    projects = Workspace(config.load(project.root)).projects
    job = projects.config.jobs["test"]
    return projects.requirements(job), projects.as_run(job, Python(12)).commands()[0]


def test_a_unittest_file_in_src_is_found_with_its_helper(project):
    files = {
        "src/pkg/__init__.py": "",
        "src/_test_helper.py": "",
        "src/tests.py": "import _test_helper\n" + UNITTEST,
    }
    project.write(
        {
            "pyproject.toml": SETUPTOOLS + '[tool.setuptools]\npackages = ["pkg"]\npackage-dir."" = "src"',
            **files,
        }
    )
    assert one_python(project).cell["tests"]["passed"] == 1


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"tests/test_a.py": UNITTEST, "tests/test.py": UNITTEST}, "pytest"),
        ({"pytest.ini": "[pytest]\npython_files = check*", "tests/test.py": UNITTEST}, "pytest"),
        ({"pkg/tests/a.py": UNITTEST, "pkg/tests/__main__.py": "unittest.main()"}, "python -m pkg.tests"),
        ({"tests/a.py": UNITTEST}, "pytest -o python_files=*.py -o testpaths=tests"),
        ({"tests/test_a.py": UNITTEST, "runtests.py": "import django"}, "python runtests.py"),
        ({"PKG-INFO": "", "tests/test_a.py": UNITTEST, "bench/test_b.py": ""}, "pytest --ignore=bench"),
        ({"PKG-INFO": "", "tests/test_a.py": "import tests.b\n" + UNITTEST}, "python -m pytest"),
    ],
)
def test_the_command_is_plain_pytest_unless_that_cannot_run_the_tests(project, files, command):
    assert " ".join(chosen(project.package().write(files))[1]) == command


def test_the_smallest_list_that_has_pytest_serves_whatever_its_name(project):
    project.package(more='optional-dependencies = {all = ["pkg[qa]", "liba"], qa = ["pytest"], x = ["libb"]}')
    assert chosen(project)[0].sources == ("extra:qa",)
    assert chosen(project.package().write({"requirements.txt": "pytest"}))[0].sources == ("requirements.txt",)


def test_only_in_a_source_archive_do_the_tests_imports_add_requirements(project):
    extras = 'optional-dependencies = {a = ["PyYAML"], fast = ["libc"], big = ["libd"], docs = ["libe"]}'
    test = """
        import yaml, hypothesis, unknown, listed, libe
        from pkg.fast import thing
        try: import libd
        except ImportError: pass
    """
    project.package(more=extras).write(
        {"tests/test_a.py": test, "setup.py": "setup(tests_require=['listed>1'])"}
    )
    assert chosen(project)[0].sources == ()
    choice = chosen(project.write({"PKG-INFO": "", "pytest.ini": "[pytest]\naddopts = --cov"}))[0]
    assert (choice.sources, choice.lines) == (
        ("extra:a", "extra:fast"),
        ("hypothesis", "listed>1", "pytest-cov"),
    )


def test_a_first_lock_does_not_start_from_a_file_of_oldest_releases(project, index):
    for version in ("1.0", "2.0"):
        index.add("liba", version)
    project.package(dependencies=["liba"]).write({"requirements/tests-min.txt": "liba==1.0\n    # via pkg"})
    project.run("lock", "--python", project.python)
    assert project.pins(f"requirements/{project.lock_name}")["liba"] == "2.0"
