"""Keeps blocks of remote files in memory.

Lock order: the cache's lock is never taken while a block's is held. In fact no thread holds both. The cache's
guards the tables and is held for moments; a block's is held for the whole of its fetch.
"""

from __future__ import annotations

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable

# Takes an offset and a size, and returns that many bytes of one file, or fewer at its end.
Fetch = Callable[[int, int], bytes]


class _Block:
    def __init__(self, born: float) -> None:
        self.born = born
        self.lock = threading.Lock()
        self.data: bytes | None = None
        self.charged = 0  # What the cache counts for it, under the cache's lock.


class _CachedFile:
    def __init__(self, signature: Hashable) -> None:
        self.signature = signature
        self.blocks: dict[int, _Block] = {}


class BlockCache:
    """At most `max_bytes` of blocks, least recently used first out, none older than `max_staleness` seconds.

    >>> cache, fetches = tl.io.BlockCache(block_size=4), []
    >>> def fetch(offset, size):
    ...     fetches.append(offset)
    ...     return b"0123456789"[offset : offset + size]
    >>> cache.read("f", "etag", 2, 4, fetch), cache.read("f", "etag", 5, 99, fetch), fetches
    (b'2345', b'56789', [0, 4, 8])
    """

    def __init__(
        self,
        block_size: int = 256 << 10,
        max_bytes: int = 64 << 20,
        max_staleness: float | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        if block_size < 1 or max_bytes < 0 or (max_staleness or 0) < 0:
            raise ValueError("block_size must be positive, and max_bytes and max_staleness not negative")
        self.block_size, self.max_bytes, self.max_staleness = block_size, max_bytes, max_staleness
        self._clock = clock
        self._lock = threading.Lock()
        self._files: dict[str, _CachedFile] = {}
        self._by_use: OrderedDict[tuple[str, int], None] = OrderedDict()
        self._size = 0

    @property
    def size(self) -> int:
        """How many bytes are held."""
        return self._size

    def read(self, path: str, signature: Hashable, offset: int, size: int, fetch: Fetch) -> bytes:
        """Return bytes of a file. A new `signature`, such as an ETag, drops the blocks of the old one."""
        parts, end = [], offset + size
        for index in range(offset // self.block_size, -(-end // self.block_size)) if size else ():
            start = index * self.block_size
            data = self._load(path, signature, index, fetch)
            parts.append(data[max(offset - start, 0) : end - start])
            if len(data) < self.block_size:
                break
        return b"".join(parts)

    def invalidate(self, path: str) -> None:
        """Drop a file's blocks. A fetch that is under way is not kept either."""
        with self._lock:
            self._drop_file(path)

    def _load(self, path: str, signature: Hashable, index: int, fetch: Fetch) -> bytes:
        block = self._claim(path, signature, index)
        try:
            with block.lock:
                # A failure is not kept: the next thread in line fetches for itself.
                if block.data is None:
                    block.data = fetch(index * self.block_size, self.block_size)
                return block.data
        finally:
            self._settle(path, index, block)

    def _claim(self, path: str, signature: Hashable, index: int) -> _Block:
        now = self._clock()
        with self._lock:
            if path in self._files and self._files[path].signature != signature:
                self._drop_file(path)
            block = self._find(path, index)
            if (
                block
                and block.charged
                and self.max_staleness is not None
                and now - block.born > self.max_staleness
            ):
                self._drop_file(path)  # All of it, so that old and new blocks are not read together.
            blocks = self._files.setdefault(path, _CachedFile(signature)).blocks
            return blocks.get(index) or blocks.setdefault(index, _Block(now))

    def _settle(self, path: str, index: int, block: _Block) -> None:
        """Mark a block as most recently used, and evict others to fit it."""
        with self._lock:
            if self._find(path, index) is not block:
                return
            if not block.data:
                if not block.lock.locked():  # Otherwise the thread that is trying again settles it.
                    self._drop(path, index)
                return
            self._size += len(block.data) - block.charged
            block.charged = len(block.data)
            self._by_use[path, index] = None
            self._by_use.move_to_end((path, index))
            while self._size > self.max_bytes:
                self._drop(*next(iter(self._by_use)))

    def _find(self, path: str, index: int) -> _Block | None:
        return self._files[path].blocks.get(index) if path in self._files else None

    def _drop(self, path: str, index: int) -> None:
        blocks = self._files[path].blocks
        self._size -= blocks.pop(index).charged
        self._by_use.pop((path, index), None)
        if not blocks:
            del self._files[path]

    def _drop_file(self, path: str) -> None:
        for index in list(self._files[path].blocks) if path in self._files else ():
            self._drop(path, index)
