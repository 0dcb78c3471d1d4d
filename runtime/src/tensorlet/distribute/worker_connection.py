"""A client's connection to one worker. Heartbeats keep its session on the worker alive."""

from __future__ import annotations

import asyncio
import pickle
import uuid
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from tensorlet import errors
from tensorlet._version import __version__
from tensorlet.distribute import worker_session
from tensorlet.distribute.channel import Channel, explain, with_timeout
from tensorlet.distribute.messages import Peer
from tensorlet.distribute.optional_imports import load

_HEARTBEAT = 0.5


class WorkerConnection:
    def __init__(self, channel: Channel, name: str, address: str, timeout: float) -> None:
        self._channel, self.timeout = channel, timeout
        self.peer = Peer(name, address, uuid.uuid4().hex)
        self._who = f"{name} at {address}"
        # Ids that the worker may drop. Finalizers add to it from any thread, so it takes no lock.
        self.garbage: deque[int] = deque()
        # Those on their way, which every message repeats so that none overtakes them.
        self._releasing: set[int] = set()
        self.lost: errors.OpError | None = None
        self._heart: asyncio.Future[None] | None = None

    async def open(self) -> worker_session.WorkerInfo:
        comm = await self._channel.connect(self.peer.address, self._who, self.timeout)
        try:
            worker_info = await with_timeout(self._attach(comm), self.timeout)
        except BaseException as error:
            comm.abort()
            if isinstance(error, OSError):
                raise explain(error, self._who) from None
            raise
        self._heart = asyncio.ensure_future(self._beat(comm))
        self._heart.add_done_callback(lambda _: comm.abort())
        return worker_info

    async def _attach(self, comm: Any) -> worker_session.WorkerInfo:
        send = load("distributed.core").send_recv
        if "workers" in await send(comm, op="identity"):
            raise errors.InvalidArgumentError(
                f"{self._who} is a scheduler, not a worker; pass its address to tl.distribute.connect"
            )
        try:
            reply = await send(comm, op="run", function=pickle.dumps(worker_session.install))
        except ImportError as error:
            raise errors.FailedPreconditionError(f"{self._who} cannot load tensorlet: {error}") from None
        if reply.get("result") != __version__:
            raise errors.FailedPreconditionError(
                f"{self._who} has tensorlet {reply.get('result')}, but this client has {__version__}"
            )
        return worker_session.WorkerInfo(*await send(comm, op="tensorlet_attach", peer=tuple(self.peer)))

    async def _beat(self, comm: Any) -> None:
        send = load("distributed.core").send_recv
        try:
            while not self.lost:
                await asyncio.sleep(min(_HEARTBEAT, self.timeout))
                ids = self._collect()
                beat = send(comm, op="tensorlet_release", session=self.peer.session, ids=ids)
                await with_timeout(beat, self.timeout)
                self._releasing.difference_update(ids)
        except OSError as error:
            self.close(explain(error, self._who))

    def _collect(self) -> list[int]:
        self._releasing.update([self.garbage.popleft() for _ in range(len(self.garbage))])
        return list(self._releasing)

    def check(self) -> None:
        if self.lost:
            raise type(self.lost)(str(self.lost))

    def request(self, method: str, *arguments: Any, needs: Sequence[WorkerConnection] = ()) -> Any:
        """Call a method of the worker's session. Raise if this worker, or one in `needs`, is lost."""

        def check() -> None:
            for link in (self, *needs):
                link.check()

        async def call() -> Any:
            ids = self._collect()
            reply = await worker_session.call(self._channel.pool, self.peer, method, arguments, ids)
            self._releasing.difference_update(ids)
            return reply

        try:
            reply = self._channel.wait(call(), check)
        except OSError as error:
            self.close(explain(error, self._who))
            self.check()
            raise
        return worker_session.outcome(reply)

    def close(self, reason: errors.OpError) -> None:
        """End the session, and make `reason` the error of every later request."""
        self.lost = self.lost or reason
        if self._heart:
            with suppress(RuntimeError):  # The loop has been closed.
                self._channel.loop.call_soon_threadsafe(self._heart.cancel)


async def open_all(links: Sequence[WorkerConnection]) -> None:
    """Open every link, or raise the first failure."""
    openings = [asyncio.ensure_future(link.open()) for link in links]
    try:
        await asyncio.gather(*openings)
    finally:
        for opening in openings:
            opening.cancel()


async def open_reachable(
    channel: Channel, scheduler: str, links: Sequence[WorkerConnection]
) -> dict[WorkerConnection, worker_session.WorkerInfo]:
    """Open links to a scheduler's workers, and leave `lost` those that are dead or do not answer."""
    openings = {asyncio.ensure_future(link.open()): link for link in links}
    greetings = {}
    try:
        while openings:
            done, pending = await asyncio.wait(openings, timeout=_HEARTBEAT)
            for opening in done:
                link = openings.pop(opening)
                try:
                    greetings[link] = opening.result()
                except errors.UnavailableError as error:
                    link.close(error)
            # A worker that has just died is listed for a moment, and Dask would try its port to the end.
            listed = await channel.workers(scheduler) if pending else {}
            for opening in pending:
                if not opening.done() and openings[opening].peer.address not in listed:
                    opening.cancel()
                    link = openings.pop(opening)
                    link.close(errors.UnavailableError(f"{link._who} has left the cluster"))
    finally:
        for opening in openings:
            if not opening.cancel() and not opening.cancelled():
                opening.exception()  # Or asyncio would log it.
    return {link: greetings[link] for link in links if link in greetings}
