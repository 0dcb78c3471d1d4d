"""Tensors whose rows differ in length."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from tensorlet import dtypes, errors, ops
from tensorlet.core.conversion import convert, convert_with_hint, host_tensor
from tensorlet.core.shapes import TensorShape
from tensorlet.core.tensor import Tensor

__all__ = ["RaggedTensor", "RaggedTensorSpec", "constant"]


@dataclass(frozen=True, init=False)
class RaggedTensorSpec:
    """A ragged tensor's static shape and dtype, and how many of its axes are split into rows."""

    shape: TensorShape
    dtype: dtypes.DType
    ragged_rank: int
    row_splits_dtype: dtypes.DType

    def __init__(
        self,
        shape: Any = None,
        dtype: Any = dtypes.float32,
        ragged_rank: int | None = None,
        row_splits_dtype: Any = dtypes.int64,
    ) -> None:
        shape = TensorShape(shape)
        vars(self).update(
            shape=shape,
            dtype=dtypes.as_dtype(dtype),
            ragged_rank=len(shape) - 1 if ragged_rank is None else ragged_rank,
            row_splits_dtype=dtypes.as_dtype(row_splits_dtype),
        )


class RaggedTensor:
    """Row `i` is `values[row_splits[i]:row_splits[i + 1]]`. The values may be ragged too.

    >>> rows = tl.RaggedTensor.from_row_lengths([1, 2, 3], [2, 0, 1])
    >>> rows
    <tl.RaggedTensor [[1, 2], [], [3]]>
    >>> rows.to_tensor().numpy().tolist()
    [[1, 2], [0, 0], [3, 0]]
    """

    def __init__(self, values: Any, row_splits: Any, *, _width: int | None = None) -> None:
        self.values: Any = values if isinstance(values, RaggedTensor) else convert(values)
        self.row_splits = _partition(row_splits)
        self._width = _width
        splits = np.asarray(self.row_splits)
        if splits.ndim != 1 or self.row_splits.dtype.name not in dtypes.INDEX:
            raise ValueError("row_splits must be a vector of int32 or int64")
        if not splits.size or splits[0] or splits[-1] != len(self.values) or (np.diff(splits) < 0).any():
            raise errors.InvalidArgumentError(f"row_splits must rise from 0 to {len(self.values)}: {splits}")

    @classmethod
    def from_row_splits(cls, values: Any, row_splits: Any) -> RaggedTensor:
        return cls(values, row_splits)

    @classmethod
    def from_row_lengths(cls, values: Any, row_lengths: Any) -> RaggedTensor:
        return cls(values, splits_of(np.asarray(_partition(row_lengths))))

    @property
    def dtype(self) -> dtypes.DType:
        return self.flat_values.dtype

    @property
    def shape(self) -> TensorShape:
        return TensorShape([len(self), self._width, *self.values.shape[1:]])

    @property
    def flat_values(self) -> Tensor:
        return getattr(self.values, "flat_values", self.values)  # type: ignore[no-any-return]

    @property
    def nested_row_splits(self) -> tuple[Tensor, ...]:
        return (self.row_splits, *getattr(self.values, "nested_row_splits", ()))

    @property
    def ragged_rank(self) -> int:
        return len(self.nested_row_splits)

    def nrows(self) -> Tensor:
        return convert(len(self), self.row_splits.dtype)

    def row_lengths(self) -> Tensor:
        return self.row_splits[1:] - self.row_splits[:-1]

    def with_flat_values(self, new_values: Any) -> RaggedTensor:
        """Return a ragged tensor with the same row partitions and new values."""
        inner = self.values.with_flat_values(new_values) if self.ragged_rank > 1 else new_values
        return RaggedTensor(inner, self.row_splits, _width=self._width)

    def to_list(self) -> list[Any]:
        items = self.values.to_list() if self.ragged_rank > 1 else self.values.numpy().tolist()
        return [items[start:stop] for start, stop in pairwise(self.row_splits.numpy().tolist())]

    def numpy(self) -> Any:
        """Return an array of rows, which are objects unless all have one length."""
        items, splits = self.values.numpy(), self.row_splits.numpy()
        lengths = np.diff(splits)
        if (lengths == lengths[:1]).all():
            return items.reshape(len(self), lengths.max(initial=0), *items.shape[1:])
        return np.fromiter((items[start:stop] for start, stop in pairwise(splits)), object, len(self))

    def to_tensor(self, default_value: Any = None) -> Tensor:
        """Pad each row to the longest."""
        items = np.asarray(self.values.to_tensor(default_value) if self.ragged_rank > 1 else self.values)
        lengths = np.diff(self.row_splits.numpy())
        width = self._width or lengths.max(initial=0)
        filler = ops.zeros((), self.dtype) if default_value is None else convert(default_value, self.dtype)
        dense = np.full((len(self), width, *items.shape[1:]), np.asarray(filler), items.dtype)
        dense[np.arange(width) < lengths[:, None]] = items
        return host_tensor(dense)

    def __len__(self) -> int:
        return len(self.row_splits) - 1

    def __iter__(self) -> Iterator[Any]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        """Return a row, or a slice of rows."""
        splits = self.row_splits.numpy()
        if not isinstance(key, slice):
            row = range(len(self))[operator.index(key)]
            return self.values[int(splits[row]) : int(splits[row + 1])]
        start, stop, step = key.indices(len(self))
        if step != 1:
            raise ValueError("the rows of a ragged tensor cannot be sliced with a step")
        kept = splits[start : max(start, stop) + 1]
        return RaggedTensor(self.values[int(kept[0]) : int(kept[-1])], kept - kept[0], _width=self._width)

    def __repr__(self) -> str:
        return f"<tl.RaggedTensor {self.to_list()}>"


def _partition(numbers: Any) -> Tensor:
    """Convert row splits or lengths: Python numbers to int64, and arrays to their own dtype."""
    return convert(numbers) if hasattr(numbers, "dtype") else convert_with_hint(numbers, dtypes.int64)


def splits_of(lengths: Any) -> Any:
    return np.concatenate([np.zeros(1, lengths.dtype), np.cumsum(lengths, dtype=lengths.dtype)])


def stack_rows(rows: Sequence[Any], widths: Sequence[int | None], splits_dtype: dtypes.DType) -> Any:
    """Join dense or ragged rows on a new axis. Each of `widths` is a split axis, with its size if fixed."""
    if not widths:
        return host_tensor(np.stack([np.asarray(row) for row in rows]))
    parts = [row if isinstance(row, RaggedTensor) else np.asarray(row) for row in rows]
    levels = []
    for depth, width in enumerate(widths):
        lengths = [[len(part)] if depth == 0 else _inner_lengths(part) for part in parts]
        parts = [_merge_outer_axes(part) for part in parts] if depth else parts
        levels.append((splits_of(np.concatenate(lengths).astype(splits_dtype.as_numpy_dtype)), width))
    joined: Any = host_tensor(np.concatenate([np.asarray(part) for part in parts]))
    for splits, width in reversed(levels):
        joined = RaggedTensor(joined, splits, _width=width)
    return joined


def _inner_lengths(part: Any) -> Any:
    if isinstance(part, RaggedTensor):
        return np.diff(part.row_splits.numpy())
    return np.full(len(part), part.shape[1])


def _merge_outer_axes(part: Any) -> Any:
    if isinstance(part, RaggedTensor):
        return part.values
    rows, width, *rest = part.shape
    return np.asarray(part).reshape(rows * width, *rest)


def constant(pylist: Any, dtype: Any = None) -> Any:
    """Return nested lists as a ragged tensor, or a flat one as a tensor.

    >>> tl.ragged.constant([[1.0], [2.0, 3.0]]).shape
    TensorShape([2, None])
    """
    nested = [isinstance(row, list | tuple) or np.ndim(row) > 0 for row in pylist]
    if not any(nested):
        return ops.constant(pylist, dtype)
    if not all(nested):
        raise ValueError("all the values of a ragged tensor must lie at one depth")
    values = constant([item for row in pylist for item in row], dtype)
    return RaggedTensor.from_row_lengths(values, [len(row) for row in pylist])
