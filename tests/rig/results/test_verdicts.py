"""How a cell is judged from its last command and its reports. No process is started."""

import pytest

from noxrig.config.cell import Cell
from noxrig.config.job import Job
from noxrig.machine.python_versions import Python
from noxrig.results import Counts, Result, Status, exit_status
from noxrig.results.runner_reports import Report
from noxrig.results.verdicts import judge
from noxrig.system.processes import Exit

JOB = Job("a", timeout=5)


@pytest.mark.parametrize(
    ("program", "ended", "sessions", "status", "reason"),
    [
        ("pytest", Exit(0), [Counts(1, skipped=9)], "passed", None),
        ("make", Exit(0), [], "passed", None),
        ("make", Exit(2), [], "failed", "`make` exited with 2"),
        ("make", Exit(-15), [], "failed", "`make` was killed by SIGTERM"),
        ("make", Exit(0xC0000005), [], "failed", "`make` exited with 0xc0000005"),
        ("pytest", Exit(1), [Counts(1, 1)], "failed", None),
        ("pytest", Exit(0), [], "failed", "no test ran"),
        ("pytest", Exit(5), [Counts()], "failed", "no test ran: none was found"),
        ("sh", Exit(0), [Counts(skipped=2)], "failed", "no test ran: every test was skipped"),
        (
            "sh",
            Exit(0),
            [Counts(errors=1), Counts(1)],
            "failed",
            "tests failed, though the command exited with 0",
        ),
        ("sh", Exit(0), [Counts(1), None], "failed", "pytest ended before its session did"),
        ("pytest", Exit(0, cause="out of memory"), [Counts(1)], "failed", "out of memory"),
        ("pytest", Exit(0, timed_out=True), [Counts(1)], "timeout", "stopped after 5 s"),
    ],
)
def test_a_cell_passes_only_if_its_command_and_its_tests_do(program, ended, sessions, status, reason):
    verdict = judge(JOB, [program], ended, [Report("pytest", counts) for counts in sessions])
    assert (verdict.status.value, verdict.reason) == (status, reason)


@pytest.mark.parametrize(
    ("statuses", "expected"),
    [("passed flaky skipped", 0), ("error timeout", 1), ("passed error", 3), ("skipped skipped", 3)],
)
def test_a_failure_outranks_an_error_in_the_exit_status(statuses, expected):
    assert exit_status([Result(Cell(JOB, Python(12)), Status(word)) for word in statuses.split()]) == expected
