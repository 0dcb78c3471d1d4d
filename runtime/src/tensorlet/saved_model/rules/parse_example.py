"""The parsing of serialized `Example` messages."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tensorlet import dtypes
from tensorlet.formats import protos
from tensorlet.saved_model.rules.registry import kernel
from tensorlet.saved_model.rules.sparse import sparse_rows

_FEATURE_LISTS = {"float32": "float_list", "int64": "int64_list", "string": "bytes_list"}


def _feature(features: Any, key: bytes, dtype: dtypes.DType) -> Sequence[Any] | None:
    name = key.decode()
    kind = features[name].WhichOneof("kind") if name in features else None
    if kind not in (None, _FEATURE_LISTS[dtype.name]):
        raise ValueError(f"feature {name!r} is a {kind}, not a {_FEATURE_LISTS[dtype.name]}")
    return None if kind is None else list(getattr(features[name], kind).value)


def _dense(examples: list[Any], key: bytes, default: Any, dims: Any) -> Any:
    rows = [_feature(features, key, dtypes.as_dtype(default.dtype)) for features in examples]
    if dims and dims[0] is None:
        longest = max((len(row or ()) for row in rows), default=0)
        rows = [[*(row or ()), *[default.item()] * (longest - len(row or ()))] for row in rows]
        dims = (longest // int(np.prod(dims[1:])), *dims[1:])
    rows = [default.ravel().tolist() if row is None else row for row in rows]
    if any(len(row or ()) != np.prod(dims) for row in rows):
        raise ValueError(f"feature {key.decode()!r} is missing, or does not have the shape {list(dims)}")
    return np.array(rows, default.dtype).reshape(len(rows), *dims)


def _example_outputs(attrs: Mapping[str, Any]) -> dict[str, int]:
    sparse = dict.fromkeys(("sparse_indices", "sparse_values", "sparse_shapes"), len(attrs["sparse_types"]))
    return sparse | {"dense_values": len(attrs["dense_shapes"])}


@kernel("ParseExampleV2", _example_outputs)
def _parse_examples(
    records: Any, _: Any, *inputs: Any, sparse_types: list[Any], dense_shapes: list[Any]
) -> list[Any]:
    sparse_keys, dense_keys, ragged_keys, *defaults = inputs
    if len(ragged_keys):
        raise NotImplementedError("ragged features are not supported")
    examples = [protos.new("Example").FromString(record).features.feature for record in records.flat]
    sparse = [
        sparse_rows([_feature(features, key, dtype) or () for features in examples], dtype.as_numpy_dtype)
        for key, dtype in zip(sparse_keys, sparse_types, strict=True)
    ]
    dense = [_dense(examples, *one) for one in zip(dense_keys, defaults, dense_shapes, strict=True)]
    if not records.ndim:
        sparse, dense = (
            [[i[:, 1:], values, sizes[1:]] for i, values, sizes in sparse],
            [y[0, ...] for y in dense],
        )
    return [*(parts[i] for i in range(3) for parts in sparse), *dense]


@kernel("ParseExample", _example_outputs)
def _parse_examples_v1(
    records: Any, names: Any, *inputs: Any, sparse_types: list[Any], dense_shapes: list[Any]
) -> list[Any]:
    first, last = len(sparse_types), len(sparse_types) + len(dense_shapes)
    keys = [key.item() for key in inputs[:last]]
    grouped = (keys[:first], keys[first:], (), *inputs[last:])
    return _parse_examples(records, names, *grouped, sparse_types=sparse_types, dense_shapes=dense_shapes)
