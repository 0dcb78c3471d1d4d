"""Wheels are built from the snapshot, with any backend."""

import os
import shutil
import sys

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
FROM_WHEEL = "import pkg\ndef test_it():\n    assert 'site-packages' in pkg.__file__\n"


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


@pytest.mark.posix("a shell script stands in for a program")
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
        os.utime(project.root / "src/pkg/__init__.py", (0, len(name) * 400_000_000))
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


def test_the_checkouts_settings_do_not_reach_a_narrowed_snapshot(project):
    project.write({"pytest.ini": "[pytest]\naddopts = -k nothing", "conftest.py": "1 / 0"})
    project.write({"t/test_a.py": "def test_it(): pass"}).config("python: HERE\nproject: null\ninputs: [t]")
    assert project.test().cell["tests"]["passed"] == 1


@pytest.mark.posix("tests/rig/windows has its own, for .exe tools")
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


def test_a_python_that_the_project_rules_out_is_named(project):
    project.package(more='requires-python = ">=3.40"').config("python: HERE\nrequirements: []")
    assert project.test(expect=1).cell["reason"].startswith("pkg requires Python >=3.40, not 3.")


def test_a_folder_that_cannot_stand_in_path_is_refused(new_project):
    cell = new_project(f"a{os.pathsep}b").script("").test(expect=3).cell
    assert f"holds `{os.pathsep}`" in cell["reason"]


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
