"""A numerical check of gradients."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorlet import ops
from tensorlet.autodiff.gradient_tape import GradientTape
from tensorlet.core.shapes import describe
from tensorlet.core.tensor import Tensor

__all__ = ["compute_gradient"]


def compute_gradient(
    f: Callable[..., Any], x: Sequence[Any], delta: float | None = None
) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """Return the Jacobians of `f(*x)` for each of `x`: by the tape, and by central differences.

    Each has a row for each element of the result and a column for each element of the argument.
    A complex element counts as two. `delta`, the step, is 1/1024 by default.

    >>> (theoretical,), (numerical,) = tl.test.compute_gradient(tl.square, [[1.0, 3.0]])
    >>> theoretical.tolist(), np.allclose(theoretical, numerical)
    ([[2.0, 0.0], [0.0, 6.0]], True)
    """
    if not isinstance(x, list | tuple):
        raise ValueError(f"x must be a list or tuple of the function's arguments, not {type(x).__name__}")
    inputs = [ops.identity(value) for value in x]
    result = ops.convert_to_tensor(f(*inputs))
    if not all(tensor.dtype.is_floating or tensor.dtype.is_complex for tensor in (*inputs, result)):
        raise TypeError(
            f"cannot differentiate ({describe(*inputs)}) -> {describe(result)}: all must be floats or complex"
        )
    rows = _reals(result).size
    numerical = (
        _by_differences(f, inputs, i, rows, 1 / 1024 if delta is None else delta) for i in range(len(inputs))
    )
    return _by_tape(f, inputs, result), tuple(numerical)


def _reals(tensor: Any) -> Any:
    """Return a writable, flat copy, with each complex number as two reals."""
    tensor = ops.convert_to_tensor(tensor)
    return np.array(tensor).flatten().view(tensor.dtype.real_dtype.as_numpy_dtype)


def _like(tensor: Tensor, reals: Any) -> Tensor:
    return ops.constant(reals.view(tensor.dtype.as_numpy_dtype).reshape(tuple(tensor.shape)))


def _by_tape(f: Callable[..., Any], inputs: Sequence[Tensor], result: Tensor) -> tuple[Any, ...]:
    blank = np.zeros_like(_reals(result))
    jacobians = tuple(np.zeros((blank.size, reals.size), reals.dtype) for reals in map(_reals, inputs))
    # An empty result has no rows, but its gradient must still run and have the right shape.
    for row in range(max(blank.size, 1)):
        seed = blank.copy()
        seed[row : row + 1] = 1
        with GradientTape() as tape:
            tape.watch(inputs)
            y = ops.convert_to_tensor(f(*inputs))
        for x, grad, jacobian in zip(
            inputs, tape.gradient(y, inputs, _like(result, seed)), jacobians, strict=True
        ):
            if grad is None:
                continue
            if grad.shape != x.shape or grad.dtype is not x.dtype:
                raise ValueError(f"the gradient for {describe(x)} is {describe(grad)}")
            jacobian[row : row + 1] = _reals(grad)
    return jacobians


def _by_differences(
    f: Callable[..., Any], inputs: Sequence[Tensor], index: int, rows: int, delta: float
) -> Any:
    centre = _reals(inputs[index])
    jacobian = np.zeros((rows, centre.size), centre.dtype)
    for column in range(centre.size):
        sides = []
        for step in (delta, -delta):
            moved = centre.copy()
            moved[column] += step
            y = f(*inputs[:index], _like(inputs[index], moved), *inputs[index + 1 :])
            sides.append(_reals(y).astype(np.float64))
        jacobian[:, column] = (sides[0] - sides[1]) / (2 * delta)
    return jacobian
