"""Calls Dask's schedulers and workers from ordinary threads, and turns its failures into tensorlet's."""

from __future__ import annotations

import asyncio
import atexit
import concurrent.futures
import math
import os
import ssl
import threading
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from tensorlet import errors
from tensorlet.distribute.cancellation import POLL, check_cancelled
from tensorlet.distribute.optional_imports import load
from tensorlet.distribute.tenants import Credentials, Folder

DEFAULT_TIMEOUT = 20.0

_T = TypeVar("_T")


def wait_on(
    loop: asyncio.AbstractEventLoop, call: Coroutine[Any, Any, _T], check: Callable[[], None] = lambda: None
) -> _T:
    """Run a coroutine on another thread's event loop, and wait. Cancelling closes its connection."""
    try:
        check()
        future = asyncio.run_coroutine_threadsafe(call, loop)
    except BaseException:
        call.close()
        raise
    try:
        while not concurrent.futures.wait([future], POLL).done:
            check_cancelled()
            check()
        if future.cancelled():
            check()
            raise errors.CancelledError("the connection was closed")
        return future.result()
    finally:
        with suppress(RuntimeError):  # The loop has been closed.
            future.cancel()


async def with_timeout(call: Coroutine[Any, Any, _T], timeout: float) -> _T:
    """Await a call. Time counts in short waits, so a pause of this process is not blamed on the other."""
    task, left = asyncio.ensure_future(call), timeout
    try:
        while left > 0:
            began = time.monotonic()
            if (await asyncio.wait([task], timeout=POLL))[0]:
                return task.result()
            left -= min(time.monotonic() - began, 2 * POLL)
    finally:
        task.cancel()
    raise TimeoutError(f"no answer for {timeout:g} s")


def explain(fault: BaseException, who: str) -> errors.OpError:
    """Return the error for a connection that failed."""
    causes = [fault]
    while cause := causes[-1].__cause__:
        causes.append(cause)
    for cause in causes:
        if isinstance(cause, ssl.SSLCertVerificationError):
            expired = "expired" in cause.verify_message
            problem = "an expired certificate" if expired else "the certificate of another tenant"
            return errors.UnauthenticatedError(f"{who} has {problem} ({cause.verify_message})")
        if isinstance(cause, ssl.SSLError) and "ALERT" in (cause.reason or ""):
            return errors.UnauthenticatedError(f"{who} refused this client's certificate ({cause.reason})")
    last = causes[-1]
    closed = type(last).__name__.endswith("ClosedError")
    # Dask's own time-outs come with no message.
    detail = (
        "the connection closed" if closed else getattr(last, "strerror", None) or str(last) or "no answer"
    )
    return errors.UnavailableError(f"{who} is unavailable: {detail}")


def check_timeout(timeout: Any) -> float:
    if isinstance(timeout, bool) or not isinstance(timeout, int | float) or not 0 < timeout < math.inf:
        raise errors.InvalidArgumentError(f"timeout must be a positive number of seconds, not {timeout!r}")
    return timeout


class Channel:
    """An event loop on a thread of its own, with a pool of Dask's connections."""

    def __init__(self, credentials: Folder | None, timeout: float) -> None:
        self.credentials = None if credentials is None else Credentials(credentials)
        self.timeout = check_timeout(timeout)
        security = self.credentials and self.credentials._security()
        self._arguments = security.get_connection_args("client") if security else {}
        self.pool = load("distributed.core").ConnectionPool(connection_args=self._arguments, timeout=timeout)
        self._closed = False
        # Stops whatever threads use this channel.
        self.on_close: Callable[[], None] = lambda: None
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, name="tensorlet-dask", daemon=True)
        self._thread.start()
        self._owner = os.getpid()
        atexit.register(self.close)
        self.wait(self.pool.start())

    def wait(self, call: Coroutine[Any, Any, _T], check: Callable[[], None] = lambda: None) -> _T:
        def still_wanted() -> None:
            check()
            if os.getpid() != self._owner:
                raise errors.FailedPreconditionError(
                    "a forked process needs its own connection to the cluster"
                )
            if self._closed:
                raise errors.FailedPreconditionError("the connection to the cluster is closed")

        return wait_on(self.loop, call, still_wanted)

    async def connect(self, address: str, who: str, timeout: float) -> Any:
        """Open a connection outside the pool."""
        try:
            # Dask gives up first on a port that refuses, with the reason, but never on one that is mute.
            opening = load("distributed.comm").connect(address, timeout, **self._arguments)
            return await with_timeout(opening, timeout + 1)
        except OSError as fault:
            error = explain(fault, who)
            if isinstance(fault, load("distributed.comm").CommClosedError) and isinstance(
                error, errors.UnavailableError
            ):
                hint = (
                    "may refuse this certificate, or not use TLS"
                    if self.credentials
                    else "may need credentials"
                )
                error = type(error)(f"{error}. It {hint}")
            raise error from None

    async def _ask(self, address: str, op: str, **arguments: Any) -> Any:
        who = f"the scheduler at {address}"
        comm, send = await self.connect(address, who, self.timeout), load("distributed.core").send_recv
        try:
            identity = await with_timeout(send(comm, op="identity"), self.timeout)
            if "workers" not in identity:
                raise errors.InvalidArgumentError(f"{address} is a worker, and not a cluster's scheduler")
            if op == "identity":
                return identity
            # A dataset of any size may take any time, so a second connection shows that there is life.
            transfer = asyncio.ensure_future(getattr(self.pool(address), op)(**arguments))
            try:
                while not (await asyncio.wait([transfer], timeout=1))[0]:
                    await with_timeout(send(comm, op="identity"), self.timeout)
                return transfer.result()
            finally:
                transfer.cancel()
        except OSError as fault:
            raise explain(fault, who) from None
        finally:
            comm.abort()

    def ask_scheduler(self, address: str, op: str, **arguments: Any) -> Any:
        return self.wait(self._ask(address, op, **arguments))

    async def workers(self, scheduler: str) -> dict[str, Any]:
        """Return each worker's name by its address."""
        workers = (await self._ask(scheduler, "identity"))["workers"]
        return {address: worker["name"] for address, worker in workers.items()}

    def list_workers(self, scheduler: str) -> dict[str, Any]:
        return self.wait(self.workers(scheduler))

    def close(self) -> None:
        if self._closed or os.getpid() != self._owner:
            return
        self._closed = True
        atexit.unregister(self.close)
        self.on_close()
        stopping = asyncio.run_coroutine_threadsafe(self._stop(), self.loop)
        stopping.add_done_callback(lambda _: self.loop.call_soon_threadsafe(self.loop.stop))
        # The garbage collector may close a dropped iterator from the loop's own thread.
        if threading.current_thread() is not self._thread:
            self._thread.join()
            self.loop.close()

    async def _stop(self) -> None:
        # A graceful close would wait for a frozen worker to read what is still unsent.
        for comms in (*self.pool.occupied.values(), *self.pool.available.values()):
            for comm in list(comms):
                comm.abort()
        while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=POLL)
        await self.pool.close()
        await self.loop.shutdown_default_executor()

    def __enter__(self) -> Channel:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
