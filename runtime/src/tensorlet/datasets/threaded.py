"""Parallel map and prefetch, on threads with bounded buffers."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from queue import SimpleQueue
from typing import Any

from tensorlet.core.state import scoped, thread
from tensorlet.datasets.pipeline import AUTOTUNE, Elements, Pipeline, Stage
from tensorlet.datasets.transforms import Map

_TUNED_PREFETCH = 4


class ParallelMap(Map):
    def __init__(self, source: Pipeline, function: Callable[..., Any], calls: int, ordered: bool) -> None:
        super().__init__(source, function)
        self._calls, self._ordered = calls, ordered

    def _elements(self) -> Elements:
        calls = os.cpu_count() or 1 if self._calls == AUTOTUNE else self._calls
        context = thread.state.context

        def run(element: Any) -> Any:
            with scoped(context=context):
                return self._apply(element)

        pool = ThreadPoolExecutor(calls, "tensorlet-map")
        try:
            yield from self._results(lambda element: pool.submit(run, element), calls)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _results(self, start: Callable[[Any], Future[Any]], calls: int) -> Elements:
        running: deque[Future[Any]] = deque()
        fault = None
        with self._source._stream() as elements:
            while True:
                try:
                    running.append(start(next(elements)))
                except StopIteration:
                    break
                except Exception as error:
                    fault = error  # It belongs after the elements that came before it.
                    break
                if len(running) == calls:
                    yield self._finish_one(running)
        while running:
            yield self._finish_one(running)
        if fault is not None:
            raise fault

    def _finish_one(self, running: deque[Future[Any]]) -> Any:
        chosen = running[0] if self._ordered else wait(running, return_when=FIRST_COMPLETED).done.pop()
        running.remove(chosen)
        return chosen.result()


class _Producer(threading.Thread):
    """Reads a dataset into `ready`, one element for each unit of `room`. An exception ends the stream."""

    def __init__(self, source: Pipeline, size: int) -> None:
        super().__init__(name="tensorlet-prefetch", daemon=True)
        self._source, self._tensorlet_context = source, thread.state.context
        self.ready: SimpleQueue[Any] = SimpleQueue()
        self.room = threading.Semaphore(size)
        self.wanted = True

    def run(self) -> None:
        try:
            with scoped(context=self._tensorlet_context), self._source._stream() as elements:
                while self.room.acquire() and self.wanted:
                    self.ready.put(next(elements))
        except BaseException as ending:
            self.ready.put(ending)


class Prefetch(Stage):
    def __init__(self, source: Pipeline, size: int) -> None:
        super().__init__(source)
        self._size = _TUNED_PREFETCH if size == AUTOTUNE else size

    def _elements(self) -> Elements:
        producer = _Producer(self._source, self._size)
        producer.start()
        try:
            while not isinstance(item := producer.ready.get(), StopIteration):
                if isinstance(item, BaseException):
                    raise item
                producer.room.release()
                yield item
        finally:
            producer.wanted = False
            producer.room.release()
