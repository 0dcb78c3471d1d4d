"""The batching stages: dense, padded, ragged and sparse."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorlet import dtypes, errors, nest, ops
from tensorlet.core import shapes
from tensorlet.core.conversion import host_tensor
from tensorlet.core.shapes import Dims, TensorShape, TensorSpec
from tensorlet.core.tensor import Tensor
from tensorlet.datasets import structure
from tensorlet.datasets.pipeline import Elements, Pipeline, Stage
from tensorlet.ragged import RaggedTensor, RaggedTensorSpec, stack_rows
from tensorlet.sparse import SparseTensor, SparseTensorSpec


def _check_alike(leaves: Sequence[Any]) -> None:
    kinds = {(leaf.dtype.name, len(leaf.shape)) for leaf in leaves}
    if len(kinds) > 1:
        shown = " and ".join(f"{name} of rank {rank}" for name, rank in sorted(kinds))
        raise errors.InvalidArgumentError(f"cannot batch {shown}")


def _stack(*leaves: Any) -> Any:
    first = leaves[0]
    if isinstance(first, Tensor):
        for leaf in leaves:
            if leaf._dims != first._dims or leaf.dtype is not first.dtype:
                raise errors.InvalidArgumentError(
                    f"cannot batch {shapes.describe(first)} with {shapes.describe(leaf)}; "
                    "for shapes that vary, use padded_batch or ragged_batch"
                )
        return host_tensor(np.array([leaf.numpy() for leaf in leaves], first.dtype.as_numpy_dtype))
    _check_alike(leaves)
    if isinstance(first, RaggedTensor):
        widths = [None, *first.shape[1 : first.ragged_rank + 1]]
        return stack_rows(leaves, widths, first.row_splits.dtype)
    sizes = np.max([leaf.dense_shape.numpy() for leaf in leaves], 0)
    return _stack_sparse([(leaf.indices.numpy(), leaf.values.numpy()) for leaf in leaves], sizes)


def _stack_as(spec: Any, *leaves: Any) -> Any:
    if structure.is_ragged_row(spec):
        return stack_rows(leaves, [spec.shape[0]], spec.row_splits_dtype)
    return _stack(*leaves)


def _stack_sparse(rows: Sequence[tuple[Any, Any]], sizes: Any) -> SparseTensor:
    indices = [np.insert(places, 0, row, axis=1) for row, (places, _) in enumerate(rows)]
    values = np.concatenate([values for _, values in rows])
    return SparseTensor(np.concatenate(indices), host_tensor(values), [len(rows), *sizes])


class Batch(Stage):
    def __init__(self, source: Pipeline, size: int, drop_remainder: bool) -> None:
        super().__init__(source)
        self._size, self._drop_remainder = size, drop_remainder

    def _elements(self) -> Elements:
        with self._source._stream() as elements:
            while run := list(itertools.islice(elements, self._size)):
                if len(run) == self._size or not self._drop_remainder:
                    yield self._join(run)

    def _join(self, run: list[Any]) -> Any:
        if self._source._has_ragged_rows():
            return structure.each(_stack_as, self._source.element_spec, *run)
        return structure.each(_stack, *run)

    def _has_ragged_rows(self) -> bool:
        return False

    def _batched(self, shape: TensorShape) -> TensorShape:
        return TensorShape([self._size if self._drop_remainder else None]) + shape

    def _batched_spec(self, spec: Any) -> Any:
        return structure.reshaped(spec, self._batched(spec.shape), 1)

    def _describe(self) -> Any:
        return structure.each(self._batched_spec, self._source.element_spec)

    def _length(self) -> int:
        length = self._source._length()
        return (
            length if length < 0 else (length + (0 if self._drop_remainder else self._size - 1)) // self._size
        )


def _limits(shape: Any) -> Dims:
    """Convert a padded shape to dims. None and -1 mean the longest in the batch."""
    if shape is None or isinstance(shape, TensorShape):
        return shapes.as_dims(shape)
    sizes = [shape] if np.ndim(shape) == 0 else shape
    return shapes.as_dims([None if size is None or int(size) == -1 else size for size in sizes])


def _bounding_shape(leaves: Sequence[Any], limits: Dims) -> list[int]:
    """Return the shape that holds each leaf."""
    if not all(isinstance(leaf, Tensor) for leaf in leaves):
        raise TypeError("only dense tensors can be padded or made sparse")
    _check_alike(leaves)
    longest = [max(sizes) for sizes in zip(*[leaf._dims for leaf in leaves], strict=True)]
    if limits is None:
        return longest
    if len(limits) != len(longest):
        raise errors.InvalidArgumentError(f"a {shapes.describe(leaves[0])} cannot fill {shapes.show(limits)}")
    wanted = [size if limit is None else limit for size, limit in zip(longest, limits, strict=True)]
    if any(size > limit for size, limit in zip(longest, wanted, strict=True)):
        raise errors.DataLossError(
            f"an element of up to {shapes.show(longest)} overflows {shapes.show(limits)}"
        )
    return wanted


def _pad(first: Any, shape: Any, padding: Any, *rest: Any) -> Tensor:
    leaves = (first, *rest)
    sizes = _bounding_shape(leaves, _limits(shape))
    filler = (
        ops.zeros((), first.dtype) if padding is None else ops.convert_to_tensor(padding, None, first.dtype)
    )
    if filler.dtype is not first.dtype or filler.ndim:
        raise TypeError(f"a padding value must be a {first.dtype.name} scalar, not {shapes.describe(filler)}")
    batch: Any = np.full([len(leaves), *sizes], np.asarray(filler), first.dtype.as_numpy_dtype)
    for row, leaf in enumerate(leaves):
        batch[(row, *map(slice, leaf._dims))] = leaf.numpy()
    return host_tensor(batch)


def _for_each_leaf(model: Any, value: Any) -> Any:
    """Broadcast one value, or None, over a structure."""
    return value if nest.is_nested(value) else structure.each(lambda _: value, model)


class PaddedBatch(Batch):
    def __init__(self, source: Pipeline, size: int, drop_remainder: bool, shapes: Any, values: Any) -> None:
        super().__init__(source, size, drop_remainder)
        self._shapes, self._values = shapes, values

    def _join(self, run: list[Any]) -> Any:
        first, *rest = run
        settings = (_for_each_leaf(first, self._shapes), _for_each_leaf(first, self._values))
        return structure.each(_pad, first, *settings, *rest)

    def _describe(self) -> Any:
        def padded(spec: TensorSpec, shape: Any) -> TensorSpec:
            return TensorSpec(
                self._batched(TensorShape(spec._dims if shape is None else _limits(shape))), spec.dtype
            )

        given = structure.as_dense(self._source.element_spec)
        return structure.each(padded, given, _for_each_leaf(given, self._shapes))


def _split_axes(spec: Any) -> tuple[Any, ...]:
    """Return a dense spec's sizes up to its last unknown one: the axes that a ragged batch splits."""
    dims = (spec._dims or ()) if isinstance(spec, TensorSpec) else ()
    return dims[: max((axis + 1 for axis, size in enumerate(dims) if size is None), default=0)]


class RaggedBatch(Batch):
    def __init__(self, source: Pipeline, size: int, drop_remainder: bool, splits_dtype: dtypes.DType) -> None:
        super().__init__(source, size, drop_remainder)
        if splits_dtype.name not in dtypes.INDEX:
            raise ValueError(f"row_splits_dtype must be int32 or int64, not {splits_dtype.name}")
        self._splits_dtype = splits_dtype

    def _join(self, run: list[Any]) -> Any:
        return structure.each(self._join_leaves, self._source.element_spec, *run)

    def _join_leaves(self, spec: Any, *leaves: Any) -> Any:
        widths = _split_axes(spec)
        if not widths:
            return _stack_as(spec, *leaves)
        _check_alike(leaves)
        return stack_rows(leaves, widths, self._splits_dtype)

    def _batched_spec(self, spec: Any) -> Any:
        rank = len(_split_axes(spec))
        if not rank:
            return super()._batched_spec(spec)
        return RaggedTensorSpec(self._batched(spec.shape), spec.dtype, rank, self._splits_dtype)


class SparseBatch(Batch):
    def __init__(self, source: Pipeline, size: int, row_shape: Any) -> None:
        super().__init__(source, size, False)
        self._row_shape = _limits(row_shape)

    def _join(self, run: list[Any]) -> Any:
        sizes = _bounding_shape(run, self._row_shape)
        rows = [(np.argwhere(np.ones(leaf._dims, bool)), np.asarray(leaf).ravel()) for leaf in run]
        return _stack_sparse(rows, sizes)

    def _describe(self) -> Any:
        given = structure.as_dense(self._source.element_spec)
        if not isinstance(given, TensorSpec):
            raise TypeError(f"sparse_batch needs elements that are one dense tensor, not {given}")
        return SparseTensorSpec(self._batched(TensorShape(self._row_shape)), given.dtype)
