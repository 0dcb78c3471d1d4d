"""On Windows too, no process outlives its cell, and two runs take turns."""

import os
import sys

import psutil
import pytest

from noxrig.system import processes
from noxrig.system.processes import Command

pytestmark = pytest.mark.windows

# The grandchild is detached, and its parent has ended: no walk down the tree would find it.
PARENT = """
import subprocess, sys, time
sleeper = "import time; time.sleep(300)"
middle = f"import subprocess as s, sys; print('started', s.Popen([sys._base_executable, '-c', {sleeper!r}],"
middle += " creationflags=s.DETACHED_PROCESS, stdout=sys.stdout, env={'SYSTEMROOT': 'C:/Windows'}).pid)"
subprocess.run([sys._base_executable, "-c", middle], check=True)
time.sleep(float(sys.argv[1]))
"""


def grandchild(output):
    return output.partition("started ")[2].partition("\n")[0].strip() if "\n" in output else ""


def logged(project):
    log = project.root / f".noxrig/results/{project.cell}/log.txt"
    return log.read_text() if log.exists() else ""


def is_alive(pid):
    return int(pid) in psutil.pids()


def test_a_process_that_holds_the_output_does_not_hold_up_a_pass(tmp_path):
    status, output = processes.capture([sys.executable, "-c", PARENT, "0"], tmp_path, os.environ)
    assert status == 0
    assert not is_alive(grandchild(output))


def test_a_time_out_ends_the_whole_tree(tmp_path):
    output, seen = bytearray(), []

    class UntilItHasStarted(Command):
        def has_time(self, deadline):
            if pid := grandchild(output.decode()):
                seen.append(is_alive(pid))
            return not seen

    command = UntilItHasStarted([sys.executable, "-c", PARENT, "300"], tmp_path, os.environ)
    assert processes.run(command, output.extend).timed_out
    assert (seen, is_alive(grandchild(output.decode()))) == ([True], False)


def test_ctrl_c_and_a_kill_each_end_the_whole_tree_and_free_the_cell(project, wait_until):
    with project.script(PARENT).start("test", "--", "300", interruptible=True) as process:
        wait_until(lambda: grandchild(logged(project)))
        assert "another noxrig is using" in project.run("clean", expect=3).err
        project.press_ctrl_c(process)
        out, err = process.communicate(timeout=60)
    assert (process.returncode, err) == (130, "interrupted\n")
    assert "was stopped; its log is" in out
    assert not is_alive(grandchild(logged(project)))

    (project.root / f".noxrig/results/{project.cell}/log.txt").unlink()
    with project.start("test", "--", "300") as process:
        wait_until(lambda: grandchild(logged(project)))
        pid = grandchild(logged(project))
        assert is_alive(pid)
        process.kill()
    wait_until(lambda: not is_alive(pid), seconds=30)
    project.run("clean")
    assert not (project.root / ".noxrig").exists()


def test_two_runs_at_once_take_turns(project, tmp_path):
    project.script(f"import time; open({str(tmp_path / 'runs')!r}, 'a').write('x'); time.sleep(1)")
    with project.start("test") as first, project.start("test") as second:
        said = [process.communicate(timeout=120) for process in (first, second)]
    assert (first.returncode, second.returncode) == (0, 0), said
    assert (tmp_path / "runs").read_text() == "x"  # the later one found the earlier one's pass
