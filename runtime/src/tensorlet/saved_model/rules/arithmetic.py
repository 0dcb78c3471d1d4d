"""Elementwise ops, activations, reductions, segments and sorting."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorlet import dtypes, nn, ops
from tensorlet.core.op import lookup
from tensorlet.ops.unary import conj, rsqrt
from tensorlet.saved_model.rules.registry import check_indices, kernel, rule, same_as

for _name in """Neg Square Sqrt Rsqrt Reciprocal Exp Log Log1p Sin Cos Tanh Sigmoid Floor Ceil Round Sign
    Abs ComplexAbs Conj Real Imag Relu ReluGrad Softplus Softmax LogSoftmax AddV2 Sub Mul RealDiv FloorDiv
    FloorMod Pow Maximum Minimum SquaredDifference AddN Less LessEqual Greater GreaterEqual
    IsNan IsFinite LogicalAnd LogicalOr LogicalNot BitwiseAnd BitwiseOr BitwiseXor Invert Sum Mean Prod Max
    Min All Any ArgMax ArgMin MatMul BatchMatMulV2 Cast""".split():
    same_as(_name)
for _name, _ours in {
    "Add": "AddV2",
    "Inv": "Reciprocal",
    "Rint": "Round",
    "BatchMatMul": "BatchMatMulV2",
}.items():
    same_as(_name, _ours)


def _declare_comparison(name: str) -> None:
    @rule(name)
    def compare(x: Any, y: Any, *, incompatible_shape_error: bool = True) -> Any:
        """Compare elementwise. With `==`, shapes that do not broadcast are unequal."""
        sizes = zip(x._dims[::-1], y._dims[::-1], strict=False)
        if incompatible_shape_error or all(a == b or 1 in (a, b) for a, b in sizes):
            return lookup(name)(x, y)
        return ops.constant(name == "NotEqual")


_declare_comparison("Equal")
_declare_comparison("NotEqual")


def _elementwise(name: str, function: Callable[..., Any]) -> None:
    kernel(name)(lambda *xs: np.asarray(function(*xs)).astype(xs[0].dtype, copy=False))


def _vectorized(function: Callable[[float], float]) -> Callable[[Any], Any]:
    """Apply a scalar function from `math` to each element."""
    return lambda x: np.fromiter(map(function, x.ravel().tolist()), float, x.size).reshape(x.shape)


def _divide(x: Any, y: Any) -> Any:
    """Divide, and round integers toward zero."""
    if x.dtype.kind not in "iu":
        return x / y
    if not y.all():
        raise ValueError("integer division by zero")
    return (x - np.fmod(x, y)) // y


for _name, _function in {
    "Tan": np.tan,
    "Asin": np.arcsin,
    "Acos": np.arccos,
    "Atan": np.arctan,
    "Atan2": np.arctan2,
    "Sinh": np.sinh,
    "Cosh": np.cosh,
    "Asinh": np.arcsinh,
    "Acosh": np.arccosh,
    "Atanh": np.arctanh,
    "Expm1": np.expm1,
    "Lgamma": _vectorized(
        lambda x: math.inf if x <= 0 and (x.is_integer() or math.isinf(x)) else math.lgamma(x)
    ),
    "Div": _divide,
    "TruncateDiv": lambda x, y: _divide(x, y) if x.dtype.kind in "iu" else np.trunc(x / y),
    "Mod TruncateMod": np.fmod,
    "Xlogy": lambda x, y: np.where(x == 0, 0, x * np.log(y)),
    "Xlog1py": lambda x, y: np.where(x == 0, 0, x * np.log1p(y)),
    "Xdivy": lambda x, y: np.where(x == 0, 0, x / y),
    "LeftShift": lambda x, y: x << np.clip(y, 0, 8 * x.itemsize - 1),
    "RightShift": lambda x, y: x >> np.clip(y, 0, 8 * x.itemsize - 1),
}.items():
    _elementwise(_name, _function)  # type: ignore[arg-type]

kernel("Angle")(lambda x: np.angle(x))
kernel("IsInf")(lambda x: np.isinf(x))
rule("DivNoNan")(
    lambda x, y: ops.where(y == 0, ops.zeros_like(x), x / ops.where(y == 0, ops.ones_like(y), y))
)
rule("MulNoNan")(lambda x, y: ops.where(y == 0, ops.zeros_like(x), x * y))
rule("ClipByValue")(lambda x, low, high: ops.clip_by_value(x, low, high))
rule("Relu6")(lambda x: ops.minimum(nn.relu(x), 6))
rule("LeakyRelu")(lambda x, *, alpha=0.2: ops.where(x > 0, x, x * alpha))
rule("Elu")(lambda x: ops.where(x > 0, x, ops.exp(ops.minimum(x, 0)) - 1))
rule("Selu")(
    lambda x: 1.0507009873554805 * ops.where(x > 0, x, 1.6732632423543772 * (ops.exp(ops.minimum(x, 0)) - 1))
)
rule("Softsign")(lambda x: x / (ops.abs(x) + 1))
rule("TanhGrad")(lambda y, g: g * (1 - y * y))
rule("SigmoidGrad")(lambda y, g: g * y * (1 - y))
rule("SqrtGrad")(lambda y, g: g / (2 * y))
rule("RsqrtGrad")(lambda y, g: g * y * y * y / -2)
rule("EuclideanNorm")(
    lambda x, axes, *, keep_dims=False: ops.sqrt(ops.reduce_sum(x * conj(x), axes, keep_dims))
)
rule("L2Loss")(lambda x: ops.reduce_sum(x * x) / 2)


@kernel("Complex")
def _complex(real: Any, imag: Any) -> Any:
    result = np.empty(np.broadcast(real, imag).shape, np.result_type(real, np.complex64))
    result.real, result.imag = real, imag
    return result


@rule("BatchMatMulV3")
def _batch_matmul(a: Any, b: Any, *, Tout: Any, adj_x: bool = False, adj_y: bool = False) -> Any:
    return lookup("BatchMatMulV2")(ops.cast(a, Tout), ops.cast(b, Tout), adj_x=adj_x, adj_y=adj_y)


def _per_channel(vector: Any, x: Any, data_format: str) -> Any:
    return ops.reshape(vector, [-1] + [1] * (x.ndim - 2)) if data_format.startswith("NC") else vector


@rule("BiasAdd BiasAddV1")
def _bias_add(x: Any, bias: Any, *, data_format: str = "NHWC") -> Any:
    if bias._dims != (x._dims[1 if data_format.startswith("NC") else -1],):
        raise ValueError(f"a bias of shape {bias.shape} does not fit {x.shape}")
    return x + _per_channel(bias, x, data_format)


@rule("BiasAddGrad")
def _bias_gradient(g: Any, *, data_format: str = "NHWC") -> Any:
    channels = 1 if data_format.startswith("NC") else g.ndim - 1
    return ops.reduce_sum(g, [axis for axis in range(g.ndim) if axis != channels])


@rule(
    "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
    "y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3",
)
def _batch_norm(
    *inputs: Any,
    epsilon: float = 1e-4,
    exponential_avg_factor: float = 1.0,
    data_format: str = "NHWC",
    is_training: bool = True,
) -> list[Any]:
    x, scale, offset, mean, variance = inputs
    wide, running = ops.cast(x, scale.dtype), [mean, variance]
    if is_training:
        axes = [axis for axis in range(x.ndim) if axis != data_format.index("C")]
        mean = ops.reduce_mean(wide, axes)
        variance = ops.reduce_mean(ops.square(wide - _per_channel(mean, x, data_format)), axes)
        count, share = math.prod(x.shape[axis] for axis in axes), exponential_avg_factor
        batch = [mean, variance * (count / max(count - 1, 1))]
        running = (
            batch
            if share == 1
            else [a * (1 - share) + b * share for a, b in zip(running, batch, strict=True)]
        )
    gain = _per_channel(scale * rsqrt(variance + epsilon), x, data_format)
    y = (wide - _per_channel(mean, x, data_format)) * gain + _per_channel(offset, x, data_format)
    return [ops.cast(y, x.dtype), *running, mean, variance, ops.zeros([0], scale.dtype)]


@rule("BatchNormWithGlobalNormalization")
def _global_batch_norm(*inputs: Any, variance_epsilon: float, scale_after_normalization: bool) -> Any:
    x, mean, variance, offset, scale = inputs
    gain = rsqrt(variance + variance_epsilon)
    return (x - mean) * (gain * scale if scale_after_normalization else gain) + offset


@rule("SoftmaxCrossEntropyWithLogits", "loss backprop")
def _cross_entropy(logits: Any, labels: Any) -> list[Any]:
    return [nn.softmax_cross_entropy_with_logits(labels, logits), nn.softmax(logits) - labels]


@rule("SparseSoftmaxCrossEntropyWithLogits", "loss backprop")
def _sparse_cross_entropy(logits: Any, labels: Any) -> list[Any]:
    wanted = ops.one_hot(labels, logits.shape[-1], dtype=logits.dtype)
    return [nn.sparse_softmax_cross_entropy_with_logits(labels, logits), nn.softmax(logits) - wanted]


def _declare_scan(name: str, step: Any) -> None:
    @kernel(name)
    def scan(x: Any, axis: Any, *, exclusive: bool = False, reverse: bool = False) -> Any:
        rows = np.moveaxis(x, int(axis), 0)[:: -1 if reverse else 1]
        if exclusive:
            rows = np.concatenate([np.full_like(rows[:1], step.identity), rows[:-1]])
        return np.moveaxis(step.accumulate(rows, dtype=x.dtype)[:: -1 if reverse else 1], 0, int(axis))


_declare_scan("Cumsum", np.add)
_declare_scan("Cumprod", np.multiply)


def _declare_segments(name: str, step: Any, start: Callable[[dtypes.DType], Any]) -> None:
    @kernel(f"UnsortedSegment{name}")
    def unsorted(x: Any, ids: Any, count: Any) -> Any:
        result = np.full((int(count), *x.shape[ids.ndim :]), start(dtypes.as_dtype(x.dtype)), x.dtype)
        step.at(result, ids[ids >= 0], x[ids >= 0])
        return result

    @kernel(f"Segment{name}")
    def in_order(x: Any, ids: Any) -> Any:
        count = ids.max(initial=-1) + 1
        result = unsorted(x, ids, count)
        result[np.bincount(ids, minlength=count) == 0] = step.identity or 0
        return result


_declare_segments("Sum", np.add, lambda _: 0)
_declare_segments("Prod", np.multiply, lambda _: 1)
_declare_segments("Max", np.maximum, lambda dtype: dtype.min)
_declare_segments("Min", np.minimum, lambda dtype: dtype.max)


def _declare_sparse_segments(name: str, power: float) -> None:
    @kernel(f"{name} {name}WithNumSegments")
    def combine(x: Any, indices: Any, ids: Any, count: Any = None) -> Any:
        if indices.shape != ids.shape:
            raise ValueError("there must be one segment id for each index")
        check_indices(indices, len(x))
        check_indices(ids, np.inf if count is None else count)
        counts = np.maximum(np.bincount(ids, minlength=int(count or 0)), 1)
        result = np.zeros((len(counts), *x.shape[1:]), x.dtype)
        if (np.diff(ids) < 0).any():
            raise ValueError("the segment ids must be sorted")
        if len(ids):
            starts = np.flatnonzero(np.diff(ids, prepend=-1))
            result[ids[starts]] = np.add.reduceat(x[indices], starts)
        return (result.T / counts**power).T.astype(x.dtype)

    if name == "SparseSegmentMean":
        kernel("SegmentMean")(lambda x, ids: combine(x, np.arange(len(x)), ids))


for _name, _power in {"Sum": 0, "Mean": 1, "SqrtN": 0.5}.items():
    _declare_sparse_segments(f"SparseSegment{_name}", _power)


@kernel("Bincount DenseBincount")
def _bincount(x: Any, size: Any, weights: Any, *, binary_output: bool = False) -> Any:
    check_indices(x, np.inf)
    counts, inside = np.zeros((*x.shape[:-1], int(size)), weights.dtype), x < size
    np.add.at(
        counts,
        (*np.nonzero(inside)[:-1], x[inside]),
        weights[inside] if weights.size and not binary_output else 1,
    )
    return np.minimum(counts, 1) if binary_output else counts


@kernel("TopKV2", "values indices")
def _top_k(x: Any, k: Any, *, index_type: Any = dtypes.int32) -> list[Any]:
    if not 0 <= k <= x.shape[-1]:
        raise ValueError(f"cannot take the top {k} of {x.shape[-1]}")
    # Sorting the reversed row, and reversing that, puts the first of equal elements first.
    order = (x.shape[-1] - 1 - np.argsort(x[..., ::-1], kind="stable"))[..., ::-1][..., : int(k)]
    return [np.take_along_axis(x, order, -1), order.astype(index_type.as_numpy_dtype)]


kernel("TopK", "values indices")(lambda x, *, k: _top_k(x, k))


@kernel("InTopKV2")
def _in_top_k(x: Any, targets: Any, k: Any) -> Any:
    valid = (targets >= 0) & (targets < x.shape[1]) & np.isfinite(x).all(1)
    return valid & ((x > np.take_along_axis(x, (targets * valid)[:, None], 1)).sum(1) < k)


def _declare_search(name: str, side: Any) -> None:
    @kernel(name)
    def search(rows: Any, values: Any, *, out_type: Any = dtypes.int32) -> Any:
        found = [np.searchsorted(*pair, side) for pair in zip(rows, values, strict=True)]
        return np.array(found, out_type.as_numpy_dtype).reshape(values.shape)


_declare_search("LowerBound", "left")
_declare_search("UpperBound", "right")
kernel("Bucketize")(lambda x, *, boundaries: np.searchsorted(np.float32(boundaries), x, "right").astype("i4"))
kernel("Einsum")(lambda *xs, equation: np.einsum(equation, *xs, optimize=True))
