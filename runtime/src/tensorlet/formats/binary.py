"""Binary primitives for the file readers: checksums, varints and bounds-checked reads."""

from __future__ import annotations

from typing import Any

import google_crc32c  # type: ignore[import-untyped, unused-ignore]
import numpy as np

from tensorlet import errors
from tensorlet.io.filesystem import file_error
from tensorlet.io.registry import get_filesystem


def corrupt(path: str, reason: str) -> errors.OpError:
    return file_error(errors.DataLossError, path, f"truncated or corrupt: {reason}")


def checksum(*parts: Any) -> int:
    """Return the masked CRC32C of some bytes, or flat arrays of them."""
    crc = 0
    for part in parts:
        crc = google_crc32c.extend(crc, part)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def read_varints(data: bytes, position: int, count: int, path: str) -> tuple[list[int], int]:
    """Decode `count` varints. Return them and the position after them."""
    numbers: list[int] = []
    number = shift = 0
    while len(numbers) < count:
        if position >= len(data) or shift > 63:
            raise corrupt(path, "a number is cut short or too long")
        byte = data[position]
        position += 1
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            numbers.append(number)
            number = shift = 0
    return numbers, position


class CheckedFile:
    """An open file that checks each read against its size before allocating memory."""

    def __init__(self, path: str) -> None:
        system = get_filesystem(path)
        self.path, self._file = path, system.new_random_access_file(path)
        self.size = system.stat(path).length

    def check_range(self, offset: int, size: int) -> None:
        if offset < 0 or size < 0 or offset + size > self.size:
            raise corrupt(self.path, f"it has {self.size} bytes, and {size} are wanted at {offset}")

    def read(self, offset: int, size: int) -> bytes:
        self.check_range(offset, size)
        data = self._file.read(offset, size)
        self._check_count(len(data), size)
        return data

    def fill(self, offset: int, array: Any) -> None:
        self._check_count(self._file.read_into(offset, memoryview(bytes_of(array))), array.nbytes)

    def _check_count(self, found: int, wanted: int) -> None:
        if found != wanted:
            raise corrupt(self.path, "it shrank while it was read")

    def close(self) -> None:
        self._file.close()


def bytes_of(array: Any) -> Any:
    """Return an array's bytes in C order, without a copy if it is contiguous."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def read_whole(path: str) -> bytes:
    source = CheckedFile(path)
    try:
        return source.read(0, source.size)
    finally:
        source.close()
