"""Comparisons, logic and selection."""

from __future__ import annotations

from functools import reduce
from typing import Any

from tensorlet import dtypes
from tensorlet.core import shapes
from tensorlet.core.conversion import convert, convert_to_same_dtype
from tensorlet.core.op import Op, each
from tensorlet.core.tensor import Tensor
from tensorlet.dtypes import BOOL, DATA, FLOAT, INTEGER, NUMBER, REAL
from tensorlet.ops.elementwise import binary, unary, with_unbroadcast

EQUAL = binary("Equal", DATA, lambda xp, x, y: xp.equal(x, y), dtype=dtypes.bool)


def equal(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Return `x == y`.

    >>> tl.equal([1, 2, 3], 2).numpy().tolist()
    [False, True, False]
    """
    return EQUAL.binary(x, y, name)


NOT_EQUAL = binary("NotEqual", DATA, lambda xp, x, y: xp.not_equal(x, y), dtype=dtypes.bool)


def not_equal(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Return `x != y`.

    >>> tl.not_equal([1, 2, 3], 2).numpy().tolist()
    [True, False, True]
    """
    return NOT_EQUAL.binary(x, y, name)


LESS = binary("Less", REAL, lambda xp, x, y: xp.less(x, y), dtype=dtypes.bool)


def less(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Return `x < y`.

    >>> tl.less([1, 2, 3], 2).numpy().tolist()
    [True, False, False]
    """
    return LESS.binary(x, y, name)


LESS_EQUAL = binary("LessEqual", REAL, lambda xp, x, y: xp.less_equal(x, y), dtype=dtypes.bool)


def less_equal(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Return `x <= y`.

    >>> tl.less_equal([1, 2, 3], 2).numpy().tolist()
    [True, True, False]
    """
    return LESS_EQUAL.binary(x, y, name)


GREATER = binary("Greater", REAL, lambda xp, x, y: xp.greater(x, y), dtype=dtypes.bool)


def greater(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Return `x > y`.

    >>> tl.greater([1, 2, 3], 2).numpy().tolist()
    [False, False, True]
    """
    return GREATER.binary(x, y, name)


GREATER_EQUAL = binary("GreaterEqual", REAL, lambda xp, x, y: xp.greater_equal(x, y), dtype=dtypes.bool)


def greater_equal(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Return `x >= y`.

    >>> tl.greater_equal([1, 2, 3], 2).numpy().tolist()
    [False, True, True]
    """
    return GREATER_EQUAL.binary(x, y, name)


def compare_operator(x: Any, y: Any, equal: bool) -> Any:
    """Implement `==` and `!=`. None, and shapes that do not broadcast, compare as unequal."""
    if y is None:
        return not equal
    x, y = convert_to_same_dtype((x, y))
    try:
        shapes.broadcast(x._dims, y._dims)
    except ValueError:
        if x.dtype is y.dtype:
            return convert(not equal)
    return (EQUAL if equal else NOT_EQUAL).binary(x, y)


IS_NAN = unary("IsNan", FLOAT, lambda xp, x: xp.isnan(x), dtype=dtypes.bool)


def is_nan(x: Any, name: str | None = None) -> Tensor:
    """Return which elements are nan.

    >>> tl.math.is_nan([1.0, np.nan]).numpy().tolist()
    [False, True]
    """
    return IS_NAN(x, name=name)


IS_FINITE = unary("IsFinite", FLOAT, lambda xp, x: xp.isfinite(x), dtype=dtypes.bool)


def is_finite(x: Any, name: str | None = None) -> Tensor:
    """Return which elements are neither nan nor infinite.

    >>> tl.math.is_finite([1.0, np.inf]).numpy().tolist()
    [True, False]
    """
    return IS_FINITE(x, name=name)


LOGICAL_AND = binary("LogicalAnd", BOOL, lambda xp, x, y: x & y)


def logical_and(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Return `x & y`.

    >>> tl.logical_and([True, False], True).numpy().tolist()
    [True, False]
    """
    return LOGICAL_AND.binary(x, y, name)


LOGICAL_OR = binary("LogicalOr", BOOL, lambda xp, x, y: x | y)


def logical_or(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Return `x | y`.

    >>> tl.logical_or([True, False], False).numpy().tolist()
    [True, False]
    """
    return LOGICAL_OR.binary(x, y, name)


LOGICAL_NOT = unary("LogicalNot", BOOL, lambda xp, x: ~x)


def logical_not(x: Any, name: str | None = None) -> Tensor:
    """Return `~x`.

    >>> tl.logical_not([True, False]).numpy().tolist()
    [False, True]
    """
    return LOGICAL_NOT(x, name=name)


BITWISE_AND = binary("BitwiseAnd", INTEGER, lambda xp, x, y: x & y)
BITWISE_OR = binary("BitwiseOr", INTEGER, lambda xp, x, y: x | y)
BITWISE_XOR = binary("BitwiseXor", INTEGER, lambda xp, x, y: x ^ y)
INVERT = unary("Invert", INTEGER, lambda xp, x: ~x)


def and_(x: Any, y: Any) -> Tensor:
    return (LOGICAL_AND if x.dtype.is_bool else BITWISE_AND).binary(x, y)


def or_(x: Any, y: Any) -> Tensor:
    return (LOGICAL_OR if x.dtype.is_bool else BITWISE_OR).binary(x, y)


def xor(x: Any, y: Any) -> Tensor:
    return (NOT_EQUAL if x.dtype.is_bool else BITWISE_XOR).binary(x, y)


def invert(x: Any) -> Tensor:
    op = LOGICAL_NOT if x.dtype.is_bool else INVERT
    return op(x)


SELECT = Op(
    "SelectV2",
    "bTT",
    lambda xp, condition, x, y: xp.where(condition, x, y),
    lambda *inputs: reduce(shapes.broadcast, inputs),
    each(
        None,
        with_unbroadcast(lambda g, z, c, x, y: where(c, g, 0), 1),
        with_unbroadcast(lambda g, z, c, x, y: where(c, 0, g), 2),
    ),
    self_checking=True,
)


def _coordinates_shape(x: shapes.Dims) -> shapes.Dims:
    if x == ():
        raise ValueError("a scalar has no coordinates")
    return None, None if x is None else len(x)


WHERE = Op(
    "Where",
    "T",
    lambda xp, x: xp.argwhere(x.astype(bool)).astype("int64", copy=False),
    _coordinates_shape,
    None,
    types=BOOL | NUMBER,
    dtype=dtypes.int64,
)


def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    """Choose from `x` or `y`. Without them, return the coordinates of the true elements.

    >>> tl.where([True, False], [1, 2], 0).numpy().tolist()
    [1, 0]
    >>> tl.where([[False, True], [True, False]]).numpy().tolist()
    [[0, 1], [1, 0]]
    """
    if x is None and y is None:
        return WHERE(condition, name=name)
    if x is None or y is None:
        raise ValueError("where needs both x and y, or neither")
    return SELECT(condition, x, y, name=name)
