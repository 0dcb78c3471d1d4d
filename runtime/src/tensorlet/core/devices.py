"""The local devices: the CPU (NumPy) and GPUs (CuPy)."""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from tensorlet import dtypes
from tensorlet.core.device_base import Attrs, Device
from tensorlet.core.memory import MemoryTracker
from tensorlet.core.tensor import EagerTensor, Tensor

# Kernels run in a copy of this context, where NumPy gives inf and nan silently, as TensorFlow does.
# Entering it costs a tenth of `np.errstate`.
NO_FP_WARNINGS = contextvars.Context()
NO_FP_WARNINGS.run(np.seterr, all="ignore")


class LocalDevice(Device):
    """The CPU, and the base of a GPU: runs kernels in this process on the array module `xp`."""

    def __init__(self, name: str, xp: Any) -> None:
        super().__init__(name)
        self.xp = xp
        self.memory_tracker = MemoryTracker()

    def execute(self, op: Any, inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]:
        if op.control and not op.control.fits(self, inputs, attrs):
            return list(op.control.expand(inputs, attrs))
        if self is not CPU and op.needs_host(inputs, attrs):
            return CPU.execute(op, inputs, attrs)
        result = self.call(op.run, self, [self.take(x) for x in inputs], attrs)
        return [self.wrap(result)] if op.single else [self.wrap(value) for value in result]

    def take(self, tensor: Any) -> Any:
        """Return a tensor's array, copied to the host if it is on another device."""
        return tensor._value if tensor._place is self else tensor._place.fetch(tensor)

    def call(self, function: Callable[..., Any], *args: Any) -> Any:
        """Call a function with this device selected and floating-point warnings off."""
        return NO_FP_WARNINGS.copy().run(function, *args)

    def upload(self, value: Any) -> Any:
        """Copy a host array to this device, unless it is already there."""
        return value

    def wrap(self, value: Any, dtype: dtypes.DType | None = None) -> EagerTensor:
        """Return a tensor over a value that is on this device."""
        if type(value) is bytes:
            value = np.array(value, object)
        elif value.shape:
            self.memory_tracker.add(value)
        return EagerTensor(value, dtype or dtypes.as_dtype(value.dtype), self)

    def fetch(self, tensor: Any) -> Any:
        return tensor._value

    def memory_info(self) -> dict[str, int]:
        return {"current": self.memory_tracker.current, "peak": self.memory_tracker.peak}

    def reset_memory_stats(self) -> None:
        self.memory_tracker.reset_peak()


class Gpu(LocalDevice):
    """One CUDA device, through CuPy."""

    def call(self, function: Callable[..., Any], *args: Any) -> Any:
        with self.xp.cuda.Device(self.index):
            return super().call(function, *args)

    def upload(self, value: Any) -> Any:
        if not isinstance(value, np.ndarray | np.generic):
            return value
        with self.xp.cuda.Device(self.index):
            return self.xp.asarray(value)

    def fetch(self, tensor: Any) -> Any:
        return tensor._value if tensor.dtype.name in dtypes.OPAQUE else tensor._value.get()


CPU = LocalDevice("CPU:0", np)


@cache
def find_gpus() -> tuple[tuple[Gpu, ...], str]:
    """Return the GPUs, and the reason if there is none. Only this imports CuPy."""
    try:
        import cupy  # type: ignore[import-not-found, import-untyped, unused-ignore]
        from cupy import cuda

        found = cuda.runtime.getDeviceCount()
    except ImportError as error:
        return (), f"CuPy does not load ({error.__cause__ or error}); install tensorlet[gpu]"
    except RuntimeError as error:
        return (), f"CUDA says: {error}"
    return tuple(Gpu(f"GPU:{index}", cupy) for index in range(found)), "" if found else "CUDA finds no GPU"
