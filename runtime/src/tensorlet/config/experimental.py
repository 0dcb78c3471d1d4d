"""Memory statistics, as in `tf.config.experimental`."""

from __future__ import annotations

from tensorlet import errors
from tensorlet.core.device_base import Device
from tensorlet.execution.context import eager_context

__all__ = ["get_memory_info", "reset_memory_stats"]


def _find(name: str) -> Device:
    try:
        return eager_context().find_device(name)
    except errors.InvalidArgumentError as error:
        raise ValueError(error.message) from None


def get_memory_info(device: str) -> dict[str, int]:
    """Return the bytes that tensors and variables hold on a device: `current`, and `peak`.

    A buffer counts once, until its last view is gone. A compiled function's intermediate results count
    towards the peak if their shapes were known in the trace. Scalars, the text of strings, a graph's
    constants and a kernel's temporaries are not counted.

    >>> before = tl.config.experimental.get_memory_info("CPU:0")["current"]
    >>> x = tl.from_numpy(np.zeros(1000, np.float32))
    >>> tl.config.experimental.get_memory_info("CPU:0")["current"] - before
    4000
    """
    return _find(device).memory_info()


def reset_memory_stats(device: str) -> None:
    """Reset a device's peak memory to its current use.

    >>> tl.config.experimental.reset_memory_stats("CPU:0")
    >>> info = tl.config.experimental.get_memory_info("CPU:0")
    >>> info["peak"] == info["current"]
    True
    """
    _find(device).reset_memory_stats()
