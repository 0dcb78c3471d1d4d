"""Projects that have never heard of noxrig."""

import shutil
import subprocess
import sys
import sysconfig

import pytest

SETUPTOOLS = """
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
[project]
name = "pkg"
version = "1.0"
"""
EXTENSION = """
#include <Python.h>
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast", NULL, -1, NULL};
PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&module); }
"""
HATCH = SETUPTOOLS.replace('"setuptools"', '"hatchling"').replace("setuptools.build_meta", "hatchling.build")
FROM_WHEEL = "import pkg\ndef test_it():\n    assert 'site-packages' in pkg.__file__\n"


def one_python(project, *words, **options):
    return project.test("--python", project.python, *words, **options)


@pytest.fixture
def compiler():
    if not shutil.which((sysconfig.get_config_var("CC") or "cc").split()[0]):
        pytest.skip("there is no C compiler")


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


def test_setup_py_alone_gives_its_dependencies_and_follows_the_files_that_it_reads(project, index):
    index.add("liba")
    index.add("libb")
    setup = "from setuptools import setup\n"
    setup += "setup(name='pkg', packages=['pkg'], install_requires=list(open('deps')))"
    project.write({"setup.py": setup, "deps": "liba", "pkg/__init__.py": "import liba"})
    project.config("python: HERE\nrequirements: []\ncommand: python -c 'import pkg'").test()
    project.write({"deps": "liba\nlibb", "pkg/__init__.py": "import libb"})
    assert "libb" in project.run("lock", "--check", expect=1).err
    assert "Refreshed" in project.test().err


def test_a_flat_c_extension_comes_from_the_wheel_however_pytest_starts(project, compiler):
    setup = "from setuptools import *\n"
    setup += "setup(packages=['pkg'], ext_modules=[Extension('pkg.fast', ['pkg/fast.c'])])"
    project.write(
        {"pyproject.toml": SETUPTOOLS, "setup.py": setup, "pkg/fast.c": EXTENSION, "pkg/__init__.py": ""}
    )
    project.write({"tests/__init__.py": "", "tests/test_a.py": "import pkg.fast\n" + FROM_WHEEL})
    project.config("python: HERE\ncommand: [pytest, python -m pytest, pytest --import-mode=importlib]")
    assert project.test().cell["tests"]["passed"] == 3
    project.write({"pkg/sub/__init__.py": "", "tests/test_b.py": "import pkg.sub"})
    (failure,) = project.test(expect=1).cell["failures"]
    assert "pkg/sub/__init__.py is in the project but not in its wheel" in failure["message"]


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


def test_a_stale_build_folder_does_not_bring_a_deleted_module_back(project):
    project.write({"pyproject.toml": SETUPTOOLS, "src/pkg/__init__.py": "", "src/pkg/old.py": ""})
    project.config("python: HERE\nrequirements: []\ncommand: python -c 'import pkg.old'").test()
    (project.root / "src/pkg/old.py").unlink()
    project.write({"build/lib/pkg/old.py": ""}).test(expect=1)


@pytest.mark.parametrize("narrowed", ["", "inputs: [pkg/]"])
def test_a_version_from_git_follows_the_tag(project, narrowed):
    text = SETUPTOOLS.replace('"setuptools"', '"setuptools", "setuptools-scm"')
    text = text.replace('version = "1.0"', 'dynamic = ["version"]\n[tool.setuptools_scm]')
    show = "import importlib.metadata as m\nprint('version', m.version('pkg'))"
    project.write({"pyproject.toml": text, "pkg/__init__.py": "", "pkg/show.py": show, "docs/a.txt": ""})
    project.config(f"python: HERE\nrequirements: []\ncommand: python -m pkg.show\n{narrowed}").run("lock")
    project.commit().git("tag", "1.2")
    index_before = (project.root / ".git/index").read_bytes()
    assert "version 1.2\n" in project.test().err
    project.git("tag", "--annotate", "--message=Release", "1.3")
    done = project.test()
    assert "version 1.3\n" in done.err
    assert done.cell["miss"] == "the version from git changed"
    assert (project.root / ".git/index").read_bytes() == index_before


def test_a_failed_build_is_exit_1_with_the_backends_reason(project):
    project.write({"pyproject.toml": SETUPTOOLS, "setup.py": "raise RuntimeError('needs libfoo')"})
    done = project.config("python: HERE\nrequirements: []").run("test", expect=1)
    assert "RuntimeError: needs libfoo" in done.out
    assert "Traceback" not in done.text


def test_a_changed_compiler_rebuilds_the_wheel(project, compiler, tmp_path):
    setup = "from setuptools import *\nsetup(ext_modules=[Extension('fast', ['fast.c'])])"
    project.write({"pyproject.toml": SETUPTOOLS, "setup.py": setup, "fast.c": EXTENSION})
    project.config("python: HERE\nrequirements: []\ncommand: python -c 'import fast'")
    wrapper = tmp_path / "cc"
    wrapper.write_text('#!/bin/sh\nexec cc "$@"\n')
    wrapper.chmod(0o755)
    project.env["CC"] = str(wrapper)
    project.test()
    wrapper.write_text('#!/bin/sh\n[ "$1" = --version ] && echo "cc 99" && exit\nexit 1\n')
    cell = project.test(expect=1).cell
    assert cell["miss"] == "the compiler changed"
    assert cell["reason"].startswith("could not build")


def test_one_commit_gives_the_same_wheel_bytes_anywhere(new_project):
    wheels = []
    for name in ("here", "there"):
        project = new_project(name).write({"pyproject.toml": SETUPTOOLS, "src/pkg/__init__.py": ""})
        subprocess.run(
            ["touch", "-t", f"20{len(name)}001010000", project.root / "src/pkg/__init__.py"], check=True
        )
        project.config("python: HERE\nrequirements: []\ncommand: python -c pass").test()
        wheels += [path.read_bytes() for path in project.root.glob(".noxrig/cells/*/wheels/*/*.whl")]
    assert len(wheels) == 2
    assert wheels[0] == wheels[1]


def test_a_pure_wheel_is_built_once_for_every_python(project, two_pythons, tmp_path):
    builds = tmp_path / "builds"
    setup = f"import setuptools\nopen({str(builds)!r}, 'a').write('.')\nsetuptools.setup()"
    project.write({"pyproject.toml": SETUPTOOLS, "setup.py": setup, "src/pkg/__init__.py": ""})
    project.config(f"python: {two_pythons}\nrequirements: []\ncommand: python -c 'import pkg'").test()
    assert builds.read_text() == "."
    project.test("--no-cache")
    assert builds.read_text() == ".."


def test_a_folder_with_no_package_still_runs_its_tests(project):
    project.write(
        {"pyproject.toml": "[tool.ruff]", "app.py": "", "test_app.py": "import app\ndef test_it(): pass"}
    )
    assert "no package to build" in one_python(project).err


def test_the_checkouts_settings_do_not_reach_a_narrowed_snapshot(project):
    project.write({"pytest.ini": "[pytest]\naddopts = -k nothing", "conftest.py": "1 / 0"})
    project.write({"t/test_a.py": "def test_it(): pass"}).config("python: HERE\nproject: null\ninputs: [t]")
    assert project.test().cell["tests"]["passed"] == 1


def test_a_python_tool_is_never_borrowed_from_the_caller(project, index):
    index.add("liba")
    project.package().write({"requirements.in": "liba", "test_a.py": "def test_it(): pass"})
    (user_bin := project.root.parent / "bin").mkdir()
    (user_bin / "pytest").symlink_to(f"{sys.prefix}/bin/pytest")
    project.env["PATH"] = f"{sys.prefix}/bin:{user_bin}:{project.env['PATH']}"
    commands = {"a": "pytest", "b": "python -m pytest", "c": "ruff --version", "d": "sh -c pytest"}
    project.config(f"python: HERE\njobs: { {name: {'command': text} for name, text in commands.items()} }")
    a, b, c, d = project.test(expect=1).json["cells"]
    assert a["reason"] == b["reason"] == f"pytest is not in its lock, {project.lock_name}"
    assert c["reason"].startswith("ruff is not in its lock")
    assert "pytest is not in the lock of this cell" in project.read(d["log"])


def test_an_edited_module_is_installed_with_a_true_record(project):
    check = """
        import base64, hashlib, importlib.metadata, pkg
        (file,) = [file for file in importlib.metadata.files("pkg") if file.name == "__init__.py"]
        assert base64.urlsafe_b64decode(file.hash.value + "=") == hashlib.sha256(file.read_binary()).digest()
        print("X is", pkg.X)
    """
    project.write({"pyproject.toml": SETUPTOOLS, "src/pkg/__init__.py": "X = 1", "check.py": check})
    project.config("python: HERE\nrequirements: []\ncommand: python check.py")
    assert "X is 1" in project.test().err
    assert "X is 2" in project.write({"src/pkg/__init__.py": "X = 2"}).test().err


def test_dependencies_that_setup_py_takes_from_a_module_are_followed(project, index):
    index.add("liba")
    setup = "import setuptools\nexec(open('pkg/__init__.py').read())\n"
    setup += "setuptools.setup(name='pkg', packages=['pkg'], install_requires=NEEDS)"
    project.write({"setup.py": setup, "pkg/__init__.py": "NEEDS = []"})
    project.config("python: HERE\nrequirements: []\ncommand: python -c 'import pkg'").test()
    project.write({"pkg/__init__.py": "NEEDS = ['liba']"})
    assert "asks for liba" in project.test("--locked", expect=1).cell["reason"]
    assert "Refreshed" in project.test().err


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


def test_a_python_that_the_project_rules_out_is_named(project):
    project.package(more='requires-python = ">=3.40"').config("python: HERE\nrequirements: []")
    assert project.test(expect=1).cell["reason"].startswith("pkg requires Python >=3.40, not 3.")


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
    assert (
        "src/more is in the project but not in its wheel" in project.test("--", "import more", expect=1).err
    )


def test_a_folder_that_cannot_stand_in_path_is_refused(new_project):
    assert "holds `:`" in new_project("a:b").script("").test(expect=3).cell["reason"]


def test_a_new_file_in_a_folder_that_setup_py_lists_is_followed(project, index):
    index.add("liba")
    setup = "import glob, setuptools\nneeds = [open(name).read() for name in glob.glob('deps/*')]\n"
    setup += "setuptools.setup(name='pkg', packages=['pkg'], install_requires=needs)"
    project.write({"setup.py": setup, "deps/empty": "", "pkg/__init__.py": ""})
    project.config("python: HERE\nrequirements: []").run("lock")
    project.run("lock", "--check")
    project.write({"deps/new": "liba"})
    assert "asks for liba" in project.run("lock", "--check", expect=1).err
    shutil.rmtree(project.root / ".noxrig")
    assert "asks for liba" in project.run("lock", "--check", expect=1).err
