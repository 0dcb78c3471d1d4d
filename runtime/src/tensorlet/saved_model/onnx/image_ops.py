"""Lowers convolutions, pooling and resizing. ONNX Runtime cancels the transposes to channels first."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorlet.saved_model.compiler.ir import Node, Value
from tensorlet.saved_model.compiler.type_rules import channels_last, pool_size, window_of
from tensorlet.saved_model.onnx.emitter import (
    COMMON,
    FLOATS,
    Emitter,
    constant,
    lowering,
    require,
    same_dtype,
)
from tensorlet.saved_model.windows import Window


def _channels_first(emit: Emitter, node: Node, x: Any, rank: int, apply: Callable[[Any], str]) -> Any:
    if node.attrs.get("data_format", "").startswith("NC"):
        return apply(x)
    return emit.transpose(
        apply(emit.transpose(x, [0, rank - 1, *range(1, rank - 1)])), [0, *range(2, rank), 1]
    )


def _flat(pads: list[Any]) -> list[int]:
    return [pair[side] for side in (0, 1) for pair in pads]


def _geometry(where: Window) -> dict[str, Any]:
    attrs: dict[str, Any] = {"kernel_shape": list(where.window), "strides": list(where.strides)}
    attrs["dilations"] = list(where.dilations)
    if None not in where.pads or max(where.window) == 1:
        return attrs | {"pads": _flat([pair or (0, 0) for pair in where.pads])}
    covers = all(size >= stride for size, stride in zip(where.window, where.strides, strict=True))
    require(covers and max(where.dilations) == 1, "SAME padding with gaps, on images of unknown size")
    return attrs | {"auto_pad": "SAME_UPPER"}


def _filter_shape(filters: Value) -> Any:
    require(filters.dims and None not in filters.dims, "filters of unknown shape")
    return filters.dims


@lowering("Conv2D Conv3D DepthwiseConv2dNative")
def _convolution(emit: Emitter, node: Node, x: Value, filters: Value) -> Any:
    same_dtype(node, x, filters)
    *size, depth, count = _filter_shape(filters)
    rank = len(size) + 2
    weights = emit.transpose(filters, [rank - 1, rank - 2, *range(rank - 2)])
    if node.op == "DepthwiseConv2dNative":
        groups, weights, shape = depth, emit.transpose(filters, [2, 3, 0, 1]), [depth * count, 1, *size]
        weights = (
            weights.reshape(shape) if isinstance(weights, np.ndarray) else emit("Reshape", weights, shape)
        )
    else:
        channels = channels_last(x, node.attrs, rank)[-1]
        require(channels, "an unknown number of channels")
        groups = channels // depth
    geometry = _geometry(window_of(x, size, node.attrs))
    return _channels_first(emit, node, x, rank, lambda y: emit("Conv", y, weights, group=groups, **geometry))


@lowering("Conv2DBackpropInput Conv3DBackpropInputV2", typed_input=2)
def _transposed_convolution(emit: Emitter, node: Node, sizes: Value, filters: Value, x: Value) -> Any:
    size = _filter_shape(filters)[:-2]
    rank, where = len(size) + 2, window_of(node.outputs[0], size, node.attrs)
    require(sizes.dims == (rank,), "sizes that leave out axes")
    require(channels_last(node.outputs[0], node.attrs, rank)[-1] in (None, filters.dims[-2]), "groups")
    weights = emit.transpose(filters, [rank - 1, rank - 2, *range(rank - 2)])
    attrs = {"kernel_shape": list(size), "strides": list(where.strides), "dilations": list(where.dilations)}
    wanted = channels_last(node.outputs[0], node.attrs, rank)[1:-1]

    def known(y: Any) -> str:
        axes = zip(wanted, where.pads, where.output, where.strides, size, where.dilations, strict=True)
        extra = [
            n + sum(pads) - (count - 1) * step - (k - 1) * gap - 1 for n, pads, count, step, k, gap in axes
        ]
        return emit("ConvTranspose", y, weights, pads=_flat(where.pads), output_padding=extra, **attrs)

    def cropped(y: Any) -> str:
        require(node.attrs["padding"] != "EXPLICIT", "explicit padding on images of unknown size")
        whole, axes = emit("ConvTranspose", y, weights, **attrs), list(range(2, rank))
        given = axes if node.attrs.get("data_format", "").startswith("NC") else list(range(1, rank - 1))
        lacking = emit("Sub", emit("Gather", emit.vector(sizes), given), emit("Shape", whole, start=2))
        before = emit("Div", emit("Min", lacking, 0), 2)
        return emit("Pad", whole, emit("Concat", before, emit("Sub", lacking, before), axis=0), "", axes)

    return _channels_first(emit, node, x, rank, cropped if None in wanted else known)


@lowering("MaxPool MaxPool3D AvgPool AvgPool3D")
def _pool(emit: Emitter, node: Node, x: Value) -> Any:
    size, op = pool_size(node.attrs), "MaxPool" if node.op.startswith("Max") else "AveragePool"
    geometry = _geometry(window_of(x, size, node.attrs))
    del geometry["dilations"]
    return _channels_first(emit, node, x, len(size) + 2, lambda y: emit(op, y, **geometry))


def _normalize_by_batch(emit: Emitter, node: Node, x: Value, scale: Value, offset: Value) -> list[Any]:
    """Keras 2 writes a layer norm this way, with a channel for each row."""
    require(not any(emit.users[y] for y in node.outputs[1:]), "batch statistics that are used")
    layout = node.attrs.get("data_format", "NHWC")
    axes = [axis for axis, letter in enumerate(layout) if letter != "C"]
    centered = emit("Sub", x, emit("ReduceMean", x, axes))
    variance = emit("ReduceMean", emit("Mul", centered, centered), axes)
    spread = emit("Sqrt", emit("Add", variance, np.float32(node.attrs.get("epsilon", 1e-4))))
    gain = emit("Div", emit("Unsqueeze", scale, axes), spread)
    return [
        emit("Add", emit("Mul", centered, gain), emit("Unsqueeze", offset, axes)),
        *[np.zeros(0, "f4")] * 5,
    ]


@lowering("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3")
def _batch_norm(emit: Emitter, node: Node, x: Value, *statistics: Value) -> list[Any]:
    if node.attrs.get("is_training", True):
        return _normalize_by_batch(emit, node, x, *statistics[:2])
    rank, epsilon = len(node.attrs.get("data_format", "NHWC")), node.attrs.get("epsilon", 1e-4)
    y = _channels_first(
        emit, node, x, rank, lambda y: emit("BatchNormalization", y, *statistics, epsilon=epsilon)
    )
    return [y, *statistics[2:], *statistics[2:], np.zeros(0, "f4")]


@lowering("ResizeBilinear", COMMON)
def _bilinear(emit: Emitter, node: Node, x: Value, size: Value) -> Any:
    mode = "half_pixel" if node.attrs.get("half_pixel_centers") else "asymmetric"
    mode = "align_corners" if node.attrs.get("align_corners") else mode

    def resize(y: Any) -> str:
        sizes = emit("Concat", emit("Shape", y, end=2), emit.vector(size), axis=0)
        return emit("Resize", y, "", "", sizes, mode="linear", coordinate_transformation_mode=mode)

    return _channels_first(emit, node, emit.cast(x, "float32"), 4, resize)


@lowering("ResizeNearestNeighbor", COMMON)
def _nearest(emit: Emitter, node: Node, x: Value, size: Value) -> Any:
    """ONNX's Resize rounds another way, and would pick other pixels, so this gathers them."""
    corners, centers = (np.float32(node.attrs.get(key, 0)) for key in ("align_corners", "half_pixel_centers"))
    y, half = emit.name(x), np.float32(0.5)
    for axis in (1, 2):
        old, new = emit("Gather", emit("Shape", x), axis), emit("Gather", emit.vector(size), axis - 1)
        before, after = (emit("Sub", emit.cast(n, "float32"), corners) for n in (old, new))
        scale = emit("Div", before, emit("Max", after, np.float32(1)))
        places = emit(
            "Mul", emit("Add", emit.cast(emit("Range", 0, new, 1), "float32"), centers * half), scale
        )
        pixels = emit.cast(emit("Floor", emit("Add", places, corners * half)), "int64")
        y = emit("Gather", y, emit("Min", pixels, emit("Sub", old, 1)), axis=axis)
    return y


@lowering("DepthToSpace SpaceToDepth", FLOATS)
def _blocks(emit: Emitter, node: Node, x: Value) -> Any:
    require(node.attrs.get("data_format", "NHWC") == "NHWC", "channels first")
    return _channels_first(emit, node, x, 4, lambda y: emit(node.op, y, blocksize=node.attrs["block_size"]))


@lowering("SpaceToBatchND BatchToSpaceND")
def _space_and_batch(emit: Emitter, node: Node, x: Value, block: Value, amounts: Value) -> Any:
    """These surround a dilated convolution in many graphs."""
    steps, count = constant(block, "a block"), block.constant.size
    require(x.rank == count + 2, "more than one axis after the spatial ones")
    axes = list(range(1, count + 1))
    pads = emit("Reshape", emit.transpose(emit.cast(amounts, "int64"), [1, 0]), [-1])
    y = emit("Pad", x, pads, "", axes) if node.op == "SpaceToBatchND" else x
    batch, *sizes, depth = (emit("Shape", y, start=axis, end=axis + 1) for axis in range(x.rank))
    order = [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), 2 * count + 1]
    pairs, total = list(zip(sizes, steps, strict=True)), int(np.prod(steps))
    if node.op == "SpaceToBatchND":
        split = [batch, *(part for size, step in pairs for part in (emit("Div", size, step), [step])), depth]
        joined = [emit("Mul", batch, total), *split[1:-1:2], depth]
    else:
        split, order = [steps, emit("Div", batch, total), *sizes, depth], np.argsort(order).tolist()
        joined = [split[1], *(emit("Mul", size, step) for size, step in pairs), depth]
    y = emit.transpose(emit("Reshape", y, emit("Concat", *split, axis=0), allowzero=1), order)
    y = emit("Reshape", y, emit("Concat", *joined, axis=0), allowzero=1)
    return y if node.op == "SpaceToBatchND" else emit("Pad", y, emit("Neg", pads), "", axes)


@lowering("LRN")
def _local_response(emit: Emitter, node: Node, x: Value) -> Any:
    size, get = 2 * node.attrs.get("depth_radius", 5) + 1, node.attrs.get
    attrs = {
        "size": size,
        "alpha": get("alpha", 1.0) * size,
        "beta": get("beta", 0.5),
        "bias": get("bias", 1.0),
    }
    require(attrs["alpha"] > 0 and attrs["beta"] > 0, "an alpha or beta that is not positive")
    return _channels_first(emit, node, x, 4, lambda y: emit("LRN", y, **attrs))
