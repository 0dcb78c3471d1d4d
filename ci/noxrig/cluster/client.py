"""Runs cells on a cluster: finds the workers for each, and tries again where one is lost."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress

from noxrig.cluster import checkout_copy, placement, worker
from noxrig.cluster.connection import Connection, Lost, is_private
from noxrig.cluster.messages import Order
from noxrig.cluster.placement import Worker
from noxrig.cluster.remote_cell import RemoteCell
from noxrig.cluster.uploads import Changed, Uploads
from noxrig.config import Cell, Device, ExecutorKind
from noxrig.environments import variables
from noxrig.errors import MachineError, RigError, Unavailable, UsageError, from_os_error
from noxrig.machine.indexes import is_index_variable
from noxrig.results import Result, Status, history
from noxrig.run import passes, pipeline
from noxrig.system import interrupts, masking, memo, state, storage
from noxrig.system.version import build_id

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
        self._guard = threading.Lock()
        self._workers: dict[str, Worker] = {}
        self._looked = float("-inf")
        self._questions: tuple[object, ...] = ()

    def survey(self, cells: Sequence[Cell], arguments: Sequence[str]) -> Mapping[str, Result]:
        self._questions = (
            sorted({str(cell.python) for cell in cells}),
            any(cell.job.executor is ExecutorKind.DOCKER for cell in cells),
            any(cell.job.device is Device.GPU for cell in cells),
        )
        refused = {}
        for cell in cells:
            try:
                self._able(cell, arguments if cell.job.args else ())
            except Unavailable as error:
                refused[cell.id] = pipeline.from_error(
                    cell, error, Status.SKIPPED if cell.job.optional else None
                )
        return refused

    def refused_workers(self) -> list[str]:
        """The addresses of those with another version of noxrig."""
        return [each.address for each in self._workers.values() if each.version != build_id()]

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
                self._looked = float("-inf")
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
                    if not self._replacements(task).keys() <= offered.keys():
                        break
                if address:
                    yield offered[address], ticket
                    return
            finally:
                self._connection.cancel(ticket)

    def _replacements(self, task: pipeline.Task) -> dict[str, Worker]:
        """The workers for a cell that had some when the run began."""
        deadline = time.monotonic() + REPLACEMENT_SECONDS
        while True:
            try:
                return {each.address: each for each in self._able(task.cell, task.arguments)}
            except Unavailable:
                if time.monotonic() > deadline:
                    raise
            interrupts.sleep(0.2)

    def _able(self, cell: Cell, arguments: Sequence[str]) -> list[Worker]:
        passed = variables.asked_for(cell.job).items()
        secret = any(masking.is_secret(name, value) for name, value in (*passed, ("", " ".join(arguments))))
        return placement.able(self._present(), cell, secret)

    def _present(self) -> list[Worker]:
        """The cluster's workers. The scheduler is asked twice a second at most, and each worker once."""
        with self._guard:
            if time.monotonic() - self._looked > 0.5:
                addresses = self._connection.workers()
                new = [address for address in addresses if address not in self._workers]
                for address, answer in self._connection.run(new, worker.describe, *self._questions).items():
                    private = is_private(address) and is_private(self._connection.address)
                    if isinstance(answer, dict) and answer.get("version") == build_id():
                        self._workers[address] = Worker(address, private, **answer)
                    elif not isinstance(answer, (OSError, TimeoutError)):  # those are asked again
                        version = answer.get("version", "") if isinstance(answer, dict) else ""
                        self._workers[address] = Worker(address, private, version)
                self._workers = {each: self._workers[each] for each in addresses if each in self._workers}
                self._looked = time.monotonic()
            return list(self._workers.values())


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
