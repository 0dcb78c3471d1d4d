"""The base classes of the stages of a dataset, and the iterator that runs them."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing
from functools import cached_property
from typing import Any

from tensorlet import dtypes, errors
from tensorlet.core.conversion import convert
from tensorlet.core.state import scoped, thread
from tensorlet.core.tensor import Tensor
from tensorlet.datasets import structure

AUTOTUNE = -1
INFINITE_CARDINALITY = -1
UNKNOWN_CARDINALITY = -2

Elements = Generator[Any, None, None]


class Iterator:
    """One pass over a dataset. Its threads end when it does, or is closed or dropped."""

    def __init__(self, dataset: Pipeline, numpy: bool = False) -> None:
        self._dataset, self._numpy = dataset, numpy
        self._elements = dataset._elements()

    @property
    def element_spec(self) -> Any:
        return self._dataset.element_spec

    def __iter__(self) -> Iterator:
        return self

    def __next__(self) -> Any:
        state = thread.state
        if state.graph:
            raise errors.OperatorNotAllowedInGraphError(
                "a dataset cannot be read while a function is traced; loop over it outside the function"
            )
        if state.tapes or state.device:
            with scoped(tapes=(), device=None):
                element = next(self._elements)
        else:
            element = next(self._elements)
        return structure.each(_as_numpy, element) if self._numpy else element

    next = __next__

    def get_next(self) -> Any:
        """Return the next element, or raise `OutOfRangeError` at the end."""
        for element in self:
            return element
        raise errors.OutOfRangeError("the dataset has no more elements")

    def close(self) -> None:
        self._elements.close()


def _as_numpy(leaf: Any) -> Any:
    return leaf.numpy() if hasattr(leaf, "numpy") else leaf


class Pipeline:
    """A source of elements, or a stage together with the stages before it."""

    def _elements(self) -> Elements:
        raise NotImplementedError

    def _describe(self) -> Any:
        raise NotImplementedError

    def _length(self) -> int:
        return UNKNOWN_CARDINALITY

    def _has_ragged_rows(self) -> bool:
        """Return whether elements may be rows of a ragged tensor, which `batch` needs specs for."""
        return False

    def _stream(self) -> closing[Elements]:
        """Return the elements as a context manager, which closes the upstream stages on exit."""
        return closing(self._elements())

    @cached_property
    def element_spec(self) -> Any:
        """An element's structure, with a spec in the place of each tensor."""
        with scoped(graph=None, tapes=(), device=None):
            return self._describe()

    def cardinality(self) -> Tensor:
        """Return the number of elements, `INFINITE_CARDINALITY` or `UNKNOWN_CARDINALITY`, reading none."""
        return convert(self._length(), dtypes.int64)

    def __len__(self) -> int:
        length = self._length()
        if length < 0:
            kind = "infinite" if length == INFINITE_CARDINALITY else "unknown"
            raise TypeError(f"the dataset's length is {kind}")
        return length

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator:
        return Iterator(self)

    def as_numpy_iterator(self) -> Iterator:
        return Iterator(self, numpy=True)


class Stage(Pipeline):
    """A stage with one input. By default it has that input's specs and length."""

    def __init__(self, source: Pipeline) -> None:
        self._source = source

    def _describe(self) -> Any:
        return self._source.element_spec

    def _length(self) -> int:
        return self._source._length()

    def _has_ragged_rows(self) -> bool:
        return self._source._has_ragged_rows()
