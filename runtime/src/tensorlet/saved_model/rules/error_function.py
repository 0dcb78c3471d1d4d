"""Vectorized erf and erfc, which NumPy lacks. Polynomials are fitted to `math.erfc` on first use."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np

from tensorlet.saved_model.buffers import CHUNK
from tensorlet.saved_model.rules.registry import kernel

# With t = 1 / (x + _SHIFT), erfc(x) = exp(-x^2) t P(t) for a smooth P, up to the x at which it underflows.
_SHIFT = 3.0
_UNDERFLOW = {4: 10.5, 8: 26.5}
_TAIL_DEGREE, _CENTER_DEGREE = {4: 8, 8: 22}, {4: 4, 8: 9}
# Below this, erf(x) = x Q(x^2), where 1 - erfc(x) would lose digits.
_CENTER = 0.5


def _fit(points: Any, values: list[float], degree: int, dtype: Any) -> list[Any]:
    """Return the coefficients, highest first, that have the least relative error."""
    rows = np.vander(points, degree + 1) / np.array(values)[:, None]
    norms = np.linalg.norm(rows, axis=0)
    solution = np.zeros(degree + 1)
    for _ in range(2):  # The second pass removes the first one's rounding errors.
        solution += np.linalg.lstsq(rows / norms, 1 - rows @ solution, rcond=1e-17)[0] / norms
    return list(solution.astype(dtype))


def _chebyshev_points(low: float, high: float) -> Any:
    return (low + high) / 2 + (high - low) / 2 * np.cos(np.linspace(0, np.pi, 64))


@cache
def _tail(dtype: Any) -> tuple[Any, list[Any]]:
    low, high = 1 / (_UNDERFLOW[dtype.itemsize] + _SHIFT), 1 / _SHIFT
    middle = dtype.type((low + high) / 2)
    # Rounded to 16 binary places, so that the squares are exact.
    x = np.rint((1 / _chebyshev_points(low, high) - _SHIFT) * 2**16) / 2**16
    values = [math.erfc(one) * math.exp(one * one) * (one + _SHIFT) for one in x.tolist()]
    return middle, _fit(1 / (x + _SHIFT) - float(middle), values, _TAIL_DEGREE[dtype.itemsize], dtype)


@cache
def _center(dtype: Any) -> list[Any]:
    squares = _chebyshev_points(1e-12, _CENTER**2)
    values = [math.erf(one) / one for one in np.sqrt(squares).tolist()]
    return _fit(squares, values, _CENTER_DEGREE[dtype.itemsize], dtype)


def _horner(coefficients: list[Any], x: Any) -> Any:
    y = x * coefficients[0]
    for coefficient in coefficients[1:-1]:
        y += coefficient
        y *= x
    y += coefficients[-1]
    return y


def _positive_erfc(x: Any) -> Any:
    """Return erfc(x) for x >= 0. This overwrites `x`."""
    middle, coefficients = _tail(x.dtype)
    shifted = x + _SHIFT
    t = 1 / shifted
    t -= middle
    y = _horner(coefficients, t)
    y /= shifted
    np.multiply(x, x, out=x)
    y *= np.exp(np.negative(x, out=x), out=x)
    return y


def erfc(x: Any, out: Any) -> Any:
    # |2 - y| for a negative x, and |0 - y| otherwise.
    y = _positive_erfc(abs(x))
    y -= (x < 0) * x.dtype.type(2)
    return np.abs(y, out=out)


def erf(x: Any, out: Any) -> Any:
    size = abs(x)
    near = size < _CENTER
    small = size.clip(0, _CENTER)
    y = _horner(_center(x.dtype), small * small)
    y *= small
    y *= near  # Multiplying by a mask is several times as quick as `np.where`.
    y += (1 - _positive_erfc(size)) * ~near
    return np.copysign(y, x, out=out)


def gelu(x: Any, out: Any) -> Any:
    """x erfc(-x / sqrt(2)) / 2."""
    y = abs(x)
    y *= math.sqrt(0.5)
    y = _positive_erfc(y)
    y *= 0.5
    y -= x > 0
    return np.multiply(x, np.abs(y, out=y), out=out)


def in_chunks(function: Any, x: Any) -> Any:
    if x.dtype.kind != "f":
        raise ValueError(f"it takes floats, not {x.dtype}")
    flat, result = x.reshape(-1), np.empty(x.size, x.dtype)
    for start in range(0, x.size, CHUNK):
        function(flat[start : start + CHUNK], result[start : start + CHUNK])
    return result.reshape(x.shape)


kernel("Erf")(lambda x: in_chunks(erf, x))
kernel("Erfc")(lambda x: in_chunks(erfc, x))
