"""Replaces ops with simpler or more common ones as a graph is built, so that each engine handles fewer."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from tensorlet import dtypes
from tensorlet.core import shapes
from tensorlet.saved_model.compiler.folding import Folder
from tensorlet.saved_model.compiler.ir import Value
from tensorlet.saved_model.compiler.type_rules import einsum_labels, infer

# `rewrite(folder, attrs, *inputs)` returns the outputs, or None to keep the op.
REWRITES: dict[str, Callable[..., list[Value] | None]] = {}


def _rewrite(names: str) -> Callable[[Any], Any]:
    return lambda function: REWRITES.update(dict.fromkeys(names.split(), function))


def _renamed(op: str) -> Callable[..., list[Value]]:
    return lambda folder, attrs, *xs: folder.add(op, xs, **attrs)


_rewrite("""Identity IdentityN Snapshot PlaceholderWithDefault PreventGradient GuaranteeConst
    StopGradient""")(lambda folder, attrs, *xs: list(xs))
_rewrite("NoOp ControlTrigger DisableCopyOnRead PrintV2")(lambda folder, attrs, *xs: [])
_rewrite("Print")(lambda folder, attrs, x, *_: [x])
_rewrite("Const")(lambda folder, attrs: [Value.of(attrs["value"]._value)])
_rewrite("Add")(_renamed("AddV2"))
_rewrite("Inv")(_renamed("Reciprocal"))
_rewrite("Rint")(_renamed("Round"))
_rewrite("BatchMatMul")(_renamed("BatchMatMulV2"))
_rewrite("Concat")(lambda folder, attrs, axis, *xs: folder.add("ConcatV2", [*xs, axis]))
_rewrite("Gather")(lambda folder, attrs, x, at: folder.add("GatherV2", [x, at, np.int32(0)]))
_rewrite("ShapeN")(lambda folder, attrs, *xs: [folder.add("Shape", [x], **attrs)[0] for x in xs])
_rewrite("Cast")(lambda folder, attrs, x: [x] if x.dtype is attrs["DstT"] else None)
_rewrite("Assert")(lambda folder, attrs, ok, *_: [] if ok.dims == () and ok.constant else None)
_rewrite("EnsureShape")(
    lambda folder, attrs, x: [x] if shapes.relax(x.dims, attrs["shape"]) == attrs["shape"] else None
)
_rewrite("Select")(
    lambda folder, attrs, c, x, y: folder.add("SelectV2", [c, x, y]) if c.rank in (0, x.rank or 0) else None
)
_rewrite("Tile")(lambda folder, attrs, x, times: [x] if x.rank and times.integers() == [1] * x.rank else None)
_rewrite("Transpose")(
    lambda folder, attrs, x, order: [x] if order.integers() == list(range(x.rank or 0)) and x.rank else None
)


@_rewrite("BatchMatMulV3")
def _batch_matmul(folder: Folder, attrs: dict[str, Any], a: Value, b: Value) -> list[Value] | None:
    flags = {key: value for key, value in attrs.items() if key != "Tout"}
    return folder.add("BatchMatMulV2", [a, b], **flags) if a.dtype is b.dtype is attrs["Tout"] else None


@_rewrite("Reshape")
def _reshape(folder: Folder, attrs: dict[str, Any], x: Value, shape: Value) -> list[Value] | None:
    """Where the one unknown size, such as the batch's, can only be that of the input, -1 stands for it."""
    sizes = shape.integers() if shape.rank == 1 and shape.sizes is not None else []
    if sizes.count(None) != 1 or any(size is not None and size <= 0 for size in sizes):
        return None
    if (
        (x.dims or ()).count(None) != 1
        or prod(filter(None, x.dims)) != prod(filter(None, sizes))
        or 0 in x.dims
    ):
        return None
    if x.dims == tuple(sizes):
        return [x]
    return folder.add("Reshape", [x, np.array([size or -1 for size in sizes], "i8")])


@_rewrite("TensorListGetItem")
def _get_item(
    folder: Folder, attrs: dict[str, Any], held: Value, index: Value, _: Value
) -> list[Value] | None:
    if held.op != "TensorListFromTensor" or index.rank != 0:
        return None
    return folder.add("GatherV2", [held.node.inputs[0], index, np.int32(0)])


def _per_channel(vector: Any, x: Value, attrs: dict[str, Any]) -> Any:
    """Shape a constant vector to broadcast along the channels of `x`, if it is known to fit them."""
    first = attrs.get("data_format", "").startswith("NC")
    if vector is None or (x.rank or 0) < 2 or vector.shape != (x.dims[1 if first else -1],):
        return None
    return vector.reshape(-1, *[1] * (x.rank - 2)) if first else vector


@_rewrite("BiasAdd BiasAddV1")
def _bias_add(folder: Folder, attrs: dict[str, Any], x: Value, bias: Value) -> list[Value] | None:
    vector = _per_channel(bias.constant, x, attrs)
    return None if vector is None else folder.add("AddV2", [x, vector])


@_rewrite("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3")
def _batch_norm(folder: Folder, attrs: dict[str, Any], x: Value, *statistics: Value) -> list[Value] | None:
    vectors = [_per_channel(one.constant, x, attrs) for one in statistics]
    if attrs.get("is_training", True) or any(v is None or x.dtype != v.dtype for v in vectors):
        return None
    scale, offset, mean, variance = vectors
    gain = scale * (1 / np.sqrt(variance + attrs.get("epsilon", 1e-4)))
    for op, operand in (("Sub", mean), ("Mul", gain), ("AddV2", offset)):
        (x,) = folder.add(op, [x, operand])
    return [x, *statistics[2:], *statistics[2:], Value.of(np.zeros(0, scale.dtype))]


@_rewrite("Einsum")
def _einsum(folder: Folder, attrs: dict[str, Any], *inputs: Value) -> list[Value] | None:
    """Write a contraction of two tensors as transposes and one batched matrix product."""
    types = infer("Einsum", inputs, attrs)
    if len(inputs) != 2 or not types or types[0][1] is None or types[0][0] is not dtypes.float32:
        return None
    (left, right), output = einsum_labels(attrs["equation"], [x.rank for x in inputs])
    a, b = (dict(zip(term, x.dims, strict=True)) for term, x in zip((left, right), inputs, strict=True))
    batch = [label for label in output if label in a and label in b]
    inner = [label for label in left if label in b and label not in output]
    rows, columns = ([label for label in output if label not in other] for other in (b, a))
    if (
        (len(left), len(right)) != (len(batch + rows + inner), len(batch + inner + columns))
        or not (rows and inner and columns)
        or any(a[label] != b[label] and not (label == inner[0] == inner[-1]) for label in inner)
        or any(1 in (a[label], b[label]) and a[label] != b[label] for label in inner)
    ):
        return None
    lead = [[label] for label in batch]
    # With no batch, the product can broadcast over all of the first input's own axes.
    groups = [[*lead, *([rows] if batch else [[label] for label in rows]), inner], [*lead, inner, columns]]
    sizes = dict(zip(output, types[0][1], strict=True))
    produced = batch + rows + columns
    targets = [
        [shapes.count([known[label] for label in group]) for group in one]
        for known, one in zip((a, b), groups, strict=True)
    ]
    targets.append([sizes[label] for label in produced])
    reshaped = [len(left) != len(groups[0]), len(right) != len(groups[1])]
    reshaped.append(len(produced) != len(groups[0]))
    if any(
        needed and (one.count(None) > 1 or 0 in one) for needed, one in zip(reshaped, targets, strict=True)
    ):
        return None

    def transpose(x: Value, source: Any, target: Any) -> Value:
        order = [source.index(label) for label in target]
        return x if order == sorted(order) else folder.add("Transpose", [x, np.array(order)])[0]

    def reshape(x: Value, position: int) -> Value:
        shape = np.array([size or -1 for size in targets[position]])
        return folder.add("Reshape", [x, shape])[0] if reshaped[position] else x

    operands = [
        reshape(transpose(x, term, [label for group in groups[i] for label in group]), i)
        for i, (x, term) in enumerate(zip(inputs, (left, right), strict=True))
    ]
    return [transpose(reshape(folder.add("BatchMatMulV2", operands)[0], 2), produced, output)]
