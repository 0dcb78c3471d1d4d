"""Serializes datasets, and reads ranges of their elements on a worker."""

from __future__ import annotations

import itertools
import pickle
import sys
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from tensorlet import errors
from tensorlet.datasets.dataset import Dataset
from tensorlet.datasets.pipeline import Pipeline
from tensorlet.distribute import dataset_splitting
from tensorlet.distribute.cancellation import check_cancelled
from tensorlet.distribute.optional_imports import load


class SerializedDataset(NamedTuple):
    """A pickled pipeline, split into the workers' part and the consumer's."""

    head: bytes
    tail: bytes
    length: int

    @classmethod
    def of(cls, dataset: Dataset) -> SerializedDataset:
        if not isinstance(dataset, Dataset):
            raise TypeError(f"the data service takes a tl.data.Dataset, not {dataset!r}")
        head, tail = map(_pickled, dataset_splitting.split(dataset._source))
        return cls(head, tail, dataset._length())

    def whole(self) -> Pipeline:
        return dataset_splitting.rejoin(pickle.loads(self.head), pickle.loads(self.tail))


def _pickled(value: Any) -> bytes:
    try:
        return bytes(load("cloudpickle").dumps(value))
    except (TypeError, pickle.PicklingError) as fault:
        raise errors.InvalidArgumentError(
            f"cannot send the dataset: {fault}. Open files and make locks inside its functions"
        ) from None


class Chunk(NamedTuple):
    """A range of elements. The `last` one may carry a pickled exception in `fault`."""

    elements: bytes
    last: bool
    fault: bytes | None
    checksums: tuple[int, int]
    seconds: float


class Stream:
    """A worker's iterator over a dataset. It produces elements on request, and buffers none."""

    def __init__(self, serialized: SerializedDataset, epoch: int, shared: bool) -> None:
        self._serialized, self._epoch, self._shared = serialized, epoch, shared
        self._restart()

    def _restart(self) -> None:
        self._position = 0
        self._lazy: dataset_splitting.LazyElements | None = None
        self._items: Iterator[Any]
        if self._shared:
            head = dataset_splitting.reshuffled(pickle.loads(self._serialized.head), self._epoch)
            self._lazy = dataset_splitting.LazyElements(head)
            self._items = self._lazy.dataset._elements()
        else:
            self._items = dataset_splitting.reshuffled(self._serialized.whole(), self._epoch)._elements()

    def _checksum(self) -> int:
        return self._lazy.checksum if self._lazy else 0

    def _advance(self, end: int) -> Iterator[Any]:
        for item in itertools.islice(self._items, end - self._position):
            check_cancelled()
            self._position += 1
            yield item

    def read(self, start: int, count: int) -> Chunk:
        if start < self._position:
            self._restart()  # It is taking over from a worker that died.
        elements, fault, before, began = [], None, self._checksum(), time.perf_counter()
        try:
            for _ in self._advance(start):
                pass
            before, began = self._checksum(), time.perf_counter()
            for item in self._advance(start + count):
                element = item() if self._shared else item
                if element is not dataset_splitting.DROPPED:
                    elements.append(element)
        except BaseException as error:  # A map's `sys.exit` is for its consumer, and not the worker.
            fault = load("distributed.core").error_message(error)["exception"].data
        last = fault is not None or self._position < start + count
        if last:
            self._position = sys.maxsize  # The pass is spent, so any further read starts again.
        return Chunk(_pickled(elements), last, fault, (before, self._checksum()), time.perf_counter() - began)
