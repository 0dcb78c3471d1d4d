"""Reuses large buffers between ops and calls, since fresh memory costs a page fault for each 4 KiB."""

from __future__ import annotations

import threading
import weakref
from collections import deque
from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

# Below this many elements the allocator is as quick.
SMALL = 1 << 14
# How many elements to work on at a time, so that an array and its temporaries stay in the L2 cache.
CHUNK = 1 << 15
_MAX_IDLE_BYTES = 256 << 20
_ALIGNMENT = 64

# A buffer comes back here, from any thread, when the last view of its array is gone.
_returned: deque[Any] = deque()
_idle: list[Any] = []
_lock = threading.Lock()


class _Buffer(np.ndarray):  # type: ignore[type-arg, unused-ignore]
    """Pooled memory. As its type differs, NumPy makes the lent array the `base` of every view."""


def _take(size: int) -> Any:
    with _lock:
        while _returned:
            _idle.append(_returned.popleft())
        fitting = [i for i, one in enumerate(_idle) if size <= one.size - _ALIGNMENT <= 4 * size]
        if fitting:
            return _idle.pop(min(reversed(fitting), key=lambda i: _idle[i].size))
        # The new buffer can do the work of the largest one that is too small.
        smaller = [i for i, one in enumerate(_idle) if size // 4 <= one.size - _ALIGNMENT < size]
        if smaller:
            del _idle[max(smaller, key=lambda i: _idle[i].size)]
    return _Buffer(size + _ALIGNMENT, np.uint8)


def empty(shape: Sequence[int], dtype: Any) -> Any:
    """Like `np.empty`. The memory is reused once nothing refers to the array or to a view of it."""
    dtype, count = np.dtype(dtype), prod(shape)
    if count < SMALL or dtype.hasobject:
        return np.empty(shape, dtype)
    buffer = _take(count * dtype.itemsize)
    array = np.ndarray((count,), dtype, buffer, -buffer.ctypes.data % _ALIGNMENT)
    weakref.finalize(array, _returned.append, buffer).atexit = False
    return array.reshape(shape)


def detached(array: Any) -> Any:
    """Return a result that the caller can keep without holding a pooled buffer."""
    root = getattr(array, "base", None)
    return array.copy() if isinstance(getattr(root, "base", None), _Buffer) else array


def trim() -> None:
    """Free idle buffers, the largest first, until they are within the limit."""
    with _lock:
        while _returned:
            _idle.append(_returned.popleft())
        while sum(one.size for one in _idle) > _MAX_IDLE_BYTES:
            del _idle[max(range(len(_idle)), key=lambda i: _idle[i].size)]
