"""Tests import the wheel, and nothing that it leaves out."""

import pytest

SETUPTOOLS = """
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
[project]
name = "pkg"
version = "1.0"
"""
HATCH = SETUPTOOLS.replace('"setuptools"', '"hatchling"').replace("setuptools.build_meta", "hatchling.build")
FROM_WHEEL = "import pkg\ndef test_it():\n    assert 'site-packages' in pkg.__file__\n"


def test_nothing_that_the_wheel_leaves_out_can_be_imported(project):
    left_out = {"pkg/extra.py": "", "second/__init__.py": "", "utils.py": "", "pkg/testing.py": ""}
    project.write({**left_out, "pkg/__init__.py": "", "pkg/uses.py": "import utils", "test_helper.py": ""})
    wheel = '[tool.hatch.build]\npackages = ["pkg"]\nexclude = ["extra.py", "testing.py"]'
    check = """
        import importlib, subprocess, sys
        import test_helper
        for name in ("pkg.extra", "second", "pkg.uses", "pkg.testing"):
            assert subprocess.run([sys.executable, "-c", f"import {name}"]).returncode, name
        subprocess.run([sys.executable, "-c", "import second"], env={"PYTHONPATH": "."}, check=True)
    """
    project.write({"pyproject.toml": HATCH + wheel, "check.py": check})
    project.config("python: HERE\nrequirements: []\ncommand: python check.py").test()


def test_tests_inside_the_package_run_against_the_wheel_that_omits_them(project):
    project.write(
        {
            "pyproject.toml": HATCH + '[tool.hatch.build]\nexclude = ["tests", "conftest.py"]',
            "pkg/__init__.py": "",
            "pkg/core.py": 'def where():\n    """\n    >>> 1\n    1\n    """\n    return __file__',
            "requirements.in": "pytest-xdist",
            "pkg/conftest.py": "import pytest\n@pytest.fixture\ndef word():\n    return 'site-packages'",
            "pkg/tests/__init__.py": "",
            "pkg/tests/aid.py": "",
            "pkg/tests/test_a.py": "from ..core import where\nfrom . import aid\n"
            "def test_it(word):\n    assert word in where()",
        }
    )
    project.config("python: HERE\ncommand: [pytest --doctest-modules -n1, pytest --import-mode=importlib]")
    assert project.test().cell["tests"]["passed"] == 3


@pytest.mark.parametrize(
    ("folder", "left_out", "options"),
    [("pkg", "data.json", ""), ("src/pkg", "sub", "--doctest-modules")],
)
def test_importlib_mode_loads_the_wheel_too(project, folder, left_out, options):
    test = "import os, pkg.sub\ndef test_it():\n    assert os.path.exists(pkg.__path__[0] + '/data.json')"
    files = {
        "__init__.py": "",
        "data.json": "",
        "sub/__init__.py": "",
        "tests/__init__.py": "",
        "tests/test_a.py": test,
    }
    project.write({f"{folder}/{name}": text for name, text in files.items()})
    project.config(f"python: HERE\ncommand: pytest --import-mode=importlib {options}")
    for excluded, expect in ((["tests"], 0), (["tests", left_out], 1)):
        project.write({"pyproject.toml": f"{HATCH}[tool.hatch.build]\nexclude = {excluded}"}).test(
            expect=expect
        )


@pytest.mark.parametrize(("name", "module"), [("tools", "tools"), ("pkg", "taskflow"), ("pkg", "src/acme/x")])
def test_an_empty_wheel_does_not_pass(project, name, module):
    text = SETUPTOOLS.replace('"pkg"', f'"{name}"') + "[tool.setuptools]\npackages = []"
    code = f"import sys; sys.path.append('src'); import {module.removeprefix('src/').replace('/', '.')}"
    project.write({"pyproject.toml": text, f"{module}/__init__.py": "", "check.py": code})
    done = project.config("python: HERE\nrequirements: []\ncommand: python check.py").test(expect=1)
    assert "is in the project but not in its wheel" in done.err


def test_a_path_after_the_dashes_leads_into_the_snapshot(project):
    project.package().write({"tests/__init__.py": "", "tests/test_a.py": FROM_WHEEL}).config("python: HERE")
    project.test("--", f"{project.root}/tests/test_a.py::test_it")
    assert project.test("--", "test_a.py::test_it", cwd="tests").cell["cached"]


@pytest.mark.parametrize("package", ["pkg/testing", "pytest_aid"])
def test_a_package_is_not_taken_for_tests_by_its_name(project, package):
    files = ["pkg/__init__.py", *(f"{package}/{name}.py" for name in ("__init__", "extra", "tests/test_a"))]
    project.write(dict.fromkeys(files, "")).write({"check.py": f"import {package.replace('/', '.')}.extra"})
    project.config("python: HERE\nrequirements: []\ncommand: python check.py")
    wheel = f"[tool.hatch.build]\npackages = {sorted({'pkg', package.partition('/')[0]})}\n"
    for excluded, expect in (([], 0), (["extra.py"], 1), ([package], 1)):
        project.write({"pyproject.toml": f"{HATCH}{wheel}exclude = {excluded}"}).test(expect=expect)


def test_a_helper_beside_the_package_is_found_but_pythonpath_excuses_nothing_in_src(project):
    project.write(dict.fromkeys([f"{name}/__init__.py" for name in ("src/pkg", "src/more", "factories")], ""))
    project.write({"pyproject.toml": HATCH + '[tool.hatch.build]\npackages = ["src/pkg"]'})
    project.config("python: HERE\nrequirements: []\nenv: {PYTHONPATH: src}\ncommand: python -c")
    project.test("--", "import pkg, factories")
    said = project.test("--", "import more", expect=1).err.replace("\\", "/")
    assert "src/more is in the project but not in its wheel" in said


def test_unshipped_tests_may_have_unittests_names_and_a_module_that_imports_pytest_is_a_helper(project):
    backend = HATCH + '[tool.hatch.build]\npackages = ["pkg"]\nexclude = ["tests"]'
    files = {"pkg/__init__.py": "", "pkg/tests/__init__.py": "", "exercises.py": "import pytest"}
    test = "import exercises\ndef test_it(): pass"
    project.write({"pyproject.toml": backend, "pkg/tests/testall.py": test, **files})
    assert project.config("python: HERE").test().cell["tests"]["passed"] == 1


def test_imports_work_and_are_guarded_while_a_test_has_replaced_the_file_functions(project):
    test = """
        import pytest
        NAMES = "abspath relpath isdir isfile exists".split()
        NAMES = [f"os.path.{name}" for name in NAMES] + "os.stat os.listdir os.scandir os.access".split()

        def test_it():
            with pytest.MonkeyPatch.context() as patch:
                for name in [*NAMES, "os.getcwd", "builtins.open"]:
                    patch.setattr(name, lambda *_, **__: 1 / 0)
                import colorsys, xml.dom, pkg.inner.late, helpers
                try:
                    import second
                except ModuleNotFoundError as error:
                    said = str(error)
            assert "site-packages" in pkg.inner.late.__file__
            assert "second is in the project but not in its wheel" in said
    """
    empty = ["pkg/__init__.py", "pkg/inner/__init__.py", "pkg/inner/late.py", "helpers.py", "second.py"]
    project.write({**dict.fromkeys(empty, ""), "test_it.py": test})
    project.write({"pyproject.toml": HATCH + '[tool.hatch.build]\npackages = ["pkg"]'})
    project.config("python: HERE\ncommand: pytest --assert=plain").test()
