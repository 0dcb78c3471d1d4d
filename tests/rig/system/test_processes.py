"""No process outlives its cell, and no output is too much."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

PARENT = """
import os, subprocess, sys, time
deaf = "import signal, time; [signal.signal(n, signal.SIG_IGN) for n in (2, 15)]; time.sleep(300)"
ways = [{}, {"start_new_session": True}, {"start_new_session": True, "env": {}}]
children = [subprocess.Popen([sys.executable, "-c", deaf], **way) for way in ways[: int(os.getenv("N", 2))]]
print("started", *(child.pid for child in children))
time.sleep(float(sys.argv[1]))
"""
pytestmark = [
    pytest.mark.posix("tests/rig/windows has its own"),
    pytest.mark.skipif(sys.platform == "darwin", reason="it reads /proc"),
]


def children(project):
    log = project.root / f".noxrig/results/{project.cell}/log.txt"
    return log.read_text().partition("started")[2].partition("\n")[0].split() if log.exists() else []


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def assert_ended(pids, count=2):
    assert len(pids) == count
    assert not any(map(alive, pids))


def test_a_child_that_holds_the_output_does_not_hold_up_a_pass(project):
    assert project.script(PARENT, "env: {N: 3}").test("--", "0").cell["status"] == "passed"
    assert_ended(children(project), 3)


def test_a_time_out_ends_the_whole_tree_and_keeps_the_log(project):
    cell = project.script(PARENT, "timeout: 3").test("--", "300", expect=1).cell
    assert (cell["status"], cell["reason"]) == ("timeout", "stopped after 3 s")
    assert_ended(children(project))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_ends_the_whole_tree_and_keeps_the_log(project, wait_until, number):
    with project.script(PARENT).start("test", "--", "300") as process:
        wait_until(lambda: children(project))
        process.send_signal(number)
        out, err = process.communicate(timeout=60)
    assert (process.returncode, err) == (130, "interrupted\n")
    assert f"its log is .noxrig/results/{project.cell}/log.txt" in out
    assert_ended(children(project))


def watchdogs(parent):
    tasks = Path(f"/proc/{parent}/task").glob("*/children")
    started = [pid for task in tasks for pid in task.read_text().split()]
    return [int(pid) for pid in started if b"watchdog" in Path(f"/proc/{pid}/cmdline").read_bytes()]


def test_killing_noxrig_ends_the_whole_tree(project, wait_until):
    with project.script(PARENT).start("test", "--", "300") as process:
        wait_until(lambda: children(project))
        process.kill()
    wait_until(lambda: not any(map(alive, children(project))), seconds=30)
    assert_ended(children(project))


@pytest.mark.parametrize("then", [["test", "--", "0"], ["test", "--", "0.0"], ["clean"]])
def test_what_outlived_its_watchdog_is_ended_by_the_next_run_even_a_cached_one(project, wait_until, then):
    project.script(PARENT).test("--", "0")
    (project.root / f".noxrig/results/{project.cell}/log.txt").unlink()
    with project.start("test", "--", "300") as process:
        wait_until(lambda: children(project))
        assert "another noxrig is using" in project.run("clean", expect=3).err
        (watchdog,) = watchdogs(process.pid)
        os.kill(watchdog, signal.SIGKILL)
        process.kill()
    left = children(project)
    assert all(map(alive, left))
    assert ("cached" in project.run(*then).out) == (then[-1] == "0")
    assert_ended(left)


def test_a_gigabyte_of_output_costs_little_memory(project):
    project.script(
        "import sys\nfor _ in range(1000): sys.stdout.buffer.write(b'x' * 1_000_000)", "pass_env: A_TOKEN"
    )
    measure = "from noxrig.cli import main; main(['test', '--json']); print(open('/proc/self/status').read())"
    env = {**project.env, "A_TOKEN": "x-made-up-token"}
    argv = [sys.executable, "-c", measure]
    said = subprocess.run(
        argv, cwd=project.root, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    )
    log = project.root / f".noxrig/results/{project.cell}/log.txt"
    size = log.stat().st_size
    log.unlink()
    assert '"status": "passed"' in said.stdout
    assert size > 10**9
    assert int(said.stdout.partition("VmHWM:")[2].split()[0]) < 150_000


def test_a_full_disk_is_exit_3_with_one_message(project):
    """A limit on file size stands in for the disk: a write fails in the same place."""
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    done = project.script("print('x' * 2_000_000)").test(expect=3, preexec_fn=limit)
    assert done.cell["reason"].endswith("log.txt: File too large")
    project.test()
