"""Zero-copy tensors over NumPy arrays, DLPack objects and buffers."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorlet import dtypes, errors
from tensorlet.core import dlpack, shapes
from tensorlet.core.devices import CPU, LocalDevice
from tensorlet.core.tensor import Tensor
from tensorlet.execution.context import eager_context

_DLPACK_CUDA = (2, 13)


def from_numpy(array: Any) -> Tensor:
    """Return a CPU tensor that shares a numeric array's memory, and so sees later changes to it.

    >>> array = np.arange(3.0)
    >>> np.shares_memory(tl.from_numpy(array).numpy(), array)
    True
    """
    if not isinstance(array, np.ndarray) or not array.dtype.isnative or array.dtype.kind in "OSUT":
        raise TypeError(
            "only an array of numbers or booleans in native byte order can be shared; use tl.constant"
        )
    return CPU.wrap(array.view(np.ndarray))


def from_dlpack(source: Any) -> Tensor:
    """Return a tensor that shares the memory of anything with `__dlpack__`, on the CPU or a GPU.

    `bfloat16` can be shared this way too, although NumPy itself refuses it.

    >>> array = np.arange(3.0)
    >>> np.shares_memory(tl.from_dlpack(array).numpy(), array)
    True
    """
    if not hasattr(source, "__dlpack__"):
        raise errors.InvalidArgumentError(f"from_dlpack: {type(source).__name__} has no __dlpack__ method")
    kind, index = source.__dlpack_device__()
    if kind not in _DLPACK_CUDA:
        return CPU.wrap(dlpack.host_array(source))
    device = eager_context().find_device(f"/job:localhost/task:0/GPU:{index}")
    assert isinstance(device, LocalDevice)
    return device.wrap(device.call(device.xp.from_dlpack, source).view())


def from_buffer(
    buffer: Any, dtype: Any, shape: Any = None, releaser: Callable[[], object] | None = None
) -> Tensor:
    """Return a CPU tensor over a contiguous buffer, as a vector unless `shape` is given.

    `releaser` is called exactly once, after the tensor and every view of it are gone. By then nothing here
    holds the buffer, so it may close it. If this call raises, the buffer stays the caller's to release.

    >>> with tl.from_buffer(bytearray(8), tl.int32, releaser=lambda: print("released")) as x:
    ...     x.numpy().tolist()
    [0, 0]
    released
    """
    dtype, dims = dtypes.as_dtype(dtype), shapes.as_dims(shape)
    if releaser is not None and not callable(releaser):
        raise TypeError(f"the releaser must be callable, not {releaser!r}")
    with memoryview(buffer) as memory:
        size, contiguous = memory.nbytes, memory.c_contiguous
    dims = (size // dtype.size,) if dims is None else dims
    count = shapes.count(dims)
    if (
        dtype.name not in dtypes.NUMBER | dtypes.BOOL
        or not contiguous
        or count is None
        or count * dtype.size != size
    ):
        raise errors.InvalidArgumentError(
            f"from_buffer: {size} {'' if contiguous else 'scattered '}bytes "
            f"cannot hold {dtype.name}{shapes.show(dims)}"
        )
    memory = memoryview(buffer)
    # Every view of this array, NumPy's and DLPack's included, holds the array itself.
    root = np.asarray(_ArrayInterface(np.frombuffer(memory, np.uint8).__array_interface__))
    weakref.finalize(root, _release, memory, releaser).atexit = False
    return CPU.wrap(root.view(dtype.as_numpy_dtype).reshape(dims))


class _ArrayInterface:
    """Exposes an address to NumPy without exporting the buffer, so that `_release` can free it."""

    def __init__(self, interface: dict[str, Any]) -> None:
        self.__array_interface__ = interface


def _release(memory: memoryview, releaser: Callable[[], object] | None) -> None:
    memory.release()
    if releaser is not None:
        releaser()
