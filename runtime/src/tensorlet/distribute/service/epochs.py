"""Fetches one epoch from the workers in ranges of elements, within the consumer's buffer."""

from __future__ import annotations

import heapq
import pickle
import sys
import threading
from collections.abc import Sequence
from typing import NamedTuple

from tensorlet import errors
from tensorlet.datasets.pipeline import Elements
from tensorlet.distribute.cancellation import POLL, check_cancelled
from tensorlet.distribute.dataset_streams import Chunk, SerializedDataset
from tensorlet.distribute.worker_connection import WorkerConnection

# A request grows until it takes this long or carries this much, which makes its own cost negligible.
_SECONDS_PER_REQUEST, _BYTES_PER_REQUEST = 0.1, 1 << 22
_STREAM = 0


class _Range(NamedTuple):
    start: int
    size: int


class Epoch:
    """One pass over a dataset. If `shared`, a failed worker's range is requested from another."""

    def __init__(
        self,
        links: Sequence[WorkerConnection],
        serialized: SerializedDataset,
        number: int,
        shared: bool,
        buffer: int,
    ) -> None:
        self._links, self._serialized, self._number, self._shared = links, serialized, number, shared
        self._room, self._largest = buffer, max(1, buffer // (2 * len(links)))
        self._change = threading.Condition()
        self._claimed = 0
        self._orphans: list[_Range] = []
        self._ready: dict[int, tuple[_Range, Chunk]] = {}
        self._working = len(links)
        self._end_seen = self._closed = False
        self._fault: BaseException | None = None
        self._readers = [
            threading.Thread(target=self._read_from, args=[index], name="tensorlet-reader", daemon=True)
            for index in range(len(links))
        ]

    def elements(self) -> Elements:
        try:
            for reader in self._readers:
                reader.start()
            yield from self._deliver()
        finally:
            # At exit the other threads are frozen, perhaps with the lock.
            if not sys.is_finalizing():
                self.close()

    def close(self) -> None:
        with self._change:
            self._closed = True
            self._change.notify_all()
        for link in self._links:
            link.close(errors.CancelledError("the iterator was closed"))
        if threading.current_thread() not in self._readers:
            for reader in filter(threading.Thread.is_alive, self._readers):
                reader.join()

    def _deliver(self) -> Elements:
        position = checksum = 0
        while found := self._next_ready(position):
            span, chunk = found
            if self._shared and chunk.checksums[0] != checksum:
                if chunk.fault:
                    raise pickle.loads(chunk.fault)
                raise errors.FailedPreconditionError(
                    "the workers cannot share this epoch: a generator, or a filter that each of them runs, "
                    f"gave them different elements before position {position}. Seed it, or sort what it lists"
                )
            yield from pickle.loads(chunk.elements)
            if chunk.fault:
                raise pickle.loads(chunk.fault)
            if self._shared and chunk.last:
                return
            position, checksum = position + span.size, chunk.checksums[1]
            with self._change:
                self._room += span.size
                self._change.notify_all()

    def _next_ready(self, position: int) -> tuple[_Range, Chunk] | None:
        with self._change:
            while not self._closed:
                key = position if self._shared else next(iter(self._ready), -1)
                if key in self._ready:
                    return self._ready.pop(key)
                if self._fault:
                    raise self._fault
                if not self._working:
                    return None
                check_cancelled()
                self._change.wait(POLL)
        raise errors.FailedPreconditionError("the cluster is closed")

    def _claim(self, size: int) -> _Range | None:
        with self._change:
            while not (self._closed or self._fault):
                if self._orphans:
                    return heapq.heappop(self._orphans)
                # A worker stays past the end, in case another dies before delivering its range.
                if self._room >= size and not self._end_seen:
                    self._room, self._claimed = self._room - size, self._claimed + size
                    return _Range(self._claimed - size, size)
                self._change.wait()
        return None

    def _read_from(self, index: int) -> None:
        link, span, fault = self._links[index], None, None
        # Workers that each give the whole dataset shuffle it differently.
        epoch = self._number if self._shared else self._number * len(self._links) + index
        position, size = 0, 1
        try:
            link.request("open_stream", _STREAM, self._serialized, epoch, self._shared)
            while span := self._claim(size):
                start = span.start if self._shared else position
                chunk: Chunk = link.request("read_stream", _STREAM, start, span.size)
                position, size = start + span.size, self._next_size(span.size, chunk)
                with self._change:
                    self._ready[span.start] = (span, chunk)
                    self._end_seen |= self._shared and chunk.last
                    self._change.notify_all()
                if chunk.last and not self._shared:
                    break
        except BaseException as error:
            fault = error
        self._leave(link, span, fault)

    def _next_size(self, size: int, chunk: Chunk) -> int:
        load = max(chunk.seconds / _SECONDS_PER_REQUEST, len(chunk.elements) / _BYTES_PER_REQUEST, 0.25)
        return max(1, min(self._largest, int(size / load)))

    def _leave(self, link: WorkerConnection, span: _Range | None, fault: BaseException | None) -> None:
        with self._change:
            self._working -= 1
            if fault and link.lost and self._shared:
                if span:
                    heapq.heappush(self._orphans, span)
                none_left = errors.UnavailableError(f"no worker is left to finish the epoch: {fault}")
                fault = None if self._working else none_left
            self._fault = self._fault or fault
            self._change.notify_all()
