"""Each command, in a checkout with CRLF whose path has a space and an accent."""

import subprocess
import threading

import pytest

pytestmark = pytest.mark.windows

TEST = """
import pkg


def test_wheel():
    assert "site-packages" in pkg.__file__


def test_value():
    assert pkg.VALUE == 2, "it is ✗"
"""


def to_crlf(root):
    for path in root.rglob("*"):
        if path.is_file() and ".noxrig" not in path.parts:
            path.write_bytes(path.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))


@pytest.fixture
def project(new_project):
    return new_project("mön projet")


def test_a_package_is_locked_tested_and_reported(project):
    project.package().write({"tests/test_a.py": TEST.lstrip()}).config("python: HERE\ntimeout: 200")
    project.run("lock")
    to_crlf(project.root)
    lock = (project.root / "requirements" / project.lock_name).read_bytes()
    said = project.run("test", "--locked", expect=1).out
    assert (project.root / "requirements" / project.lock_name).read_bytes() == lock
    assert "1 passed, 1 failed" in said
    assert "tests/test_a.py::test_value - AssertionError: it is ✗\n    at tests\\test_a.py:9\n" in said
    assert f"rerun: noxrig test {project.cell} -- tests/test_a.py::test_value\n" in said
    project.run("report", expect=1)
    assert "it is ✗" in project.read(".noxrig/report.html")


def test_a_shell_a_dump_and_its_reproduction(project, index):
    index.add("lib", "2.0", metadata="License-Expression: MIT\n")
    project.write({"requirements.in": b"lib\r\n"})
    project.config("python: HERE\nproject: null\ncommand: python -V\nlicenses: {allow: [MIT]}")
    with project.start("shell", project.cell, stdin=subprocess.PIPE) as shell:
        out, err = shell.communicate('python -c "import lib; print(lib.VERSION * 2)" & exit 5\n', timeout=120)
    assert (shell.returncode, "2.02.0" in out) == (5, True), out + err
    assert "MIT" in project.run("licenses").out

    dump = project.run("env", project.cell, "--json")
    assert (dump.json["os"]["system"], dump.json["packages"]) == ("windows", {"lib": "2.0"})
    project.write({"report.txt": dump.out.encode("utf-16")})  # as PowerShell's `>` saves it
    assert (
        project.run("repro", "report.txt", "--", "python", "-c", "import lib; print(lib.VERSION)").out
        == "2.0\n"
    )


def test_init_check_and_a_nox_session(project):
    project.write({"app.py": b"import os\r\n"}).script('print("✓")\n')
    project.run("init")
    assert b"\r" not in (project.root / "noxfile.py").read_bytes()
    assert "app.py:1: F401" in project.run("check", expect=1).out
    done = project.run("--script-mode=none", "-s", project.cell, program="nox")
    assert "✓" in done.out


def test_watch_runs_again_at_a_save_and_ends_at_ctrl_c_and_why_names_the_edit(project, wait_until):
    lines = []
    with project.script("").start("watch", interruptible=True) as process:
        threading.Thread(target=lambda: lines.extend(iter(process.stdout.readline, "")), daemon=True).start()
        try:
            wait_until(lambda: "The whole suite has passed. Waiting for a save.\n" in lines)
            project.write({"check.py": "raise SystemExit(3)"})
            wait_until(lambda: "Failed. Waiting for a save.\n" in lines)
            project.press_ctrl_c(process)
            assert (process.wait(60), process.stderr.read()) == (130, "")
        finally:
            process.kill()
    assert "check.py changed\n" in lines
    (culprit,) = project.run("why", project.cell, "--json").json["culprits"]
    assert culprit["name"] == "check.py"
