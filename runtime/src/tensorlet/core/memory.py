"""Counts the bytes that tensors and variables hold on one device."""

from __future__ import annotations

import weakref
from typing import Any


class _Entry(weakref.ref[Any]):
    __slots__ = ("key", "size")
    key: int
    size: int


class MemoryTracker:
    """Tracks current and peak bytes. A buffer counts once, however many views share it.

    It runs for every op, so it takes no lock: each update is one step under the interpreter's.
    """

    def __init__(self) -> None:
        self.current = 0
        self.peak = 0
        self._entries: dict[int, _Entry] = {}
        self._on_free = self._remove

    def add(self, array: Any) -> None:
        while type(array.base) is type(array):
            array = array.base
        entry = _Entry(array, self._on_free)
        entry.key = key = id(array)
        if self._entries.setdefault(key, entry) is entry:
            entry.size = size = array.nbytes
            self.current += size
            if self.current > self.peak:
                self.peak = self.current

    def _remove(self, entry: _Entry) -> None:
        del self._entries[entry.key]
        self.current -= entry.size

    def add_temporaries(self, size: int) -> None:
        """Update the peak for temporary arrays that compiled code allocated."""
        if self.current + size > self.peak:
            self.peak = self.current + size

    def reset_peak(self) -> None:
        self.peak = self.current
