"""Sorted tables in LevelDB's layout, which hold a V2 checkpoint's index and all of a V1 checkpoint."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import takewhile
from operator import eq

from tensorlet.formats.binary import CheckedFile, checksum, corrupt, read_varints, varint

_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER, _TRAILER = 48, 5
_BLOCK_SIZE, _RESTART_INTERVAL = 256 << 10, 16
# Snappy's best is 64 bytes from 3. Keys that share prefixes grow at most by the restart interval.
_MAX_SNAPPY_GROWTH, _MAX_KEY_GROWTH = 22, 64

Pair = tuple[bytes, bytes]


def _word(number: int) -> bytes:
    return number.to_bytes(4, "little")


def is_table(source: CheckedFile) -> bool:
    return source.size >= _FOOTER and source.read(source.size - len(_MAGIC), len(_MAGIC)) == _MAGIC


class Table:
    """Reads a table's blocks on demand, and verifies their checksums."""

    def __init__(self, source: CheckedFile) -> None:
        self._source, self._path = source, source.path
        if not is_table(source):
            raise corrupt(self._path, "it lacks a checkpoint's footer, and may not be one")
        (_, _, offset, size), _ = read_varints(source.read(source.size - _FOOTER, _FOOTER), 0, 4, self._path)
        index = self._block(offset, size)
        self._last_keys = [key for key, _ in index]
        self._handles = [read_varints(value, 0, 2, self._path)[0] for _, value in index]
        self._latest: tuple[int, dict[bytes, bytes]] = (-1, {})
        end = 0
        for start, length in self._handles:
            if start < end:
                raise corrupt(self._path, "its blocks overlap")
            end = start + length + _TRAILER

    def items(self) -> Iterator[Pair]:
        for handle in self._handles:
            yield from self._block(*handle)

    def get(self, key: bytes) -> bytes | None:
        position = bisect_left(self._last_keys, key)
        if position == len(self._handles):
            return None
        latest = self._latest
        if latest[0] != position:
            latest = position, dict(self._block(*self._handles[position]))
            # Many small values share a block, and a large one is not worth holding on to.
            if self._handles[position][1] <= 4 * _BLOCK_SIZE:
                self._latest = latest
        return latest[1].get(key)

    def _block(self, offset: int, size: int) -> list[Pair]:
        stored = self._source.read(offset, size + _TRAILER)
        data, kind = stored[:size], stored[size : size + 1]
        if _word(checksum(data, kind)) != stored[-4:]:
            raise corrupt(self._path, f"the block at {offset} fails its checksum")
        if kind not in (b"\0", b"\1"):
            raise corrupt(self._path, f"the block at {offset} has an unknown compression")
        return list(self._pairs(self._decompress(data) if kind == b"\1" else data))

    def _decompress(self, data: bytes) -> bytes:
        import cramjam

        if read_varints(data, 0, 1, self._path)[0][0] > _MAX_SNAPPY_GROWTH * len(data):
            raise corrupt(self._path, "a Snappy block claims an impossible size")
        try:
            return bytes(cramjam.snappy.decompress_raw(data))
        except cramjam.DecompressionError:
            raise corrupt(self._path, "a Snappy block does not decompress") from None

    def _pairs(self, block: bytes) -> Iterator[Pair]:
        end = len(block) - 4 * (int.from_bytes(block[-4:], "little") + 1)
        if end < 0:
            raise corrupt(self._path, "a block is shorter than its restart points")
        position, key, allowance = 0, b"", _MAX_KEY_GROWTH * len(block)
        while position < end:
            (shared, fresh, size), start = read_varints(block, position, 3, self._path)
            previous, key = key, key[:shared] + block[start : start + fresh]
            allowance -= len(key)
            if shared > len(previous) or start + fresh + size > end or allowance < 0:
                raise corrupt(self._path, "an entry overruns its block")
            if position and key <= previous:
                raise corrupt(self._path, "its keys are out of order")
            position = start + fresh + size
            yield key, block[start + fresh : position]


def _encode_block(pairs: Sequence[Pair]) -> bytes:
    block, restarts, previous = bytearray(), [], b""
    for position, (key, value) in enumerate(pairs):
        if position % _RESTART_INTERVAL == 0:
            restarts.append(len(block))
            previous = b""
        shared = sum(takewhile(bool, map(eq, previous, key)))
        block += varint(shared) + varint(len(key) - shared) + varint(len(value)) + key[shared:] + value
        previous = key
    restarts = restarts or [0]
    return bytes(block) + b"".join(map(_word, [*restarts, len(restarts)]))


def _runs(pairs: Sequence[Pair]) -> Iterator[Sequence[Pair]]:
    start = size = 0
    for stop, (key, value) in enumerate(pairs, 1):
        size += len(key) + len(value)
        if size >= _BLOCK_SIZE or stop == len(pairs):
            yield pairs[start:stop]
            start, size = stop, 0


def encode_table(entries: dict[bytes, bytes]) -> bytes:
    table = bytearray()

    def add(pairs: Sequence[Pair]) -> bytes:
        block = _encode_block(pairs)
        handle = varint(len(table)) + varint(len(block))
        table.extend(block + b"\0" + _word(checksum(block, b"\0")))
        return handle

    index = [(run[-1][0], add(run)) for run in _runs(sorted(entries.items()))]
    footer = add([]) + add(index)
    return bytes(table) + footer.ljust(_FOOTER - len(_MAGIC), b"\0") + _MAGIC
