"""Feature crosses: every combination of one value from each column, joined as text or hashed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from tensorlet.saved_model.rules.hashing import combine_hashes, fingerprints, salted_hashes
from tensorlet.saved_model.rules.registry import check_indices, each, kernel

_SPARSE_OUTPUTS = "output_indices output_values output_shape"


class _Column(NamedTuple):
    """One feature's values, row after row, and how many each row has."""

    values: Any
    lengths: Any


def _sparse_column(indices: Any, values: Any, shape: Any) -> _Column:
    if shape.shape != (2,) or indices.shape != (len(values), 2):
        raise ValueError("a sparse input must be a matrix, with a pair of indices for each value")
    check_indices(indices[:, 0], shape[0])
    return _Column(
        values[np.argsort(indices[:, 0], kind="stable")], np.bincount(indices[:, 0], None, shape[0])
    )


def _dense_column(x: Any) -> _Column:
    if x.ndim != 2:
        raise ValueError(f"a dense input must be a matrix, not of shape {list(x.shape)}")
    return _Column(x.ravel(), np.full(len(x), x.shape[1]))


def _columns(inputs: Sequence[Any], count: int) -> list[_Column]:
    """Read the indices, the values and the shapes of `count` sparse inputs, and then the dense ones."""
    sparse = [_sparse_column(*inputs[i : 3 * count : count]) for i in range(count)]
    return sparse + [_dense_column(x) for x in inputs[3 * count :]]


def _cross(columns: Sequence[_Column], features: Sequence[Any]) -> tuple[list[Any], Any, Any]:
    """Return each combination's features, its row and position, and the length of each row."""
    if len({len(column.lengths) for column in columns}) != 1:
        raise ValueError("the inputs must have one batch size")
    lengths = np.prod([column.lengths for column in columns], 0)
    rows = np.repeat(np.arange(len(lengths)), lengths)
    positions = rest = np.arange(len(rows)) - (np.cumsum(lengths) - lengths)[rows]
    picked = []
    for (_, sizes), values in zip(columns[::-1], features[::-1], strict=True):
        rest, within = np.divmod(rest, sizes[rows])
        picked.append(values[(np.cumsum(sizes) - sizes)[rows] + within])
    return picked[::-1], np.stack([rows, positions], 1).astype("i8"), lengths


def _as_text(values: Any) -> Any:
    return values if values.dtype.hasobject else each(b"%d".__mod__, values)


def _as_hashes(values: Any) -> Any:
    return fingerprints(values) if values.dtype.hasobject else values.astype("u8")


def _joined(columns: Sequence[_Column], separator: bytes) -> tuple[Any, Any, Any]:
    parts, indices, lengths = _cross(columns, [_as_text(column.values) for column in columns])
    return np.fromiter(map(separator.join, zip(*parts, strict=True)), object, len(indices)), indices, lengths


def _hashed(
    columns: Sequence[_Column], hashes: Sequence[Any], buckets: int, key: int | None = None
) -> tuple[Any, Any, Any]:
    if buckets < 0:
        raise ValueError(f"num_buckets must be 0 or more, not {buckets}")
    parts, indices, lengths = _cross(columns, hashes)
    combined = reduce(combine_hashes, parts if key is None else [np.uint64(key % 2**64), *parts])
    return (combined % np.uint64(buckets or 2**63 - 1)).astype("i8"), indices, lengths


def _joined_or_hashed(
    columns: Sequence[_Column], hashed: bool, buckets: int, key: int
) -> tuple[Any, Any, Any]:
    if not hashed:
        return _joined(columns, b"_X_")
    return _hashed(columns, [_as_hashes(column.values) for column in columns], buckets, key)


def _as_sparse(values: Any, indices: Any, lengths: Any) -> list[Any]:
    return [indices, values, np.array([len(lengths), lengths.max(initial=0)], "i8")]


@kernel("SparseCross", _SPARSE_OUTPUTS)
def _sparse_cross(*inputs: Any, N: int, hashed_output: bool, num_buckets: int, hash_key: int) -> list[Any]:
    return _as_sparse(*_joined_or_hashed(_columns(inputs, N), hashed_output, num_buckets, hash_key))


@kernel("SparseCrossV2", _SPARSE_OUTPUTS)
def _sparse_cross_text(*inputs: Any, N: int) -> list[Any]:
    return _as_sparse(*_joined(_columns(inputs[:-1], N), inputs[-1].item()))


@kernel("SparseCrossHashed", _SPARSE_OUTPUTS)
def _sparse_cross_salted(*inputs: Any, N: int) -> list[Any]:
    *features, buckets, strong, salt = inputs
    function: Callable[[Any], Any] = partial(salted_hashes, key=salt.tolist()) if strong else fingerprints
    columns, hashes = _columns(features, N), []
    for position, (values, _) in enumerate(columns):
        if values.dtype.hasobject:
            hashes.append(function(values))
        elif strong or position < N:
            # TensorFlow hashes only the low four bytes of an integer.
            hashes.append(function(each(lambda n: (int(n) % 2**32).to_bytes(4, "little"), values)))
        else:
            hashes.append(values.astype("u8"))
    return _as_sparse(*_hashed(columns, hashes, int(buckets)))


@kernel("RaggedCross", "output_values output_row_splits")
def _ragged_cross(
    *inputs: Any,
    input_order: str,
    hashed_output: bool,
    num_buckets: int,
    hash_key: int,
    out_row_splits_type: Any,
) -> list[Any]:
    ragged, sparse = input_order.count("R"), input_order.count("S")
    others = _columns(inputs[2 * ragged :], sparse)
    by_kind = {
        "R": (_Column(inputs[i], np.diff(inputs[ragged + i])) for i in range(ragged)),
        "S": iter(others[:sparse]),
        "D": iter(others[sparse:]),
    }
    columns = [next(by_kind[kind]) for kind in input_order]
    values, _, lengths = _joined_or_hashed(columns, hashed_output, num_buckets, hash_key)
    return [values, np.cumsum([0, *lengths], dtype=out_row_splits_type.as_numpy_dtype)]
