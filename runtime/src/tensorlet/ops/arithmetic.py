"""Elementwise arithmetic on two tensors, with broadcasting."""

from __future__ import annotations

from functools import reduce
from typing import Any

from tensorlet import dtypes
from tensorlet.core import shapes
from tensorlet.core.conversion import convert, convert_to_same_dtype, convert_with_hint
from tensorlet.core.op import Op
from tensorlet.core.tensor import Operand, Tensor
from tensorlet.dtypes import INDEX, INEXACT, NUMBER, REAL, SIGNED, STRING
from tensorlet.ops.broadcasting import Rule
from tensorlet.ops.elementwise import binary
from tensorlet.ops.logic import where
from tensorlet.ops.shaping import cast
from tensorlet.ops.unary import conj, log

ADD = binary("AddV2", NUMBER | STRING, lambda xp, x, y: x + y, lambda g, *_: g, lambda g, *_: g)


def add(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Return `x + y`. Strings are joined.

    >>> tl.add([1, 2], 10).numpy().tolist()
    [11, 12]
    """
    if not isinstance(y, Operand) and isinstance(x, Operand):
        y = convert_with_hint(y, x.dtype)
    return ADD.binary(x, y, name)


SUB = binary("Sub", NUMBER, lambda xp, x, y: x - y, lambda g, *_: g, lambda g, *_: -g)


def subtract(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Return `x - y`.

    >>> tl.subtract([1, 2], 10).numpy().tolist()
    [-9, -8]
    """
    return SUB.binary(x, y, name)


MUL = binary(
    "Mul", NUMBER, lambda xp, x, y: x * y, lambda g, z, x, y: g * conj(y), lambda g, z, x, y: g * conj(x)
)


def multiply(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Return `x * y`.

    >>> tl.multiply([1, 2], 10).numpy().tolist()
    [10, 20]
    """
    return MUL.binary(x, y, name)


REAL_DIV = binary(
    "RealDiv",
    INEXACT,
    lambda xp, x, y: x / y,
    lambda g, z, x, y: g / conj(y),
    lambda g, z, x, y: g * conj(-z / y),
)


def divide(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Return `x / y`: float32 for integers of up to 16 bits, and float64 for wider ones.

    >>> tl.divide([1, 2], 4).numpy().tolist()
    [0.25, 0.5]
    """
    x, y = convert_to_same_dtype((x, y))
    if x.dtype is not y.dtype or not x.dtype.is_numeric:
        raise TypeError(f"divide needs numbers of one dtype, not {shapes.describe(x, y)}")
    if x.dtype.is_integer:
        wide = dtypes.float32 if x.dtype.size <= 2 else dtypes.float64
        x, y = cast(x, wide), cast(y, wide)
    return REAL_DIV.binary(x, y, name)


def _divisor(y: Any) -> Any:
    if y.dtype.kind in "iu" and not y.all():
        raise ValueError("integer division by zero")
    return y


def _floor_divide(xp: Any, x: Any, y: Any) -> Any:
    # For floats, `//` rounds the exact quotient, and TensorFlow the rounded one.
    return x // _divisor(y) if x.dtype.kind in "iu" else xp.floor(x / y)


FLOOR_DIV = binary("FloorDiv", REAL, _floor_divide)


def floordiv(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Return `x // y`.

    >>> tl.math.floordiv([7, -7], 2).numpy().tolist()
    [3, -4]
    """
    return FLOOR_DIV.binary(x, y, name)


FLOOR_MOD = binary(
    "FloorMod", REAL, lambda xp, x, y: x % _divisor(y), lambda g, *_: g, lambda g, z, x, y: -g * (x // y)
)


def floormod(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Return `x % y`, which has the sign of `y`.

    >>> tl.math.floormod([7, -7], 3).numpy().tolist()
    [1, 2]
    """
    return FLOOR_MOD.binary(x, y, name)


def _power(xp: Any, x: Any, y: Any) -> Any:
    if y.dtype.kind == "i" and x.size and (y < 0).any():
        raise ValueError(f"an integer cannot be raised to the negative power {y.min()}")
    return xp.power(x, y)


def _exponent_gradient(g: Tensor, z: Tensor, x: Tensor, y: Tensor) -> Tensor:
    # Where the base has no logarithm the gradient is zero, not nan.
    has_log = x != 0 if x.dtype.is_complex else x > 0
    return g * conj(z * log(where(has_log, x, 1)))


POW = binary(
    "Pow", SIGNED | INEXACT, _power, lambda g, z, x, y: g * conj(y * x ** (y - 1)), _exponent_gradient
)


def pow(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Return `x ** y`.

    >>> tl.pow([2, 3], 2).numpy().tolist()
    [4, 9]
    """
    return POW.binary(x, y, name)


def _select_gradients(first_wins: Rule) -> tuple[Rule, Rule]:
    return (
        lambda g, z, x, y: where(first_wins(x, y), g, 0),
        lambda g, z, x, y: where(first_wins(x, y), 0, g),
    )


MAXIMUM = binary("Maximum", REAL, lambda xp, x, y: xp.maximum(x, y), *_select_gradients(lambda x, y: x >= y))


def maximum(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Return the larger of each pair. On a tie the gradient goes to `x`.

    >>> tl.maximum([1, 5], 3).numpy().tolist()
    [3, 5]
    """
    return MAXIMUM.binary(x, y, name)


MINIMUM = binary("Minimum", REAL, lambda xp, x, y: xp.minimum(x, y), *_select_gradients(lambda x, y: x <= y))


def minimum(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Return the smaller of each pair. On a tie the gradient goes to `x`.

    >>> tl.minimum([1, 5], 3).numpy().tolist()
    [1, 3]
    """
    return MINIMUM.binary(x, y, name)


def _squared_difference(xp: Any, x: Any, y: Any) -> Any:
    gap = x - y
    return gap * (xp.conj(gap) if gap.dtype.kind == "c" else gap)


def _twice_real(g: Tensor) -> Tensor:
    return g + conj(g)


SQUARED_DIFFERENCE = binary(
    "SquaredDifference",
    INDEX | INEXACT,
    _squared_difference,
    lambda g, z, x, y: _twice_real(g) * (x - y),
    lambda g, z, x, y: _twice_real(g) * (y - x),
)


def squared_difference(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Return the square of the distance from `x` to `y`.

    >>> tl.math.squared_difference([1, 5], 3).numpy().tolist()
    [4, 4]
    """
    return SQUARED_DIFFERENCE.binary(x, y, name)


ADD_N = Op(
    "AddN",
    "T*",
    lambda xp, *terms: reduce(xp.add, terms),
    lambda *terms: reduce(shapes.merge, terms),
    lambda record, grads, needs: [grads[0]] * len(needs),
    types=NUMBER,
)


def add_n(inputs: Any, name: str | None = None) -> Tensor:
    """Return the sum of a list of tensors of one shape.

    >>> tl.add_n([[1, 2], [3, 4], [5, 6]]).numpy().tolist()
    [9, 12]
    """
    terms = list(inputs)
    if not terms:
        raise ValueError("add_n needs at least one tensor")
    return ADD_N(*terms, name=name)


def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any, name: str | None = None) -> Tensor:
    """Clip `t` to a range.

    >>> tl.clip_by_value([-5, 1, 5], 0, 2).numpy().tolist()
    [0, 1, 2]
    """
    return maximum(minimum(convert(t), clip_value_max), clip_value_min, name)
