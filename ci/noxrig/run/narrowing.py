"""Plans how much of a cell to run, and remembers what later partial runs go by."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from noxrig.config import Job
from noxrig.results import Result, failed_tests, history
from noxrig.results.failed_tests import Failed
from noxrig.run.open_cell import OpenCell
from noxrig.run.plans import Plan, Request, record_path
from noxrig.system import state, storage

# The options by which pytest itself leaves out tests, going by its last run.
_PYTEST_NARROWS = re.compile(r"(?<!\S)--(lf|last-failed|(sw|stepwise)(-skip|-reset)?)(?![\w-])")
# The files of pytest's cache that name failed tests.
_FAILURES = ("lastfailed", "stepwise")


def pytest_narrows(words: Sequence[str]) -> bool:
    return bool(_PYTEST_NARROWS.search(" ".join(words)))


def own_options(job: Job, variables: Mapping[str, str]) -> list[str]:
    """The texts in which a job may give pytest options."""
    commands = (" ".join(argv) for argv in job.command)
    return [*(text for text in commands if "test" in text), variables.get("PYTEST_ADDOPTS", "")]


def plan(opened: OpenCell, request: Request, use_cache: bool) -> tuple[OpenCell, Plan]:
    if pytest_narrows([*own_options(opened.cell.job, opened.variables.passed), *opened.arguments]):
        return opened, Plan(partial=True, note="pytest chose the tests")
    known = failed_tests.load(opened.folder) if request.affected or request.failed else None
    failed = known or Failed({})
    if request.affected:
        from noxrig.run import affected_tests

        opened, found = affected_tests.plan(opened, failed, use_cache)
        if not found.partial and request.failed and failed.tests:
            return opened, _only_failed(failed)
        return opened, found
    record = opened.cell.job.cache and (request.record or record_path(opened).exists())
    if request.failed:
        if failed.otherwise or not (known or history.passed_last_time(opened.root, opened.cell.id)):
            note = "all tests: the last run named no failed test of pytest's"
            return opened, Plan(note=note, record=record)
        return opened, _only_failed(failed)
    # A cached pass would leave the cell without the record that was asked for.
    return opened, Plan(record=record, use_cache=not record or record_path(opened).exists())


def _only_failed(failed: Failed) -> Plan:
    note = "the tests that failed last time" if failed.tests else "no test failed last time"
    return Plan(partial=True, note=note, failed=failed.tests, nothing_to_run=not failed.tests)


def settings(opened: OpenCell, plan: Plan) -> dict[str, object]:
    """Empties the folder in which the cell's scripts leave notes, and returns what to tell them."""
    notes = storage.empty_folder(opened.folder / state.NOTES)
    found: dict[str, object] = {
        "notes": str(notes),
        "memory": str(opened.folder / state.PYTEST_MEMORY),
        "partial": plan.partial,
        "may_be_empty": plan.unaffected is not None or (bool(plan.failed) and not opened.arguments),
        "failed_before": (opened.folder / failed_tests.NAME).exists(),
    }
    if plan.failed is not None:
        storage.write_record(notes / "selection", {"failed": plan.failed, "unaffected": plan.unaffected})
        found["selection"] = str(notes / "selection")
    # A share runs the tests that failed in it, wherever they now belong.
    if (share := opened.cell.share) and (plan.failed is None or plan.unaffected is not None):
        split = {"share": share, "count": opened.cell.job.split, "assignment": opened.assignment}
        storage.write_record(notes / "split", {**split, "folder": str(opened.folder)})
        found.update(split=str(notes / "split"), may_be_empty=True)
    return found


def remember_failures(opened: OpenCell, plan: Plan, result: Result | None) -> None:
    """Updates the cell's failed tests. `result` is None for a run that was stopped."""
    folder, passed = opened.folder, bool(result and result.status.good)
    failed, ran = failed_tests.noted(folder / state.NOTES)
    storage.remove(folder / state.NOTES)
    if passed and not plan.partial and not opened.arguments:
        for name in (failed_tests.NAME, *(f"{state.PYTEST_MEMORY}/{own}" for own in _FAILURES)):
            storage.remove(folder / name)
        return
    before, arguments = failed_tests.load(folder) or Failed({}), opened.fingerprint.arguments
    tests = {key: name for key, name in before.tests.items() if key not in ran}
    if passed:
        # Such a run met every failure, so any that is left is of a test that has gone.
        met_all = not opened.arguments or set(before.arguments) <= {arguments}
        tests = {} if met_all and (plan.failed or not plan.partial) else tests
        otherwise = before.otherwise and (plan.partial or not met_all)
        failed_tests.save(folder, Failed(tests, otherwise, before.arguments if tests or otherwise else ()))
    elif result or failed:
        failed_tests.save(folder, Failed(tests | failed, not failed, sorted({*before.arguments, arguments})))
