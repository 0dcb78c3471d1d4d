"""Fuses nodes for both engines: batch norms into weights, padding into windows, GELU and layer norms."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tensorlet import dtypes
from tensorlet.saved_model.compiler.ir import Block, Node, Value

CONVOLUTIONS = ("Conv2D", "Conv3D", "DepthwiseConv2dNative")
Users = dict[Value, list[Any]]


def channel_vector(operand: Value, x: Value) -> Any:
    """Return a float32 constant as a scalar or a vector, if it varies only along the last axis of `x`."""
    array = operand.constant
    if array is None or operand.dtype is not dtypes.float32 or x.dims is None or array.ndim > x.rank:
        return None
    if array.size == 1:
        return array.reshape(())
    return array.ravel() if array.size == array.shape[-1] == x.dims[-1] else None


def _match(pattern: Any, x: Value, found: dict[Any, Any]) -> dict[Any, Any] | None:
    """A pattern is a name for any value, a number, or an op with patterns for its inputs."""
    if isinstance(pattern, str):
        return found | {pattern: x} if found.get(pattern, x) is x else None
    if isinstance(pattern, float):
        return (
            found if x.dims == () and x.constant is not None and x.constant == np.float32(pattern) else None
        )
    op, *parts = pattern
    if x.op != op or len(x.node.inputs) != len(parts):
        return None
    for inputs in [x.node.inputs, x.node.inputs[::-1]] if op in ("AddV2", "Mul") else [x.node.inputs]:
        attempt: Any = found | {x.node: op}
        for part, value in zip(parts, inputs, strict=True):
            attempt = attempt and _match(part, value, attempt)
        if attempt:
            return attempt  # type: ignore[no-any-return]
    return None


def _become(node: Node, op: str, inputs: list[Value], replaced: Iterable[Any], **attrs: Any) -> None:
    node.origin = tuple(name for one in replaced if isinstance(one, Node) for name in one.origin)
    node.op, node.inputs, node.attrs = op, inputs, attrs


_HALF_X = ("Mul", 0.5, "x")
_GELUS = [
    ("Mul", _HALF_X, ("Erfc", ("Mul", ("Neg", "x"), math.sqrt(0.5)))),
    ("Mul", _HALF_X, ("AddV2", 1.0, ("Erf", ("RealDiv", "x", math.sqrt(2))))),
]


def _gelu(node: Node, users: Users) -> None:
    for pattern in _GELUS if node.op == "Mul" else ():
        if found := _match(pattern, node.outputs[0], {}):
            _become(node, "Gelu", [found["x"]], found)


_MEAN = ("Mean", "x", "axis")
_VARIANCE = ("Mean", ("SquaredDifference", "x", _MEAN), "variance_axis")
_GAIN = ("Mul", ("Rsqrt", ("AddV2", _VARIANCE, "epsilon")), "scale")
_LAYER_NORMS = [
    ("AddV2", ("Mul", ("Sub", "x", _MEAN), _GAIN), "offset"),
    ("AddV2", ("Mul", "x", _GAIN), ("Sub", "offset", ("Mul", _MEAN, _GAIN))),
    ("AddV2", ("Mul", "x", _GAIN), ("AddV2", ("Mul", ("Neg", _MEAN), _GAIN), "offset")),
]


def _layer_norm(node: Node, users: Users) -> None:
    for pattern in _LAYER_NORMS if node.op == "AddV2" else ():
        found = _match(pattern, node.outputs[0], {})
        if not found or not found["x"].dims or not found["x"].dims[-1]:
            continue
        x, epsilon = found["x"], found["epsilon"]
        vectors = [channel_vector(found[name], x) for name in ("scale", "offset")]
        if (
            all(
                found[name].integers() in (-1, [-1], x.rank - 1, [x.rank - 1])
                for name in ("axis", "variance_axis")
            )
            and all(one.attrs.get("keep_dims") for one, op in found.items() if op == "Mean")
            and all(vector is not None for vector in vectors)
            and epsilon.constant is not None
            and epsilon.dims == ()
        ):
            weights = [Value.of(np.broadcast_to(vector, x.dims[-1:])) for vector in vectors]
            _become(node, "LayerNorm", [x, *weights], found, epsilon=float(epsilon.constant))


def _dense(node: Node, users: Users) -> None:
    """A product between two reshapes, as `tensordot` writes it, is one that broadcasts."""
    pattern = ("Reshape", ("MatMul", ("Reshape", "x", "flat"), "weights"), "shape")
    found = _match(pattern, node.outputs[0], {}) if node.op == "Reshape" else None
    if not found or any(node.inputs[0].node.attrs.values()) or len(users[node.inputs[0]]) > 1:
        return
    x, weights, y = found["x"].dims, found["weights"].dims, node.outputs[0].dims
    fits = x and y and len(x) > 1 and x[:-1] == y[:-1] and weights == (x[-1], y[-1]) and None not in weights
    if fits and x.count(None) <= 1 and 0 not in x:
        _become(node, "BatchMatMulV2", [found["x"], found["weights"]], found)


def _padding(node: Node, users: Users) -> None:
    if node.op not in ("Conv2D", "DepthwiseConv2dNative") or node.attrs["padding"] != "VALID":
        return
    padded = node.inputs[0]
    paddings: Any = padded.node.inputs[1].constant if padded.op == "Pad" else None
    channels = 1 if node.attrs.get("data_format", "").startswith("NC") else 3
    valid = paddings is not None and paddings.shape == (4, 2) and paddings.min() >= 0
    if valid and not paddings[[0, channels]].any():
        attrs = node.attrs | {"padding": "EXPLICIT", "explicit_paddings": paddings.ravel().tolist()}
        _become(node, node.op, [padded.node.inputs[0], node.inputs[1]], [padded.node, node], **attrs)


def ends_in_channels(node: Node) -> bool:
    """Return whether a node multiplies by weights, and has its output channels last."""
    if node.op in CONVOLUTIONS:
        return not node.attrs.get("data_format", "").startswith("NC")
    return (
        node.op in ("MatMul", "BatchMatMulV2") and not any(node.attrs.values()) and node.inputs[1].rank == 2
    )


def _affine_steps(y: Value, users: Users) -> tuple[list[Node], Any, Any]:
    """Return the run of nodes that scale and shift each channel of `y`, and their total scale and shift."""
    steps, scale, shift = [], np.float64(1), np.float64(0)
    while (
        len(users[y]) == 1 and (node := users[y][0]) and node.op in ("Mul", "AddV2", "Sub") and node.outputs
    ):
        if node.outputs[0].dims != y.dims:
            break
        first, second = node.inputs
        vector = channel_vector(second if first is y else first, y)
        if vector is None or not np.isfinite(vector).all() or (node.op == "Sub" and first is not y):
            break
        if node.op == "Mul":
            scale, shift = scale * vector, shift * vector
        else:
            shift = shift + vector if node.op == "AddV2" else shift - vector
        steps.append(node)
        y = node.outputs[0]
    return steps, scale, shift


def _fold_batch_norm(node: Node, users: Users, max_copied: int) -> None:
    """Scaled weights are a copy, so above `max_copied` elements the scale is applied to the output."""
    if not ends_in_channels(node):
        return
    y, weights = node.outputs[0], node.inputs[1].constant
    steps, scale, shift = _affine_steps(y, users)
    if len(steps) < 2:
        return
    if weights is not None and weights.size <= max_copied and np.any(scale != 1):
        depthwise = node.op == "DepthwiseConv2dNative" and scale.ndim
        factors = scale.astype("f4").reshape(weights.shape[2:] if depthwise else scale.shape)
        node.inputs[1] = Value.of(weights * factors)
    elif np.any(scale != 1):
        _become(steps[0], "Mul", [y, Value.of(scale.astype("f4"))], steps[:1])
        y = steps.pop(0).outputs[0]
    _become(steps[-1], "AddV2", [y, Value.of(shift.astype("f4"))], steps)


def fuse(block: Block, max_copied: int) -> None:
    passes: list[list[Callable[[Node, Users], None]]] = [
        [_gelu, _layer_norm, _dense, _padding],
        [lambda node, users: _fold_batch_norm(node, users, max_copied)],
    ]
    for rewrites in passes:
        users = block.users()
        for node in block.nodes:
            if len(node.outputs) == 1 and node.outputs[0].dtype is dtypes.float32:
                for rewrite in rewrites:
                    rewrite(node, users)
        block.prune()
    for node in block.nodes:
        for inner in node.blocks:
            fuse(inner, max_copied)
