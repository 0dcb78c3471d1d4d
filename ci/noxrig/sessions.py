"""Makes each cell a nox session."""

import itertools
import os
import sys
from pathlib import Path

import nox

from noxrig import config
from noxrig.adoption.noxfile import clashes
from noxrig.config import Cell, Tier
from noxrig.errors import RigError
from noxrig.run import selection
from noxrig.system import private_key, streams
from noxrig.workspace import Workspace


def register(noxfile: Path) -> None:
    streams.prepare()
    start = noxfile.parent
    try:
        found = selection.select(
            Workspace(config.load(start), assume_metadata=True).projects, selection.Selection()
        )
    except RigError as error:
        print(error.for_user(), file=sys.stderr)
        raise SystemExit(error.status) from None
    # Only a session that runs all shares of a split job can check them together, so that is the default.
    found = list({each.id: each for cell in found for each in (cell.whole, cell)}.values())
    for warning in clashes(noxfile, found):
        print(warning, file=sys.stderr)
    for cell in found:
        _register(start, cell)


def _register(start: Path, cell: Cell) -> None:
    job = cell.job

    def session(session: nox.Session) -> None:
        try:
            with private_key.withheld():
                _run(session, Workspace(config.load(start)), cell)
        except RigError as error:
            session.error(error.for_user())

    session.__doc__ = job.description or f"Run the {job.name} job on Python {cell.python}."
    tags = [*dict.fromkeys([job.declared_name, job.name]), job.device.value, job.tier.value]
    default = job.tier is Tier.PRESUBMIT and not cell.share
    nox.session(name=cell.id, venv_backend="none", tags=[] if cell.share else tags, default=default)(session)


def _run(session: nox.Session, workspace: Workspace, cell: Cell) -> None:
    import time

    from noxrig import results
    from noxrig.console import summary
    from noxrig.console.progress import Display
    from noxrig.console.rerun import Typed
    from noxrig.run import matrix
    from noxrig.run.plans import Request

    started = time.monotonic()
    display = Display(workspace.root, sys.stdout)
    chosen = selection.select(workspace.projects, selection.Selection([cell.id]))
    asked = [other.id for other in chosen if cell.id in (other.id, other.whole.id)]
    display.follow(asked)
    only_needed = frozenset(other.id for other in chosen).difference(asked)
    request = Request(debugger=len(asked) == 1 and os.isatty(0) and os.isatty(2))
    options = matrix.Options(
        arguments=session.posargs, only_needed=only_needed, request=request, named=_named(cell)
    )
    outcomes = matrix.run(workspace, chosen, options, display)
    matrix.record(workspace.root, outcomes, {})
    typed = Typed([cell.id], [], session.posargs)
    display.note(
        summary.render(
            workspace.root, outcomes, time.monotonic() - started, typed, display.streamed, sys.stdout
        )
    )
    own = min((each for each in outcomes if each.cell.id in asked), key=lambda each: each.status.good)
    # nox counts a skip as success, so only a cell that its job lets be skipped may end in one.
    ran = [result for result in outcomes if result.status is not results.Status.SKIPPED]
    if results.exit_status(ran):
        session.error((own.reason or str(own.tests or own.status.value)).partition("\n")[0])
    if own.status is results.Status.SKIPPED:
        session.skip(own.reason)
    if own.is_allowed_failure:
        session.skip("it failed, which its job allows")


def _named(cell: Cell) -> frozenset[str]:
    """The cell's job, if nox's command line names the session or the job's tag."""
    typed = [word.rpartition("=")[2] for word in itertools.takewhile("--".__ne__, sys.argv)]
    typed += os.environ.get("NOXSESSION", "").split(",")
    return frozenset([cell.job.name] if {cell.id, cell.job.name, cell.job.declared_name} & {*typed} else [])
