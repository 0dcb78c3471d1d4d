"""DLPack import and export. bfloat16 passes through NumPy as uint16."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from tensorlet import dtypes, errors

_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_UINT, _BFLOAT = 1, 4


class _Header(ctypes.Structure):
    """The first fields of a DLTensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
    )


# Where the DLTensor starts in each kind of capsule: at once, or after a version, two pointers and flags.
_OFFSETS = {b"dltensor": 0, b"dltensor_versioned": 16 + 2 * ctypes.sizeof(ctypes.c_void_p)}


def _header(capsule: Any) -> _Header:
    for name, offset in _OFFSETS.items():
        try:
            return _Header.from_address(_pointer(capsule, name) + offset)
        except ValueError:
            continue
    raise errors.InvalidArgumentError(f"from_dlpack: {capsule!r} is not an unused DLPack capsule")


class Capsule:
    """Wraps a raw capsule in the `__dlpack__` protocol."""

    def __init__(self, capsule: Any) -> None:
        header = _header(capsule)
        self._capsule, self._device = capsule, (header.device_type, header.device_id)

    def __dlpack__(self, **_: Any) -> Any:
        return self._capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._device


def export(array: Any, **options: Any) -> Any:
    """Return a capsule over a NumPy or CuPy array."""
    if array.dtype.name != "bfloat16":
        return array.__dlpack__(**options)
    capsule = array.view(np.uint16).__dlpack__(**options)
    _header(capsule).code = _BFLOAT
    return capsule


class _Bfloat16AsUint16:
    """Wraps a DLPack source, and reports bfloat16 data as uint16."""

    def __init__(self, source: Any) -> None:
        self._source, self.was_bfloat16 = source, False
        self.__dlpack_device__ = source.__dlpack_device__

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._source.__dlpack__(**options)
        header = _header(capsule)
        if (header.code, header.bits) == (_BFLOAT, 16):
            header.code, self.was_bfloat16 = _UINT, True
        return capsule


def host_array(source: Any) -> Any:
    """Return a NumPy array over the memory of anything with `__dlpack__`."""
    relabelled = _Bfloat16AsUint16(source)
    array = np.from_dlpack(relabelled)  # type: ignore[arg-type, unused-ignore]
    return array.view(dtypes.bfloat16.as_numpy_dtype if relabelled.was_bfloat16 else array.dtype)
