"""Ops that make tensors from shapes and scalars."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorlet import dtypes
from tensorlet.core import shapes
from tensorlet.core.conversion import convert, convert_to_same_dtype, index_tensor
from tensorlet.core.op import Op, each
from tensorlet.core.shapes import Dims
from tensorlet.core.state import executing_eagerly
from tensorlet.core.tensor import Operand, Tensor
from tensorlet.ops import ranges, shaping
from tensorlet.ops.broadcasting import reduce_sum
from tensorlet.ops.shaping import cast, convert_to_tensor, reshape, same_shape


def _filled(sizes: Any, value: Dims) -> Dims:
    if value not in ((), (1,), None):
        raise ValueError("the value must be a scalar")
    return shapes.from_sizes(sizes)


def _fill(xp: Any, sizes: Any, value: Any) -> Any:
    result = xp.empty(sizes, value.dtype)
    result[...] = value
    return result


FILL = Op(
    "Fill", "sT", _fill, _filled, each(None, lambda g, y, sizes, x: reshape(reduce_sum(g), shaping.shape(x)))
)


def fill(dims: Any, value: Any, name: str | None = None) -> Tensor:
    """Return a tensor whose elements are all `value`.

    >>> tl.fill([2], 7).numpy().tolist()
    [7, 7]
    """
    return FILL(dims, value, name=name)


def zeros(shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    """Return a tensor of zeros, or of empty strings.

    >>> tl.zeros([2]).numpy().tolist()
    [0.0, 0.0]
    """
    dtype = dtypes.as_dtype(dtype)
    return fill(shape, convert(b"" if dtype is dtypes.string else False, dtype), name)


def ones(shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    """Return a tensor of ones.

    >>> tl.ones([2], tl.int32).numpy().tolist()
    [1, 1]
    """
    return fill(shape, convert(True, dtypes.as_dtype(dtype)), name)


ZEROS_LIKE = Op(
    "ZerosLike",
    "T",
    lambda xp, x: xp.full(x.shape, b"" if x.dtype.kind == "O" else 0, x.dtype),
    same_shape,
    None,
)
ONES_LIKE = Op(
    "OnesLike",
    "T",
    lambda xp, x: xp.ones(x.shape, x.dtype),
    same_shape,
    None,
    types=dtypes.NUMBER | dtypes.BOOL,
)


def _like(op: Op, make: Any, x: Any, dtype: Any, name: str | None) -> Tensor:
    x = convert(x)
    # In a graph a constant can be folded, and lets `x` be pruned.
    if (dtype is not None and x.dtype != dtype) or (not executing_eagerly() and shapes.is_known(x._dims)):
        return make(shaping.shape(x), dtype or x.dtype, name)  # type: ignore[no-any-return]
    return op(x, name=name)


def zeros_like(input: Any, dtype: Any = None, name: str | None = None) -> Tensor:
    """Return zeros in the shape of a tensor.

    >>> tl.zeros_like([5, 6]).numpy().tolist()
    [0, 0]
    """
    return _like(ZEROS_LIKE, zeros, input, dtype, name)


def ones_like(input: Any, dtype: Any = None, name: str | None = None) -> Tensor:
    """Return ones in the shape of a tensor.

    >>> tl.ones_like([5, 6]).numpy().tolist()
    [1, 1]
    """
    return _like(ONES_LIKE, ones, input, dtype, name)


def eye(
    num_rows: Any, num_columns: Any = None, *, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    """Return the identity matrix.

    >>> tl.eye(2).numpy().tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    return one_hot(
        ranges.range(num_rows), num_rows if num_columns is None else num_columns, dtype=dtype, name=name
    )


def _one_hot_shape(indices: Dims, depth: Any, on: Dims, off: Dims, axis: int) -> Dims:
    if on or off or isinstance(depth, list) or (depth is not None and depth < 0):
        raise ValueError("the depth must be a scalar of 0 or more, and the on and off values scalars")
    if indices is None:
        return None
    at = shapes.axis_in(axis, len(indices) + 1)
    return (*indices[:at], depth, *indices[at:])


def _one_hot(xp: Any, indices: Any, depth: int, on: Any, off: Any, axis: int) -> Any:
    return xp.moveaxis(xp.where(indices[..., np.newaxis] == xp.arange(depth), on, off), -1, axis)


ONE_HOT = Op("OneHot", "ihTT", _one_hot, _one_hot_shape, None, attrs={"axis": -1})


def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    name: str | None = None,
) -> Tensor:
    """Return a one-hot encoding. An index outside `[0, depth)` gives a row of `off_value`.

    >>> tl.one_hot([1, 5], 2).numpy().tolist()
    [[0.0, 1.0], [0.0, 0.0]]
    """
    given = convert_to_same_dtype([value for value in (on_value, off_value) if value is not None])
    dtype = dtypes.as_dtype(dtype or (given[0].dtype if given else dtypes.float32))
    on = convert(True if on_value is None else on_value, dtype)
    off = convert(False if off_value is None else off_value, dtype)
    indices = index_tensor(indices)
    if indices.dtype.is_integer and indices.dtype.size == 1:
        indices = cast(indices, dtypes.int32)
    return ONE_HOT(indices, depth, on, off, axis=-1 if axis is None else axis, name=name)


def constant(value: Any, dtype: Any = None, shape: Any = None, name: str | None = None) -> Tensor:
    """Return a tensor that holds a copy of `value`, filled out or reshaped to `shape`.

    A NumPy array keeps its dtype, and a Python `complex` becomes `complex128`. A value that cannot take
    `dtype` is a `TypeError`, and a ragged list or None is a `ValueError`.

    >>> tl.constant([1, 2, 3])
    <tl.Tensor: shape=(3,), dtype=int32, numpy=array([1, 2, 3], dtype=int32)>
    >>> tl.constant(0.5, shape=[2]).numpy()
    array([0.5, 0.5], dtype=float32)
    """
    if isinstance(value, Operand) and dtype is not None and value.dtype != dtype:
        raise TypeError(
            f"expected a {dtypes.as_dtype(dtype).name} tensor, not {value.dtype.name}; use tl.cast"
        )
    tensor = convert_to_tensor(value, dtype)
    dims = shapes.as_dims(shape)
    if dims is None or dims == tensor._dims:
        return tensor
    if shapes.count(dims) == shapes.count(tensor._dims):
        return reshape(tensor, dims, name)
    if shapes.count(tensor._dims) == 1:
        return fill(dims, reshape(tensor, ()), name)
    raise TypeError(f"a value of shape {tensor.shape} cannot fill shape {dims}")
