"""What noxrig chooses for a project that has never heard of it."""

import pytest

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
