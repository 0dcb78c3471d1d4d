"""Ops that join tensors or take them apart."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate
from typing import Any

from tensorlet import errors
from tensorlet.core import shapes
from tensorlet.core.conversion import checked_axis, convert, convert_to_same_dtype, index_tensor
from tensorlet.core.graph_tensor import known_integers
from tensorlet.core.op import Op, each
from tensorlet.core.shapes import Dims
from tensorlet.core.tape import Record
from tensorlet.core.tensor import Tensor
from tensorlet.ops import ranges
from tensorlet.ops.broadcasting import reduce_sum
from tensorlet.ops.creation import fill, zeros_like
from tensorlet.ops.shaping import identity, rank, reshape, reshape_like, shape


def _with_size(x: tuple[Any, ...], axis: int, size: int | None) -> Dims:
    return (*x[:axis], size, *x[axis + 1 :])


def zeros_for_none(record: Record, grads: Sequence[Any]) -> list[Tensor]:
    return [zeros_like(y) if g is None else g for y, g in zip(record.outputs, grads, strict=True)]


def _concatenated(*inputs: Any) -> Dims:
    *parts, axis = inputs
    ranked = [part for part in parts if part is not None]
    if not ranked or axis is None:
        return (None,) * len(ranked[0]) if ranked else None
    at = shapes.axis_in(axis, len(ranked[0]))
    if any(len(part) != len(ranked[0]) for part in ranked):
        raise ValueError("the inputs must have one rank")
    sizes: list[Any] = [None if part is None else part[at] for part in parts]
    rest = reduce(shapes.merge, [_with_size(part, at, None) for part in ranked])
    return _with_size(rest or (), at, None if None in sizes else sum(sizes))


def _split_gradient(record: Record, grads: Sequence[Any], needs: Sequence[bool]) -> list[Tensor]:
    *parts, axis = record.inputs
    at = known_integers(axis)
    sizes = [None if at is None else part.shape[at] for part in parts]
    return split(grads[0], [shape(part)[axis] for part in parts] if None in sizes else sizes, axis)


CONCAT = Op(
    "ConcatV2", "T*h", lambda xp, *args: xp.concatenate(args[:-1], args[-1]), _concatenated, _split_gradient
)


def concat(values: Any, axis: Any, name: str | None = None) -> Tensor:
    """Join tensors along an axis that they have.

    >>> tl.concat([[1, 2], [3]], axis=0).numpy().tolist()
    [1, 2, 3]
    """
    parts = values if isinstance(values, list | tuple) else [values]
    if not parts:
        raise errors.InvalidArgumentError("ConcatV2: there are no tensors to join")
    return identity(parts[0], name) if len(parts) == 1 else CONCAT(*parts, checked_axis(axis), name=name)


def _pieces(x: Dims, sizes: Any, axis: Any, num_split: int) -> list[Dims]:
    if x is None or axis is None:
        return [None] * num_split
    at = shapes.axis_in(axis, len(x))
    sizes = [None] * num_split if sizes is None else sizes
    if x[at] is not None and None not in sizes:
        rest = x[at] - sum(size for size in sizes if size != -1)
        exact = [rest if size == -1 else size for size in sizes]
        if sizes.count(-1) > 1 or min(exact) < 0 or sum(exact) != x[at] or len(sizes) != num_split:
            raise ValueError(f"the sizes {sizes} do not add up to {x[at]}")
        sizes = exact
    return [_with_size(x, at, None if size == -1 else size) for size in sizes]


def _split(xp: Any, x: Any, sizes: list[int], axis: int, num_split: int) -> Any:
    sizes = [x.shape[axis] - sum(sizes) - 1 if size == -1 else size for size in sizes]
    return xp.split(x, list(accumulate(sizes[:-1])), axis)


SPLIT = Op(
    "SplitV",
    "Tsh",
    _split,
    _pieces,
    lambda record, grads, needs: [concat(zeros_for_none(record, grads), record.inputs[2])],
    attrs={"num_split": ...},
    single=False,
)


def split(
    value: Any, num_or_size_splits: Any, axis: Any = 0, num: int | None = None, name: str | None = None
) -> list[Tensor]:
    """Cut a tensor into a number of equal pieces, or into pieces of given sizes, of which one may be -1.

    >>> [piece.numpy().tolist() for piece in tl.split([1, 2, 3], [1, -1])]
    [[1], [2, 3]]
    """
    value, sizes = convert(value), index_tensor(num_or_size_splits)
    if sizes._dims == ():
        count = int(num_or_size_splits)
        if count < 1:
            raise errors.InvalidArgumentError(f"SplitV: cannot make {count} pieces")
        sizes = fill([count], shape(value)[axis] // count)
    return SPLIT.apply(value, sizes, axis, num_split=num or len(sizes), name=name)


def _stacked(*parts: Dims, axis: int) -> Dims:
    one = reduce(shapes.merge, parts)
    if one is None:
        return None
    at = shapes.axis_in(axis, len(one) + 1)
    return (*one[:at], len(parts), *one[at:])


PACK = Op(
    "Pack",
    "T*",
    lambda xp, *parts, axis: xp.stack(parts, axis),
    _stacked,
    lambda record, grads, needs: unstack(grads[0], len(needs), record.attrs["axis"]),
    attrs={"axis": 0},
)


def stack(values: Any, axis: int = 0, name: str | None = None) -> Tensor:
    """Join tensors of one shape along a new axis.

    >>> tl.stack([[1, 2], [3, 4]], axis=1).numpy().tolist()
    [[1, 3], [2, 4]]
    """
    parts = list(values)
    if not parts:
        return convert([])
    parts = convert_to_same_dtype(parts)
    if parts[0]._dims is not None:
        shapes.axis_in(int(axis), len(parts[0]._dims) + 1)
    return PACK(*parts, axis=int(axis), name=name)


def _unstacked(x: Dims, num: int, axis: int) -> list[Dims]:
    if x is None:
        return [None] * num
    at = shapes.axis_in(axis, len(x))
    if x[at] not in (num, None):
        raise ValueError(f"axis {axis} has size {x[at]}, not {num}")
    return [x[:at] + x[at + 1 :]] * num


def _unstack(xp: Any, x: Any, num: int, axis: int) -> list[Any]:
    rows = xp.moveaxis(x, axis, 0)
    return [rows[index, ...] for index in range(num)]


UNPACK = Op(
    "Unpack",
    "T",
    _unstack,
    _unstacked,
    lambda record, grads, needs: [stack(zeros_for_none(record, grads), record.attrs["axis"])],
    attrs={"num": ..., "axis": 0},
    single=False,
)


def unstack(value: Any, num: int | None = None, axis: int = 0, name: str | None = None) -> list[Tensor]:
    """Return the slices along an axis.

    >>> [row.numpy().tolist() for row in tl.unstack([[1, 2], [3, 4]])]
    [[1, 2], [3, 4]]
    """
    value = convert(value)
    if num is None and value._dims is not None:
        num = value._dims[shapes.axis_in(axis, len(value._dims))]
    if num is None:
        raise ValueError(f"unstack needs `num` for a tensor of shape {value.shape}")
    return UNPACK.apply(value, num=num, axis=axis, name=name)


def _tiled(x: Dims, multiples: Any) -> Dims:
    times = shapes.from_sizes(multiples)
    if x is None or times is None:
        return None
    if len(times) != len(x) or not isinstance(multiples, list):
        raise ValueError(f"a tensor of rank {len(x)} needs a vector of as many multiples")
    return tuple(shapes.count(pair) for pair in zip(x, times, strict=True))


def _sum_tiles(g: Tensor, y: Tensor, x: Tensor, multiples: Tensor) -> Tensor:
    pairs = reshape(stack([multiples, shape(x, multiples.dtype)], 1), [-1])
    return reshape_like(reduce_sum(reshape(g, pairs), ranges.range(0, 2 * rank(x), 2)), x)


TILE = Op("Tile", "Ts", lambda xp, x, multiples: xp.tile(x, multiples), _tiled, each(_sum_tiles))


def tile(input: Any, multiples: Any, name: str | None = None) -> Tensor:
    """Repeat a tensor along each axis.

    >>> tl.tile([1, 2], [2]).numpy().tolist()
    [1, 2, 1, 2]
    """
    return TILE(input, index_tensor(multiples), name=name)
