"""Ops that make, cut, pad and rearrange tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorlet import dtypes, ops, random
from tensorlet.core import shapes
from tensorlet.core.conversion import host_tensor
from tensorlet.core.op import lookup
from tensorlet.ops.unary import log
from tensorlet.saved_model.rules.registry import check_indices, kernel, mark_stateful, rule, same_as

for _name in """SelectV2 Where Fill ZerosLike OnesLike Range ConcatV2 SplitV Pack Unpack StopGradient Shape
    Size Rank Reshape ExpandDims Squeeze InvertPermutation Transpose BroadcastTo Tile StridedSlice
    StridedSliceGrad""".split():
    same_as(_name)

rule("Const")(lambda *, value: value)
rule("Identity Snapshot PlaceholderWithDefault PreventGradient GuaranteeConst")(lambda x: x)
rule("IdentityN")(lambda *xs: list(xs))
rule("ShapeN")(lambda *xs, out_type=dtypes.int32: [ops.shape(x, out_type) for x in xs])
rule("Concat")(lambda axis, *xs: ops.concat(xs, axis))
rule("Split")(lambda axis, x, *, num_split: ops.split(x, num_split, axis))
rule("OneHot")(lambda indices, depth, on, off, *, axis=-1: ops.one_hot(indices, depth, on, off, axis))
rule("Gather")(lambda x, indices: ops.gather(x, indices))
rule("GatherV2")(lambda x, indices, axis, *, batch_dims=0: ops.gather(x, indices, None, axis, batch_dims))
rule("BroadcastGradientArgs", "r0 r1")(lambda a, b: lookup("BroadcastGradientArgs").apply(a, b))
rule("RandomUniform")(lambda sizes, *, dtype: random.uniform(sizes, dtype=dtype))
rule("RandomUniformInt")(lambda sizes, low, high: random.uniform(sizes, low, high, low.dtype))
rule("RandomStandardNormal")(lambda sizes, *, dtype: random.normal(sizes, dtype=dtype))
kernel("BroadcastArgs")(lambda a, b: np.array(np.broadcast_shapes(tuple(a), tuple(b)), a.dtype))


@rule("Multinomial")
def _categorical(logits: Any, count: Any, *, output_dtype: Any = dtypes.int64) -> Any:
    """Sample by the Gumbel-max trick."""
    draws = random.uniform([logits.shape[0], int(count), logits.shape[1]], dtype=dtypes.float64)
    noisy = ops.cast(logits, dtypes.float64)[:, None] - log(-log(draws))
    return ops.argmax(noisy, 2, output_dtype)


mark_stateful(["RandomUniform", "RandomUniformInt", "RandomStandardNormal", "Multinomial"])


@rule("EnsureShape")
def _ensure_shape(x: Any, *, shape: shapes.Dims) -> Any:
    shapes.merge(x._dims, shape)
    return x


@rule("Select")
def _select(condition: Any, x: Any, y: Any) -> Any:
    """Select elements. Unlike in SelectV2, a vector condition selects rows."""
    return ops.where(ops.reshape(condition, [*condition.shape, *[1] * (x.ndim - condition.ndim)]), x, y)


@rule("Slice")
def _slice(x: Any, begin: Any, size: Any) -> Any:
    if not begin._dims == size._dims == (x.ndim,):
        raise ValueError(f"a slice of {size.numpy()} at {begin.numpy()} does not fit rank {x.ndim}")
    bounds = list(zip(begin.numpy().tolist(), size.numpy().tolist(), x.shape, strict=True))
    if any(start < 0 or count < -1 or start + max(count, 0) > limit for start, count, limit in bounds):
        raise ValueError(f"a slice of {size.numpy()} at {begin.numpy()} is outside {x.shape}")
    return x[tuple(slice(start, None if count < 0 else start + count) for start, count, _ in bounds)]


@rule("ReverseV2")
def _reverse(x: Any, axes: Any) -> Any:
    flipped = {shapes.axis_in(axis, x.ndim) for axis in axes.numpy().tolist()}
    return x[tuple(slice(None, None, -1 if axis in flipped else 1) for axis in range(x.ndim))]


@rule("Bitcast")
def _bitcast(x: Any, *, type: dtypes.DType) -> Any:
    if dtypes.string in (x.dtype, type):
        raise ValueError("strings have no bits to cast")
    sizes = (
        x._dims[:-1]
        if type.size > x.dtype.size
        else x._dims + ((x.dtype.size // type.size,) if type.size < x.dtype.size else ())
    )
    return host_tensor(np.ascontiguousarray(x).reshape(-1).view(type.as_numpy_dtype).reshape(sizes))


@kernel("Pad PadV2")
def _pad(x: Any, paddings: Any, value: Any = None) -> Any:
    filler = (b"" if x.dtype.hasobject else 0) if value is None else value
    if paddings.shape != (x.ndim, 2):
        raise ValueError(f"the input has rank {x.ndim}, but the paddings are for rank {len(paddings)}")
    check_indices(paddings, np.inf)
    result: Any = np.full(np.add(x.shape, paddings.sum(1)).astype(int), np.asarray(filler, x.dtype))
    result[
        (*(slice(before, before + size) for (before, _), size in zip(paddings, x.shape, strict=True)), ...)
    ] = x
    return result


kernel("MirrorPad")(
    lambda x, paddings, *, mode: np.pad(x, paddings, "reflect" if mode == "REFLECT" else "symmetric")
)
kernel("Roll")(lambda x, shift, axis: np.roll(x, shift.tolist(), axis.tolist()))
kernel("LinSpace")(lambda start, stop, count: np.linspace(start, stop, int(count), dtype=start.dtype))


@kernel("ReverseSequence")
def _reverse_sequence(x: Any, lengths: Any, *, seq_dim: int, batch_dim: int = 0) -> Any:
    check_indices(lengths, x.shape[seq_dim] + 1)
    rows = np.moveaxis(x, (batch_dim, seq_dim), (0, 1)).copy()
    for row, length in zip(rows, lengths, strict=True):
        row[:length] = row[:length][::-1]
    return np.moveaxis(rows, (0, 1), (batch_dim, seq_dim))


def _key(indices: Any, sizes: Any) -> tuple[Any, ...]:
    check_indices(indices, sizes[: indices.shape[-1]])
    return tuple(np.moveaxis(indices, -1, 0))


@kernel("GatherNd")
def _gather_nd(x: Any, indices: Any) -> Any:
    return np.broadcast_to(
        np.asarray(x[_key(indices, x.shape)], x.dtype), indices.shape[:-1] + x.shape[indices.shape[-1] :]
    )


@kernel("TensorScatterUpdate")
def _scatter_update(x: Any, indices: Any, updates: Any) -> Any:
    result = x.copy()
    result[_key(indices, x.shape)] = updates
    return result


@kernel("TensorScatterAdd")
def _scatter_add(x: Any, indices: Any, updates: Any) -> Any:
    result = x.copy()
    np.add.at(result, _key(indices, x.shape), updates)
    return result


kernel("TensorScatterSub")(lambda x, indices, updates: _scatter_add(x, indices, -updates))
kernel("ScatterNd")(
    lambda indices, updates, sizes: _scatter_add(np.zeros(sizes, updates.dtype), indices, updates)
)


@kernel("Unique", "y idx")
def _unique(x: Any, *, out_idx: Any = dtypes.int32) -> list[Any]:
    _, firsts, inverse = np.unique(x, return_index=True, return_inverse=True, equal_nan=False)
    order = np.argsort(firsts)
    return [x[firsts[order]], np.argsort(order)[inverse].astype(out_idx.as_numpy_dtype)]


@kernel("UniqueWithCounts", "y idx count")
def _unique_with_counts(x: Any, *, out_idx: Any = dtypes.int32) -> list[Any]:
    values, indices = _unique(x, out_idx=out_idx)
    return [values, indices, np.bincount(indices).astype(indices.dtype)]


@kernel("ListDiff", "out idx")
def _difference(x: Any, y: Any, *, out_idx: Any = dtypes.int32) -> list[Any]:
    indices = np.flatnonzero(~np.isin(x, y))
    return [x[indices], indices.astype(out_idx.as_numpy_dtype)]


@kernel("DynamicPartition")
def _partition(x: Any, partitions: Any, *, num_partitions: int) -> list[Any]:
    check_indices(partitions, num_partitions)
    return [x[partitions == one] for one in range(num_partitions)]


@kernel("DynamicStitch ParallelDynamicStitch")
def _stitch(*inputs: Any, N: int) -> Any:
    count = max(indices.max(initial=-1) for indices in inputs[:N]) + 1
    result = np.zeros((count, *inputs[N].shape[inputs[0].ndim :]), inputs[N].dtype)
    for indices, part in zip(inputs[:N], inputs[N:], strict=True):
        check_indices(indices, count)
        result[indices] = part
    return result
