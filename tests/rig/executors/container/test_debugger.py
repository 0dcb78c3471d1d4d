"""A debugger at a terminal, on the host and in a container."""

import os
import select
import sys
import threading

import pytest

from noxrig.system import processes
from noxrig.system.processes import Command, Exit

TESTS = """
import sys, time
def test_stops():
    answer = 6
    assert not sys.__stdin__.read()
    breakpoint()
    assert answer == 7
"""


def at_terminal(project, wait_until, words, lines):
    """Types a line at each prompt. Returns the exit status and all that was shown."""
    ours, theirs = pytest.importorskip("pty").openpty()
    shown = bytearray()

    def has_shown(prompts):
        while select.select([ours], [], [], 0)[0]:
            shown.extend(os.read(ours, 1 << 16))
        return shown.count(b"(Pdb) ") >= prompts or process.poll() is not None

    with project.start("test", *words, **dict.fromkeys(("stdin", "stdout", "stderr"), theirs)) as process:
        try:
            for number, line in enumerate(lines, 1):
                wait_until(lambda number=number: has_shown(number))
                os.write(ours, f"{line}\n".encode())
            wait_until(lambda: has_shown(100))
            has_shown(100)
        finally:
            process.kill()
            os.close(ours), os.close(theirs)
    return process.returncode, shown.decode()


@pytest.mark.parametrize("kind", ["project", "boxed"])
def test_breakpoint_and_pdb_give_a_prompt_and_what_passes_there_is_not_cached(request, kind, wait_until):
    project = request.getfixturevalue(kind).write({"test_a.py": TESTS}).config("python: HERE")
    status, shown = at_terminal(project, wait_until, [], ["p answer * 7", "answer = 7", "c"])
    assert (status, "42" in shown) == (0, True), shown
    status, shown = at_terminal(project, wait_until, [], ["c"])
    assert (status, "assert 6 == 7" in shown) == (1, True), shown
    project.write({"test_a.py": TESTS.replace("breakpoint()", "")})
    status, shown = at_terminal(project, wait_until, ["--failed", "--", "--pdb"], ["p answer * 111", "q"])
    assert (status, "666" in shown) == (1, True), shown


def test_a_time_out_no_longer_holds_once_a_debugger_has_asked_for_input(tmp_path):
    command = Command(
        [sys.executable, "-c", "import time; time.sleep(0.2)"],
        tmp_path,
        os.environ,
        timeout=0,
        debugging=threading.Event(),
    )
    assert not command.has_time(0)
    command.debugging.set()
    assert processes.run(command, print) == Exit(0)


def test_pdb_is_refused_for_several_cells(project):
    done = project.script("", "jobs: {a: , b: }").run("test", "--", "--pdb", expect=2)
    assert f"noxrig test b-{project.python} -- --pdb" in done.err
