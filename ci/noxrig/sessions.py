"""Makes each cell a nox session."""

from __future__ import annotations

import sys
from pathlib import Path

import nox

from noxrig import config
from noxrig.config.job import Tier
from noxrig.errors import RigError
from noxrig.locks.lock_set import Plan
from noxrig.run import selection
from noxrig.run.selection import Cell


def register(start: Path) -> None:
    try:
        found = selection.select(Plan(config.load(start), hopeful=True), selection.Selection())
    except RigError as error:
        print(_worded(error), file=sys.stderr)
        raise SystemExit(error.status) from None
    for cell in found:
        _register(start, cell)


def _register(start: Path, cell: Cell) -> None:
    job = cell.job

    def session(session: nox.Session) -> None:
        try:
            _run(session, Plan(config.load(start)), cell)
        except RigError as error:
            session.error(_worded(error))

    session.__doc__ = f"Run the {job.name} job on Python {cell.python}."
    tags = [job.name, job.device.value, job.tier.value]
    nox.session(name=cell.id, venv_backend="none", tags=tags, default=job.tier is Tier.PRESUBMIT)(session)


def _run(session: nox.Session, plan: Plan, cell: Cell) -> None:
    import time

    from noxrig.console import summary
    from noxrig.console.progress import Display
    from noxrig.results import model
    from noxrig.run import matrix

    started = time.monotonic()
    display = Display(plan.root, sys.stdout)
    chosen = selection.select(plan, selection.Selection([cell.id]))
    only_needed = frozenset(other.id for other in chosen) - {cell.id}
    outcomes = matrix.run(
        plan, chosen, matrix.Options(arguments=session.posargs, only_needed=only_needed), display
    )
    matrix.record(plan.root, outcomes, {})
    rerun = ["--", *session.posargs] if session.posargs else []
    display.note(
        summary.render(plan.root, outcomes, time.monotonic() - started, rerun, display.streams, sys.stdout)
    )
    own = next(result for result in outcomes if result.cell.id == cell.id)
    # nox counts a skip as success, so only a cell that its job lets be skipped may end in one.
    ran = [result for result in outcomes if result.status is not model.Status.SKIPPED]
    if model.exit_status(ran):
        session.error((own.reason or str(own.tests or own.status.value)).partition("\n")[0])
    if own.status is model.Status.SKIPPED:
        session.skip(own.reason)


def _worded(error: RigError) -> str:
    return f"error: {error.message}" + (f"\nhint: {error.hint}" if error.hint else "")
