"""V1 checkpoints: tables whose first entry lists the slices that the other entries hold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tensorlet import dtypes
from tensorlet.formats import protos
from tensorlet.formats.binary import CheckedFile, corrupt
from tensorlet.formats.slices import Extents, join_slices, read_extents, slice_key
from tensorlet.formats.table import Table
from tensorlet.formats.tensors import listed_elements, read_dtype, read_sizes


@dataclass(frozen=True)
class _TensorEntry:
    dtype: Any
    sizes: tuple[int, ...]
    # Each slice, with the table that holds it and that table's path.
    locations: dict[Extents, tuple[Table, str]]


class V1Checkpoint:
    def __init__(self, files: Sequence[str]) -> None:
        self.path = files[0]
        self._sources = list(map(CheckedFile, files))
        self._tensors: dict[str, _TensorEntry] = {}
        for source in self._sources:
            self._add(Table(source), source.path)

    def _add(self, table: Table, path: str) -> None:
        header = protos.parse("SavedSlices", table.get(b"") or b"", path)
        if not header.HasField("meta"):
            raise corrupt(path, "it has no list of tensors")
        for meta in header.meta.tensor:
            dtype, sizes = read_dtype(meta.type, path), read_sizes(meta.shape, path)
            listing = self._tensors.setdefault(meta.name, _TensorEntry(dtype, sizes, {}))
            if (listing.dtype.name, listing.sizes) != (dtype.name, sizes) or dtype.name in dtypes.OPAQUE:
                raise corrupt(path, f"{meta.name!r} has an impossible or a second dtype or shape")
            listing.locations.update(dict.fromkeys(map(read_extents, meta.slice), (table, path)))

    def names(self) -> list[str]:
        return sorted(self._tensors)

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def describe(self, name: str) -> tuple[Any, tuple[int, ...]]:
        return self._tensors[name].dtype, self._tensors[name].sizes

    def read(self, name: str) -> Any:
        listing = self._tensors[name]

        def read_slice(extents: Extents) -> Any:
            table, path = listing.locations[extents]
            stored = table.get(slice_key(name, extents))
            if stored is None:
                raise corrupt(path, f"it lists a slice of {name!r} that it does not hold")
            return listed_elements(protos.parse("SavedSlices", stored, path).data.data, listing.dtype, path)

        return join_slices(name, listing.sizes, list(listing.locations), read_slice, self.path)

    def close(self) -> None:
        for source in self._sources:
            source.close()
