"""TensorFlow's rules for turning Python and NumPy values into tensors."""

from __future__ import annotations

import copyreg
import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorlet import dtypes, nest
from tensorlet.core.devices import CPU, NO_FP_WARNINGS
from tensorlet.core.shapes import TensorShape
from tensorlet.core.state import thread
from tensorlet.core.tensor import EagerTensor, Operand, Tensor
from tensorlet.dtypes import DType

_MAX_AXES = 64  # NumPy's limit.
# For each kind of Python value, its default dtype and the dtypes that it may be given.
_PYTHON_KINDS = {
    "b": (dtypes.bool, dtypes.BOOL | dtypes.NUMBER),
    "i": (dtypes.int32, dtypes.NUMBER),
    "u": (dtypes.int32, dtypes.NUMBER),
    "f": (dtypes.float32, dtypes.INEXACT),
    "c": (dtypes.complex128, dtypes.COMPLEX),
}
# The commonest conversions, as in `x * 2`, which need no checks.
_SCALARS = {int: {"float32", "float64"}, float: dtypes.INEXACT}


def is_tensor(x: Any) -> bool:
    """Return whether a value is a tensor or a variable.

    >>> tl.is_tensor(tl.Variable(1)), tl.is_tensor(np.ones(1))
    (True, False)
    """
    return isinstance(x, Operand)


def convert(value: Any, dtype: DType | None = None) -> Tensor:
    """Return `value` as a tensor. New ones stay on the host until an op needs them elsewhere."""
    if isinstance(value, Operand):
        if dtype is not None and dtype is not value.dtype:
            raise ValueError(f"expected a {dtype.name} tensor, not {value.dtype.name}; use tl.cast")
        return value._tensor()
    if dtype is not None and type(value) in _SCALARS and dtype.name in _SCALARS[type(value)]:
        return wrap_constant(NO_FP_WARNINGS.copy().run(np.array, value, dtype.as_numpy_dtype))
    if isinstance(value, list | tuple) and _holds_tensor(value):
        return _pack(value, dtype)
    return wrap_constant(NO_FP_WARNINGS.copy().run(_to_array, value, dtype))


def wrap_constant(array: Any) -> Tensor:
    """Wrap an immutable array as a graph constant when tracing, or else as a CPU tensor."""
    graph = thread.state.graph
    # NumPy's scalars add ten times faster than its arrays of rank 0.
    return graph._constant(array) if graph else CPU.wrap(array if array.ndim else array[()])


def convert_to_same_dtype(values: Sequence[Any]) -> list[Tensor]:
    """Convert values that should share a dtype: that of the first tensor, or else of the first value."""
    dtype = None
    for value in values:
        if isinstance(value, Operand):
            dtype = value.dtype
            break
    tensors = []
    for value in values:
        tensors.append(value._tensor() if isinstance(value, Operand) else convert(value, dtype))
        dtype = dtype or tensors[0].dtype
    return tensors


def index_tensor(value: Any) -> Tensor:
    """Convert axes, sizes or indices to a tensor. An empty list becomes int32."""
    if isinstance(value, Tensor):
        return value
    items = value if type(value) in (list, tuple) else (value,)
    if not all([type(item) is int and -(2**31) <= item < 2**31 for item in items]):  # noqa: C419
        return convert(value)
    array, graph = np.array(value, np.int32), thread.state.graph
    return graph._constant(array) if graph else EagerTensor(array, dtypes.int32, CPU)


def checked_axis(axis: Any) -> Any:
    """Raise TypeError if the axis is a Python float. The op itself checks tensors."""
    if isinstance(axis, float):
        raise TypeError(f"an axis must be an integer, not {axis!r}")
    return axis


def host_tensor(array: Any) -> Tensor:
    """Wrap an immutable array as an eager CPU tensor, without a copy. Strings are bytes objects."""
    return CPU.wrap(array)


copyreg.pickle(EagerTensor, lambda tensor: (host_tensor, (tensor._host(),)))  # type: ignore[arg-type, return-value]


def convert_with_hint(value: Any, hint: DType) -> Tensor:
    if isinstance(value, Operand):
        return value._tensor()
    try:
        return convert(value, hint)
    except (TypeError, ValueError):
        return convert(value)


def _holds_tensor(items: Sequence[Any], depth: int = 1) -> bool:
    if depth > _MAX_AXES:
        raise ValueError(f"cannot convert a sequence that is nested more than {_MAX_AXES} deep")
    kinds = set(map(type, items))
    if any(issubclass(kind, Operand) for kind in kinds):
        return True
    nested = any(issubclass(kind, list | tuple) for kind in kinds)
    return nested and any(_holds_tensor(item, depth + 1) for item in items if isinstance(item, list | tuple))


def _pack(items: Sequence[Any], dtype: DType | None) -> Tensor:
    dtype = dtype or next(leaf.dtype for leaf in nest.flatten(items) if isinstance(leaf, Operand))
    return Operand._stack([item if isinstance(item, Operand) else convert(item, dtype) for item in items])


def _to_array(value: Any, dtype: DType | None) -> Any:
    if isinstance(value, TensorShape):
        if not value.is_fully_defined():
            raise ValueError(f"cannot convert the partly known shape {value} to a tensor")
        value, dtype = value.as_list(), dtype or (None if value.rank else dtypes.int32)
    try:
        array = np.array(value, order="C")
    except ValueError:
        raise ValueError(f"cannot convert a non-rectangular sequence: {reprlib.repr(value)}") from None
    if array.dtype.kind == "O" and dtype is not None and dtype.is_floating and _are_integers(array):
        array = array.astype(np.float64)
    if array.dtype.kind in "OSUT":
        return _to_strings(value, dtype)
    from_python = not hasattr(value, "__array__")
    if from_python:
        natural, allowed = _PYTHON_KINDS.get(array.dtype.kind) or _PYTHON_KINDS["f"]
    else:
        natural, allowed = dtypes.as_dtype(array.dtype), dtypes.NUMBER | dtypes.BOOL
    if dtype is None:
        dtype = _default_dtype(value, array, natural) if from_python else natural
    elif dtype.name not in allowed and (array.size or dtype.name in dtypes.OPAQUE):
        raise TypeError(f"cannot convert {reprlib.repr(value)} to a tensor of dtype {dtype.name}")
    wraps = from_python and array.dtype == np.uint64 and dtype.is_integer and dtype is not dtypes.uint64
    if wraps and (array >= 2**63).any():
        raise ValueError(f"{array.max()} is too large for {dtype.name}")
    if array.dtype.kind == "c" and not dtype.is_complex:
        array = array.real
    return array.astype(dtype.as_numpy_dtype, copy=False)


def _are_integers(array: Any) -> bool:
    """Return whether an array of objects holds Python integers, too large for NumPy's own."""
    return all(isinstance(item, int | float) for item in array.flat)


def _default_dtype(value: Any, array: Any, natural: DType) -> DType:
    """Infer the dtype of a Python number or sequence from its type and magnitude."""
    if natural is dtypes.int32 and array.size:
        low, high = (value, value) if type(value) is int else (int(array.min()), int(array.max()))
        if high >= 2**63:
            raise ValueError(f"{high} is too large for int64; give a dtype")
        return dtypes.int32 if -(2**31) <= low <= high < 2**31 else dtypes.int64
    first = value
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if hasattr(first, "__array__") and dtypes.as_dtype(np.asarray(first).dtype).name in dtypes.INEXACT:
        return (
            dtypes.as_dtype(np.asarray(first).dtype)
            if array.dtype.kind != "c"
            else dtypes.as_dtype(array.dtype)
        )
    if natural is dtypes.float32 and (np.isinf(array.astype(np.float32)) != np.isinf(array)).any():
        raise ValueError(f"{reprlib.repr(value)} is too large for float32; give a dtype")
    return natural


def _to_strings(value: Any, dtype: DType | None) -> Any:
    # Through objects, because NumPy's own string types drop trailing zero bytes.
    array = np.array(value, object, order="C")
    flat = array.reshape(-1)
    for position, item in enumerate(flat):
        if not isinstance(item, str | bytes):
            raise ValueError(f"cannot convert {reprlib.repr(item)} in {reprlib.repr(value)} to a tensor")
        flat[position] = item.encode() if isinstance(item, str) else bytes(item)
    if dtype is not None and dtype is not dtypes.string:
        raise TypeError(f"cannot convert {reprlib.repr(value)} to a tensor of dtype {dtype.name}")
    return array
