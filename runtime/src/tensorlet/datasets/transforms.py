"""The map, filter, take, skip, shard, repeat and shuffle stages."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorlet import dtypes, errors, nest, ops, random
from tensorlet.core.shapes import TensorSpec, describe
from tensorlet.datasets import structure
from tensorlet.datasets.pipeline import INFINITE_CARDINALITY, UNKNOWN_CARDINALITY, Elements, Pipeline, Stage
from tensorlet.execution.tracing import Trace


def _callable(function: Any) -> Any:
    if not callable(function):
        raise TypeError(f"expected a function, not {function!r}")
    return function


class Map(Stage):
    def __init__(self, source: Pipeline, function: Callable[..., Any]) -> None:
        super().__init__(source)
        self._function = _callable(function)

    def _apply(self, element: Any) -> Any:
        result = self._function(*structure.arguments(element))
        return structure.normalize(tuple(result) if isinstance(result, list) else result)

    def _elements(self) -> Elements:
        with self._source._stream() as elements:
            for element in elements:
                yield self._apply(element)

    def _has_ragged_rows(self) -> bool:
        return False

    def _describe(self) -> Any:
        given = structure.as_dense(self._source.element_spec)
        try:
            trace = Trace(lambda *xs: self._apply(nest.rebuild(given, iter(xs))), nest.flatten(given))
        except Exception:
            # Python that needs real values fails in any way at all. A true error comes again below.
            return self._describe_first()
        return structure.each(structure.spec_of, trace.structure)

    def _describe_first(self) -> Any:
        """Infer dtypes and ranks from the first element, and leave the sizes unknown."""

        def loosened(leaf: Any) -> Any:
            return structure.reshaped(structure.spec_of(leaf), [None] * len(leaf.shape))

        with self._source._stream() as elements:
            for element in elements:
                return structure.each(loosened, self._apply(element))
        raise ValueError("element_spec is unknown: the map's function cannot be traced, and has no input")


class Filter(Stage):
    def __init__(self, source: Pipeline, predicate: Callable[..., Any]) -> None:
        super().__init__(source)
        self._predicate = _callable(predicate)

    def _elements(self) -> Elements:
        with self._source._stream() as elements:
            for element in elements:
                keep = ops.convert_to_tensor(self._predicate(*structure.arguments(element)))
                if TensorSpec.from_tensor(keep) != _BOOL_SCALAR:
                    raise ValueError(f"a filter's predicate must give a bool scalar, not {describe(keep)}")
                if keep:
                    yield element

    def _length(self) -> int:
        return UNKNOWN_CARDINALITY


_BOOL_SCALAR = TensorSpec((), dtypes.bool)


class Window(Stage):
    """Every `step`th element from `start` to `stop`: take, skip and shard."""

    def __init__(self, source: Pipeline, start: int, stop: int | None, step: int) -> None:
        super().__init__(source)
        self._start, self._stop, self._step = start, stop, step

    def _elements(self) -> Elements:
        with self._source._stream() as elements:
            yield from itertools.islice(elements, self._start, self._stop, self._step)

    def _length(self) -> int:
        length = self._source._length()
        if self._stop is not None and (length == INFINITE_CARDINALITY or not self._stop):
            return self._stop
        return length if length < 0 else len(range(length)[self._start : self._stop : self._step])


class Repeat(Stage):
    def __init__(self, source: Pipeline, count: int | None) -> None:
        super().__init__(source)
        self._count = count

    def _elements(self) -> Elements:
        for _ in itertools.count() if self._count is None else range(self._count):
            empty = True
            with self._source._stream() as elements:
                for element in elements:
                    empty = False
                    yield element
            if empty and self._count is None:
                return

    def _length(self) -> int:
        length = self._source._length()
        if 0 in (length, self._count):
            return 0
        if self._count is None:
            return INFINITE_CARDINALITY
        return length if length < 0 else length * self._count


class Shuffle(Stage):
    def __init__(self, source: Pipeline, size: int | None, seed: Any, reshuffle: bool) -> None:
        super().__init__(source)
        if size is None and source._length() == INFINITE_CARDINALITY:
            raise errors.InvalidArgumentError("an endless dataset cannot be shuffled whole")
        # Settled now, so that copies of the pipeline in other processes agree on the order.
        drawn = random.uniform((), 0, 2**62, dtypes.int64) if seed is None else seed
        self._size, self._seed, self._reshuffle = size, operator.index(drawn) % 2**64, reshuffle
        self._passes = 0

    def _elements(self) -> Elements:
        random = np.random.default_rng([self._seed, self._passes])
        self._passes += self._reshuffle
        buffer: list[Any] = []

        def draw() -> Any:
            chosen = int(random.random() * len(buffer))
            buffer[chosen], buffer[-1] = buffer[-1], buffer[chosen]
            return buffer.pop()

        with self._source._stream() as elements:
            for element in elements:
                buffer.append(element)
                if len(buffer) == self._size:
                    yield draw()
        while buffer:
            yield draw()
