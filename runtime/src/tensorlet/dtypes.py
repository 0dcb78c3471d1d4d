"""TensorFlow's element types, and their NumPy counterparts."""

from __future__ import annotations

import builtins
from functools import cached_property
from typing import Any

import numpy as np

__all__ = [
    "DType", "as_dtype", "bfloat16", "bool", "complex64", "complex128", "float16", "float32", "float64",
    "int8", "int16", "int32", "int64", "resource", "string", "uint8", "uint16", "uint32", "uint64",
    "variant",
]  # fmt: skip

SIGNED = frozenset({"int8", "int16", "int32", "int64"})
UNSIGNED = frozenset({"uint8", "uint16", "uint32", "uint64"})
INDEX = frozenset({"int32", "int64"})
FLOAT = frozenset({"bfloat16", "float16", "float32", "float64"})
COMPLEX = frozenset({"complex64", "complex128"})
BOOL = frozenset({"bool"})
STRING = frozenset({"string"})
OPAQUE = frozenset({"resource", "variant"})
INTEGER = SIGNED | UNSIGNED
REAL = INTEGER | FLOAT
INEXACT = FLOAT | COMPLEX
NUMBER = REAL | COMPLEX
DATA = NUMBER | BOOL | STRING
ANY = DATA | OPAQUE

# Keyed by name, TensorFlow's enum value, Python type and NumPy dtype.
_known: dict[Any, DType] = {}


class DType:
    """The type of a tensor's elements.

    >>> tl.float32.is_floating, tl.float32.size, tl.int8.max
    (True, 4, 127)
    """

    def __init__(self, name: str, enum: int) -> None:
        self.name = name
        self.as_datatype_enum = enum
        self.is_floating = name in FLOAT
        self.is_integer = name in INTEGER
        self.is_unsigned = name in UNSIGNED
        self.is_complex = name in COMPLEX
        self.is_bool = name in BOOL
        self.is_numeric = name in NUMBER
        self._differentiable = name in INEXACT or name == "resource"
        _known[name] = _known[enum] = self

    @cached_property
    def as_numpy_dtype(self) -> Any:
        if self.name == "bfloat16":
            import ml_dtypes

            return ml_dtypes.bfloat16
        return np.object_ if self.name in STRING | OPAQUE else np.dtype(self.name).type

    @property
    def size(self) -> int:
        return int(np.dtype(self.as_numpy_dtype).itemsize)

    @property
    def base_dtype(self) -> DType:
        return self

    @property
    def real_dtype(self) -> DType:
        return {"complex64": float32, "complex128": float64}.get(self.name, self)

    @property
    def min(self) -> Any:
        return self._limits().min

    @property
    def max(self) -> Any:
        return self._limits().max

    def _limits(self) -> Any:
        if self.name not in REAL:
            raise TypeError(f"{self.name} has no smallest or largest value")
        import ml_dtypes

        return (ml_dtypes.finfo if self.is_floating else np.iinfo)(self.as_numpy_dtype)

    def is_compatible_with(self, other: Any) -> builtins.bool:
        return self is as_dtype(other)

    def __eq__(self, other: object) -> builtins.bool:
        try:
            return self is as_dtype(other)
        except TypeError:
            return False

    __hash__ = object.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)

    def __str__(self) -> str:
        return f"<dtype: {self.name!r}>"

    def __repr__(self) -> str:
        return f"tl.{self.name}"


def as_dtype(type_value: Any) -> DType:
    """Return the dtype for a name, a NumPy or Python type, or TensorFlow's enum value.

    >>> tl.as_dtype("int64"), tl.as_dtype(np.float16), tl.as_dtype(float)
    (tl.int64, tl.float16, tl.float32)
    """
    if type(type_value) is DType:
        return type_value
    try:
        return _known[type_value]
    except (KeyError, TypeError):
        pass
    if isinstance(type_value, np.dtype | type):
        numpy_dtype = np.dtype(type_value)
        if numpy_dtype.kind in "OSUT":
            return string
        if numpy_dtype.name in NUMBER | BOOL:
            return _known.setdefault(type_value, _known[numpy_dtype.name])
    raise TypeError(f"cannot convert {type_value!r} to a dtype")


float32 = DType("float32", 1)
float64 = DType("float64", 2)
int32 = DType("int32", 3)
uint8 = DType("uint8", 4)
int16 = DType("int16", 5)
int8 = DType("int8", 6)
string = DType("string", 7)
complex64 = DType("complex64", 8)
int64 = DType("int64", 9)
bool = DType("bool", 10)
bfloat16 = DType("bfloat16", 14)
uint16 = DType("uint16", 17)
complex128 = DType("complex128", 18)
float16 = DType("float16", 19)
resource = DType("resource", 20)
variant = DType("variant", 21)
uint32 = DType("uint32", 22)
uint64 = DType("uint64", 23)

_known.update(
    {float: float32, "float": float32, "half": float16, "double": float64, np.dtype(object): string}
)
