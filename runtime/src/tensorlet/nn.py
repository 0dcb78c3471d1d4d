"""Activations and losses for neural networks."""

from __future__ import annotations

from typing import Any

from tensorlet import dtypes, errors, ops
from tensorlet.core import shapes
from tensorlet.core.conversion import convert
from tensorlet.core.graph_tensor import known_integers
from tensorlet.core.op import Op, each
from tensorlet.core.tensor import Tensor
from tensorlet.dtypes import FLOAT, REAL
from tensorlet.ops.broadcasting import half_in_float32
from tensorlet.ops.elementwise import binary, unary
from tensorlet.ops.unary import sigmoid, tanh

__all__ = [
    "log_softmax",
    "relu",
    "sigmoid",
    "softmax",
    "softmax_cross_entropy_with_logits",
    "softplus",
    "sparse_softmax_cross_entropy_with_logits",
    "tanh",
]

RELU = unary("Relu", REAL, lambda xp, x: xp.maximum(x, x.dtype.type(0)), lambda g, y, x: RELU_GRAD(g, y))
RELU_GRAD: Op = binary(
    "ReluGrad",
    FLOAT,
    lambda xp, g, x: g * (x > 0),
    lambda h, z, g, x: RELU_GRAD(h, x),
    lambda h, z, g, x: ops.zeros_like(h),
)


def relu(features: Any, name: str | None = None) -> Tensor:
    """Return `max(features, 0)`.

    >>> tl.nn.relu([-1.0, 2.0]).numpy().tolist()
    [0.0, 2.0]
    """
    return RELU(features, name=name)


SOFTPLUS = unary(
    "Softplus", FLOAT, half_in_float32(lambda xp, x: xp.logaddexp(x, 0)), lambda g, y, x: g * sigmoid(x)
)


def softplus(features: Any, name: str | None = None) -> Tensor:
    """Return `log(1 + exp(features))`, without overflow.

    >>> tl.nn.softplus([-1000.0, 1000.0]).numpy().tolist()
    [0.0, 1000.0]
    """
    return SOFTPLUS(features, name=name)


def _with_classes(x: shapes.Dims) -> shapes.Dims:
    if x == ():
        raise ValueError("the logits must have rank 1 or more")
    return x


def _shifted(x: Any) -> Any:
    return x - x.max(-1, keepdims=True) if x.size else x


def _softmax(xp: Any, x: Any) -> Any:
    powers = xp.exp(_shifted(x))
    powers /= powers.sum(-1, keepdims=True)
    return powers


def _log_softmax(xp: Any, x: Any) -> Any:
    x = _shifted(x)
    return x - xp.log(xp.exp(x).sum(-1, keepdims=True))


SOFTMAX = Op(
    "Softmax",
    "T",
    half_in_float32(_softmax),
    _with_classes,
    each(lambda g, y, x: (g - ops.reduce_sum(g * y, -1, True)) * y),
    types=FLOAT,
)
LOG_SOFTMAX = Op(
    "LogSoftmax",
    "T",
    half_in_float32(_log_softmax),
    _with_classes,
    each(lambda g, y, x: g - ops.reduce_sum(g, -1, True) * ops.exp(y)),
    types=FLOAT,
)


def _along(op: Op, logits: Any, axis: Any, name: str | None) -> Tensor:
    """Apply a last-axis op along any axis, by transposing."""
    x = convert(logits)
    if axis is None or (isinstance(axis, int) and axis == -1):
        return op(x, name=name)
    at = known_integers(convert(axis))
    if x._dims is not None and at is not None and not -len(x._dims) <= at < len(x._dims):
        raise errors.InvalidArgumentError(f"{op.type}: {shapes.describe(x)} has no axis {at}")
    rank = ops.rank(x)
    axes = ops.range(rank)
    chosen = axes[
        ops.cast(axis, dtypes.int32)
    ]  # Unlike a remainder, this refuses an axis that is out of range.
    swap = ops.where(axes == chosen, rank - 1, ops.where(axes == rank - 1, chosen, axes))
    return ops.transpose(op(ops.transpose(x, swap)), swap, name=name)


def softmax(logits: Any, axis: Any = None, name: str | None = None) -> Tensor:
    """Turn scores into probabilities along an axis, by default the last.

    >>> tl.nn.softmax([7.0, 7.0]).numpy().tolist()
    [0.5, 0.5]
    """
    return _along(SOFTMAX, logits, axis, name)


def log_softmax(logits: Any, axis: Any = None, name: str | None = None) -> Tensor:
    """Return the logarithm of the softmax, without underflow.

    >>> tl.nn.log_softmax([0.0, -1000.0]).numpy().tolist()
    [0.0, -1000.0]
    """
    return _along(LOG_SOFTMAX, logits, axis, name)


def softmax_cross_entropy_with_logits(
    labels: Any, logits: Any, axis: int = -1, name: str | None = None
) -> Tensor:
    """Return each example's loss, for labels that are probabilities.

    >>> tl.nn.softmax_cross_entropy_with_logits([[0.0, 1.0]], [[0.0, -50.0]]).numpy().tolist()
    [50.0]
    """
    logs = log_softmax(logits, axis)
    return ops.negative(ops.reduce_sum(ops.cast(labels, logs.dtype) * logs, axis), name)


def sparse_softmax_cross_entropy_with_logits(labels: Any, logits: Any, name: str | None = None) -> Tensor:
    """Return each example's loss, for labels that are class indices.

    >>> tl.nn.sparse_softmax_cross_entropy_with_logits([1], [[0.0, -50.0]]).numpy().tolist()
    [50.0]
    """
    labels, logs = convert(labels), log_softmax(logits)
    if not shapes.compatible(labels._dims, logs.shape[:-1]._dims):
        raise ValueError(f"labels of shape {labels.shape} do not fit logits of shape {logs.shape}")
    rows = ops.reshape(logs, [-1, ops.shape(logs)[-1]])
    chosen = ops.gather(rows, ops.reshape(labels, [-1]), batch_dims=1)
    return ops.negative(ops.reshape(chosen, ops.shape(labels)), name)
