"""The connection to a Dask scheduler, for use from many threads. Every wait can be interrupted."""

import asyncio
import concurrent.futures
import ipaddress
import logging
import threading
import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import urlsplit

from noxrig.cluster import worker
from noxrig.errors import MachineError, UsageError
from noxrig.system import interrupts
from noxrig_bot import mask_secrets

T = TypeVar("T")
CONNECT_SECONDS = 10
# The scheduler, or a worker, that takes longer than this to answer has been lost.
ANSWER_SECONDS = 60


class Lost(Exception):
    """A worker has gone, with the cell that it had."""


def is_private(address: str) -> bool:
    """Whether what is sent to this address is encrypted, or stays on one machine."""
    parts = urlsplit(address)
    with suppress(ValueError):
        if parts.scheme in ("tls", "wss") or parts.hostname == "localhost":
            return True
        return ipaddress.ip_address(parts.hostname or "").is_loopback
    return False


class Connection:
    def __init__(self, address: str) -> None:
        try:
            import dask.config
            import distributed  # noqa: F401
        except ImportError:
            raise MachineError("a cluster needs Dask", "install noxrig with its extra `cluster`") from None
        scheme = "" if "://" in address else f"{dask.config.get('distributed.comm.default-scheme')}://"
        self.address = scheme + address
        try:
            if not urlsplit(self.address).port:
                raise ValueError
        except ValueError:
            hint = "write it like tcp://scheduler:8786, or tls://scheduler:8786"
            raise UsageError(
                f"`{mask_secrets(address)}` is not the address of a Dask scheduler", hint
            ) from None
        self._loop = asyncio.new_event_loop()
        self._client: Any = None
        self._tasks: dict[str, Any] = {}
        self._taken: dict[str, concurrent.futures.Future[str]] = {}
        self._failure: MachineError | None = None
        self._asked: tuple[float, asyncio.Future[Mapping[str, int]]] | None = None

    def open(self) -> None:
        from distributed import Client

        async def connect() -> None:
            self._client = Client(
                self.address, asynchronous=True, timeout=CONNECT_SECONDS, set_as_default=False
            )
            await self._client
            self._client.subscribe_topic(worker.TOPIC, self._on_taken)

        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # each failure gets a message of ours
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        try:
            self._wait(connect, CONNECT_SECONDS + 5)
        except Exception as error:  # Dask has no class of its own for these
            said = mask_secrets(str(error.__cause__ or error).partition("\n")[0])[:300] or "it did not answer"
            hint = "check the address, and for TLS Dask's settings under `distributed.comm.tls`"
            raise MachineError(f"cannot reach the cluster at {self.address}: {said}", hint) from None

    def close(self) -> None:
        """The scheduler then cancels what is left."""
        if self._client is not None and not self._failure:

            async def close() -> None:
                await self._client.close()

            with suppress(Exception):
                asyncio.run_coroutine_threadsafe(close(), self._loop).result(2)

    def workers(self) -> Collection[str]:
        if self._failure is None:
            with suppress(Exception):
                return self._wait(self._addresses, 15)
            self._failure = MachineError(f"the cluster at {self.address} stopped answering")
        raise self._failure

    def ask(
        self, address: str, function: Callable[..., Any], *arguments: Any
    ) -> concurrent.futures.Future[Any]:
        """Starts a call on a worker. It ends in an OSError if the worker has gone, or does not answer."""

        async def ask() -> Any:
            request = asyncio.ensure_future(self._client.run(function, *arguments, workers=[address]))
            deadline = time.monotonic() + ANSWER_SECONDS
            try:
                # The scheduler would keep trying to connect to a worker that it knows to have gone.
                while not (await asyncio.wait([request], timeout=0.5))[0]:
                    if time.monotonic() > deadline or address not in await self._addresses():
                        raise ConnectionError
                return request.result()[address]
            finally:
                request.cancel()

        return asyncio.run_coroutine_threadsafe(ask(), self._loop)

    def call(self, address: str, ticket: str, method: str, *arguments: Any) -> Any:
        """Calls a method of the try that a worker has for this ticket."""
        try:
            answer = _result(self.ask(address, worker.call, ticket, method, arguments), ANSWER_SECONDS + 5)
        except Exception:
            raise Lost from None
        if answer[0] == "lost":
            raise Lost
        if answer[0] == "failed":
            raise MachineError(f"the worker {address} failed: {answer[1]}")
        return answer[1]

    def submit(self, ticket: str, addresses: Collection[str]) -> None:
        """Asks Dask to give the ticket to one of these workers."""

        async def submit() -> None:
            self._tasks[ticket] = self._client.submit(
                worker.serve, ticket, key=ticket, workers=list(addresses)
            )

        self._taken[ticket] = concurrent.futures.Future()
        try:
            self._wait(submit, ANSWER_SECONDS)
        except Exception:
            raise Lost from None

    def taken_by(self, ticket: str, seconds: float) -> str | None:
        """Waits a while for a worker to take the ticket, and returns its address."""
        with suppress(concurrent.futures.TimeoutError):
            return self._taken[ticket].result(seconds)
        interrupts.check()
        if (task := self._tasks[ticket]).status not in ("error", "cancelled", "finished"):
            return None
        error = self._wait(task.exception, ANSWER_SECONDS) if task.status == "error" else None
        if error is None or type(error).__name__ == "KilledWorker":
            raise Lost
        hint = "install the same noxrig on the scheduler and on every worker"
        raise MachineError(f"the cluster could not start a cell: {error.__cause__ or error}", hint)

    def cancel(self, ticket: str) -> None:
        """Dask cancels a task that no client holds any more."""
        self._taken.pop(ticket, None)
        self._loop.call_soon_threadsafe(lambda: (task := self._tasks.pop(ticket, None)) and task.release())

    async def _addresses(self) -> Collection[str]:
        """The workers. The scheduler is asked for them five times a second at most."""
        if self._asked is None or (self._asked[1].done() and time.monotonic() - self._asked[0] > 0.2):
            self._asked = time.monotonic(), asyncio.ensure_future(self._client.nthreads())
        return list(await asyncio.shield(self._asked[1]))

    def _on_taken(self, event: tuple[float, Mapping[str, str]]) -> None:
        taken = self._taken.get(event[1].get("ticket", ""))
        if taken and not taken.done():
            taken.set_result(event[1]["address"])

    def _wait(self, start: Callable[[], Awaitable[T]], seconds: float) -> T:
        async def body() -> T:
            return await start()

        return _result(asyncio.run_coroutine_threadsafe(body(), self._loop), seconds)


def _result(future: concurrent.futures.Future[T], seconds: float) -> T:
    deadline = time.monotonic() + seconds
    try:
        while not concurrent.futures.wait([future], 0.1).done:
            interrupts.check()
            if time.monotonic() > deadline:
                raise TimeoutError
        return future.result()
    finally:
        future.cancel()
