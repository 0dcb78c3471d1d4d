"""Indexing, slicing and gathering."""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np

from tensorlet import dtypes
from tensorlet.core import shapes
from tensorlet.core.conversion import convert
from tensorlet.core.op import Op, each
from tensorlet.core.shapes import Dims
from tensorlet.core.tensor import Operand, Tensor
from tensorlet.ops import shaping
from tensorlet.ops.broadcasting import half_in_float32
from tensorlet.ops.joining import concat
from tensorlet.ops.logic import where
from tensorlet.ops.shaping import cast, reshape, shape

SLICE_MASKS = dict.fromkeys(
    ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"), 0
)
# Stands in a key for a bound that only the running graph will know.
_UNKNOWN = object()


def decode_key(begin: list[Any], end: list[Any], strides: list[Any], masks: dict[str, int]) -> list[Any]:
    """Convert StridedSlice's bounds and masks to a NumPy index, always with an ellipsis."""
    key: list[Any] = []
    for position, (start, stop, step) in enumerate(zip(begin, end, strides, strict=True)):
        bit = 1 << position
        if masks["ellipsis_mask"] & bit:
            key.append(...)
        elif masks["new_axis_mask"] & bit:
            key.append(None)
        elif masks["shrink_axis_mask"] & bit:
            key.append(start)
        else:
            key.append(
                slice(
                    None if masks["begin_mask"] & bit else start,
                    None if masks["end_mask"] & bit else stop,
                    step,
                )
            )
    return key if masks["ellipsis_mask"] else [*key, ...]


def sliced_shape(x: Dims, *bounds: Any, **masks: int) -> Dims:
    if x is None or None in bounds:
        return None
    if not all(isinstance(bound, list) for bound in bounds):
        raise ValueError("begin, end and strides must be vectors")
    begin, end, strides = ([_UNKNOWN if n is None else n for n in bound] for bound in bounds)
    key = decode_key(begin, end, strides, masks)
    spare = len(x) - sum(item is not None and item is not ... for item in key)
    if spare < 0 or key.count(...) > 1:
        raise ValueError(
            f"too many indices for rank {len(x)}" if spare < 0 else "only one ellipsis is allowed"
        )
    at = key.index(...)
    key[at : at + 1] = [slice(None)] * spare
    sizes, result = iter(x), []
    for item in key:
        size = 1 if item is None else next(sizes)
        if isinstance(item, slice):
            known = size is not None and _UNKNOWN not in (item.start, item.stop, item.step)
            result.append(len(range(size)[item]) if known else None)
        elif item is None:
            result.append(1)
        elif item is not _UNKNOWN and size is not None and not -size <= item < size:
            raise ValueError(f"index {item} is out of range for an axis of size {size}")
    return tuple(result)


def _slice(xp: Any, x: Any, begin: Any, end: Any, strides: Any, **masks: int) -> Any:
    return x[tuple(decode_key(begin, end, strides, masks))]


def _unslice(xp: Any, sizes: Any, begin: Any, end: Any, strides: Any, g: Any, **masks: int) -> Any:
    result = xp.zeros(sizes, g.dtype)
    result[tuple(decode_key(begin, end, strides, masks))] = g
    return result


STRIDED_SLICE = Op(
    "StridedSlice",
    "Tsss",
    _slice,
    sliced_shape,
    each(lambda g, y, x, *bounds, **masks: STRIDED_SLICE_GRAD(shape(x), *bounds, g, **masks)),
    attrs=SLICE_MASKS,
)
STRIDED_SLICE_GRAD: Op = Op(
    "StridedSliceGrad",
    "ssssT",
    _unslice,
    lambda sizes, *_, **__: shapes.from_sizes(sizes),
    each(None, None, None, None, lambda g, y, *inputs, **masks: STRIDED_SLICE(g, *inputs[1:4], **masks)),
    attrs=SLICE_MASKS,
)


def _bound(value: Any) -> Any:
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return max(-(2**62), min(int(value), 2**62))
    if isinstance(value, Operand | np.ndarray) and not value.ndim and dtypes.as_dtype(value.dtype).is_integer:
        return convert(value)
    raise TypeError(
        f"an index must be an integer, a slice, ..., None or an integer scalar tensor, not {value!r}; "
        "use tl.gather for many indices"
    )


def _bounds_tensor(bounds: list[Any]) -> Any:
    if any(isinstance(bound, Tensor) and bound.dtype is not dtypes.int32 for bound in bounds):
        return [cast(bound, dtypes.int64) for bound in bounds]
    return bounds


def get_item(x: Tensor, key: Any) -> Tensor:
    """Implement `x[key]`."""
    if isinstance(key, bool) or (isinstance(key, Operand | np.ndarray) and key.dtype == bool):
        return boolean_mask(x, key)
    bounds, masks = encode_key(key)
    return STRIDED_SLICE(x, *bounds, **masks)


def encode_key(key: Any) -> tuple[list[Any], dict[str, Any]]:
    """Convert a Python index to StridedSlice's bounds and masks."""
    masks: dict[str, Any] = dict(SLICE_MASKS)
    triples = []
    for position, item in enumerate(key if isinstance(key, tuple | list) else (key,)):
        bit = 1 << position
        if isinstance(item, slice):
            masks["begin_mask"] |= bit if item.start is None else 0
            masks["end_mask"] |= bit if item.stop is None else 0
            given = zip((item.start, item.stop, item.step), (0, 0, 1), strict=True)
            triples.append([default if bound is None else _bound(bound) for bound, default in given])
        elif item is None or item is ...:
            masks["new_axis_mask" if item is None else "ellipsis_mask"] |= bit
            triples.append([0, 0, 1])
        else:
            masks["shrink_axis_mask"] |= bit
            index = _bound(item)
            triples.append([index, index + 1, 1])
    return [_bounds_tensor([triple[i] for triple in triples]) for i in range(3)], masks


def _gathered(x: Dims, indices: Dims, axis: Any, batch_dims: int) -> Dims:
    if x is None or indices is None or axis is None:
        return None
    at = shapes.axis_in(axis, len(x))
    if not 0 <= batch_dims <= min(at, len(indices)):
        raise ValueError(f"batch_dims {batch_dims} must not pass axis {at} or the rank of the indices")
    batch = shapes.merge(x[:batch_dims], indices[:batch_dims]) or ()
    return (*batch, *x[batch_dims:at], *indices[batch_dims:], *x[at + 1 :])


def _blocks(xp: Any, dims: Any, indices: Any, axis: int, batch_dims: int) -> tuple[Any, Any]:
    """Return a shape as (batch, outer, axis, inner), and the key that gathers from an array of it."""
    at = axis % len(dims)
    batch, picks = prod(dims[:batch_dims]), prod(indices.shape[batch_dims:])
    key = (xp.arange(batch)[:, None], slice(None), indices.reshape(batch, picks))
    return (batch, prod(dims[batch_dims:at]), dims[at], prod(dims[at + 1 :])), key


def _gather(xp: Any, x: Any, indices: Any, axis: int, batch_dims: int) -> Any:
    if not x.size:
        dims = _gathered(x.shape, indices.shape, axis, batch_dims)
        if not shapes.count(dims):
            return xp.empty(dims, x.dtype)
    # NumPy would count a negative index from the end, and CuPy would wrap any.
    if indices.size:
        for index in (int(indices.min()), int(indices.max())):
            if not 0 <= index < x.shape[axis]:
                raise ValueError(f"index {index} is not in [0, {x.shape[axis]})")
    if not batch_dims:
        return x.take(indices, axis)
    blocks, key = _blocks(xp, x.shape, indices, axis, batch_dims)
    return x.reshape(blocks)[key].swapaxes(1, 2).reshape(_gathered(x.shape, indices.shape, axis, batch_dims))


def _scatter(xp: Any, g: Any, indices: Any, axis: int, sizes: list[int], batch_dims: int) -> Any:
    if g.dtype.kind == "c":  # CuPy cannot add complex numbers atomically.
        real, imag = (_scatter(xp, part, indices, axis, sizes, batch_dims) for part in (g.real, g.imag))
        return real + 1j * imag
    (batch, outer, size, inner), key = _blocks(xp, sizes, indices, axis, batch_dims)
    result = xp.zeros((batch, outer, size, inner), g.dtype)
    if g.size:
        xp.add.at(result, key, g.reshape(batch, outer, key[2].shape[1], inner).swapaxes(1, 2))
    return result.reshape(sizes)


GATHER = Op(
    "GatherV2",
    "Tih",
    _gather,
    _gathered,
    each(lambda g, y, x, indices, axis, **attrs: GATHER_GRAD(g, indices, axis, shape(x), **attrs)),
    attrs={"batch_dims": 0},
)
GATHER_GRAD: Op = Op(
    "GatherV2Grad",
    "Tihs",
    half_in_float32(_scatter),
    lambda g, indices, axis, sizes, batch_dims: shapes.from_sizes(sizes),
    each(lambda g, y, _, indices, axis, sizes, **attrs: GATHER(g, indices, axis, **attrs)),
    types=dtypes.INEXACT,
    attrs={"batch_dims": 0},
)


def gather(
    params: Any,
    indices: Any,
    validate_indices: Any = None,
    axis: Any = None,
    batch_dims: int = 0,
    name: str | None = None,
) -> Tensor:
    """Take slices along an axis. An index outside `[0, size)` is an error, on a GPU too.

    >>> tl.gather([10, 20, 30], [2, 0]).numpy().tolist()
    [30, 10]
    """
    axis = batch_dims if axis is None else axis
    if batch_dims < 0:
        batch_dims += len(convert(indices).shape)
    return GATHER(params, indices, axis, batch_dims=batch_dims, name=name)


def boolean_mask(tensor: Any, mask: Any, axis: int | None = None, name: str | None = None) -> Tensor:
    """Keep the slices where `mask` is true. The mask's axes, from `axis` on, become one.

    >>> tl.boolean_mask([1, 2, 3], [True, False, True]).numpy().tolist()
    [1, 3]
    """
    tensor, mask, axis = convert(tensor), convert(mask), axis or 0
    if not mask._dims:
        raise ValueError(f"a mask must have a known rank of 1 or more, not shape {mask.shape}")
    stop = axis + len(mask._dims)
    shapes.merge(tensor.shape[axis:stop]._dims, mask._dims)
    sizes = shape(tensor)
    flat = reshape(tensor, concat([sizes[:axis], [shaping.size(mask)], sizes[stop:]], 0))
    return gather(flat, where(reshape(mask, [-1]))[:, 0], axis=axis, name=name)
