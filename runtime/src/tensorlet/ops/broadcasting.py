"""`broadcast_to` and `reduce_sum`, each the gradient of the other, and what all reductions share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorlet import dtypes
from tensorlet.core import shapes
from tensorlet.core.conversion import checked_axis, convert
from tensorlet.core.graph_tensor import known_integers
from tensorlet.core.op import Op, each
from tensorlet.core.shapes import Dims
from tensorlet.core.tensor import Tensor
from tensorlet.dtypes import NUMBER
from tensorlet.ops import ranges, shaping
from tensorlet.ops.shaping import cast, reshape, reshape_like

Rule = Callable[..., Any]


def half_in_float32(kernel: Rule) -> Rule:
    """Wrap a kernel so that it computes 16-bit floats in float32 and rounds once."""

    def run(xp: Any, x: Any, *rest: Any, **attrs: Any) -> Any:
        dtype = x.dtype
        if dtype.itemsize != 2 or dtype.kind in "iu":
            return kernel(xp, x, *rest, **attrs)
        wide = [v.astype("float32") if hasattr(v, "dtype") and v.dtype == dtype else v for v in (x, *rest)]
        return kernel(xp, *wide, **attrs).astype(dtype)

    run.without_widening = kernel  # type: ignore[attr-defined]
    return run


def axis_tuple(axis: Any) -> tuple[Any, ...]:
    return tuple(axis) if type(axis) is list else (axis,)


def reduced_shape(x: shapes.Dims, axis: Any, keep_dims: bool) -> shapes.Dims:
    if x is None or axis is None:
        return (None,) * len(x) if x is not None and keep_dims else None
    given = axis_tuple(axis)
    axes = {shapes.axis_in(one, len(x)) for one in given}
    if len(axes) != len(given):
        raise ValueError(f"the axes {axis} repeat")
    return tuple([1 if i in axes else size for i, size in enumerate(x) if keep_dims or i not in axes])


def declare_reduction(op_type: str, types: frozenset[str], kernel: Rule, rule: Rule | None = None) -> Op:
    """Declare a reduction, whose `rule(g, y, x, axis)` sees `g` and `y` with the reduced axes kept."""

    def gradient(g: Tensor, y: Tensor, x: Tensor, axis: Tensor, keep_dims: bool) -> Any:
        assert rule is not None
        if keep_dims or y._dims == ():
            return rule(g, y, x, axis)
        kept = _kept_shape(x, axis)
        return rule(reshape(g, kept), reshape(y, kept), x, axis)

    backward = each(gradient) if rule else None
    return Op(op_type, "Th", kernel, reduced_shape, backward, types=types, attrs={"keep_dims": False})


def _kept_shape(x: Tensor, axis: Tensor) -> Any:
    kept = reduced_shape(x._dims, known_integers(axis), True)
    if shapes.is_known(kept):
        return kept
    rank = shaping.rank(x)
    axes, positions = reshape(cast(axis, dtypes.int32), [-1, 1]), ranges.range(rank)
    reduced = reduce_sum(cast((positions == axes) | (positions - rank == axes), dtypes.int32), 0)
    return shaping.shape(x) * (1 - reduced) + reduced


def apply_reduction(op: Op, x: Any, axis: Any, keepdims: bool, name: str | None) -> Tensor:
    x = convert(x)
    if axis is None:
        axis = ranges.range(shaping.rank(x)) if x._dims is None else list(range(len(x._dims)))
    return op(x, checked_axis(axis), keep_dims=bool(keepdims), name=name)


SUM = declare_reduction(
    "Sum",
    NUMBER,
    half_in_float32(lambda xp, x, axis, keep_dims: x.sum(axis_tuple(axis), x.dtype, keepdims=keep_dims)),
    lambda g, y, x, axis: broadcast_to(g, shaping.shape(x)),
)


def reduce_sum(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """Return the sum along some axes, or all.

    >>> tl.reduce_sum([[1, 2], [3, 4]], axis=1).numpy().tolist()
    [3, 7]
    """
    return apply_reduction(SUM, input_tensor, axis, keepdims, name)


def _broadcast_shape(x: Dims, sizes: Any) -> Dims:
    target = shapes.from_sizes(sizes)
    if not shapes.compatible(shapes.broadcast(x, target), target):
        raise ValueError(f"shape {shapes.show(x)} does not broadcast to {shapes.show(target)}")
    return target


def _broadcast(xp: Any, x: Any, sizes: Any) -> Any:
    result = xp.empty(sizes, x.dtype)
    result[...] = x
    return result


BROADCAST_TO = Op(
    "BroadcastTo", "Ts", _broadcast, _broadcast_shape, each(lambda g, y, x, _: unbroadcast(g, x))
)


def broadcast_to(input: Any, shape: Any, name: str | None = None) -> Tensor:
    """Repeat a tensor into a larger shape.

    >>> tl.broadcast_to([1, 2], [2, 2]).numpy().tolist()
    [[1, 2], [1, 2]]
    """
    return BROADCAST_TO(input, shape, name=name)


def _stretched_axes(small: Any, large: Any) -> list[int]:
    extra = len(large) - len(small)
    return [
        *range(extra),
        *(extra + i for i, size in enumerate(small) if size == 1 and large[extra + i] != 1),
    ]


def _gradient_axes(xp: Any, a: list[int], b: list[int]) -> list[Any]:
    both = shapes.broadcast(tuple(a), tuple(b))
    return [xp.asarray(_stretched_axes(one, both), "int32") for one in (a, b)]


BROADCAST_GRADIENT_ARGS = Op(
    "BroadcastGradientArgs",
    "ss",
    _gradient_axes,
    lambda a, b: [(None,)] * 2,
    None,
    dtype=dtypes.int32,
    single=False,
)


def unbroadcast(grad: Tensor, x: Tensor) -> Tensor:
    """Sum a gradient over the axes along which `x` was broadcast."""
    small, large = x._dims, grad._dims
    if small == large and shapes.is_known(small):
        return grad
    if small is None or large is None or None in small:
        return reshape_like(
            reduce_sum(grad, BROADCAST_GRADIENT_ARGS.apply(shaping.shape(x), shaping.shape(grad))[0]), x
        )
    if small != large:
        axes = _stretched_axes(small, large)
        grad = reduce_sum(grad, axes) if axes else grad
    return reshape_like(grad, x)
