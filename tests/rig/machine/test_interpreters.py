import json
import os
import sys

import pytest

from noxrig.machine.interpreters import Interpreters
from noxrig.machine.python_versions import Python


def fake_python(path, name):
    """Answers the probe as another Python would."""
    facts = dict.fromkeys(("version", "build", "abi", "system", "machine", "libc", "compiler"), "")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\necho '{json.dumps({**facts, 'name': name, 'executable': str(path)})}'\n")
    path.chmod(0o755)
    return str(path)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    for name in ("PYENV_ROOT", "UV_PYTHON_INSTALL_DIR", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("PATH", f"{tmp_path / 'first'}{os.pathsep}{tmp_path / 'second'}")
    return tmp_path


@pytest.mark.posix("a shell script stands in for a program")
def test_a_free_threaded_build_is_not_used_for_the_ordinary_one(machine):
    threaded = fake_python(machine / "first/python3.31", "3.31t")
    ordinary = fake_python(machine / "second/python3.31", "3.31")
    assert Interpreters().require(Python(31)).executable == ordinary
    assert Interpreters().require(Python(31, threaded=True)).executable == threaded


@pytest.mark.posix("a shell script stands in for a program")
def test_the_probe_tells_a_free_threaded_build(machine):
    wrapper = machine / f"first/python3.{sys.version_info.minor}"
    wrapper.parent.mkdir()
    pretend = "import sys, sysconfig; sysconfig.get_config_vars()['Py_GIL_DISABLED'] = 1; exec(sys.argv[1])"
    wrapper.write_text(f'#!/bin/sh\nexec {sys.executable} -c "{pretend}" "$3"')
    wrapper.chmod(0o755)
    assert Interpreters().find(Python(sys.version_info.minor, threaded=True))


@pytest.mark.posix("a shell script stands in for a program")
def test_pyenv_and_uv_installations_are_found_newest_first(machine):
    fake_python(machine / "PYENV_ROOT/versions/3.31.9/bin/python3.31", "3.31")
    newest = fake_python(machine / "PYENV_ROOT/versions/3.31.10/bin/python3.31", "3.31")
    from_uv = fake_python(machine / "UV_PYTHON_INSTALL_DIR/cpython-3.32.0-linux/bin/python3.32", "3.32")
    found = Interpreters()
    assert [found.require(python).executable for python in found.installed(31)] == [newest, from_uv]


@pytest.mark.posix("a shell script stands in for a program")
def test_a_broken_program_is_passed_over(machine):
    fake_python(machine / "first/python3.31", "3.31")
    (machine / "first/python3.31").write_text("#!/bin/sh\nexit 127\n")
    working = fake_python(machine / "second/python3.31", "3.31")
    assert Interpreters().require(Python(31)).executable == working


def test_a_missing_python_is_exit_3_though_the_other_cell_passed(project):
    project.script("", "jobs: {test: {python: [HERE, 3.41]}}")
    cells = project.test(expect=3).cells
    assert (cells[project.cell]["status"], cells["test-3.41"]["status"]) == ("passed", "error")
    assert (
        "Python 3.41 is not installed\n  hint:  run `uv python install 3.41`"
        in project.run("test", expect=3).out
    )


def test_a_failure_outranks_a_missing_python(project):
    project.script("raise SystemExit(7)", "jobs: {test: {python: [HERE, 3.41]}}").run("test", expect=1)


def test_with_no_configuration_requires_python_picks_among_the_installed(project, two_pythons):
    project.package(more=f'requires-python = ">={two_pythons[1]}"')
    assert list(project.run("list", "--json").cells) == [f"test-{two_pythons[1]}"]
    project.package(more='requires-python = ">=3.29"')
    assert "uv python install 3.29" in project.run("list", expect=3).err
