"""Runs a large batch a few examples at a time, where that provably changes nothing, to stay in the cache."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorlet.core import shapes
from tensorlet.saved_model.compiler.ir import Block, Node, Value

# The largest tensor of one slice of the batch should have about this many elements.
_SLICE_ELEMENTS = 1 << 19

_ELEMENTWISE = frozenset(
    """AddV2 Sub Mul RealDiv Maximum Minimum Pow SquaredDifference Neg Abs Square Sqrt Rsqrt Reciprocal Exp
    Log Tanh Sigmoid Relu Relu6 LeakyRelu Elu Selu Softplus Softsign Erf Erfc Gelu Cast ClipByValue SelectV2
    Less LessEqual Greater GreaterEqual LogicalAnd LogicalOr LogicalNot DivNoNan""".split()
)
# These keep the examples of their first input apart, whatever their other inputs hold.
_PER_EXAMPLE = frozenset(
    """Conv2D Conv3D DepthwiseConv2dNative MaxPool MaxPool3D AvgPool AvgPool3D ResizeBilinear ResizeBicubic
    ResizeNearestNeighbor DepthToSpace SpaceToDepth LRN Softmax LogSoftmax LayerNorm""".split()
)


def _per_example(x: Value) -> int | None:
    return shapes.count(x.dims[1:]) if x.dims and x.dims[0] is None else None


def _is_batch_size_and_constants(x: Value) -> bool:
    """Return whether a vector is `[batch, constants...]`, packed from the first size of some shape."""
    parts = x.node.inputs if x.op == "Pack" else [x]
    size = parts[0].node
    return (
        parts[0].op == "StridedSlice"
        and size.inputs[0].op == "Shape"
        and size.inputs[1].integers() == [0]
        and all(part.constant is not None for part in parts[1:])
    )


def _keeps_examples_apart(node: Node, batched: set[Value]) -> bool:
    """Return whether row `i` of the output depends only on row `i` of the batched inputs, in one way."""
    op, (first, *rest), y = node.op, node.inputs, node.outputs[0]
    if op in _ELEMENTWISE or op == "BatchMatMulV2":
        aligned = all(
            x.rank == y.rank
            if x in batched
            else x.constant is not None and (x.rank < y.rank or x.dims[0] == 1)
            for x in node.inputs
        )
        return aligned and (op in _ELEMENTWISE or y.rank > 2)
    if op == "ConcatV2":
        return batched.issuperset(node.inputs[:-1]) and rest[-1].integers() not in (None, 0, -y.rank)
    if op == "GatherV2":
        return first.constant is not None and rest[1].integers() == 0 and not any(node.attrs.values())
    if op == "Conv2DBackpropInput":
        return _is_batch_size_and_constants(first) and rest[0].constant is not None
    if first not in batched or any(x.constant is None for x in rest):
        return False
    if op in ("Reshape", "Squeeze", "ExpandDims"):
        return _per_example(first) == _per_example(y)
    if op in ("Mean", "Sum", "Max", "Min"):
        return bool((rest[0].constant % first.rank).all())
    if op in ("Transpose", "Pad", "PadV2", "MirrorPad"):
        return not rest[0].constant[0].any()
    return (op in _PER_EXAMPLE and y.rank > 1) or (op == "MatMul" and not node.attrs.get("transpose_a"))


def slice_size(block: Block, count: int) -> int | None:
    """Return how many examples to run at once, or None unless the first `count` inputs can be sliced."""
    batched = set(block.parameters[:count])
    for node in block.nodes:
        if len(node.outputs) != 1 or node.has_effects():
            return None
        if node.outputs[0].sizes is None:
            if not (_per_example(node.outputs[0]) and _keeps_examples_apart(node, batched)):
                return None
            batched.add(node.outputs[0])
    sizes = [_per_example(x) or 0 for x in batched]
    if not sizes or 0 in sizes or not batched.issuperset(block.results):
        return None
    return max(1, _SLICE_ELEMENTS // max(sizes))


def in_slices(run: Callable[..., list[Any]], size: int, count: int) -> Callable[..., list[Any]]:
    def sliced(*arguments: Any) -> list[Any]:
        inputs, total = arguments[:count], len(arguments[0])
        if total < 2 * size or any(len(x) != total for x in inputs):
            return run(*arguments)
        results: list[Any] = []
        for start in range(0, total, size):
            parts = run(*(x[start : start + size] for x in inputs), *arguments[count:])
            results = results or [np.empty((total, *y.shape[1:]), y.dtype) for y in parts]
            for whole, part in zip(results, parts, strict=True):
                whole[start : start + size] = part
        return results

    return sliced
