"""Reductions along axes."""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np

from tensorlet import dtypes
from tensorlet.core import shapes
from tensorlet.core.conversion import checked_axis, convert
from tensorlet.core.op import Op
from tensorlet.core.tensor import Tensor
from tensorlet.dtypes import BOOL, NUMBER, REAL
from tensorlet.ops.arithmetic import maximum
from tensorlet.ops.broadcasting import (
    apply_reduction,
    axis_tuple,
    broadcast_to,
    declare_reduction,
    half_in_float32,
    reduce_sum,
    reduced_shape,
)
from tensorlet.ops.logic import equal, where
from tensorlet.ops.shaping import cast, shape, size
from tensorlet.ops.unary import conj


def _mean(xp: Any, x: Any, axis: Any, keep_dims: bool) -> Any:
    axes = axis_tuple(axis)
    count = prod([x.shape[one] for one in axes])
    if x.dtype.kind not in "iu":
        return x.sum(axes, keepdims=keep_dims) / count
    total = x.sum(axes, x.dtype.kind + "8", keepdims=keep_dims)
    count = max(count, 1)
    return ((total - xp.fmod(total, count)) // count).astype(x.dtype)


def _mean_gradient(g: Tensor, y: Tensor, x: Tensor, axis: Tensor) -> Tensor:
    before, after = shapes.count(x._dims), shapes.count(y._dims)
    if before is None or after is None:
        count = cast(size(x, dtypes.int64) // maximum(size(y, dtypes.int64), 1), g.dtype)
    else:
        count = convert(float(before // max(after, 1)), g.dtype)
    return broadcast_to(g / count, shape(x))


MEAN = declare_reduction("Mean", NUMBER, half_in_float32(_mean), _mean_gradient)


def reduce_mean(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """Return the mean along some axes, or all. That of integers is rounded towards zero.

    >>> tl.reduce_mean([[1, 2], [3, 4]], axis=1).numpy().tolist()
    [1, 3]
    """
    return apply_reduction(MEAN, input_tensor, axis, keepdims, name)


def _product_gradient(g: Tensor, y: Tensor, x: Tensor, axis: Tensor) -> Tensor:
    # The product of the other elements, with no division by a zero among them.
    is_zero = x == 0
    divisor, zero = where(is_zero, 1, x), cast(is_zero, dtypes.int32)
    other_zeros = reduce_sum(zero, axis, True) - zero
    # A lone other zero stays in as a factor, which keeps the second derivative right.
    zeros = where(is_zero, x, 0)
    factor = where(other_zeros == 0, 1, where(other_zeros == 1, reduce_sum(zeros, axis, True) - zeros, 0))
    return g * conj(reduce_prod(divisor, axis, True) / divisor * factor)


PROD = declare_reduction(
    "Prod",
    NUMBER,
    half_in_float32(lambda xp, x, axis, keep_dims: x.prod(axis_tuple(axis), x.dtype, keepdims=keep_dims)),
    _product_gradient,
)


def reduce_prod(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """Return the product along some axes, or all.

    >>> tl.reduce_prod([[1, 2], [3, 4]], axis=1).numpy().tolist()
    [2, 12]
    """
    return apply_reduction(PROD, input_tensor, axis, keepdims, name)


def _extreme(xp: Any, x: Any, axis: Any, keep_dims: bool, largest: bool) -> Any:
    if x.size:
        return (x.max if largest else x.min)(axis_tuple(axis), keepdims=keep_dims)
    low, high = (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max) if x.dtype.kind in "iu" else (-np.inf, np.inf)
    return xp.full(reduced_shape(x.shape, axis, keep_dims), low if largest else high, x.dtype)


def _share_among_ties(g: Tensor, y: Tensor, x: Tensor, axis: Tensor) -> Tensor:
    chosen = cast(equal(x, y), g.dtype)
    return chosen / reduce_sum(chosen, axis, True) * g


MAX = declare_reduction(
    "Max", REAL, lambda xp, x, axis, keep_dims: _extreme(xp, x, axis, keep_dims, True), _share_among_ties
)


def reduce_max(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """Return the largest element along some axes, or all. Ties share the gradient.

    >>> tl.reduce_max([[1, 2], [3, 4]], axis=1).numpy().tolist()
    [2, 4]
    """
    return apply_reduction(MAX, input_tensor, axis, keepdims, name)


MIN = declare_reduction(
    "Min", REAL, lambda xp, x, axis, keep_dims: _extreme(xp, x, axis, keep_dims, False), _share_among_ties
)


def reduce_min(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """Return the smallest element along some axes, or all. Ties share the gradient.

    >>> tl.reduce_min([[1, 2], [3, 4]], axis=1).numpy().tolist()
    [1, 3]
    """
    return apply_reduction(MIN, input_tensor, axis, keepdims, name)


ALL = declare_reduction(
    "All", BOOL, lambda xp, x, axis, keep_dims: x.all(axis_tuple(axis), keepdims=keep_dims)
)


def reduce_all(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """Return whether every element is true, along some axes or all.

    >>> tl.reduce_all([[True, True], [True, False]], axis=1).numpy().tolist()
    [True, False]
    """
    return apply_reduction(ALL, input_tensor, axis, keepdims, name)


ANY = declare_reduction(
    "Any", BOOL, lambda xp, x, axis, keep_dims: x.any(axis_tuple(axis), keepdims=keep_dims)
)


def reduce_any(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """Return whether any element is true, along some axes or all.

    >>> tl.reduce_any([[True, True], [True, False]], axis=1).numpy().tolist()
    [True, True]
    """
    return apply_reduction(ANY, input_tensor, axis, keepdims, name)


def _position_shape(x: shapes.Dims, axis: Any, output_type: dtypes.DType) -> shapes.Dims:
    if x is not None and axis is not None and x[shapes.axis_in(axis, len(x))] == 0:
        raise ValueError(f"axis {axis} is empty")
    return reduced_shape(x, axis, False)


def _declare_position(op_type: str, method: str) -> Op:
    def kernel(xp: Any, x: Any, axis: int, output_type: dtypes.DType) -> Any:
        return getattr(x, method)(axis).astype(output_type.as_numpy_dtype)

    attrs = {"output_type": dtypes.int64}
    return Op(
        op_type, "Th", kernel, _position_shape, None, types=REAL | BOOL, dtype="output_type", attrs=attrs
    )


ARGMAX = _declare_position("ArgMax", "argmax")


def argmax(input: Any, axis: Any = None, output_type: Any = dtypes.int64, name: str | None = None) -> Tensor:
    """Return the index of the first largest element along an axis, by default axis 0.

    >>> int(tl.argmax([1, 9, 9]))
    1
    """
    return ARGMAX(
        input, 0 if axis is None else checked_axis(axis), output_type=dtypes.as_dtype(output_type), name=name
    )


ARGMIN = _declare_position("ArgMin", "argmin")


def argmin(input: Any, axis: Any = None, output_type: Any = dtypes.int64, name: str | None = None) -> Tensor:
    """Return the index of the first smallest element along an axis, by default axis 0.

    >>> int(tl.argmin([1, 9, 9]))
    0
    """
    return ARGMIN(
        input, 0 if axis is None else checked_axis(axis), output_type=dtypes.as_dtype(output_type), name=name
    )
