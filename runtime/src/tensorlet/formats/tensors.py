"""Dtypes, shapes and tensors, to and from their protocol buffers."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from tensorlet import dtypes
from tensorlet.core.shapes import Dims
from tensorlet.formats.binary import corrupt
from tensorlet.formats.protos import REF

_MAX_AXES = 64


@dataclass(frozen=True)
class StoredDType:
    """A dtype that only checkpoints use: quantized, or narrower than 16 bits."""

    name: str
    as_datatype_enum: int

    @property
    def as_numpy_dtype(self) -> Any:
        if self.name.startswith("q"):
            return np.dtype(self.name[1:]).type
        import ml_dtypes

        return getattr(ml_dtypes, self.name)


_STORED = {11: "qint8", 12: "quint8", 13: "qint32", 15: "qint16", 16: "quint16"} | dict(
    enumerate(
        """float8_e5m2 float8_e4m3fn float8_e4m3fnuz float8_e4m3b11fnuz float8_e5m2fnuz
        int4 uint4 int2 uint2 float4_e2m1fn""".split(),
        24,
    )
)
# The field that lists a dtype's elements, and the NumPy type that an item of it is.
_FIELDS = {
    "float32": ("float_val", "f4"),
    "float64": ("double_val", "f8"),
    "float16": ("half_val", "u2"),
    "bfloat16": ("half_val", "u2"),
    "complex64": ("scomplex_val", "f4"),
    "complex128": ("dcomplex_val", "f8"),
    "int64": ("int64_val", "i8"),
    "uint32": ("uint32_val", "u4"),
    "uint64": ("uint64_val", "u8"),
    "bool": ("bool_val", "?"),
}


def read_dtype(number: int, path: str) -> Any:
    if number in _STORED:
        return StoredDType(_STORED[number], number)
    try:
        return dtypes.as_dtype(number - REF if number > REF else number)
    except TypeError:
        raise corrupt(path, f"{number} is not a dtype") from None


def read_dims(shape: Any) -> Dims:
    """Return a shape that may be known only in part."""
    return None if shape.unknown_rank else tuple(None if dim.size < 0 else dim.size for dim in shape.dim)


def read_sizes(shape: Any, path: str) -> tuple[int, ...]:
    """Return the shape of a stored tensor."""
    dims = read_dims(shape)
    if dims is None or None in dims or len(dims) > _MAX_AXES or prod(filter(None, dims)) >= 2**58:
        raise corrupt(path, "a tensor has an impossible shape")
    return dims


def shape_fields(dims: Dims) -> dict[str, Any]:
    if dims is None:
        return {"unknown_rank": True}
    return {"dim": [{"size": -1 if size is None else size} for size in dims]}


def listed_elements(tensor: Any, dtype: Any, path: str) -> Any:
    """Return the elements that a tensor's message holds, as a flat array."""
    kind = np.dtype(dtype.as_numpy_dtype)
    if kind.hasobject:
        return np.fromiter(tensor.string_val, object, len(tensor.string_val))
    if content := tensor.tensor_content:
        items = np.frombuffer(content, np.uint8)
    else:
        field, item = _FIELDS.get(dtype.name, ("int_val", kind))
        items = np.array(getattr(tensor, field)).astype(item, copy=False)
    if items.nbytes % kind.itemsize:
        raise corrupt(path, "a tensor's bytes do not make whole elements")
    return items.view(kind)


def read_constant(tensor: Any, path: str) -> Any:
    """Decode a TensorProto. If it lists too few elements, the last one repeats."""
    dtype, sizes = read_dtype(tensor.dtype, path), read_sizes(tensor.tensor_shape, path)
    items, count = listed_elements(tensor, dtype, path), prod(sizes)
    if len(items) == count:
        return items.reshape(sizes)
    if len(items) > count or (tensor.tensor_content and len(items)):
        raise corrupt(path, f"a constant of {count} elements holds {len(items)}")
    if len(items) > 1:
        if (
            count * items.itemsize >= 2**31
        ):  # TensorFlow could not have held it in a graph before it was trimmed.
            raise corrupt(path, f"a constant claims {count} elements")
        return np.pad(items, (0, count - len(items)), "edge").reshape(sizes)
    one = items if len(items) else np.full(1, b"" if items.dtype.hasobject else 0, items.dtype)
    return np.broadcast_to(one.reshape(()), sizes)


def constant_fields(array: Any) -> dict[str, Any]:
    fields = {
        "dtype": dtypes.as_dtype(array.dtype).as_datatype_enum,
        "tensor_shape": shape_fields(array.shape),
    }
    return fields | (
        {"string_val": list(array.flat)} if array.dtype.hasobject else {"tensor_content": array.tobytes()}
    )
