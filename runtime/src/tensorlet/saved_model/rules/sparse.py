"""Ops on the component tensors of sparse and ragged tensors."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tensorlet import dtypes
from tensorlet.saved_model.rules.registry import check_indices, kernel


def sparse_rows(rows: Sequence[Sequence[Any]], dtype: Any) -> list[Any]:
    """Return the indices, values and shape of some rows."""
    indices = [(i, j) for i, row in enumerate(rows) for j in range(len(row))]
    values = np.fromiter((item for row in rows for item in row), dtype, len(indices))
    return [
        np.array(indices, "i8").reshape(-1, 2),
        values,
        np.array([len(rows), max(map(len, rows), default=0)], "i8"),
    ]


def row_splits(lengths: Iterable[int], dtype: Any) -> Any:
    return np.cumsum([0, *lengths], dtype=dtype)


def _row_ids(splits: Any) -> Any:
    return np.repeat(np.arange(len(splits) - 1), np.diff(splits))


@kernel("SparseToDense")
def _sparse_to_dense(indices: Any, sizes: Any, values: Any, default: Any) -> Any:
    result, places = np.full(sizes, default), indices.reshape(-1, len(sizes))
    check_indices(places, sizes)
    result[tuple(places.T)] = values
    return result


@kernel("SparseReshape", "output_indices output_shape")
def _reshape(indices: Any, sizes: Any, wanted: Any) -> list[Any]:
    # A view of one byte settles a size of -1, and takes no memory.
    shape = np.broadcast_to(False, sizes).reshape(wanted).shape
    places = np.unravel_index(np.ravel_multi_index(indices.T, sizes), shape) if len(indices) else ()
    return [np.array(places, "i8").T.reshape(len(indices), len(shape)), np.array(shape, "i8")]


@kernel("SparseFillEmptyRows", "output_indices output_values empty_row_indicator reverse_index_map")
def _fill_empty_rows(indices: Any, values: Any, sizes: Any, default: Any) -> list[Any]:
    check_indices(indices[:, 0], sizes[0])
    empty = np.bincount(indices[:, 0], minlength=sizes[0]) == 0
    added = np.pad(np.flatnonzero(empty)[:, None], [(0, 0), (0, len(sizes) - 1)])
    places, items = np.concatenate([indices, added]), np.concatenate([values, np.full(len(added), default)])
    order = np.argsort(places[:, 0], kind="stable")
    return [places[order], items[order], empty, np.argsort(order)[: len(values)]]


@kernel("SparseTensorDenseMatMul")
def _matmul(
    indices: Any, values: Any, sizes: Any, b: Any, *, adjoint_a: bool = False, adjoint_b: bool = False
) -> Any:
    check_indices(indices, sizes)
    if adjoint_a:
        indices, values, sizes = indices[:, ::-1], values.conj(), sizes[::-1]
    b = b.conj().T if adjoint_b else b
    if len(b) != sizes[1]:
        raise ValueError(f"cannot multiply {sizes.tolist()} by {list(b.shape)}")
    result = np.zeros((sizes[0], b.shape[1]), b.dtype)
    np.add.at(result, indices[:, 0], values[:, None] * b[indices[:, 1]])
    return result


@kernel("RaggedBincount")
def _bincount(splits: Any, x: Any, size: Any, weights: Any, *, binary_output: bool = False) -> Any:
    check_indices(x, np.inf)
    counts, inside = np.zeros((len(splits) - 1, int(size)), weights.dtype), x < size
    steps = weights[inside] if weights.size and not binary_output else 1
    np.add.at(counts, (_row_ids(splits)[inside], x[inside]), steps)
    return np.minimum(counts, 1) if binary_output else counts


@kernel("RaggedRange", "rt_nested_splits rt_dense_values")
def _range(starts: Any, limits: Any, deltas: Any, *, Tsplits: Any = dtypes.int64) -> list[Any]:
    rows = [np.arange(*bounds, dtype=starts.dtype) for bounds in np.broadcast(starts, limits, deltas)]
    return [row_splits(map(len, rows), Tsplits.as_numpy_dtype), np.concatenate([starts.ravel()[:0], *rows])]


@kernel("RaggedTensorToSparse", "sparse_indices sparse_values sparse_dense_shape")
def _ragged_to_sparse(*inputs: Any) -> list[Any]:
    *levels, values = inputs
    indices, sizes = np.arange(len(levels[0]) - 1)[:, None], [len(levels[0]) - 1]
    # Each dense axis of the values is one more level, with rows of one length.
    for axis, size in enumerate(values.shape[1:], 1):
        levels.append(np.arange(np.prod(values.shape[:axis]) + 1) * size)
    for splits in levels:
        rows = _row_ids(splits)
        indices = np.column_stack([indices[rows], np.arange(len(rows)) - splits[rows]])
        sizes.append(np.diff(splits).max(initial=0))
    sizes[len(inputs) :] = values.shape[1:]
    return [indices.astype("i8"), values.ravel(), np.array(sizes, "i8")]


@kernel("RaggedTensorToTensor")
def _ragged_to_dense(
    sizes: Any, values: Any, default: Any, *partitions: Any, row_partition_types: list[str]
) -> Any:
    kinds, levels = list(row_partition_types), list(partitions)
    count = int(levels.pop(0)) if kinds[0] == "FIRST_DIM_SIZE" else len(levels[0]) - 1
    # The coordinates of each row of a level, and at the last level of each value.
    places, natural = [np.arange(count)], [count]
    for kind, level in zip(kinds[-len(levels) :], levels, strict=True):
        rows = _row_ids(level) if kind == "ROW_SPLITS" else level
        check_indices(rows, len(places[0]))
        places = [*(axis[rows] for axis in places), np.arange(len(rows)) - np.searchsorted(rows, rows)]
        natural.append(int(places[-1].max(initial=-1)) + 1)
    wanted = sizes[: len(natural)] if sizes.ndim else np.full(len(natural), -1)
    outer = np.where(wanted < 0, natural, wanted)
    result, kept = np.full((*outer, *values.shape[1:]), default), (np.stack(places, 1) < outer).all(1)
    result[tuple(axis[kept] for axis in places)] = values[kept]
    return result


def _gather_outputs(attrs: Mapping[str, Any]) -> dict[str, int]:
    return {"output_nested_splits": attrs["OUTPUT_RAGGED_RANK"] or 0, "output_dense_values": 1}


@kernel("RaggedGather", _gather_outputs)
def _ragged_gather(*inputs: Any, OUTPUT_RAGGED_RANK: int) -> list[Any]:
    *levels, values, indices = inputs
    check_indices(indices, len(levels[0]) - 1)
    dtype, chosen = levels[0].dtype, indices.ravel()
    outer = (np.arange(np.prod(indices.shape[:axis]) + 1) * size for axis, size in enumerate(indices.shape))
    results = [splits.astype(dtype) for splits in outer][1:]
    for splits in levels:
        results.append(row_splits(splits[chosen + 1] - splits[chosen], dtype))
        rows = _row_ids(results[-1])
        chosen = splits[chosen][rows] + np.arange(len(rows)) - results[-1][rows]
    return [*results[:OUTPUT_RAGGED_RANK], values[chosen]]


@kernel("SparseReorder", "output_indices output_values")
def _reorder(indices: Any, values: Any, sizes: Any) -> list[Any]:
    order = np.lexsort(indices.T[::-1])
    return [indices[order], values[order]]


@kernel("SparseConcat", "output_indices output_values output_shape")
def _concat(*inputs: Any, concat_dim: int, N: int) -> list[Any]:
    indices, values, sizes = inputs[:N], inputs[N : 2 * N], np.array(inputs[2 * N :])
    along = np.eye(sizes.shape[1], dtype="i8")[concat_dim]
    if (sizes != sizes[0])[:, along == 0].any():
        raise ValueError(f"the shapes {sizes.tolist()} differ in more than axis {concat_dim}")
    starts = np.cumsum(sizes * along, 0) - sizes * along
    moved = np.concatenate([one + start for one, start in zip(indices, starts, strict=True)])
    return [*_reorder(moved, np.concatenate(values), sizes), sizes[-1] + starts[-1]]
