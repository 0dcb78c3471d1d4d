"""The host fills an environment for the image's Python, and projects are built inside."""

import os
import platform
import subprocess
import sys
from dataclasses import replace

import pytest

from noxrig.errors import MachineError
from noxrig.executors.container import venvs
from noxrig.executors.container.git_relay import only_reads
from noxrig.machine.interpreters import Interpreters

SCM = """
[build-system]
requires = ["setuptools", "setuptools-scm"]
build-backend = "setuptools.build_meta"
[project]
name = "pkg"
dynamic = ["version"]
[project.scripts]
tell = "pkg:tell"
[tool.setuptools]
packages = ["pkg"]
[tool.setuptools_scm]
"""
TELL = """
import importlib.metadata, os
def tell():
    print("version", importlib.metadata.version("pkg"), "data.txt" in os.listdir(__path__[0]))
"""


def test_pytest_runs_on_the_images_python_with_its_wheels_where_the_host_has_no_such_python(
    new_boxed, index, tmp_path
):
    boxed = new_boxed("a folder with spaces")
    machine = platform.machine()
    index.add("native", code="KIND = 'right'", tag=f"cp312-cp312-manylinux_2_28_{machine}")
    index.add("native", code="KIND = 'too new'", tag=f"cp312-cp312-manylinux_2_40_{machine}")
    index.add("native", code="KIND = 'other'", tag=f"cp311-cp311-manylinux_2_28_{machine}")
    index.add("native", code="KIND = 'musl'", tag=f"cp312-cp312-musllinux_1_2_{machine}")
    test = """
        import sys, native, pkg
        def test_it():
            assert (sys.version_info[:2], native.KIND) == ((3, 12), "right")
            assert "site-packages" in pkg.__file__
    """
    boxed.package(dependencies=["native"]).write({"tests/test_it.py": test}).config("python: 3.12")
    nowhere = dict.fromkeys(("PATH", "PYENV_ROOT", "UV_PYTHON_INSTALL_DIR"), str(tmp_path / "none"))
    assert boxed.test(env=nowhere).cell["tests"]["passed"] == 1
    boxed.write({"pkg/__init__.py": "raise ImportError", "pkg/more.py": ""})
    assert boxed.test(env=nowhere, expect=1).cell["tests"]["errors"] == 1


def test_a_version_and_a_file_list_from_git_need_no_git_in_the_image(boxed):
    boxed.write({"pyproject.toml": SCM, "pkg/__init__.py": TELL, "pkg/data.txt": ""})
    boxed.config("python: HERE\nrequirements: []\ncommand: [tell, sh -c '! command -v git']").run("lock")
    boxed.commit().git("tag", "1.2")
    assert "version 1.2 True" in boxed.read(boxed.test().cell["log"])
    boxed.git("tag", "--delete", "1.2")
    boxed.git("tag", "1.3")
    assert boxed.run("shell", boxed.cell, "--in-place", "--", "tell").out == "version 1.3 True\n"


def test_a_cached_run_checks_the_image_without_loading_the_sdk(boxed, engine, tmp_path):
    name = f"rig-test/moving-{os.getpid()}"
    base = f"rig-test/python:{boxed.python}"
    boxed.script("", f"image: {name}")
    engine.tag(base, name)
    try:
        boxed.test()
        argv = [sys.executable, "-X", "importtime", "-m", "noxrig", "test"]
        done = subprocess.run(argv, cwd=boxed.root, env=boxed.env, capture_output=True, text=True)
        assert "(1 cached)" in done.stdout
        loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "noxrig.executors.container" in loaded
        assert not {"docker", "requests", "httpx", "nox"} & loaded
        container = engine.create_container(base, ["true"])
        engine.commit(container, name)
        engine.remove_container(container)
        cell = boxed.test().cell
        assert (cell["cached"], cell["miss"]) == (False, "the image changed")
    finally:
        engine.remove_image(name)


@pytest.mark.parametrize(
    ("libc", "machine", "expected"),
    [
        ("glibc 2.17", "x86_64", "x86_64-manylinux_2_17"),
        ("glibc 2.30", "x86_64", "x86_64-manylinux_2_28"),
        ("glibc 2.36", "aarch64", "aarch64-manylinux_2_36"),
        ("glibc 2.43", "x86_64", "x86_64-manylinux_2_40"),
        ("musl", "aarch64", "aarch64-unknown-linux-musl"),
    ],
)
def test_wheels_are_never_newer_than_the_images_c_library(libc, machine, expected):
    from noxrig.machine import uv

    assert venvs.platform_of(replace(Interpreters().own(), libc=libc, machine=machine)) == expected
    argv = [uv.program(), "pip", "compile", "--offline", "--python-platform", expected, "-"]
    subprocess.run([*argv, "--python", sys.executable], input=b"", check=True, capture_output=True)


def test_a_platform_that_uv_cannot_name_is_refused():
    with pytest.raises(MachineError, match="on s390x"):
        venvs.platform_of(replace(Interpreters().own(), libc="glibc 2.36", machine="s390x"))


def test_a_build_may_ask_git_but_not_change_the_repository():
    asks = [
        "describe --dirty --tags",
        "branch --contains",
        "tag --points-at HEAD",
        "symbolic-ref --short HEAD",
        "submodule status --recursive",
        "remote get-url origin",
        "config --get remote.origin.url",
    ]
    changes = ["tag 2.0", "branch -D main", "commit", "config user.name x", "archive -o file HEAD", ""]
    changes += ["submodule foreach git status", "tag status", "branch --set-upstream-to=x", "archive -ofile"]
    assert [text for text in asks + changes if only_reads(text.split())] == asks
