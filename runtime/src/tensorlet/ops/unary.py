"""Elementwise functions of one tensor."""

from __future__ import annotations

from typing import Any

from tensorlet.core.conversion import convert
from tensorlet.core.tensor import Tensor
from tensorlet.dtypes import COMPLEX, FLOAT, INEXACT, NUMBER, REAL, SIGNED, DType
from tensorlet.ops.broadcasting import half_in_float32
from tensorlet.ops.creation import ones_like, zeros_like
from tensorlet.ops.elementwise import unary
from tensorlet.ops.logic import where
from tensorlet.ops.shaping import cast

NEG = unary("Neg", SIGNED | INEXACT, lambda xp, x: -x, lambda g, y, x: -g)


def negative(x: Any, name: str | None = None) -> Tensor:
    """Return `-x`.

    >>> tl.negative([1, -2]).numpy().tolist()
    [-1, 2]
    """
    return NEG(x, name=name)


SQUARE = unary("Square", NUMBER, lambda xp, x: x * x, lambda g, y, x: g * (conj(x) * 2))


def square(x: Any, name: str | None = None) -> Tensor:
    """Return `x * x`.

    >>> tl.square([2, -3]).numpy().tolist()
    [4, 9]
    """
    return SQUARE(x, name=name)


SQRT = unary("Sqrt", INEXACT, lambda xp, x: xp.sqrt(x), lambda g, y, x: g * 0.5 / conj(y))


def sqrt(x: Any, name: str | None = None) -> Tensor:
    """Return the square root.

    >>> tl.sqrt([4.0, 9.0]).numpy().tolist()
    [2.0, 3.0]
    """
    return SQRT(x, name=name)


RSQRT = unary(
    "Rsqrt",
    INEXACT,
    half_in_float32(lambda xp, x: 1 / xp.sqrt(x)),
    lambda g, y, x: g * -0.5 * conj(y * y * y),
)


def rsqrt(x: Any, name: str | None = None) -> Tensor:
    """Return one over the square root.

    >>> tl.math.rsqrt([4.0]).numpy().tolist()
    [0.5]
    """
    return RSQRT(x, name=name)


RECIPROCAL = unary("Reciprocal", INEXACT, lambda xp, x: xp.reciprocal(x), lambda g, y, x: -g * conj(y * y))


def reciprocal(x: Any, name: str | None = None) -> Tensor:
    """Return `1 / x`.

    >>> tl.math.reciprocal([4.0]).numpy().tolist()
    [0.25]
    """
    return RECIPROCAL(x, name=name)


EXP = unary("Exp", INEXACT, lambda xp, x: xp.exp(x), lambda g, y, x: g * conj(y))


def exp(x: Any, name: str | None = None) -> Tensor:
    """Return e to the power `x`.

    >>> tl.exp([0.0]).numpy().tolist()
    [1.0]
    """
    return EXP(x, name=name)


LOG = unary("Log", INEXACT, lambda xp, x: xp.log(x), lambda g, y, x: g / conj(x))


def log(x: Any, name: str | None = None) -> Tensor:
    """Return the natural logarithm.

    >>> tl.math.log([1.0, 0.0]).numpy().tolist()
    [0.0, -inf]
    """
    return LOG(x, name=name)


LOG1P = unary("Log1p", INEXACT, lambda xp, x: xp.log1p(x), lambda g, y, x: g / (conj(x) + 1))


def log1p(x: Any, name: str | None = None) -> Tensor:
    """Return `log(1 + x)`, accurately for small `x`.

    >>> tl.math.log1p([0.0]).numpy().tolist()
    [0.0]
    """
    return LOG1P(x, name=name)


SIN = unary("Sin", INEXACT, lambda xp, x: xp.sin(x), lambda g, y, x: g * conj(cos(x)))


def sin(x: Any, name: str | None = None) -> Tensor:
    """Return the sine.

    >>> tl.sin([0.0]).numpy().tolist()
    [0.0]
    """
    return SIN(x, name=name)


COS = unary("Cos", INEXACT, lambda xp, x: xp.cos(x), lambda g, y, x: -g * conj(sin(x)))


def cos(x: Any, name: str | None = None) -> Tensor:
    """Return the cosine.

    >>> tl.cos([0.0]).numpy().tolist()
    [1.0]
    """
    return COS(x, name=name)


TANH = unary("Tanh", INEXACT, lambda xp, x: xp.tanh(x), lambda g, y, x: g * conj(1 - y * y))


def tanh(x: Any, name: str | None = None) -> Tensor:
    """Return the hyperbolic tangent.

    >>> tl.tanh([0.0, 50.0]).numpy().tolist()
    [0.0, 1.0]
    """
    return TANH(x, name=name)


def _sigmoid(xp: Any, x: Any) -> Any:
    if x.dtype.itemsize > 2:
        return 1 / (1 + xp.exp(-x))
    # In 16 bits the last digit shows, so these are TensorFlow's steps, with its roundings.
    power, one = xp.exp(x.astype("float32")).astype(x.dtype), x.dtype.type(1)
    return xp.where(power == float("inf"), one, power / (power + one))


SIGMOID = unary("Sigmoid", INEXACT, _sigmoid, lambda g, y, x: g * conj(y * (1 - y)))


def sigmoid(x: Any, name: str | None = None) -> Tensor:
    """Return `1 / (1 + exp(-x))`.

    >>> tl.sigmoid([-1000.0, 0.0]).numpy().tolist()
    [0.0, 0.5]
    """
    return SIGMOID(x, name=name)


FLOOR = unary("Floor", FLOAT, lambda xp, x: xp.floor(x))


def floor(x: Any, name: str | None = None) -> Tensor:
    """Round down.

    >>> tl.floor([1.5, -1.5]).numpy().tolist()
    [1.0, -2.0]
    """
    return FLOOR(x, name=name)


CEIL = unary("Ceil", FLOAT, lambda xp, x: xp.ceil(x))


def ceil(x: Any, name: str | None = None) -> Tensor:
    """Round up.

    >>> tl.math.ceil([1.5, -1.5]).numpy().tolist()
    [2.0, -1.0]
    """
    return CEIL(x, name=name)


ROUND = unary("Round", REAL, lambda xp, x: x if x.dtype.kind in "iu" else xp.rint(x))


def round(x: Any, name: str | None = None) -> Tensor:
    """Round to the nearest integer, and halves to the even one.

    >>> tl.round([1.5, 2.5]).numpy().tolist()
    [2.0, 2.0]
    """
    return ROUND(x, name=name)


SIGN = unary("Sign", SIGNED | FLOAT, lambda xp, x: xp.sign(x), lambda g, y, x: zeros_like(x))


def sign(x: Any, name: str | None = None) -> Tensor:
    """Return -1, 0 or 1.

    >>> tl.sign([-5, 0, 5]).numpy().tolist()
    [-1, 0, 1]
    """
    return SIGN(x, name=name)


def _real_dtype(dtype: DType) -> DType:
    return dtype.real_dtype


def _modulus_gradient(g: Tensor, y: Tensor, x: Tensor) -> Tensor:
    return cast(g / where(y == 0, ones_like(y), y), x.dtype) * x


ABS = unary("Abs", SIGNED | FLOAT, lambda xp, x: xp.abs(x), lambda g, y, x: g * sign(x))
COMPLEX_ABS = unary("ComplexAbs", COMPLEX, lambda xp, x: xp.abs(x), _modulus_gradient, _real_dtype)


def abs(x: Any, name: str | None = None) -> Tensor:
    """Return the absolute value, which is real for a complex number.

    >>> tl.abs([3 + 4j]).numpy().tolist()
    [5.0]
    """
    x = convert(x)
    op = COMPLEX_ABS if x.dtype.is_complex else ABS
    return op(x, name=name)


CONJ = unary("Conj", COMPLEX, lambda xp, x: xp.conj(x), lambda g, y, x: conj(g))


def conj(x: Any, name: str | None = None) -> Tensor:
    """Return the complex conjugate, or a real tensor as it is.

    >>> tl.math.conj([1 + 2j]).numpy().tolist()
    [(1-2j)]
    """
    x = convert(x)
    return x if x.dtype.name in REAL else CONJ(x, name=name)


REAL_PART = unary("Real", COMPLEX, lambda xp, x: x.real, lambda g, y, x: cast(g, x.dtype), _real_dtype)


def real(input: Any, name: str | None = None) -> Tensor:
    """Return the real part.

    >>> tl.math.real([1 + 2j]).numpy().tolist()
    [1.0]
    """
    x = convert(input)
    return x if x.dtype.name in REAL else REAL_PART(x, name=name)


IMAG = unary("Imag", COMPLEX, lambda xp, x: x.imag, lambda g, y, x: cast(g, x.dtype) * 1j, _real_dtype)


def imag(input: Any, name: str | None = None) -> Tensor:
    """Return the imaginary part.

    >>> tl.math.imag([1 + 2j]).numpy().tolist()
    [2.0]
    """
    x = convert(input)
    return IMAG(x, name=name) if x.dtype.is_complex else zeros_like(x)
