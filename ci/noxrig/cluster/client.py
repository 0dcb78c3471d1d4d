"""Runs cells on a cluster: finds the workers for each, and tries again where one is lost."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress

from noxrig.cluster import checkout_copy, placement
from noxrig.cluster.connection import Connection, Lost
from noxrig.cluster.messages import Order
from noxrig.cluster.placement import Worker
from noxrig.cluster.remote_cell import RemoteCell
from noxrig.cluster.roster import Roster
from noxrig.cluster.uploads import Changed, Uploads
from noxrig.config import Cell
from noxrig.environments import variables
from noxrig.errors import MachineError, RigError, Unavailable, UsageError, from_os_error
from noxrig.machine.indexes import is_index_variable
from noxrig.results import Result, Status, history
from noxrig.run import passes, pipeline
from noxrig.system import interrupts, masking, memo, state, storage

# A cell is given up once this many tries have lost their worker.
MAX_TRIES = 25
# After the last worker for a cell is lost, it waits this long for a nanny or a batch system to start another.
REPLACEMENT_SECONDS = 20


@contextmanager
def connect(address: str) -> Iterator[DaskCluster]:
    with closing(Connection(address)) as connection:
        connection.open()
        yield DaskCluster(connection)


class DaskCluster:
    def __init__(self, connection: Connection) -> None:
        self.uploads = Uploads()
        self._connection = connection
        self.roster = Roster(connection, [])

    def survey(self, cells: Sequence[Cell], arguments: Sequence[str]) -> Mapping[str, Result]:
        self.roster, refused = Roster(self._connection, cells), {}
        deadline = time.monotonic() + REPLACEMENT_SECONDS
        for cell in cells:
            try:
                given = arguments if cell.job.args else ()
                self._able(cell, given, lambda: bool(self.roster.silent()) and time.monotonic() < deadline)
            except Unavailable as error:
                status = Status.SKIPPED if cell.job.optional else None
                refused[cell.id] = pipeline.from_error(cell, error, status)
        return refused

    def run_cell(self, run: pipeline.Run, task: pipeline.Task) -> Result:
        root, cell = run.workspace.root, task.cell
        with storage.file_lock(state.cell_lock(root, cell.id)):
            try:
                return self._until_done(run, task)
            except UsageError:
                raise
            except (RigError, OSError) as error:
                failure = error if isinstance(error, RigError) else from_os_error(error)
                result = pipeline.from_error(cell, failure)
                with suppress(OSError):
                    passes.clear(state.results(root, cell.id), state.outputs(root, cell.id))
                    history.save(root, result, None)
                return result

    def _until_done(self, run: pipeline.Run, task: pipeline.Task) -> Result:
        cell = task.cell
        for _ in range(MAX_TRIES):
            run.observer.phase(cell, "queued")
            try:
                listing = checkout_copy.listing_for(run.workspace, cell, task.needed)
                with self._placed(task) as (taker, ticket):
                    remote = RemoteCell(run, task, self._connection, taker.address, ticket)
                    self.uploads.send(listing, taker.storage, remote.call)
                    return remote.run(_order(run, task, listing.entry, taker))
            except Lost:
                run.observer.phase(cell, "lost its worker, and starts again")
            except Changed:
                memo.forget(run.workspace.checkout)
        hint = "look in the workers' logs, and for a program that keeps writing to the checkout"
        raise MachineError(f"{MAX_TRIES} tries were lost with their worker, or to edited files", hint)

    @contextmanager
    def _placed(self, task: pipeline.Task) -> Iterator[tuple[Worker, str]]:
        """Waits until Dask has given the cell a worker's thread, and holds that for the block."""
        while True:
            offered, ticket = self._replacements(task), f"noxrig-{os.urandom(12).hex()}"
            try:
                self._connection.submit(ticket, offered)
                while not (address := self._connection.taken_by(ticket, 0.2)):
                    # Dask knows the workers by address, so it has to be asked anew once there are others.
                    if self._replacements(task).keys() != offered.keys():
                        break
                if address:
                    try:
                        yield offered[address], ticket
                    except Lost:
                        self.roster.doubt(address)
                        raise
                    return
            finally:
                self._connection.cancel(ticket)

    def _replacements(self, task: pipeline.Task) -> dict[str, Worker]:
        """The workers for a cell that had some when the run began."""
        deadline = time.monotonic() + REPLACEMENT_SECONDS
        found = self._able(task.cell, task.arguments, lambda: time.monotonic() < deadline)
        return {each.address: each for each in found}

    def _able(self, cell: Cell, arguments: Sequence[str], may_wait: Callable[[], bool]) -> list[Worker]:
        passed = variables.asked_for(cell.job).items()
        secret = any(masking.is_secret(name, value) for name, value in (*passed, ("", " ".join(arguments))))
        while True:
            try:
                return placement.able(self.roster.present(), cell, secret)
            except Unavailable:
                if not may_wait():
                    raise
            interrupts.sleep(0.1)


def _order(run: pipeline.Run, task: pipeline.Task, listing: str, taker: Worker) -> Order:
    indexes = {name: value for name, value in os.environ.items() if is_index_variable(name)}
    if not taker.is_private and any(masking.is_secret(*pair) for pair in indexes.items()):
        indexes = {}
    return Order(
        task,
        str(run.workspace.root),
        listing,
        variables.asked_for(task.cell.job),
        indexes,
        run.use_cache,
        run.passes.is_shared,
        run.observer.colour,
    )
