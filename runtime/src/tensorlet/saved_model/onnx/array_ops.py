"""Lowers the ops that make, cut and rearrange tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorlet.ops.slicing import SLICE_MASKS, decode_key
from tensorlet.saved_model.compiler.ir import Node, Value
from tensorlet.saved_model.onnx.emitter import (
    ANY,
    COMMON,
    INTEGERS,
    NUMBERS,
    Emitter,
    constant,
    like,
    lowering,
    rank,
    require,
)
from tensorlet.saved_model.onnx.math_ops import select

_END = 2**62

lowering("Shape Size", ANY)(lambda emit, node, x: emit.cast(emit(node.op, x), node.outputs[0].dtype))
lowering("Rank", ANY)(lambda emit, node, x: emit.cast(emit("Size", emit("Shape", x)), "int32"))
lowering("EnsureShape", ANY)(lambda emit, node, x: x)
lowering("ExpandDims", ANY)(lambda emit, node, x, axis: emit("Unsqueeze", x, emit.vector(axis)))
lowering("Tile", COMMON)(lambda emit, node, x, multiples: emit("Tile", x, emit.vector(multiples)))
lowering("BroadcastTo", ANY)(lambda emit, node, x, shape: emit("Expand", x, emit.vector(shape)))
lowering("Fill", ANY, 1)(lambda emit, node, shape, x: emit("Expand", x, emit.vector(shape)))
lowering("ZerosLike", ANY)(lambda emit, node, x: emit("Expand", like(x, 0), emit("Shape", x)))
lowering("OnesLike", ANY)(lambda emit, node, x: emit("Expand", like(x, 1), emit("Shape", x)))
lowering("ConcatV2", ANY)(lambda emit, node, *xs: emit("Concat", *xs[:-1], axis=constant(xs[-1], "an axis")))
lowering("Where", COMMON - {"float64"})(
    lambda emit, node, x: emit("Transpose", emit("NonZero", x), perm=[1, 0])
)


@lowering("Reshape", ANY)
def _reshape(emit: Emitter, node: Node, x: Value, shape: Value) -> str:
    may_be_empty = shape.constant is None or not shape.constant.all()
    return emit("Reshape", x, emit.vector(shape), allowzero=int(may_be_empty))


@lowering("Squeeze", ANY)
def _squeeze(emit: Emitter, node: Node, x: Value) -> str:
    axes = node.attrs.get("squeeze_dims")
    return emit("Squeeze", x, list(axes)) if axes else emit("Squeeze", x)


@lowering("Transpose", ANY)
def _transpose(emit: Emitter, node: Node, x: Value, order: Value) -> Any:
    axes = constant(order, "a permutation")
    return emit.transpose(x, [axis % len(axes) for axis in axes])


@lowering("BroadcastArgs", INTEGERS)
def _broadcast_shapes(emit: Emitter, node: Node, a: Value, b: Value) -> Any:
    expanded = emit("Expand", emit("Expand", np.False_, emit.vector(a)), emit.vector(b))
    return emit.cast(emit("Shape", expanded), a.dtype)


@lowering("Pack", ANY)
def _stack(emit: Emitter, node: Node, *inputs: Value) -> str:
    axis = node.attrs.get("axis", 0)
    return emit("Concat", *(emit("Unsqueeze", x, [axis]) for x in inputs), axis=axis)


@lowering("Unpack", ANY)
def _unstack(emit: Emitter, node: Node, x: Value) -> list[str]:
    axis, count = node.attrs.get("axis", 0), len(node.outputs)
    return [emit("Squeeze", part, [axis]) for part in emit.several("Split", count, x, [1] * count, axis=axis)]


@lowering("Split", ANY, 1)
def _split(emit: Emitter, node: Node, axis: Value, x: Value) -> list[str]:
    at, count = constant(axis, "an axis"), len(node.outputs)
    size = x.dims and x.dims[at]
    sizes = (
        [size // count] * count
        if size
        else emit("Div", emit("Gather", emit("Shape", x), [at] * count), count)
    )
    return emit.several("Split", count, x, sizes, axis=at)


@lowering("SplitV", ANY)
def _split_by_sizes(emit: Emitter, node: Node, x: Value, sizes: Value, axis: Value) -> list[str]:
    at, given = constant(axis, "an axis"), emit.vector(sizes)
    if sizes.constant is None or (sizes.constant < 0).any():
        rest = emit("Sub", emit("Gather", emit("Shape", x), [at]), emit("Add", emit("ReduceSum", given), 1))
        given = emit("Where", emit("Equal", given, -1), rest, given)
    return emit.several("Split", len(node.outputs), x, given, axis=at)


@lowering("Slice", ANY)
def _slice(emit: Emitter, node: Node, x: Value, begin: Value, size: Value) -> str:
    start, count = emit.vector(begin), emit.vector(size)
    return emit("Slice", x, start, emit("Where", emit("Less", count, 0), _END, emit("Add", start, count)))


@lowering("ReverseV2", ANY)
def _reverse(emit: Emitter, node: Node, x: Value, axes: Value) -> Any:
    count = len(constant(axes, "an axis"))
    return emit("Slice", x, [-1] * count, [-_END] * count, emit.vector(axes), [-1] * count) if count else x


@lowering("StridedSlice", ANY)
def _strided_slice(emit: Emitter, node: Node, x: Value, begin: Value, end: Value, strides: Value) -> Any:
    steps = constant(strides, "a stride")

    def bounds(vector: Value) -> list[Any]:
        known = vector.integers() or [None] * len(steps)
        return [(vector, i) if bound is None else bound for i, bound in enumerate(known)]

    def operand(bound: Any, as_vector: bool) -> Any:
        if isinstance(bound, int):
            return [bound] if as_vector else bound
        return emit("Gather", emit.vector(bound[0]), [bound[1]] if as_vector else bound[1])

    key = decode_key(bounds(begin), bounds(end), steps, SLICE_MASKS | node.attrs)
    at, y = key.index(...), emit.name(x)
    # Axes before the ellipsis count from the front and the others from the back, so no rank is needed.
    for side, direction, axis in ((key[:at], 1, 0), (key[:at:-1], -1, -1)):
        for item in side:
            if item is None:
                y = emit("Unsqueeze", y, [axis])
            elif not isinstance(item, slice):
                y = emit("Gather", y, operand(item, False), axis=axis)
                continue
            elif item != slice(None, None, 1):
                forward = item.step > 0
                safe = item.start is None or (isinstance(item.start, int) and item.start >= -1)
                require(forward or safe, "a backward slice that may start before the first element")
                start = (0 if forward else -1) if item.start is None else item.start
                stop = (_END if forward else -_END) if item.stop is None else item.stop
                y = emit("Slice", y, operand(start, True), operand(stop, True), [axis], [item.step])
            axis += direction
    return y


@lowering("GatherV2", ANY)
def _gather(emit: Emitter, node: Node, x: Value, indices: Value, axis: Value) -> str:
    at, batch = constant(axis, "an axis"), node.attrs.get("batch_dims", 0)
    if not batch:
        return emit("Gather", x, emit.indices(indices), axis=at)
    require(batch > 0 and at % rank(x) == batch, "axes between the batch and the gathered one")
    return emit("GatherND", x, emit("Unsqueeze", emit.indices(indices), [-1]), batch_dims=batch)


lowering("GatherNd", ANY)(lambda emit, node, x, indices: emit("GatherND", x, emit.indices(indices)))


@lowering("Pad PadV2 MirrorPad", NUMBERS | {"uint8"})
def _pad(emit: Emitter, node: Node, x: Value, paddings: Value, *filler: Value) -> Any:
    if node.attrs.get("mode") == "SYMMETRIC":
        return _pad_symmetrically(emit, x, constant(paddings, "a padding"))
    if paddings.constant is None:
        amounts = emit("Reshape", emit("Transpose", emit.cast(paddings, "int64"), perm=[1, 0]), [-1])
    else:
        require((paddings.constant >= 0).all(), "a negative padding")
        amounts = paddings.constant.T.ravel().tolist()
    return emit("Pad", x, amounts, *filler, mode="reflect" if node.op == "MirrorPad" else "constant")


def _pad_symmetrically(emit: Emitter, x: Any, paddings: list[list[int]]) -> Any:
    for axis, (before, after) in enumerate(paddings):
        if before or after:
            head = [emit("Gather", x, list(range(before))[::-1], axis=axis)] if before else []
            tail = [emit("Gather", x, list(range(-1, -after - 1, -1)), axis=axis)] if after else []
            x = emit("Concat", *head, x, *tail, axis=axis)
    return x


@lowering("Range", NUMBERS)
def _range(emit: Emitter, node: Node, start: Value, limit: Value, delta: Value) -> str:
    if start.dtype.is_integer:
        return emit("Range", start, limit, delta)
    # ONNX adds the step again and again, where TensorFlow multiplies it.
    count = emit.cast(emit("Ceil", emit("Div", emit("Sub", limit, start), delta)), "int64")
    return emit("Add", start, emit("Mul", emit.cast(emit("Range", 0, count, 1), start.dtype), delta))


@lowering("OneHot", COMMON, 2)
def _one_hot(emit: Emitter, node: Node, indices: Value, depth: Value, on: Value, off: Value) -> Any:
    axis, classes = node.attrs.get("axis", -1), emit("Range", 0, emit.cast(depth, "int64"), 1)
    if axis != -1:
        classes = emit("Reshape", classes, [-1] + [1] * (rank(indices) - axis))
    return select(
        emit, emit("Equal", emit("Unsqueeze", emit.cast(indices, "int64"), [axis]), classes), on, off
    )


@lowering("MatrixBandPart", COMMON - {"uint8", "int32"})
def _band(emit: Emitter, node: Node, x: Value, lower: Value, upper: Value) -> Any:
    below, above = constant(lower, "a band"), constant(upper, "a band")
    y = x if below < 0 else emit("Trilu", x, -below, upper=1)
    return y if above < 0 else emit("Trilu", y, above, upper=0)
