"""How Windows' programs and Pythons are found and started."""

import os
import shutil
import subprocess
import sys
import uuid

import pytest
from distlib.scripts import ScriptMaker

from noxrig.errors import ProjectError
from noxrig.machine import programs
from noxrig.machine.interpreters import Interpreters
from noxrig.system import command_lines, processes

pytestmark = pytest.mark.windows


def launcher(folder, name):
    """The .exe that pip writes for a package's script."""
    folder.mkdir(parents=True, exist_ok=True)
    maker = ScriptMaker(None, str(folder))
    maker.variants = {""}
    maker.make(f"{name} = builtins:print")


def test_a_batch_file_is_found_from_the_commands_folder_and_gets_its_arguments_whole(tmp_path):
    (folder := tmp_path / "two wörds (x86)").mkdir()
    (folder / "show.bat").write_text("@echo [%1] [%2] [%3]\n@exit /b 7\n")
    argv = [f"{folder.name}/show", "a&b", "x y", r"tests\unit"]
    assert processes.capture(argv, tmp_path, os.environ) == (7, '["a&b"] ["x y"] [tests\\unit]\n')
    with pytest.raises(ProjectError, match="text between two `%`"):
        processes.capture([*argv, "%PATH%"], tmp_path, os.environ)


def test_a_program_in_the_current_folder_is_not_taken_for_one_on_the_path(tmp_path, monkeypatch):
    (tmp_path / "make.bat").touch()
    monkeypatch.chdir(tmp_path)
    assert command_lines.which("make", tmp_path / "empty") is None
    assert command_lines.which("make", f'"{tmp_path}"') == str(tmp_path / "make.bat")


def test_the_callers_python_tools_are_not_borrowed(tmp_path):
    launcher(tmp_path / "Python312/Scripts", "black")
    (tmp_path / "Python312/python.exe").touch()
    launcher(tmp_path / "bin", "pytest")  # as pipx copies it
    (tmp_path / "bin/make.bat").touch()
    path = programs.search_path(f"{tmp_path / 'Python312/Scripts'};{tmp_path / 'bin'}")
    assert path == str(tmp_path / "bin")
    assert programs.system_program("pytest", path) is None
    assert programs.system_program("make", path) == str(tmp_path / "bin/make.bat")

    env = {**os.environ, "PATH": programs.with_tools_hidden(tmp_path / "refused", path)}
    status, said = processes.capture([command_lines.user_shell(), "/c", "pytest"], tmp_path, env)
    assert (status, said.strip()) == (127, "pytest is not in the lock of this cell")
    child = [sys._base_executable, "-c", "import subprocess; subprocess.run('pytest')"]
    assert "OSError" in processes.capture(child, tmp_path, env)[1]


def test_a_python_is_found_through_the_registry(tmp_path, monkeypatch):
    import winreg

    monkeypatch.setenv("PATH", str(tmp_path))
    company = rf"Software\Python\noxrig-test-{uuid.uuid4().hex}"
    keys = [company, rf"{company}\3.31", rf"{company}\3.31\InstallPath"]
    try:
        with winreg.CreateKey(winreg.HKEY_CURRENT_USER, keys[2]) as key:
            winreg.SetValueEx(key, "ExecutablePath", 0, winreg.REG_SZ, str(tmp_path / "own/python.exe"))
        with winreg.CreateKey(winreg.HKEY_CURRENT_USER, keys[1]) as key:
            winreg.SetValueEx(key, "SysVersion", 0, winreg.REG_SZ, "3.31")
        assert (31, str(tmp_path / "own/python.exe")) in Interpreters()._candidates
    finally:
        for name in reversed(keys):
            winreg.DeleteKey(winreg.HKEY_CURRENT_USER, name)


def test_a_printed_command_comes_back_as_its_words(tmp_path):
    words = ["tests/a.py::test[x y]", 'say "hi"', "a&b", "", "ends in \\", r"C:\plain"]
    line = command_lines.join([sys._base_executable, "-c", "import sys; print(sys.argv[1:])", *words])
    assert subprocess.run(line, capture_output=True, text=True).stdout.strip() == str(words)


def test_a_job_runs_windows_programs_in_a_home_of_its_own(project):
    check = """
        import os, pathlib
        folders = [pathlib.Path.home(), *map(os.environ.get, ("APPDATA", "LOCALAPPDATA", "HOME"))]
        assert all(".noxrig" in str(folder) and os.path.isdir(folder) for folder in folders), folders
        print("home ✓", os.environ["LOWER"])
    """
    project.write({"tools/check.py": check, "tools/hello.bat": "@echo from %1\r\n", "tools/run.sh": "echo"})
    shutil.copy(shutil.which("hostname"), project.root / "tools/own.exe")
    project.config(
        r"""
        python: HERE
        project: null
        requirements: []
        env: {lower: case}
        jobs:
          test: {command: ['python3 tools\check.py', 'tools\hello a\b', tools/own.exe, hostname]}
          script: {command: tools/run.sh, tier: manual}
          container: {command: python -V, executor: docker, tier: manual}
        """
    )
    said = project.run("test").out
    assert "home ✓ case\n" in said
    assert "from a\\b\n" in said
    assert "\n\n\n" not in said
    cells = project.test("test", "script", "container", expect=1).json["cells"]
    assert cells[0]["cached"], "a .bat file is executable by its name, and its copy must be so too"
    assert cells[1]["hint"].startswith("Windows starts only .exe and .bat files")
    assert cells[2]["hint"] == "run noxrig in WSL"


def test_a_missing_shell_is_an_error_that_says_where_to_get_one(project):
    project.config("python: HERE\nproject: null\nrequirements: []\ncommand: sh -c true")
    cell = project.test(expect=3, env={"PATH": os.path.dirname(sys.executable)}).cell
    assert "Git for Windows" in cell["hint"]
