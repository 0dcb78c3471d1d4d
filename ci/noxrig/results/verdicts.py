"""Judges a cell from how its commands ended and what their test runners reported."""

import os
import re
import signal
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from noxrig.config import Job
from noxrig.results import Status
from noxrig.results.runner_reports import Report, total
from noxrig.system.processes import Exit


@dataclass(frozen=True)
class Verdict:
    status: Status
    reason: str | None = None


def judge(
    job: Job, argv: Sequence[str], ended: Exit, reports: Sequence[Report], may_be_empty: bool = False
) -> Verdict:
    """Decides a cell's status. `argv` and `ended` are those of the last command that ran."""
    counts = total(reports)
    if ended.timed_out:
        return Verdict(Status.TIMEOUT, f"stopped after {job.timeout:g} s")
    if fault := ended.cause or next((report.fault for report in reports if report.fault), None):
        return Verdict(Status.FAILED, fault)
    if counts and (counts.failed or counts.errors):
        return Verdict(
            Status.FAILED, None if ended.status else "tests failed, though the command exited with 0"
        )
    if counts and not counts.passed and ended.status in (0, 5) and not may_be_empty:
        why = ": every test was skipped" if counts.skipped else ": none was found" if ended.status else ""
        return Verdict(Status.FAILED, f"no test ran{why}")
    if ended.status:
        return Verdict(Status.FAILED, f"`{os.path.basename(argv[0])}` {_ending(ended.status)}")
    if unfinished := [report.runner for report in reports if report.counts is None]:
        return Verdict(Status.FAILED, f"{unfinished[0]} ended before its session did")
    if job.junit and not any(report.runner == "junit" for report in reports):
        return Verdict(Status.FAILED, f"no JUnit file was written to {' or '.join(job.junit)}")
    if not counts and runs_pytest(argv):
        return Verdict(Status.FAILED, "no test ran")
    return Verdict(Status.PASSED)


def runs_pytest(argv: Sequence[str]) -> bool:
    return argv[0] in ("pytest", "py.test", "pytest.exe") or ("-m", "pytest") in pairwise(argv)


def _ending(status: int) -> str:
    if -status in signal.valid_signals():
        return f"was killed by {getattr(signal.Signals(-status), 'name', -status)}"
    # Windows reports a crash as such a status, and documents it in hexadecimal.
    return f"exited with {status:#x}" if status >= 1 << 31 else f"exited with {status}"


def ran_no_test(reports: Sequence[Report], output_end: bytes) -> str | None:
    """Why one command that exited with 0 fails all the same: unittest ran, and no test passed.

    The output serves where unittest could not report, as under `env -i` or in another environment.
    """
    if counts := total(report for report in reports if report.runner == "unittest"):
        if counts.passed or counts.failed or counts.errors:
            return None
        return "no test ran" + (": every test was skipped" if counts.skipped else "")
    summary = re.search(rb"(?m)^Ran (\d+) tests? in [\d.]+s\s+OK(?: \(skipped=(\d+)\))?\s*\Z", output_end)
    return "no test ran" if summary and int(summary[1]) <= int(summary[2] or 0) else None
