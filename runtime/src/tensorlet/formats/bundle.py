"""V2 checkpoints: a table of entries in `PREFIX.index`, and their bytes in `PREFIX.data-*`."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from contextlib import closing, suppress
from math import prod
from typing import Any

import numpy as np

from tensorlet import dtypes, errors
from tensorlet.formats import protos
from tensorlet.formats.binary import CheckedFile, bytes_of, checksum, corrupt, read_varints, varint
from tensorlet.formats.slices import Extents, join_slices, read_extents, slice_key
from tensorlet.formats.table import Table, encode_table
from tensorlet.formats.tensors import read_dtype, read_sizes, shape_fields
from tensorlet.io import gfile, paths
from tensorlet.io.atomic import atomic_file
from tensorlet.io.filesystem import file_error

_VERSION, _BIG_ENDIAN = 1, 1
_MAX_OPEN_SHARDS = 64


def _shard_path(prefix: str, shard: int, count: int) -> str:
    return f"{prefix}.data-{shard:05}-of-{count:05}"


def _lengths_as_summed(lengths: list[int]) -> bytes:
    return b"".join(length.to_bytes(4 if length < 2**32 else 8, "little") for length in lengths)


class Bundle:
    """Reads a V2 checkpoint. Data shards are opened on demand."""

    def __init__(self, prefix: str) -> None:
        self._prefix, self.path = prefix, f"{prefix}.index"
        with closing(CheckedFile(self.path)) as source:
            self._entries = dict(Table(source).items())
        if b"" not in self._entries:
            raise corrupt(self.path, "it has no header")
        header = protos.parse("BundleHeader", self._entries.pop(b""), self.path)
        if header.version.min_consumer > _VERSION:
            raise file_error(
                errors.UnimplementedError, self.path, "it is in a newer format than tensorlet reads"
            )
        self.shard_count: int = header.num_shards
        self._swapped = header.endianness == _BIG_ENDIAN
        self._shards: dict[int, CheckedFile] = {}
        self._lock = threading.Lock()

    def names(self) -> list[str]:
        # A key that begins with a zero is one slice of a partitioned tensor.
        return [key.decode(errors="surrogateescape") for key in self._entries if key[0]]

    def __contains__(self, name: str) -> bool:
        return name[:1] != "\0" and name.encode(errors="surrogateescape") in self._entries

    def _entry(self, key: bytes) -> Any:
        if key not in self._entries:
            raise corrupt(self.path, "it lists a slice that it does not hold")
        return protos.parse("BundleEntry", self._entries[key], self.path)

    def describe(self, name: str) -> tuple[Any, tuple[int, ...]]:
        entry = self._entry(name.encode(errors="surrogateescape"))
        return read_dtype(entry.dtype, self.path), read_sizes(entry.shape, self.path)

    def read(self, name: str) -> Any:
        entry = self._entry(name.encode(errors="surrogateescape"))
        if not entry.slices:
            return self._read_entry(name, entry)
        slices = list(map(read_extents, entry.slices))
        parts = {extents: self._entry(slice_key(name, extents)) for extents in slices}
        self._check_parts(name, entry, slices, parts)
        sizes = read_sizes(entry.shape, self.path)
        return join_slices(
            name, sizes, slices, lambda extents: self._read_entry(name, parts[extents]), self.path
        )

    def _check_parts(self, name: str, whole: Any, slices: list[Extents], parts: dict[Extents, Any]) -> None:
        """Reject overlapping slices, with which a small file could claim any amount of memory."""
        end = (0, 0)
        for part in sorted(
            (parts[one] for one in slices), key=lambda part: (part.shard_id, part.offset, part.size)
        ):
            if part.dtype != whole.dtype or (part.shard_id, part.offset) < end:
                raise corrupt(self.path, f"the slices of {name!r} disagree")
            end = (part.shard_id, part.offset + part.size)

    def _shard(self, number: int) -> CheckedFile:
        if not 0 <= number < self.shard_count:
            raise corrupt(self.path, f"it names shard {number} of {self.shard_count}")
        with self._lock:
            if number not in self._shards:
                if len(self._shards) == _MAX_OPEN_SHARDS:
                    del self._shards[next(iter(self._shards))]  # It closes when its last reader is done.
                self._shards[number] = CheckedFile(_shard_path(self._prefix, number, self.shard_count))
            return self._shards[number]

    def _read_entry(self, name: str, entry: Any) -> Any:
        dtype, sizes = read_dtype(entry.dtype, self.path), read_sizes(entry.shape, self.path)
        if dtype.name in dtypes.OPAQUE:
            raise file_error(
                errors.UnimplementedError, self.path, f"{name!r} is a {dtype.name}, which has no array"
            )
        shard = self._shard(entry.shard_id)
        shard.check_range(entry.offset, entry.size)
        if dtype is dtypes.string:
            array, found = self._read_strings(shard, entry, sizes)
        else:
            if prod(sizes) * np.dtype(dtype.as_numpy_dtype).itemsize != entry.size:
                raise corrupt(self.path, f"the shape of {name!r} does not fit its {entry.size} bytes")
            array = np.empty(sizes, dtype.as_numpy_dtype)
            shard.fill(entry.offset, array)
            found = checksum(bytes_of(array))
        if found != entry.crc32c:
            raise corrupt(shard.path, f"{name!r} fails its checksum")
        return array.byteswap(inplace=True) if self._swapped and dtype is not dtypes.string else array

    def _read_strings(self, shard: CheckedFile, entry: Any, sizes: tuple[int, ...]) -> tuple[Any, int]:
        """Read a string tensor: varint lengths, their checksum, then the bytes."""
        data = shard.read(entry.offset, entry.size)
        lengths, start = read_varints(data, 0, prod(sizes), shard.path)
        position = start + 4
        if position + sum(lengths) != len(data):
            raise corrupt(shard.path, "the lengths of some strings do not fit their bytes")
        strings = np.empty(sizes, object)
        flat = strings.reshape(-1)
        for index, length in enumerate(lengths):
            flat[index] = data[position : position + length]
            position += length
        return strings, checksum(_lengths_as_summed(lengths), data[start:])

    def close(self) -> None:
        with self._lock:
            while self._shards:
                self._shards.popitem()[1].close()


def _encode(array: Any) -> tuple[Any, int]:
    if not array.dtype.hasobject:
        data = bytes_of(array)
        return data, checksum(data)
    lengths = [len(item) for item in array.flat]
    summed = _lengths_as_summed(lengths)
    body = checksum(summed).to_bytes(4, "little") + b"".join(array.flat)
    return b"".join(map(varint, lengths)) + body, checksum(summed, body)


def _commit(prefix: str, arrays: Mapping[str, Any], shard_count: int) -> None:
    """Write all tensors to the first of `shard_count` shards, and then the index."""
    header = protos.new("BundleHeader", num_shards=shard_count, version={"producer": _VERSION})
    entries, offset = {b"": header.SerializeToString()}, 0
    with atomic_file(_shard_path(prefix, 0, shard_count)) as file:
        for name, array in sorted(arrays.items()):
            data, crc = _encode(array)
            file.append(memoryview(data))
            fields = {
                "dtype": dtypes.as_dtype(array.dtype).as_datatype_enum,
                "shape": shape_fields(array.shape),
            }
            entry = protos.new("BundleEntry", offset=offset, size=len(data), crc32c=crc, **fields)
            entries[name.encode()] = entry.SerializeToString()
            offset += len(data)
    with atomic_file(f"{prefix}.index") as file:
        file.append(encode_table(entries))


def write_bundle(prefix: str, arrays: Mapping[str, Any]) -> None:
    """Write a checkpoint so that, whenever it is interrupted, the prefix holds all of the old or the new."""
    folder, name = paths.split(prefix)
    if not name:
        raise file_error(errors.InvalidArgumentError, prefix, "a checkpoint's prefix must end in a name")
    gfile.makedirs(folder)
    old_count = 0
    with suppress(errors.NotFoundError, errors.DataLossError):
        old_count = Bundle(prefix).shard_count
    if old_count == 1:
        # Two files cannot be renamed at once. So the index first moves to a shard of another name.
        old_count = 2
        _commit(prefix, arrays, old_count)
    _commit(prefix, arrays, 1)
    with suppress(errors.NotFoundError):
        for shard in range(old_count):
            gfile.remove(_shard_path(prefix, shard, old_count))
