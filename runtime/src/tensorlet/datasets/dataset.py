"""`Dataset`, whose methods build an input pipeline."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from tensorlet import dtypes, errors, nest
from tensorlet.core.conversion import convert
from tensorlet.datasets import batching, sources, structure, threaded, transforms
from tensorlet.datasets.pipeline import AUTOTUNE, UNKNOWN_CARDINALITY, Elements, Stage


def _at_least(least: int, name: str, value: Any) -> int:
    number = operator.index(value)
    if number < least:
        raise errors.InvalidArgumentError(f"{name} must be {least} or more, not {number}")
    return number


def _count(value: Any) -> int | None:
    """A negative count means no limit."""
    return None if value is None or operator.index(value) < 0 else operator.index(value)


def _tuned(least: int, name: str, value: Any) -> int:
    return AUTOTUNE if value is None or operator.index(value) == AUTOTUNE else _at_least(least, name, value)


class Dataset(Stage):
    """A lazy sequence of elements. It can be iterated many times, and pickled.

    A list in an element is one tensor, and a tuple is spread over a function's parameters. A stage holds at
    most its buffer, its batch or its parallel calls. Threads end when their iterator ends, is closed or is
    dropped. Without a seed, `shuffle` draws one from `tl.random`. To find `element_spec`, a map's function is
    called on symbolic tensors. If it needs real values it gets the first element, and all its sizes count as
    unknown.

    >>> evens = tl.data.Dataset.range(10).filter(lambda x: x % 2 == 0).map(lambda x: x * x).batch(3)
    >>> [batch.tolist() for batch in evens.as_numpy_iterator()]
    [[0, 4, 16], [36, 64]]
    """

    def _elements(self) -> Elements:
        return self._source._elements()

    def __repr__(self) -> str:
        return f"<tl.data.Dataset: {type(self._source).__name__}>"

    @staticmethod
    def from_tensor_slices(tensors: Any, name: str | None = None) -> Dataset:
        """Yield the slices of tensors along their first axis."""
        return Dataset(sources.Slices(structure.normalize(tensors)))

    @staticmethod
    def from_tensors(tensors: Any, name: str | None = None) -> Dataset:
        """Yield one element."""
        return Dataset(sources.Single(structure.normalize(tensors)))

    @staticmethod
    def from_generator(
        generator: Callable[..., Any],
        output_types: Any = None,
        output_shapes: Any = None,
        args: Any = None,
        output_signature: Any = None,
        name: str | None = None,
    ) -> Dataset:
        """Yield what `generator(*args)` yields, checked against `output_signature`. Each pass calls it."""
        if not callable(generator):
            raise TypeError("from_generator takes a function that returns an iterable, not the iterable")
        signature = sources.signature_from(output_signature, output_types, output_shapes)
        return Dataset(sources.Generated(generator, tuple(map(convert, args or ())), signature))

    @staticmethod
    def range(*args: Any, output_type: Any = dtypes.int64, name: str | None = None) -> Dataset:
        """Yield the numbers of Python's `range(*args)`."""
        if not 1 <= len(args) <= 3:
            raise ValueError(f"range takes 1 to 3 numbers, not {len(args)}")
        if len(args) == 3 and not args[2]:
            raise errors.InvalidArgumentError("the step of a range must not be 0")
        return Dataset(sources.Range(range(*args), dtypes.as_dtype(output_type)))

    @staticmethod
    def zip(*args: Any, datasets: Any = None, name: str | None = None) -> Dataset:
        """Yield one element of each dataset, in their structure, until the shortest ends."""
        if bool(args) == (datasets is not None):
            raise TypeError("zip takes datasets either by position or as `datasets`")
        given = datasets if not args else args[0] if len(args) == 1 else args
        parts = nest.flatten(given)
        if not parts or not all(isinstance(part, Dataset) for part in parts):
            raise TypeError(f"zip takes datasets, in tuples or dictionaries, not {given!r}")
        return Dataset(sources.Zip(nest.map_structure(lambda part: part._source, given)))

    def map(
        self,
        map_func: Callable[..., Any],
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Apply a function to each element, on threads if asked; in order unless `deterministic=False`."""
        if num_parallel_calls is None:
            return Dataset(transforms.Map(self._source, map_func))
        calls = _tuned(1, "num_parallel_calls", num_parallel_calls)
        return Dataset(threaded.ParallelMap(self._source, map_func, calls, deterministic is not False))

    def filter(self, predicate: Callable[..., Any], name: str | None = None) -> Dataset:
        """Keep the elements for which `predicate` gives a true scalar."""
        return Dataset(transforms.Filter(self._source, predicate))

    def shuffle(
        self,
        buffer_size: Any,
        seed: Any = None,
        reshuffle_each_iteration: bool | None = True,
        name: str | None = None,
    ) -> Dataset:
        """Draw each element at random from the next `buffer_size`."""
        whole = operator.index(buffer_size) == UNKNOWN_CARDINALITY
        size = None if whole else _at_least(1, "buffer_size", buffer_size)
        return Dataset(transforms.Shuffle(self._source, size, seed, reshuffle_each_iteration is not False))

    def repeat(self, count: Any = None, name: str | None = None) -> Dataset:
        """Yield the elements `count` times, or without end."""
        return Dataset(transforms.Repeat(self._source, _count(count)))

    def take(self, count: Any, name: str | None = None) -> Dataset:
        """Yield the first `count` elements, or all for -1."""
        return Dataset(transforms.Window(self._source, 0, _count(count), 1))

    def skip(self, count: Any, name: str | None = None) -> Dataset:
        """Leave out the first `count` elements, or all for -1."""
        start = _count(count)
        return self.take(0) if start is None else Dataset(transforms.Window(self._source, start, None, 1))

    def shard(self, num_shards: Any, index: Any, name: str | None = None) -> Dataset:
        """Yield the elements whose position is `index`, modulo `num_shards`."""
        step, start = _at_least(1, "num_shards", num_shards), _at_least(0, "index", index)
        if start >= step:
            raise errors.InvalidArgumentError(f"index must be less than num_shards, {step}, not {start}")
        return Dataset(transforms.Window(self._source, start, None, step))

    def batch(
        self,
        batch_size: Any,
        drop_remainder: bool = False,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Stack consecutive elements that have one shape."""
        return Dataset(
            batching.Batch(self._source, _at_least(1, "batch_size", batch_size), bool(drop_remainder))
        )

    def padded_batch(
        self,
        batch_size: Any,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: bool = False,
        name: str | None = None,
    ) -> Dataset:
        """Stack consecutive elements, padded to `padded_shapes`, where None or -1 is the batch's longest."""
        size = _at_least(1, "batch_size", batch_size)
        return Dataset(
            batching.PaddedBatch(self._source, size, bool(drop_remainder), padded_shapes, padding_values)
        )

    def ragged_batch(
        self,
        batch_size: Any,
        drop_remainder: bool = False,
        row_splits_dtype: Any = dtypes.int64,
        name: str | None = None,
    ) -> Dataset:
        """Stack consecutive elements, as a `RaggedTensor` wherever `element_spec` has an unknown size."""
        size, splits = _at_least(1, "batch_size", batch_size), dtypes.as_dtype(row_splits_dtype)
        return Dataset(batching.RaggedBatch(self._source, size, bool(drop_remainder), splits))

    def sparse_batch(self, batch_size: Any, row_shape: Any, name: str | None = None) -> Dataset:
        """Stack consecutive tensors as a `SparseTensor` of shape `[n, *row_shape]`. Zeros are kept."""
        return Dataset(batching.SparseBatch(self._source, _at_least(1, "batch_size", batch_size), row_shape))

    def prefetch(self, buffer_size: Any, name: str | None = None) -> Dataset:
        """Prepare up to `buffer_size` elements ahead, on a thread."""
        size = _tuned(0, "buffer_size", buffer_size)
        return Dataset(threaded.Prefetch(self._source, size)) if size else self

    def apply(self, transformation_func: Callable[[Dataset], Dataset]) -> Dataset:
        """Return `transformation_func(self)`."""
        result = transformation_func(self)
        if not isinstance(result, Dataset):
            raise TypeError(f"a transformation must return a dataset, not {result!r}")
        return result
