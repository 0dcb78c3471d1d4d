"""Quick kernels on bare arrays, for the ops that networks spend their time in."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import lru_cache, partial
from math import prod
from typing import Any

import numpy as np

from tensorlet import dtypes
from tensorlet.core.devices import CPU
from tensorlet.core.op import Op, lookup
from tensorlet.core.shapes import axis_in
from tensorlet.ops.slicing import SLICE_MASKS, decode_key
from tensorlet.saved_model import buffers, windows
from tensorlet.saved_model.compiler.folding import as_tensor
from tensorlet.saved_model.compiler.ir import MALFORMED, Node
from tensorlet.saved_model.rules import RULES, error_function
from tensorlet.saved_model.rules.control_flow import TensorList

Kernel = Callable[..., Any]
# `make(node, *inputs)` returns a kernel, or None if the node is not one of its cases.
_MAKERS: dict[str, Callable[..., Kernel | None]] = {}
_PLAIN = dtypes.NUMBER - {"float16", "bfloat16"} | dtypes.BOOL
_FLOATS = (dtypes.float32, dtypes.float64)


def _maker(names: str) -> Callable[[Any], Any]:
    return lambda function: _MAKERS.update(dict.fromkeys(names.split(), function))


def _declared(node: Node) -> Op | None:
    """Return tensorlet's own op for a node, if the node's dtypes are valid for it."""
    op = lookup(node.op) if node.op in ("GatherV2", "OneHot") else getattr(RULES.get(node.op), "op", None)
    if op:
        op.check_dtypes(node.inputs)  # type: ignore[arg-type]
    return op


def find_kernel(node: Node) -> Kernel | None:
    """Return a function that gives a node's one output, or a list of several. None means: use the rule."""
    lists = node.op == "TensorListSetItem"
    values = node.inputs[1:] if lists else [*node.inputs, *node.outputs]
    if not node.outputs or any(x.dtype is None or x.dtype.name not in _PLAIN for x in values):
        return None
    try:
        op = _declared(node)
        kernel = _MAKERS[node.op](node, *node.inputs) if node.op in _MAKERS else None
    except MALFORMED:
        return None
    if kernel or not op or op.single != (len(node.outputs) == 1):
        return kernel
    attrs = op.attrs | node.attrs
    if op.self_checking and "h" not in op.signature and "s" not in op.signature:
        return partial(getattr(op.kernel, "without_widening", op.kernel), np, **attrs)
    return lambda *arrays: op.run(CPU, list(arrays), attrs)


def _arithmetic(scalar: Kernel, function: Any) -> Callable[..., Kernel]:
    def run(x: Any, y: Any) -> Any:
        if x.size < buffers.SMALL > y.size:
            return function(x, y)
        return function(x, y, out=buffers.empty(np.broadcast(x, y).shape, x.dtype))

    return lambda node, x, y: scalar if x.dims == y.dims == () else run


for _op, _scalar, _function in [
    ("AddV2", operator.add, np.add),
    ("Sub", operator.sub, np.subtract),
    ("Mul", operator.mul, np.multiply),
    ("RealDiv", operator.truediv, np.divide),
]:
    _maker(_op)(_arithmetic(_scalar, _function))

_maker("Less")(lambda node, x, y: operator.lt)
_maker("LogicalAnd")(lambda node, x, y: operator.and_)
_maker("Tanh")(lambda node, x: np.tanh)
_maker("SelectV2")(lambda node, *_: np.where)
_maker("Gelu")(lambda node, x: partial(error_function.in_chunks, error_function.gelu))
_maker("Shape")(lambda node, x: lambda array, dtype=node.outputs[0].dtype.name: np.array(array.shape, dtype))


@_maker("Sigmoid")
def _sigmoid(node: Node, x: Any) -> Kernel:
    one = np.ones((), x.dtype.as_numpy_dtype)
    return lambda array: one / (one + np.exp(-array))


@_maker("MatMul BatchMatMulV2")
def _product(node: Node, a: Any, b: Any) -> Kernel | None:
    finish = node.finish
    if not finish and (any(node.attrs.values()) or a.dtype not in _FLOATS or (a.rank or 0) < 2):
        return None
    if b.rank != 2:
        return _batched_product if (b.rank or 0) > 2 else None

    def run(x: Any, weights: Any) -> Any:
        if x.shape[-1] != len(weights):
            raise ValueError(f"the inner sizes {x.shape[-1]} and {len(weights)} differ")
        if x.ndim == 2 and not finish and len(weights) > 1 and len(x) < 256:
            return x.dot(weights)
        return windows.multiply(x, weights, finish)

    return run


def _batched_product(a: Any, b: Any) -> Any:
    shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    # Older NumPy leaves BLAS for a plain loop when neither of a matrix's axes is contiguous.
    a, b = (x if x.itemsize in x.strides[-2:] and min(x.strides[-2:]) > 0 else x.copy() for x in (a, b))
    return np.matmul(a, b, out=buffers.empty(shape, a.dtype))


@_maker("Conv2D Conv3D DepthwiseConv2dNative")
def _convolution(node: Node, x: Any, filters: Any) -> Kernel | None:
    attrs, finish = node.attrs, node.finish
    if attrs.get("data_format", "").startswith("NC") or x.dtype is not filters.dtype:
        return None
    convolve = windows.convolve_depthwise if node.op == "DepthwiseConv2dNative" else windows.convolve
    geometry = (
        attrs["strides"],
        attrs.get("dilations", ()),
        attrs["padding"],
        attrs.get("explicit_paddings", ()),
    )

    @lru_cache(8)
    def window(sizes: Any, size: Any) -> windows.Window:
        return windows.Window(sizes, size, "NHWC", *geometry)

    return lambda x, filters: convolve(x, filters, window(x.shape[1:-1], filters.shape[:-2]), finish)


def _by_rows(function: Callable[[Any, Any], None], x: Any) -> Any:
    """Call `function(rows, out)` on a cache-sized run of rows at a time."""
    rows = x.reshape(prod(x.shape[:-1]), x.shape[-1])
    y, step = buffers.empty(rows.shape, x.dtype), max(2 * buffers.CHUNK // max(x.shape[-1], 1), 1)
    for start in range(0, len(rows) if x.size else 0, step):
        function(rows[start : start + step], y[start : start + step])
    return y.reshape(x.shape)


def _softmax(x: Any, out: Any) -> None:
    # NumPy reduces short rows slowly, so those are taken a column at a time.
    top = np.ascontiguousarray(x.T).max(0) if x.shape[1] < 32 else x.max(1)
    np.exp(np.subtract(x, top[:, None], out=out), out=out)
    out /= (out @ np.ones(x.shape[1], x.dtype) if x.shape[1] <= 1024 else out.sum(1))[:, None]


_maker("Softmax")(lambda node, x: partial(_by_rows, _softmax) if x.rank else None)


@_maker("LayerNorm")
def _layer_norm(node: Node, _: Any, scale: Any, offset: Any) -> Kernel:
    size, epsilon = scale.dims[0], node.attrs["epsilon"]
    ones = np.ones(size, "f4")

    def normalize(x: Any, out: Any) -> None:
        np.subtract(x, (x @ ones / size)[:, None], out=out)
        out *= (1 / np.sqrt(np.einsum("ij,ij->i", out, out) / size + epsilon))[:, None]
        out *= scale.constant
        out += offset.constant

    return lambda x, *_: _by_rows(normalize, x)


@_maker("Mean")
def _average_pool(node: Node, x: Any, axes: Any) -> Kernel | None:
    if x.dtype is not dtypes.float32 or x.rank != 4 or axes.integers() != [1, 2]:
        return None
    kept = (1, 1) if node.attrs.get("keep_dims") else ()

    def run(x: Any, _: Any) -> Any:
        count, height, width, depth = x.shape
        columns = np.ones(height, "f4") @ x.reshape(count, height, width * depth)
        return (columns.reshape(count, width, depth).sum(1) / (height * width)).reshape(count, *kept, depth)

    return run


@_maker("Reshape")
def _reshape(node: Node, x: Any, shape: Any) -> Kernel | None:
    sizes = shape.integers()
    if shape.constant is None or shape.rank != 1 or 0 in sizes:
        return None
    return lambda x, _: x.reshape(sizes)


@_maker("Transpose")
def _transpose(node: Node, x: Any, order: Any) -> Kernel | None:
    axes = order.integers()
    return None if order.constant is None else lambda x, _: x.transpose(axes)


@_maker("StridedSlice")
def _slice(node: Node, x: Any, *bounds: Any) -> Kernel | None:
    if any(one.constant is None for one in bounds) or x.dims is None:
        return None
    begin, end, strides = (one.integers() for one in bounds)
    key = tuple(decode_key(begin, end, strides, SLICE_MASKS | node.attrs))
    return lambda x, *_: x[key]


@_maker("Split")
def _split(node: Node, axis: Any, x: Any) -> Kernel | None:
    count = len(node.outputs)
    if axis.constant is None or x.dims is None or count == 1:
        return None
    at = axis_in(int(axis.constant), x.rank)

    @lru_cache(8)
    def getter(size: int) -> Any:
        step, rest = divmod(size, count)
        if rest:
            raise ValueError(f"an axis of size {size} does not divide into {count}")
        return operator.itemgetter(
            *[(*[slice(None)] * at, slice(i * step, i * step + step)) for i in range(count)]
        )

    return lambda _, x: getter(x.shape[at])(x)


@_maker("ConcatV2")
def _concat(node: Node, *inputs: Any) -> Kernel | None:
    if inputs[-1].constant is None:
        return None
    axis = int(inputs[-1].constant)

    def run(*arrays: Any) -> Any:
        shape = list(arrays[0].shape)
        shape[axis] = sum(x.shape[axis] for x in arrays[:-1])
        return np.concatenate(arrays[:-1], axis, out=buffers.empty(shape, arrays[0].dtype))

    return run


@_maker("Tile")
def _tile(node: Node, x: Any, multiples: Any) -> Kernel | None:
    """Tiling one axis of size 1, as a mask is tiled, is a plain repeat."""
    tiled = [(axis, n) for axis, n in enumerate(multiples.integers() or ()) if n != 1]
    if multiples.constant is None or x.dims is None or len(tiled) != 1 or x.dims[tiled[0][0]] != 1:
        return None
    return lambda x, _: x.repeat(tiled[0][1], tiled[0][0])


@_maker("GatherV2")
def _row(node: Node, x: Any, index: Any, axis: Any) -> Kernel | None:
    if index.dims != () or axis.integers() != 0 or not x.rank:
        return None

    def run(x: Any, index: Any, _: Any) -> Any:
        if not 0 <= index < len(x):
            raise ValueError(f"index {index} is not in [0, {len(x)})")
        return x[int(index)]

    return run


@_maker("TensorListSetItem")
def _set_item(node: Node, *_: Any) -> Kernel | None:
    def run(held: TensorList, index: Any, x: Any) -> TensorList:
        at = held.position(index)
        return TensorList((*held.items[:at], as_tensor(x), *held.items[at + 1 :]), held.dims)

    return None if any(node.attrs.values()) else run
