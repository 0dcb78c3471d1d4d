import subprocess

import pytest

CONFIG = "python: HERE\nrequirements: []"
REWRITE = "import pkg; print(pkg.__file__); open('expected.txt', 'w').write('new'); raise SystemExit(7)"


def test_a_command_runs_in_the_snapshot_and_its_status_is_noxrigs(project):
    project.package().config(CONFIG).write({"expected.txt": "old"})
    assert "site-packages" in project.run("shell", project.cell, "--", "python", "-c", REWRITE, expect=7).out
    assert project.read("expected.txt") == "old"


def test_in_place_works_in_the_checkout_with_an_editable_install(project):
    project.package().config(CONFIG).write({"sub/expected.txt": "old"})
    done = project.run("shell", "test", "--in-place", "--", "python", "-c", REWRITE, expect=7, cwd="sub")
    assert done.out == f"{project.root / 'pkg/__init__.py'}\n"
    assert project.read("sub/expected.txt") == "new"


@pytest.mark.posix("tests/rig/windows has its own, for cmd.exe")
def test_an_open_shell_has_the_cells_python_and_holds_up_no_run(project):
    project.script("")
    with project.start("shell", project.cell, stdin=subprocess.PIPE, env={"SHELL": "/bin/sh"}) as shell:
        shell.stdin.write("command -v python\n")
        shell.stdin.flush()
        assert ".noxrig" in shell.stdout.readline()
        project.test()
        shell.communicate("exit 4\n")
    assert shell.returncode == 4


def test_clean_removes_the_state_and_keeps_the_locks(project):
    project.script("import os; os.mkdir('d'); open('d/f', 'w'); os.chmod('d', 0)").test()
    project.run("clean")
    assert {path.name for path in project.root.iterdir()} == {"check.py", "ci", "requirements"}
    assert not project.test().cell["cached"]
