"""Ops that report or change a tensor's shape or dtype."""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np

from tensorlet import dtypes, errors, nest
from tensorlet.core import shapes
from tensorlet.core.conversion import checked_axis, convert, convert_with_hint, wrap_constant
from tensorlet.core.devices import CPU
from tensorlet.core.op import Op, each
from tensorlet.core.shapes import Dims
from tensorlet.core.state import thread
from tensorlet.core.tensor import Operand, Tensor

IDENTITY = Op(
    "Identity", "?", lambda xp, x: x, None, each(lambda g, y, x: g), specs=lambda inputs, _: [inputs[0]._spec]
)


def identity(input: Any, name: str | None = None) -> Tensor:
    """Return the same value in a new tensor. In a device scope, this copies to that device.

    >>> tl.identity([1, 2]).numpy().tolist()
    [1, 2]
    """
    return IDENTITY(input, name=name)


def convert_to_tensor(
    value: Any, dtype: Any = None, dtype_hint: Any = None, name: str | None = None
) -> Tensor:
    """Return `value` as a tensor: of `dtype`, or else of `dtype_hint` if the value allows it.

    >>> tl.convert_to_tensor([1, 2.5]).dtype, tl.convert_to_tensor(1, dtype_hint=tl.float64).dtype
    (tl.float32, tl.float64)
    """
    if dtype is None and dtype_hint is not None:
        tensor = convert_with_hint(value, dtypes.as_dtype(dtype_hint))
    else:
        tensor = convert(value, None if dtype is None else dtypes.as_dtype(dtype))
    state = thread.state
    if state.device in (None, CPU) or state.graph or isinstance(value, Operand):
        return tensor
    return identity(tensor)


def same_shape(x: shapes.Dims, *_: Any, **__: Any) -> shapes.Dims:
    return x


STOP_GRADIENT = Op("StopGradient", "T", lambda xp, x: x, same_shape, None, self_checking=True)


def stop_gradient(input: Any, name: str | None = None) -> Tensor:
    """Return the same value, as a constant for every tape.

    >>> x = tl.Variable(3.0)
    >>> with tl.GradientTape() as tape:
    ...     y = x * tl.stop_gradient(x)
    >>> float(tape.gradient(y, x))
    3.0
    """
    return STOP_GRADIENT(input, name=name)


def _cast(xp: Any, x: Any, DstT: dtypes.DType) -> Any:
    if (x.dtype.kind == "O") != (DstT is dtypes.string):
        raise errors.UnimplementedError(
            f"Cast: {dtypes.as_dtype(x.dtype).name} to {DstT.name} is not supported"
        )
    return (x.real if x.dtype.kind == "c" and not DstT.is_complex else x).astype(DstT.as_numpy_dtype)


CAST = Op(
    "Cast",
    "T",
    _cast,
    same_shape,
    each(lambda g, y, x, DstT: cast(g, x.dtype)),
    dtype="DstT",
    attrs={"DstT": ...},
    self_checking=True,
)


def cast(x: Any, dtype: Any, name: str | None = None) -> Tensor:
    """Return `x` in another dtype. Floats become integers by rounding towards zero.

    >>> tl.cast([1.8, -1.8], tl.int32).numpy().tolist()
    [1, -1]
    """
    x, dtype = convert(x), dtypes.as_dtype(dtype)
    return x if x.dtype is dtype else CAST(x, DstT=dtype, name=name)


def _declare_measure(op_type: str, measure: Any, shape_rule: Any) -> Op:
    def kernel(xp: Any, x: Any, out_type: dtypes.DType) -> Any:
        return xp.asarray(measure(x.shape), out_type.as_numpy_dtype)

    return Op(op_type, "T", kernel, shape_rule, None, dtype="out_type", attrs={"out_type": dtypes.int32})


def _measure(op: Op, x: Any, known: Any, out_type: Any, name: str | None) -> Tensor:
    x = x if isinstance(x, Operand) else convert(x)
    out_type = dtypes.as_dtype(out_type or dtypes.int32)
    answer = None if x._dims is None else known(x._dims)
    if answer is None:
        return op(x, out_type=out_type, name=name)
    return wrap_constant(np.array(answer, out_type.as_numpy_dtype))


SHAPE = _declare_measure("Shape", tuple, lambda x, out_type: (None if x is None else len(x),))
SIZE = _declare_measure("Size", prod, lambda x, out_type: ())
RANK = _declare_measure("Rank", len, lambda x, out_type: ())


def shape(input: Any, out_type: Any = dtypes.int32, name: str | None = None) -> Tensor:
    """Return the shape as a tensor, which works where the static shape is unknown.

    >>> tl.shape(tl.zeros([2, 3])).numpy().tolist()
    [2, 3]
    """
    return _measure(SHAPE, input, lambda dims: None if None in dims else dims, out_type, name)


def size(input: Any, out_type: Any = dtypes.int32, name: str | None = None) -> Tensor:
    """Return the number of elements.

    >>> int(tl.size(tl.zeros([2, 3])))
    6
    """
    return _measure(SIZE, input, shapes.count, out_type, name)


def rank(input: Any, name: str | None = None) -> Tensor:
    """Return the number of axes.

    >>> int(tl.rank(tl.zeros([2, 3])))
    2
    """
    return _measure(RANK, input, len, dtypes.int32, name)


def _reshaped(x: Dims, sizes: Any) -> Dims:
    if sizes is None:
        return None
    sizes = sizes if isinstance(sizes, list) else [sizes]
    if sizes.count(-1) > 1:
        raise ValueError("only one size may be -1")
    total, rest = shapes.count(x), shapes.count(shapes.from_sizes([n for n in sizes if n != -1]))
    if total is None or rest is None:
        return tuple(None if n == -1 else n for n in sizes)
    missing = total // rest if rest else 0
    if x and -1 in sizes and total == rest == 0:
        # Where both shapes are empty, the sizes other than 0 decide.
        missing = prod(n for n in x if n) // prod(n for n in sizes if n > 0)
    result = tuple(missing if n == -1 else n for n in sizes)
    if prod(result) != total:
        raise ValueError(f"{total} elements do not fit the shape {sizes}")
    return result


_BACK_TO_INPUT = each(lambda g, y, x, *_, **__: reshape_like(g, x))
RESHAPE = Op(
    "Reshape",
    "Ts",
    lambda xp, x, sizes: x.reshape(sizes if x.size else _reshaped(x.shape, sizes)),
    _reshaped,
    _BACK_TO_INPUT,
)


def reshape(tensor: Any, shape: Any, name: str | None = None) -> Tensor:
    """Return the same elements in another shape, in which one size may be -1.

    >>> tl.reshape([1, 2, 3, 4], [2, -1]).numpy().tolist()
    [[1, 2], [3, 4]]
    """
    return RESHAPE(tensor, shape, name=name)


def _expanded(x: Dims, axis: Any) -> Dims:
    if x is None or axis is None:
        return None if x is None else (None,) * (len(x) + 1)
    at = shapes.axis_in(axis[0] if isinstance(axis, list) and len(axis) == 1 else axis, len(x) + 1)
    return (*x[:at], 1, *x[at:])


EXPAND_DIMS = Op(
    "ExpandDims", "Th", lambda xp, x, axis: x.reshape(_expanded(x.shape, axis)), _expanded, _BACK_TO_INPUT
)


def expand_dims(input: Any, axis: Any, name: str | None = None) -> Tensor:
    """Insert an axis of size 1.

    >>> tl.expand_dims([1, 2], -1).numpy().tolist()
    [[1], [2]]
    """
    return EXPAND_DIMS(input, checked_axis(axis), name=name)


def _squeezed(x: Dims, squeeze_dims: Any) -> Dims:
    if x is None or (None in x and not squeeze_dims):
        return None
    axes = {shapes.axis_in(axis, len(x)) for axis in squeeze_dims} or {i for i, n in enumerate(x) if n == 1}
    for axis in axes:
        if x[axis] not in (1, None):
            raise ValueError(f"axis {axis} has size {x[axis]}, not 1")
    return tuple(n for i, n in enumerate(x) if i not in axes)


SQUEEZE = Op(
    "Squeeze",
    "T",
    lambda xp, x, squeeze_dims: x.reshape(_squeezed(x.shape, squeeze_dims)),
    _squeezed,
    _BACK_TO_INPUT,
    attrs={"squeeze_dims": ()},
)


def squeeze(input: Any, axis: Any = None, name: str | None = None) -> Tensor:
    """Remove some axes of size 1, or all of them.

    >>> tl.squeeze([[1], [2]]).numpy().tolist()
    [1, 2]
    """
    axes = () if axis is None else tuple(map(int, nest.flatten(axis)))
    return SQUEEZE(input, squeeze_dims=axes, name=name)


def reshape_like(grad: Tensor, x: Tensor) -> Tensor:
    if grad._dims == x._dims and shapes.is_known(x._dims):
        return grad
    return reshape(grad, shape(x))
