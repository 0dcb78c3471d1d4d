"""The functions that run inside a Dask worker: one describes it, and the others serve one try at a cell."""

import asyncio
import os
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from noxrig.cluster import worker_files
from noxrig.config import this_platform
from noxrig.errors import MachineError
from noxrig.machine.host import Machine
from noxrig.machine.python_versions import Python
from noxrig.system import logs, private_key, storage
from noxrig.system.version import build_id

# The topic of Dask's events under which a worker says that it has taken a ticket.
TOPIC = "noxrig"
# The most bytes that one call carries.
BLOCK = 4 << 20
# In a try's folder: what its process tells the client, its result's files, and what it printed.
EVENTS, RESULT_FILES, PRINTED = "events", "result.zip", "printed.txt"


async def describe(pythons: Sequence[str], engine: bool, gpu: bool) -> dict[str, Any]:
    """What this worker has. Only what the client asks about is looked for."""
    return await asyncio.to_thread(_describe, pythons, engine, gpu)


def _describe(pythons: Sequence[str], wants_engine: bool, wants_gpu: bool) -> dict[str, Any]:
    machine, engine, gpu = Machine(Path.cwd()), False, False
    with suppress(MachineError):
        gpu = wants_gpu and bool(machine.gpus())
    with suppress(MachineError):
        from noxrig.executors.container.engine import Engine

        engine = wants_engine and bool(Engine().api)
    return {
        "version": build_id(),
        "platform": this_platform(),
        "storage": f"{socket.gethostname()} {worker_files.folder()}",
        "pythons": [name for name in pythons if machine.interpreters.find(Python.parse(name))],
        "engine": engine,
        "gpu": gpu,
    }


class _Try:
    """A cell's process, and the calls by which a client drives it."""

    def __init__(self) -> None:
        self._folder = storage.empty_folder(worker_files.folder("runs", os.urandom(12).hex()))
        (self._folder / EVENTS).touch()
        # The client keeps the passes, so neither cache of the worker's own user has a say.
        withheld = (private_key.VARIABLE, "NOXRIG_SHARED_CACHE", "NOXRIG_CACHE_DIR")
        with (self._folder / PRINTED).open("wb") as printed:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "noxrig.cluster.cell_process"],
                cwd=self._folder,
                env={name: value for name, value in os.environ.items() if name not in withheld},
                stdin=subprocess.PIPE,
                stdout=printed,
                stderr=printed,
                start_new_session=True,
            )

    def missing(self, listing: str) -> list[str]:
        return worker_files.missing(listing)

    def receive(self, pieces: Sequence[tuple[str, bytes, bool]]) -> None:
        for piece in pieces:
            worker_files.receive(self._folder / "incoming", *piece)

    def tell(self, message: bytes) -> None:
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):  # its status will say why
            self._process.stdin.write(message)
            self._process.stdin.flush()

    def read(self, name: str, start: int) -> bytes:
        with (self._folder / name).open("rb") as file:
            file.seek(start)
            return file.read(BLOCK)

    def printed(self) -> bytes:
        return logs.tail(self._folder / PRINTED, 4000)

    async def events(self, start: int) -> tuple[bytes, int | None]:
        """Waits a while for more events. Returns them, or else the process's status if it has ended."""
        deadline = time.monotonic() + 5
        while True:
            status, data = self._process.poll(), self.read(EVENTS, start)
            if data or status is not None or time.monotonic() > deadline:
                return data, None if data else status
            await asyncio.sleep(0.02)

    def close(self) -> None:
        """The process stops its cell when its input ends, as it also does if this worker is killed."""
        assert self._process.stdin is not None
        with suppress(OSError):
            self._process.stdin.close()
        try:
            self._process.wait(30)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        storage.remove(self._folder)


_tries: dict[tuple[str, str], _Try] = {}


def serve(ticket: str) -> None:
    """The Dask task. It lasts until the client cancels it, which Dask does for a client that has gone."""
    from distributed import get_worker

    worker = get_worker()
    key = worker.get_current_task()
    _tries[worker.address, ticket] = own = _Try()
    try:
        worker.log_event(TOPIC, {"ticket": ticket, "address": worker.address})
        while (task := worker.state.tasks.get(key)) and task.state != "cancelled":
            if worker.status.name in ("closing", "closed", "failed"):
                break
            time.sleep(0.02)
    finally:
        del _tries[worker.address, ticket]
        own.close()
    worker_files.prune()


async def call(ticket: str, method: str, arguments: Sequence[Any], dask_worker: Any) -> tuple[str, Any]:
    """Calls a method of a try. It raises nothing, as Dask would log the arguments, secrets too."""
    own = _tries.get((dask_worker.address, ticket))
    try:
        if own is None:
            return "lost", None
        if method == "events":
            return "done", await own.events(*arguments)
        return "done", await asyncio.to_thread(getattr(own, method), *arguments)
    except Exception as error:
        return "failed" if (dask_worker.address, ticket) in _tries else "lost", str(error)
