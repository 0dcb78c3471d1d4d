"""The parts of a partitioned tensor: their keys in a table, and joining them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np

from tensorlet.formats.binary import corrupt

# A start and a length for each axis. A length of -1 is the whole axis.
Extents = tuple[tuple[int, int], ...]


def read_extents(message: Any) -> Extents:
    return tuple(
        (extent.start, extent.length if extent.HasField("length") else -1) for extent in message.extent
    )


def _unsigned(number: int) -> bytes:
    size = (number.bit_length() + 7) // 8
    return bytes([size]) + number.to_bytes(size, "big")


def _signed(number: int) -> bytes:
    """Encode so that bytes sort as numbers do: n bytes begin with n marker bits, then two's complement."""
    size = (~number if number < 0 else number).bit_length() // 7 + 1
    marker = ((1 << size) - 1) << (7 * size)
    return ((number % (1 << 8 * size)) ^ marker).to_bytes(size, "big")


def slice_key(name: str, extents: Extents) -> bytes:
    raw = name.encode(errors="surrogateescape")
    escaped = b"\0\xff".join(part.replace(b"\xff", b"\xff\0") for part in raw.split(b"\0"))
    bounds = b"".join(_signed(number) for extent in extents for number in extent)
    return _unsigned(0) + escaped + b"\0\1" + _unsigned(len(extents)) + bounds


def region(extents: Extents, sizes: Sequence[int], path: str) -> tuple[slice, ...]:
    if len(extents) != len(sizes):
        raise corrupt(path, "a slice has another rank than its tensor")
    found = tuple(
        slice(start, size if length == -1 else start + length)
        for (start, length), size in zip(extents, sizes, strict=True)
    )
    if not all(0 <= part.start <= part.stop <= size for part, size in zip(found, sizes, strict=True)):
        raise corrupt(path, "a slice lies outside its tensor")
    return found


def join_slices(
    name: str, sizes: Sequence[int], slices: Sequence[Extents], read: Callable[[Extents], Any], path: str
) -> Any:
    """Assemble a tensor from slices. They are read first, so a false shape allocates nothing."""
    regions = [region(extents, sizes, path) for extents in slices]
    shapes = [tuple(part.stop - part.start for part in one) for one in regions]
    if not slices or sum(map(prod, shapes)) != prod(sizes):
        raise corrupt(path, f"the slices of {name!r} do not add up to it; a shard may be missing")
    parts = [read(extents) for extents in slices]
    if any(part.size != prod(shape) for part, shape in zip(parts, shapes, strict=True)):
        raise corrupt(path, f"a slice of {name!r} has the wrong size")
    if len(parts) == 1:
        return parts[0].reshape(sizes)
    whole, covered = np.empty(sizes, parts[0].dtype), np.zeros(sizes, bool)
    for one, shape in zip(reversed(regions), reversed(shapes), strict=True):
        whole[(*one, ...)], covered[one] = parts.pop().reshape(shape), True
    if not covered.all():
        raise corrupt(path, f"the slices of {name!r} overlap")
    return whole
