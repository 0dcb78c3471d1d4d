"""Runs a job's commands in a prepared cell, and turns what they report into a result."""

import shlex
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Event

from noxrig.errors import ProjectError
from noxrig.machine.gpus import Gpu
from noxrig.results import Result, Status, outputs, runner_reports, verdicts
from noxrig.results.runner_reports import Report
from noxrig.results.shares import Share, Tally
from noxrig.run import command_globs, gpu_check, missing_imports
from noxrig.run.open_cell import OpenCell
from noxrig.system import logs, state, storage
from noxrig.system.logs import Log, Rewriter
from noxrig.system.processes import Command, Exit
from noxrig.workspace import runner_hooks
from noxrig_bot import mask_secrets


def run(
    opened: OpenCell,
    log: Log,
    gpu: Gpu | None,
    results: Path,
    out: Path,
    settings: Mapping[str, object],
    debugging: Event | None,
) -> Result:
    """Writes the cell's JUnit file to the folder `results`, and its outputs to the folder `out`.

    `settings` are for the scripts in the cell. `debugging` is set once a debugger there asks for input.
    """
    job, reports_folder = opened.cell.job, opened.folder / "reports"
    env = opened.command_variables(opened.environment())
    env.update(
        runner_hooks.pytest_variables(
            env, opened.snapshot, opened.manifest, reports_folder, log.colour, settings
        )
    )
    try:
        with opened.executor.session(gpu) as more:
            if gpu:
                log.line(gpu_check.confirm(opened, gpu, {**env, **more}))
            argv, ended, reports = _in_turn(opened, log, reports_folder, {**env, **more}, debugging)
    finally:
        storage.remove(reports_folder)  # its files are not masked
    mask = Rewriter(log.replacements).text
    if xml := runner_reports.as_junit(reports, mask):
        storage.write_atomically(results / state.JUNIT, xml)
    if job.outputs:
        outputs.collect(opened.top, job.outputs, storage.empty_folder(out), log.replacements)
    verdict = verdicts.judge(job, argv, ended, reports, bool(settings.get("may_be_empty")))
    failures = runner_reports.failures_of(reports, mask, opened.root, opened.root / job.cwd)
    result = Result(
        opened.cell,
        verdict.status,
        verdict.reason,
        missing_imports.hint(opened.workspace.projects, opened.cell, failures),
        tests=runner_reports.total(reports),
        failures=failures,
        by_pytest=any(report.runner == "pytest" for report in reports),
    )
    return _as_share(opened, result, reports, results) if settings.get("split") else result


def _as_share(opened: OpenCell, result: Result, reports: Sequence[Report], results: Path) -> Result:
    """Adds what one share of a split job collected and ran, and keeps its tests' durations."""
    collected = [key for report in reports for key in report.collected]
    ran = [pair for report in reports for pair in report.seconds.items()]
    if result.status.good and (not collected or any(report.runner == "unittest" for report in reports)):
        reason = (
            "unittest ran the same tests in every share" if collected else "pytest collected no test to split"
        )
        hint = f"only pytest's tests can be split, so give `{opened.cell.job.declared_name}` `split: 1`"
        return replace(result, status=Status.FAILED, reason=reason, hint=hint)
    log = logs.tail(results / state.LOG, 4000) if not (result.status.good or result.failures) else b""
    if b"fail-under" in log or b"Required test coverage" in log:
        result = replace(
            result, hint="a share runs only some tests, so check coverage in a job that needs them all"
        )
    if not opened.arguments:
        storage.write_record(results / state.DURATIONS, {"seconds": {k: round(s, 4) for k, s in ran}})
    return replace(result, share=Share(Tally.of(collected), Tally.of([key for key, _ in ran])))


def _in_turn(
    opened: OpenCell, log: Log, folder: Path, env: Mapping[str, str], debugging: Event | None
) -> tuple[Sequence[str], Exit, list[Report]]:
    """Stops at the first command that fails. Returns the last that ran, how it ended, and every report."""
    job, tree, started = opened.cell.job, opened.top, time.monotonic()
    found: list[Report] = []
    if not (steps := job.steps(opened.arguments)):
        hint = "give a command after `--`, or a default such as `{args:pytest}`"
        raise ProjectError("its command is only `{args}`, and there are none", hint)
    for typed, ignores_status in steps:
        argv = command_globs.expand(typed, opened.working_folder())
        resolved = opened.resolve(argv)
        log.line(f"$ {mask_secrets(shlex.join(argv))}")
        storage.empty_folder(folder)
        before = runner_reports.junit_files(tree, job.junit)
        left = job.timeout and job.timeout - (time.monotonic() - started)
        ended = opened.executor.run(
            Command(resolved, opened.working_folder(), env, left, debugging), log.write
        )
        log.flush()
        written = [
            runner_reports.read_junit(path, path.relative_to(tree).as_posix())
            for path, stamp in runner_reports.junit_files(tree, job.junit).items()
            if before.get(path) != stamp
        ]
        sessions = list(runner_reports.read_sessions(folder))
        found += runner_reports.preferring_junit(sessions, written)
        runs_tests = sessions or written or verdicts.runs_pytest(argv)
        if ignores_status and ended.status and not (runs_tests or ended.timed_out or ended.cause):
            log.line(f"noxrig: its exit status, {ended.status}, is ignored")
            ended = replace(ended, status=0)
        if not (ended.status or ended.cause):
            ended = replace(ended, cause=verdicts.ran_no_test(sessions, logs.tail(log.path, 1000)))
        if ended.status or ended.timed_out or ended.cause:
            break
    return argv, ended, found
