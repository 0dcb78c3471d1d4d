"""The worker's side: one session for each client, served by handlers added to Dask's worker."""

from __future__ import annotations

import asyncio
import pickle
import platform
import socket
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from tensorlet import errors, random
from tensorlet._version import __version__
from tensorlet.core.device_base import Attrs
from tensorlet.core.devices import CPU, LocalDevice
from tensorlet.core.op import REGISTRY, lookup
from tensorlet.core.shapes import TensorSpec
from tensorlet.core.state import scoped, thread
from tensorlet.core.tensor import Tensor
from tensorlet.distribute.cancellation import POLL, CancellableWork
from tensorlet.distribute.channel import explain, wait_on
from tensorlet.distribute.dataset_streams import Stream
from tensorlet.distribute.messages import Mailbox, Member, Membership, MessageKey, Peer
from tensorlet.distribute.optional_imports import load
from tensorlet.execution.calls import GraphFunction
from tensorlet.execution.context import EagerContext

# Threads start on demand. A request may wait for another, so none may have to queue behind those that wait.
_MAX_THREADS = 1024
# These never wait, and so skip the hop to a thread.
_IMMEDIATE = {"fetch", "put", "keep", "memory_info"}


class WorkerInfo(NamedTuple):
    machine: str
    python: str


def worker_info() -> WorkerInfo:
    return WorkerInfo(socket.gethostname(), ".".join(platform.python_version_tuple()[:2]))


class RemoteRef(NamedTuple):
    """The id of a tensor or function in a session, on this worker or a peer."""

    id: int
    peer: Peer | None = None


class Call(NamedTuple):
    """A request to run an op. Inputs are arrays or `RemoteRef`s; outputs get ids from `first_id`."""

    op_type: str
    inputs: Sequence[Any]
    attrs: Attrs
    functions: Mapping[str, RemoteRef]
    first_id: int
    membership: Membership | None
    rounds: int


async def call(pool: Any, peer: Peer, method: str, arguments: Sequence[Any], garbage: Sequence[int]) -> Any:
    pickled = load("distributed.protocol.serialize").ToPickle
    return await pool(peer.address).tensorlet_request(
        session=peer.session, method=method, arguments=pickled(arguments), garbage=garbage
    )


def outcome(reply: Mapping[str, Any]) -> Any:
    """Return what a session's method returned, or raise what it raised."""
    if reply["status"] == "OK":
        return reply["result"]
    _, error, trace = load("distributed.core").clean_exception(**reply)
    raise error.with_traceback(None if isinstance(error, errors.OpError) else trace)


class Session:
    """One client's state on this worker. Each public method handles a kind of request."""

    def __init__(self, worker: Any, peer: Peer) -> None:
        self._worker, self._peer, self._loop = worker, peer, asyncio.get_running_loop()
        self._device = LocalDevice(peer.name, np)
        self._home = EagerContext()
        self._home.register_device(self._device)
        self._objects: dict[int, Any] = {}
        self._streams = random._Streams(None)
        self._runs: set[CancellableWork] = set()
        self._threads = ThreadPoolExecutor(_MAX_THREADS, "tensorlet-session")

    async def serve(self, comm: Any, method: str, arguments: Sequence[Any]) -> Any:
        if method in _IMMEDIATE:
            return getattr(self, method)(*arguments)
        run = CancellableWork()

        def work() -> Any:
            try:
                with scoped(context=self._home, run=run):
                    return getattr(self, method)(*arguments)
            except (SystemExit, KeyboardInterrupt, StopIteration) as error:
                # A user's module may raise these, which would stop the worker's loop or never reach it.
                raise errors.UnknownError(f"the work on {self._peer.address} raised {error!r}") from None

        self._runs.add(run)
        future = self._loop.run_in_executor(self._threads, work)
        try:
            while not (await asyncio.wait([future], timeout=POLL))[0]:
                if comm.closed():
                    run.cancel("the caller stopped waiting")
            result = future.result()
        finally:
            self._runs.discard(run)
        if method == "execute" and comm.closed():
            self.release([arguments[0].first_id + i for i in range(len(result[0]))])
        return result

    def keep(self, id: int, function: bytes) -> None:
        self._objects[id] = pickle.loads(function)

    def release(self, ids: Sequence[int]) -> None:
        for id in ids:
            self._objects.pop(id, None)

    def fetch(self, id: int) -> Any:
        tensor = self._objects[id]
        return tensor._place.fetch(tensor)

    def execute(self, call: Call) -> tuple[list[TensorSpec], int]:
        """Return the outputs' specs, and how many rounds of collectives the component has been through."""
        inputs = [self._input(x) for x in call.inputs]
        attrs = {key: self._objects[x.id] if isinstance(x, RemoteRef) else x for key, x in call.attrs.items()}
        run = thread.state.run
        run.streams = self._streams
        run.member = call.membership and Member(call.membership, self._post, call.rounds)
        context = self._context_with(call.functions)
        with scoped(context=context, device=self._device):
            outputs = context.execute(lookup(call.op_type), inputs, attrs, None)
        self._objects.update(enumerate(outputs, call.first_id))
        return [y._spec for y in outputs], run.member.rounds if run.member else 0

    def _context_with(self, functions: Mapping[str, RemoteRef]) -> EagerContext:
        """Return a context with the client's registered functions as of one call."""
        if not functions:
            return self._home
        context = EagerContext()
        context._devices, context._containers = self._home._devices, self._home._containers
        context._functions = {name: GraphFunction(self._objects[x.id]) for name, x in functions.items()}
        return context

    def _input(self, value: Any) -> Tensor:
        if not isinstance(value, RemoteRef):
            return CPU.wrap(value)
        if value.peer:
            return CPU.wrap(self._post(value.peer, "fetch", value.id))
        return self._objects[value.id]  # type: ignore[no-any-return]

    def _post(self, peer: Peer | None, method: str, *arguments: Any) -> Any:
        if peer is None:
            raise errors.InvalidArgumentError("a collective must run on its own component's device")
        if peer == self._peer:
            return getattr(self, method)(*arguments)
        try:
            reply = wait_on(self._loop, call(self._worker.rpc, peer, method, arguments, ()))
        except OSError as error:
            raise explain(error, f"{peer.name} at {peer.address}") from None
        return outcome(reply)

    def put(self, message_key: MessageKey, message: Any) -> None:
        self._objects.setdefault(message_key.group, Mailbox()).put(message_key, message)

    def take(self, message_key: MessageKey) -> Any:
        return self._objects.setdefault(message_key.group, Mailbox()).take(message_key)

    def load_ops(self, op_types: Sequence[str]) -> None:
        if not REGISTRY.keys() >= set(op_types):
            import tensorlet.saved_model  # noqa: F401  It loads on first use, and declares an op.
        for op_type in op_types:
            lookup(op_type)

    def set_seed(self, seed: int | None) -> None:
        self._streams = random._Streams(seed)

    def reset_containers(self, names: Sequence[str] | None) -> None:
        self._home.reset_containers(names)

    def memory_info(self) -> dict[str, int]:
        return self._device.memory_info()

    def reset_memory_stats(self) -> None:
        self._device.reset_memory_stats()

    def open_stream(self, id: int, *serialized: Any) -> None:
        self._objects[id] = Stream(*serialized)

    def read_stream(self, id: int, start: int, count: int) -> Any:
        return self._objects[id].read(start, count)

    def close(self) -> None:
        for run in self._runs:
            run.cancel("the client has gone")
        # On a thread, since dropping a pipeline runs the user's clean-up code.
        self._threads.submit(self._objects.clear)
        self._threads.shutdown(wait=False)
        self._home.close()


class _Handlers:
    def __init__(self, worker: Any) -> None:
        self._worker = worker
        self.sessions: dict[str, Session] = {}
        self._watchers: set[asyncio.Future[None]] = set()

    def attach(self, comm: Any, peer: Sequence[str]) -> tuple[str, ...]:
        owner = Peer(*peer)
        self.sessions[owner.session] = Session(self._worker, owner)
        watcher = asyncio.ensure_future(self._close_after(comm, owner.session))
        self._watchers.add(watcher)
        watcher.add_done_callback(self._watchers.discard)
        return tuple(worker_info())

    async def _close_after(self, comm: Any, session: str) -> None:
        try:
            while not comm.closed():
                await asyncio.sleep(4 * POLL)
        finally:
            self.sessions.pop(session).close()

    def release(self, session: str, ids: Sequence[int]) -> None:
        self.sessions[session].release(ids)

    async def request(
        self, comm: Any, session: str, method: str, arguments: Sequence[Any], garbage: Sequence[int]
    ) -> Any:
        try:
            if session not in self.sessions:
                raise errors.UnavailableError(f"the worker at {self._worker.address} has lost this client")
            self.release(session, garbage)
            result = await self.sessions[session].serve(comm, method, arguments)
        except Exception as error:
            return load("distributed.core").error_message(error)
        return {"status": "OK", "result": load("distributed.protocol.serialize").ToPickle(result)}


def install(dask_worker: Any) -> str:
    """Add tensorlet's handlers to any Dask worker, once, and return tensorlet's version."""
    if "tensorlet" not in dask_worker.extensions:
        handlers = dask_worker.extensions["tensorlet"] = _Handlers(dask_worker)
        for name in ("attach", "release", "request"):
            dask_worker.handlers[f"tensorlet_{name}"] = getattr(handlers, name)
    return __version__
