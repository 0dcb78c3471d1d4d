"""Follows one try at a cell on a worker, and leaves its result as a local run would."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

from noxrig.cluster import checkout_copy, messages
from noxrig.cluster.connection import Connection, Lost
from noxrig.cluster.messages import Finished, Order
from noxrig.cluster.worker import BLOCK, RESULT_FILES
from noxrig.errors import INTERRUPTED, MachineError, RigError
from noxrig.results import Phase, Result, Status, failed_tests, history
from noxrig.run import cell_dump, last_pass, passes, pipeline
from noxrig.run.passes import Miss
from noxrig.system import archives, interrupts, state, storage
from noxrig.system.logs import Log, Rewriter
from noxrig.system.version import build_id


class RemoteCell:
    def __init__(
        self, run: pipeline.Run, task: pipeline.Task, connection: Connection, address: str, ticket: str
    ) -> None:
        self._run, self._task, self._cell, self._root = run, task, task.cell, run.workspace.root
        self._connection, self._address, self._ticket = connection, address, ticket
        self._results = state.results(self._root, self._cell.id)
        self._manifest = run.workspace.checkout.manifest(checkout_copy.scope_of(run.workspace, self._cell))
        self._remote_root = ""

    def call(self, method: str, *arguments: Any) -> Any:
        return self._connection.call(self._address, self._ticket, method, *arguments)

    def run(self, order: Order) -> Result:
        started, observer, cell = time.time(), self._run.observer, self._cell
        self.call("tell", messages.framed(build_id()) + messages.framed(order))
        with ExitStack() as stack:
            log = None
            for event in self._events():
                if isinstance(event, messages.Started):
                    self._remote_root = event.root
                elif isinstance(event, messages.Recall):
                    found = self._run.passes.recall(event.keys, self._manifest)
                    if not isinstance(found, Miss):
                        return self._recalled(found, started)
                    self.call("tell", messages.framed(found))
                elif isinstance(event, messages.Phase):
                    if event.name == "snapshot":
                        log = stack.enter_context(closing(self._new_log()))
                    observer.phase(cell, event.name)
                elif isinstance(event, messages.Output) and log:
                    log.write(event.chunk)
                elif isinstance(event, RigError):
                    raise event
                elif isinstance(event, Finished):
                    break
        return self._finished(event)

    def _events(self) -> Iterator[Any]:
        buffer, received = bytearray(), 0
        while True:
            data, status = self.call("events", received)
            if status is not None:
                if status == INTERRUPTED or status < 0:  # the worker is shutting down, or was out of memory
                    raise Lost
                said = self.call("printed").decode(errors="replace").strip().rpartition("\n")[2]
                raise MachineError(f"noxrig failed on the worker {self._address}: {said}")
            buffer += data
            received += len(data)
            found = messages.take(buffer)
            yield from found
            if len(data) < BLOCK and found and all(isinstance(each, messages.Output) for each in found):
                interrupts.sleep(0.05)  # or every dot of pytest's would be a request

    def _new_log(self) -> Log:
        """Output is written as it comes, so a stopped cell has a log. The worker's own replaces it."""
        passes.clear(self._results, state.outputs(self._root, self._cell.id))
        observer = self._run.observer
        log = Log(
            self._results / state.LOG, lambda chunk: observer.output(self._cell, chunk), observer.colour
        )
        log.replace({self._remote_root: str(self._root)})
        return log

    def _recalled(self, result: Result, started: float) -> Result:
        cell_dump.set_commit(self._results, self._run.workspace.checkout.head())
        phase = Phase("fingerprint", round(started, 3), round(time.time() - started, 3))
        images = result.fingerprint.images if result.fingerprint else {}
        return self._saved(replace(result, seconds=phase.seconds, phases=[phase], images=images))

    def _finished(self, finished: Finished) -> Result:
        result, local = finished.result, Rewriter({self._remote_root: str(self._root)}).text
        try:
            self._download()
        except Lost:
            if result.status not in (Status.FAILED, Status.TIMEOUT):  # a failure is not tried again
                raise
        if finished.remember:
            self._run.passes.remember(finished.remember, result)
        if finished.withdraw:
            self._run.passes.withdraw(finished.withdraw)
        failures = [
            replace(each, test=local(each.test), message=local(each.message)) for each in result.failures
        ]
        reason, hint = (text and local(text) for text in (result.reason, result.hint))
        return self._saved(replace(result, cell=self._cell, reason=reason, hint=hint, failures=failures))

    def _download(self) -> None:
        cell_folder = state.cell_folder(self._root, self._cell.id)
        folder, packed = storage.empty_folder(cell_folder / "restored"), cell_folder / RESULT_FILES
        try:
            with packed.open("wb") as file:
                while file.write(self.call("read", RESULT_FILES, file.tell())) == BLOCK:
                    pass
            archives.unpack(packed, folder, float("inf"))
        except archives.BadArchive as fault:
            raise MachineError(f"the result from the worker {self._address} {fault}") from None
        finally:
            packed.unlink(missing_ok=True)
        passes.place(folder, self._remote_root, self._root, self._cell)
        places = {"examples": state.examples(self._root, self._cell.id)}
        for name, target in {**places, failed_tests.NAME: cell_folder / failed_tests.NAME}.items():
            storage.remove(target)
            if (folder / name).exists():
                target.parent.mkdir(exist_ok=True)
                os.replace(folder / name, target)

    def _saved(self, result: Result) -> Result:
        result = passes.with_paths(result, self._root, self._results)
        if result.fingerprint and result.fingerprint.files == self._manifest.digest:
            given = self._run.workspace.checkout, self._manifest, self._task.locks, self._task.arguments
            last_pass.store(last_pass.Inputs(*given, "", self._root), result)
        history.save(self._root, result, self._manifest)
        return result
