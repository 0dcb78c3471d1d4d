"""`python -m noxrig.cluster.cell_process`: takes one cell through the usual pipeline, on a worker.

It reads the client's messages from its input, and appends its own to a file, so a slow client slows no test.
"""

import os
import queue
import shutil
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from noxrig import config
from noxrig.cache.store import Cache
from noxrig.cluster import checkout_copy, messages, worker_files
from noxrig.cluster.messages import Order
from noxrig.cluster.worker import EVENTS, RESULT_FILES
from noxrig.config import Cell
from noxrig.errors import INTERRUPTED, MachineError, RigError, from_os_error
from noxrig.machine.indexes import is_index_variable
from noxrig.project.projects import StaleMetadata
from noxrig.results import Result, failed_tests, outputs
from noxrig.run import killed_runs, passes, pipeline
from noxrig.run.passes import Key, Miss
from noxrig.system import archives, interrupts, state, storage
from noxrig.system.manifests import Manifest
from noxrig.system.version import build_id
from noxrig.workspace import Workspace


class _Client:
    """Stands for the client: as the run's observer, and as its store of passes."""

    def __init__(self, events: IO[bytes]) -> None:
        self.colour = self.is_shared = False
        self.to_remember: Key | None = None
        self.to_withdraw: Key | None = None
        self._events, self._guard = events, threading.Lock()
        self._received: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, message: object) -> None:
        with self._guard:
            self._events.write(messages.framed(message))
            self._events.flush()

    def receive(self) -> Any:
        if (message := self._received.get()) is None:
            raise KeyboardInterrupt
        return message

    def recall(self, keys: Sequence[Key], manifest: Manifest) -> Result | Miss:
        self.send(messages.Recall(keys))
        return Miss(*self.receive())

    def remember(self, key: Key, result: Result) -> None:
        self.to_remember = key

    def withdraw(self, key: Key) -> None:
        self.to_withdraw = key

    def phase(self, cell: Cell, name: str) -> None:
        self.send(messages.Phase(name))

    def output(self, cell: Cell, chunk: bytes) -> None:
        self.send(messages.Output(chunk))

    def _listen(self) -> None:
        try:
            version = messages.read(sys.stdin.buffer)
            self._received.put(version)
            # Another version's messages might not even be read.
            while version == build_id() and (message := messages.read(sys.stdin.buffer)) is not None:
                self._received.put(message)
        finally:
            interrupts.requested.set()
            self._received.put(None)


def _run(client: _Client, order: Order, result_files: Path) -> None:
    cell, listing = order.task.cell, worker_files.read_listing(order.listing)
    client.colour, client.is_shared = order.colour, order.shared_cache
    if not any(map(is_index_variable, os.environ)):
        os.environ.update(order.index_variables)
    project = storage.digest(order.root)[:16]
    os.environ["NOXRIG_CACHE_DIR"] = str(worker_files.folder("projects", project, "wheels"))
    with worker_files.copy_for(project, cell.id, listing["files"], listing["root"]) as root:
        os.chdir(root)
        client.send(messages.Started(str(root)))
        killed_runs.sweep(root)
        _receive_state(root.parents[listing["root"].count("/")] / checkout_copy.STATE, order, root)

        def attempt(assume_metadata: bool) -> Result:
            checkout = checkout_copy.CopiedCheckout(root, listing)
            variables = {**os.environ, **order.variables}
            workspace = Workspace(config.read(root), assume_metadata, checkout=checkout, variables=variables)
            run = pipeline.Run(workspace, cache, client, client, order.use_cache)
            return pipeline.run_cell(run, order.task)

        cache = Cache(root, order.use_cache)
        try:
            result = attempt(assume_metadata=True)
        except StaleMetadata:
            result = attempt(assume_metadata=False)
        archives.pack(result_files, _files_for_client(root, cell))
        client.send(messages.Finished(result, client.to_remember, client.to_withdraw))
        if cache.grew:
            cache.trim()


def _receive_state(sent: Path, order: Order, root: Path) -> None:
    """Puts what the client knows of the cell and its needs in place of what earlier runs left here."""
    cell = order.task.cell
    for path in (state.outputs(root), state.examples(root), state.results(root)):
        storage.remove(path)
    storage.remove(state.cell_folder(root, cell.id) / failed_tests.NAME)
    if sent.is_dir():
        shutil.copytree(sent, state.folder(root), dirs_exist_ok=True)
    outputs.rewrite(storage.listing(state.outputs(root)).values(), {order.root: str(root)})


def _files_for_client(root: Path, cell: Cell) -> Mapping[str, Path]:
    examples = storage.listing(state.examples(root, cell.id))
    failed = state.cell_folder(root, cell.id) / failed_tests.NAME
    files = passes.files_of(root, cell) | {f"examples/{name}": path for name, path in examples.items()}
    return files | ({failed.name: failed} if failed.exists() else {})


def _main() -> int:
    folder = Path.cwd()
    with (folder / EVENTS).open("ab") as events:
        client = _Client(events)
        try:
            with interrupts.deferred():
                if client.receive() != build_id():
                    print("noxrig was replaced after this worker started, so restart the worker")
                    return MachineError.status
                _run(client, client.receive(), folder / RESULT_FILES)
        except (KeyboardInterrupt, InterruptedError):
            return INTERRUPTED
        except (RigError, OSError) as error:
            client.send(error if isinstance(error, RigError) else from_os_error(error))
    return 0


if __name__ == "__main__":
    try:
        status = _main()
    except Exception:
        sys.excepthook(*sys.exc_info())
        status = 1
    sys.stdout.flush()
    os._exit(status)  # a thread is still reading the input, which would stop Python from ending cleanly
