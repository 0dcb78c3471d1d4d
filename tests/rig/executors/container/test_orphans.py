"""No container outlives its run; after a kill, the project's own are removed and nobody else's."""

import shutil
import signal

import pytest

SLEEP = """
import os, signal, time
signal.signal(signal.SIGINT, lambda *_: print("asked to stop"))
signal.signal(signal.SIGTERM, signal.SIG_IGN)
print("asleep")
time.sleep(1000)
"""
JOBS = """
jobs:
  test: {}
  quick: {executor: host, command: python -V, tier: nightly}
"""


def asleep(project):
    process = project.start("test")
    assert any(line == "asleep\n" for line in process.stdout)
    return process


def test_a_time_out_keeps_the_log_and_leaves_no_container(boxed):
    cell = boxed.script(SLEEP, "timeout: 1.5").test(expect=1).cell
    assert cell["status"] == "timeout"
    assert "asleep\nasked to stop\n" in boxed.read(cell["log"])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_container(boxed, containers, number):
    with asleep(boxed.script(SLEEP)) as process:
        assert len(containers(boxed)) == 1
        process.send_signal(number)
        assert process.wait(30) == 130
    assert not containers(boxed)


def test_after_a_kill_only_this_projects_strays_are_removed(new_boxed, containers, wait_until):
    mine, other = (new_boxed(name).script(SLEEP, JOBS) for name in ("mine", "other"))
    for project in (mine, other):
        with asleep(project) as process:
            if project is mine:
                mine.test("quick")
                assert [one["State"] for one in containers(mine)] == ["running"]  # a live run's is no stray
            process.kill()
    wait_until(lambda: [one["State"] for one in containers(mine)] == ["exited"])
    assert mine.test("quick").cell["cached"]
    assert (len(containers(mine)), len(containers(other))) == (0, 1)
    shutil.rmtree(other.root / ".noxrig")
    assert "Removed 1 stray container." in other.run("clean").out
