"""Sparse tensors in coordinate format."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorlet import dtypes, errors, ops
from tensorlet.core.conversion import convert, host_tensor
from tensorlet.core.shapes import TensorShape
from tensorlet.core.tensor import Tensor

__all__ = ["SparseTensor", "SparseTensorSpec", "to_dense"]


@dataclass(frozen=True, init=False)
class SparseTensorSpec:
    """A sparse tensor's static shape and dtype."""

    shape: TensorShape
    dtype: dtypes.DType

    def __init__(self, shape: Any = None, dtype: Any = dtypes.float32) -> None:
        vars(self).update(shape=TensorShape(shape), dtype=dtypes.as_dtype(dtype))


class SparseTensor:
    """A tensor of `dense_shape` that has `values[i]` at `indices[i]`.

    >>> tl.sparse.to_dense(tl.SparseTensor([[0, 1]], [7], [2, 2])).numpy().tolist()
    [[0, 7], [0, 0]]
    """

    def __init__(self, indices: Any, values: Any, dense_shape: Any) -> None:
        self.indices = convert(indices, dtypes.int64)
        self.values = convert(values)
        self.dense_shape = convert(dense_shape, dtypes.int64)
        wanted = self.values.shape + self.dense_shape.shape
        if self.values.ndim != 1 or self.dense_shape.ndim != 1 or self.indices.shape != wanted:
            raise ValueError(
                f"indices of shape {self.indices.shape} do not fit values of shape {self.values.shape} "
                f"and a dense_shape of shape {self.dense_shape.shape}"
            )

    @property
    def dtype(self) -> dtypes.DType:
        return self.values.dtype

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self.dense_shape.numpy())

    def with_values(self, new_values: Any) -> SparseTensor:
        return SparseTensor(self.indices, new_values, self.dense_shape)

    def __repr__(self) -> str:
        parts = (self.indices, self.values, self.dense_shape)
        return "tl.SparseTensor({}, {}, {})".format(*(part.numpy().tolist() for part in parts))


def to_dense(sp_input: SparseTensor, default_value: Any = None) -> Tensor:
    """Convert a sparse tensor to a dense one, filled by default with zeros."""
    indices, values, sizes = map(np.asarray, (sp_input.indices, sp_input.values, sp_input.dense_shape))
    if ((indices < 0) | (indices >= sizes)).any():
        raise errors.InvalidArgumentError(f"a sparse tensor has an index outside its shape {sp_input.shape}")
    if len(np.unique(indices, axis=0)) != len(indices):
        raise errors.InvalidArgumentError("a sparse tensor has a repeated index")
    filler = (
        ops.zeros((), sp_input.dtype) if default_value is None else convert(default_value, sp_input.dtype)
    )
    dense = np.full(sizes, np.asarray(filler), values.dtype)
    dense[tuple(indices.T)] = values
    return host_tensor(dense)
