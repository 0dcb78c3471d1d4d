"""Infers the dtypes and shapes of an op's outputs. What cannot be inferred is left unknown."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

from tensorlet import dtypes
from tensorlet.core import shapes
from tensorlet.core.op import Op, lookup
from tensorlet.saved_model.compiler.ir import MALFORMED, UNKNOWN, Type, Value
from tensorlet.saved_model.rules import RULES
from tensorlet.saved_model.windows import Window

Attrs = Mapping[str, Any]

# Each output is `DTYPE:SHAPE`. A dtype is a name, `=N` for that of input N, or `@NAME|DEFAULT` for an
# attribute. A shape is a rank, `=N` for that of input N, `#N` for its rank, `*` for a broadcast, or `?`.
_SIMPLE = {
    "=0:=0": """Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Expm1 Erf Erfc Lgamma Relu6 LeakyRelu Elu Selu
        Softsign Cumsum Cumprod ReverseV2 ReverseSequence Roll LRN MatrixBandPart MatrixInverse Cholesky
        CheckNumerics CheckNumericsV2 BiasAdd BiasAddV1 BatchNormWithGlobalNormalization TensorScatterUpdate
        TensorScatterAdd TensorScatterSub MatrixSetDiagV3 FFT IFFT FFT2D IFFT2D StaticRegexReplace
        StringLower StringUpper StringStrip DecodeBase64 Gelu LayerNorm Cross""",
    "=0:*": """Atan2 Div TruncateDiv Mod TruncateMod Xlogy Xlog1py Xdivy LeftShift RightShift DivNoNan
        MulNoNan ClipByValue StringJoin Substr""",
    "=0:#0": """SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN SegmentSum SegmentMean SegmentMax
        SegmentMin SegmentProd MatrixSolve MaxPoolV2 ExtractImagePatches
        ImageProjectiveTransformV2 ImageProjectiveTransformV3""",
    "=0:?": "UnsortedSegmentSum UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd ReduceJoin",
    "=0:1": "BroadcastArgs LinSpace",
    "=1:=1": "Select",
    "=1:2": "SparseTensorDenseMatMul",
    "=1:?": "RaggedTensorToTensor ScatterNd",
    "=2:?": "Bincount DenseBincount",
    "=3:?": "RaggedBincount",
    "bool:=0": "IsInf StaticRegexFullMatch",
    "int32:=0": "Bucketize StringLength",
    "int64:=0": "StringToHashBucket StringToHashBucketFast StringToHashBucketStrong",
    "int32:0": "TensorListLength",
    "int64:0": "LookupTableSize LookupTableSizeV2",
    "string:=0": "AsString",
    "uint8:4": "DecodeGif",
    "@out_type|float32:=0": "StringToNumber",
    "@out_type|int32:=1": "LowerBound UpperBound",
    "@dtype|float32:?": "ReadVariableOp ResourceGather",
    "=0:1 @out_idx|int32:1": "Unique",
    "int32:1": "NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionWithOverlaps",
    "int32:1 int32:0": "NonMaxSuppressionV4",
    "int32:1 =1:1 int32:0": "NonMaxSuppressionV5",
    "float32:3 float32:2 float32:2 int32:1": "CombinedNonMaxSuppression",
    "int64:2 string:1 int64:1": "StringSplit StringSplitV2",
    "int64:2 int64:1": "SparseReshape",
    "int64:2 =1:1 bool:1 int64:1": "SparseFillEmptyRows",
    "string:1 =1:1": "StringNGrams",
}
_SIMPLE_RULES = {op: outputs.split() for outputs, ops in _SIMPLE.items() for op in ops.split()}
_COMPLEX = {dtypes.float32: dtypes.complex64, dtypes.float64: dtypes.complex128}
_RULES: dict[str, Callable[..., Any]] = {}


def _rule(names: str) -> Callable[[Any], Any]:
    """Declare `rule(attrs, *inputs)`, which returns a type, or a list of them."""
    return lambda function: _RULES.update(dict.fromkeys(names.split(), function))


def _simple(output: str, inputs: Sequence[Value], attrs: Attrs) -> Type:
    kind, shape = output.split(":")
    if kind[0] == "@":
        name, default = kind[1:].split("|")
        dtype = attrs.get(name, dtypes.as_dtype(default))
    else:
        dtype = inputs[int(kind[1])].dtype if kind[0] == "=" else dtypes.as_dtype(kind)
    if shape == "*":
        return dtype, reduce(shapes.broadcast, [x.dims for x in inputs])
    if shape[0] == "=":
        return dtype, inputs[int(shape[1])].dims
    return dtype, _of_rank(
        inputs[int(shape[1])].rank if shape[0] == "#" else None if shape == "?" else int(shape)
    )


def _of_rank(rank: int | None) -> shapes.Dims:
    return None if rank is None else (None,) * rank


def _as_declared(op: Op, inputs: Sequence[Value], attrs: Attrs) -> list[Type]:
    """Use the shape rule of one of tensorlet's own ops."""
    attrs = op.attrs | dict(attrs)
    roles, shared, _ = op.layout(len(inputs))
    dtype = op.dtype or inputs[shared[0]].dtype
    dtype = attrs[dtype] if isinstance(dtype, str) else dtype
    dtype = dtype(inputs[shared[0]].dtype) if callable(dtype) else dtype
    known = [
        x.integers()
        if role == "s" or (role == "h" and x.constant is not None)
        else None
        if role == "h"
        else x.dims
        for role, x in zip(roles, inputs, strict=True)
    ]
    assert op.shape is not None
    found = op.shape(*known, **attrs)
    return [(dtype, dims) for dims in ([found] if op.single else found)]


def infer(op: str, inputs: Sequence[Value], attrs: Attrs) -> list[Type]:
    """Return the outputs' types, or an empty list. A node that is not valid is left to fail when it runs."""
    with suppress(*MALFORMED):
        if op in _RULES:
            found = _RULES[op](attrs, *inputs)
            return [
                (kind, shapes.as_dims(dims)) for kind, dims in (found if isinstance(found, list) else [found])
            ]
        if op in _SIMPLE_RULES:
            return [_simple(output, inputs, attrs) for output in _SIMPLE_RULES[op]]
        if (declared := RULES[op].op) and declared.shape:
            return _as_declared(declared, inputs, attrs)
    return []


_rule("Range")(lambda attrs, start, limit, delta: (start.dtype, (None,)))
_rule("EnsureShape")(lambda attrs, x: (x.dtype, shapes.merge(x.dims, attrs["shape"])))
_rule("GatherV2")(lambda attrs, *xs: _as_declared(lookup("GatherV2"), xs, attrs))
_rule("OneHot")(lambda attrs, *xs: _as_declared(lookup("OneHot"), xs, attrs))
_rule("GatherNd")(lambda attrs, x, at: (x.dtype, at.dims[:-1] + x.dims[at.dims[-1] + 0 :]))
_rule("SparseToDense")(lambda attrs, at, sizes, x, default: (x.dtype, shapes.from_sizes(sizes.integers())))
_rule("RandomUniform RandomStandardNormal")(
    lambda attrs, n: (attrs["dtype"], shapes.from_sizes(n.integers()))
)
_rule("Complex")(lambda attrs, x, y: (_COMPLEX[x.dtype], shapes.broadcast(x.dims, y.dims)))
_rule("RFFT")(lambda attrs, x, n: (_COMPLEX[x.dtype], x.dims and (*x.dims[:-1], None)))
_rule("IRFFT")(lambda attrs, x, n: (x.dtype.real_dtype, x.dims and (*x.dims[:-1], None)))


@_rule("LookupTableFind LookupTableFindV2")
def _found(attrs: Attrs, table: Value, keys: Value, default: Value) -> Type:
    return default.dtype, None if None in (keys.dims, default.dims) else keys.dims + default.dims


@_rule("Equal NotEqual")
def _compared(attrs: Attrs, x: Value, y: Value) -> Type:
    # Without this attribute, shapes that turn out not to broadcast give a scalar.
    certain = attrs.get("incompatible_shape_error", True) or () in (x.dims, y.dims)
    certain = certain or (shapes.is_known(x.dims) and shapes.is_known(y.dims))
    return dtypes.bool, shapes.broadcast(x.dims, y.dims) if certain else None


@_rule("Split")
def _split(attrs: Attrs, axis: Value, x: Value) -> list[Type]:
    count = attrs["num_split"]
    if x.dims is None or axis.constant is None:
        return [(x.dtype, _of_rank(x.rank))] * count
    at = shapes.axis_in(int(axis.constant), x.rank)
    return [(x.dtype, (*x.dims[:at], x.dims[at] and x.dims[at] // count, *x.dims[at + 1 :]))] * count


@_rule("Slice")
def _slice(attrs: Attrs, x: Value, begin: Value, size: Value) -> Type:
    if None in (x.dims, begin.integers(), size.integers()):
        return x.dtype, _of_rank(x.rank)
    axes = zip(x.dims, begin.integers(), size.integers(), strict=True)
    return x.dtype, tuple(
        n if n != -1 else None if None in (whole, at) else whole - at for whole, at, n in axes
    )


@_rule("Pad PadV2 MirrorPad")
def _padded(attrs: Attrs, x: Value, paddings: Value, *_: Value) -> Type:
    if x.dims is None or paddings.constant is None:
        return x.dtype, _of_rank(x.rank)
    axes = zip(x.dims, paddings.constant.sum(1).tolist(), strict=True)
    return x.dtype, tuple(None if size is None else size + added for size, added in axes)


@_rule("TopKV2")
def _top_k(attrs: Attrs, x: Value, k: Value) -> list[Type]:
    dims = x.dims and (*x.dims[:-1], k.integers())
    return [(x.dtype, dims), (attrs.get("index_type", dtypes.int32), dims)]


def channels_last(x: Value, attrs: Attrs, rank: int) -> tuple[Any, ...]:
    dims = shapes.merge(x.dims, _of_rank(rank)) or ()
    return (dims[0], *dims[2:], dims[1]) if attrs.get("data_format", "").startswith("NC") else dims


def window_of(x: Value, size: Sequence[int], attrs: Attrs) -> Window:
    geometry = (
        attrs["strides"],
        attrs.get("dilations", ()),
        attrs["padding"],
        attrs.get("explicit_paddings", ()),
    )
    return Window(
        channels_last(x, attrs, len(size) + 2)[1:-1], size, attrs.get("data_format", "NHWC"), *geometry
    )


def _windowed(attrs: Attrs, x: Value, size: Sequence[int], channels: int | None = None) -> Type:
    batch, *_, depth = channels_last(x, attrs, len(size) + 2)
    output, depth = window_of(x, size, attrs).output, channels or depth
    first = attrs.get("data_format", "").startswith("NC")
    return x.dtype, (batch, depth, *output) if first else (batch, *output, depth)


def pool_size(attrs: Attrs) -> list[int]:
    sizes = list(attrs["ksize"])
    if (sizes.pop(1 if attrs.get("data_format", "").startswith("NC") else -1), sizes.pop(0)) != (1, 1):
        raise ValueError("it pools over examples or channels")
    return sizes


_rule("Conv2D Conv3D")(lambda attrs, x, w: _windowed(attrs, x, w.dims[:-2], w.dims[-1] + 0))
_rule("DepthwiseConv2dNative")(lambda attrs, x, w: _windowed(attrs, x, w.dims[:2], w.dims[2] * w.dims[3]))
_rule("MaxPool MaxPool3D AvgPool AvgPool3D")(lambda attrs, x: _windowed(attrs, x, pool_size(attrs)))


@_rule("Conv2DBackpropInput Conv3DBackpropInputV2")
def _transposed(attrs: Attrs, sizes: Value, filters: Value, x: Value) -> Type:
    return x.dtype, shapes.merge(shapes.from_sizes(sizes.integers()), _of_rank(filters.rank))


def _resized(dtype: Any, x: Value, size: Value) -> Type:
    batch, *_, channels = channels_last(x, {}, 4)
    return dtype, (batch, *(size.integers() or (None, None)), channels)


_rule("ResizeBilinear ResizeBicubic")(lambda attrs, x, size: _resized(dtypes.float32, x, size))
_rule("ResizeNearestNeighbor")(lambda attrs, x, size: _resized(x.dtype, x, size))


def _rearranged(x: Value, up: int, down: int) -> Type:
    """Return the type of images whose sides grow by `up / down`, with as many elements."""
    batch, *sides, depth = channels_last(x, {}, 4)
    return x.dtype, (batch, *(n and n * up // down for n in sides), depth and depth * down**2 // up**2)


_rule("DepthToSpace")(lambda attrs, x: _rearranged(x, attrs["block_size"], 1))
_rule("SpaceToDepth")(lambda attrs, x: _rearranged(x, 1, attrs["block_size"]))


@_rule("SpaceToBatchND BatchToSpaceND")
def _batch_blocks(attrs: Attrs, x: Value, block: Value, amounts: Value) -> Type:
    return x.dtype, x.dims and (None,) * (block.dims[0] + 1) + x.dims[block.dims[0] + 1 :]


@_rule("CropAndResize")
def _cropped(attrs: Attrs, x: Value, boxes: Value, owners: Value, size: Value) -> Type:
    return dtypes.float32, (None, *(size.integers() or (None, None)), channels_last(x, {}, 4)[-1])


@_rule("DecodeJpeg DecodeAndCropJpeg DecodePng DecodeBmp")
def _decoded(attrs: Attrs, *inputs: Value) -> Type:
    return attrs.get("dtype", dtypes.uint8), (None, None, attrs.get("channels") or None)


@_rule("DecodeImage")
def _decoded_any(attrs: Attrs, x: Value) -> Type:
    dtype, dims = _RULES["DecodePng"](attrs, x)
    return dtype, None if attrs.get("expand_animations", True) else dims


@_rule("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3")
def _normalized(attrs: Attrs, x: Value, scale: Value, *_: Value) -> list[Type]:
    return [(x.dtype, x.dims), *[(scale.dtype, (None,))] * 5]


def einsum_labels(equation: str, ranks: Sequence[int]) -> tuple[list[str], str]:
    """Return each input's labels and the output's, with new ones in place of an ellipsis."""
    left, output = equation.replace(" ", "").split("->")
    terms, spare = left.split(","), "".join(sorted(set("ABCDEFGHIJKLMNOPQRSTUVWXYZ") - set(equation)))
    counts = [rank - len(term) + 3 if "..." in term else 0 for term, rank in zip(terms, ranks, strict=True)]
    terms = [term.replace("...", spare[:count][::-1]) for term, count in zip(terms, counts, strict=True)]
    if list(map(len, terms)) != list(ranks):
        raise ValueError(f"{equation} does not fit its inputs")
    return terms, output.replace("...", spare[: max(counts)][::-1])


@_rule("Einsum")
def _contracted(attrs: Attrs, *inputs: Value) -> Type:
    if any(x.dims is None for x in inputs):
        return inputs[0].dtype, None
    terms, output = einsum_labels(attrs["equation"], [x.rank for x in inputs])
    sizes: dict[str, Any] = {}
    for term, x in zip(terms, inputs, strict=True):
        for label, size in zip(term, x.dims, strict=True):
            sizes[label] = shapes.broadcast(sizes.get(label, (1,)), (size,))
    return inputs[0].dtype, tuple(sizes[label][0] for label in output)


def _element_dims(sizes: Value) -> shapes.Dims:
    known = sizes.integers()
    return tuple(None if n is None or n < 0 else n for n in known) if isinstance(known, list) else None


_rule("TensorListReserve EmptyTensorList")(lambda attrs, sizes, n: (dtypes.variant, _element_dims(sizes)))
_rule("TensorListFromTensor")(lambda attrs, x, sizes: (dtypes.variant, x.dims and x.dims[1:]))
_rule("TensorListSetItem TensorListPushBack")(lambda attrs, held, *_: (dtypes.variant, held.dims))
_rule("OptionalFromValue OptionalNone FakeParam")(lambda attrs, *_: UNKNOWN)


@_rule("TensorListGetItem")
def _item(attrs: Attrs, held: Value, index: Value, sizes: Value) -> Type:
    return attrs["element_dtype"], shapes.merge(held.dims, _element_dims(sizes))


@_rule("TensorListStack")
def _stacked(attrs: Attrs, held: Value, sizes: Value) -> Type:
    dims = shapes.merge(held.dims, _element_dims(sizes))
    return attrs["element_dtype"], None if dims is None else (None, *dims)
