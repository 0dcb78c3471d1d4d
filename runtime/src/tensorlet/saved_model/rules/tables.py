"""Lookup tables, and the vocabulary files that fill them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tensorlet import dtypes, errors
from tensorlet.io import paths
from tensorlet.io.filesystem import file_error
from tensorlet.saved_model.rules.registry import RULES, kernel, mark_stateful

_EARLIER = set(RULES)


TABLE_OPS = {
    f"{kind}{version}"
    for kind in ("HashTable", "MutableHashTable", "MutableHashTableOfTensors")
    for version in ("", "V2")
}
_WHOLE_LINE, _LINE_NUMBER = -2, -1


class Table:
    """A lookup table. An immutable one raises until it is initialized."""

    def __init__(
        self, name: str, mutable: bool, kinds: Sequence[dtypes.DType], read_asset: Callable[[str], bytes]
    ) -> None:
        self._name, self.kinds, self.read_asset = name, kinds, read_asset
        self._items: dict[Any, Any] | None = {} if mutable else None

    @property
    def items(self) -> dict[Any, Any]:
        if self._items is None:
            raise errors.FailedPreconditionError(f"table {self._name!r} has not been filled")
        return self._items

    def fill(self, keys: Any, values: Any) -> list[Any]:
        self._items = dict(_pairs(keys, values))
        return []

    def insert(self, keys: Any, values: Any) -> list[Any]:
        self.items.update(_pairs(keys, values))
        return []


def _pairs(keys: Any, values: Any) -> Iterator[tuple[Any, Any]]:
    return zip(keys.ravel().tolist(), values.reshape(keys.size, *values.shape[keys.ndim :]), strict=True)


kernel("InitializeTable InitializeTableV2 LookupTableImport LookupTableImportV2")(Table.fill)
kernel("LookupTableInsert LookupTableInsertV2")(Table.insert)
kernel("LookupTableSize LookupTableSizeV2")(lambda table: np.int64(len(table.items)))


@kernel("LookupTableFind LookupTableFindV2")
def _find(table: Table, keys: Any, default: Any) -> Any:
    found = map(table.items.get, keys.ravel().tolist(), itertools.repeat(default[()]))
    return np.array(list(found), default.dtype).reshape(keys.shape + default.shape)


@kernel("LookupTableExport LookupTableExportV2", "keys values")
def _export(table: Table) -> list[Any]:
    parts = (list(table.items), list(table.items.values()))
    return [np.array(part, kind.as_numpy_dtype) for part, kind in zip(parts, table.kinds, strict=True)]


def _column(lines: Sequence[bytes], index: int, dtype: dtypes.DType, delimiter: bytes, offset: int) -> Any:
    if index == _LINE_NUMBER:
        return np.arange(offset, offset + len(lines), dtype=dtype.as_numpy_dtype)
    parse: Callable[[bytes], Any] = int if dtype.is_integer else float if dtype.is_floating else bytes
    items = []
    for number, line in enumerate(lines, 1):
        try:
            items.append(parse(line if index == _WHOLE_LINE else line.split(delimiter)[index]))
        except (IndexError, ValueError):
            place = "" if index == _WHOLE_LINE else f" in column {index}"
            raise ValueError(f"line {number} has no {dtype.name}{place}") from None
    # TensorFlow adds the offset to line numbers and to int32 columns, but not to int64 ones.
    column = np.array(items, dtype.as_numpy_dtype)
    return column + offset if dtype is dtypes.int32 else column


def _lines(data: bytes, count: int) -> list[bytes]:
    lines = data.replace(b"\r", b"").removesuffix(b"\n").split(b"\n") if data else []
    if len(lines) < count:
        raise ValueError(f"it has {len(lines)} lines, but the vocabulary's size is {count}")
    lines = lines if count < 0 else lines[:count]
    if b"" in lines:
        raise ValueError(f"line {lines.index(b'') + 1} is empty")
    return lines


@kernel("InitializeTableFromTextFile InitializeTableFromTextFileV2")
def _fill_from_file(
    table: Table,
    filename: Any,
    *,
    key_index: int,
    value_index: int,
    vocab_size: int = -1,
    delimiter: str = "\t",
    offset: int = 0,
) -> list[Any]:
    path, separator = paths.text(filename.item()), delimiter.encode(errors="surrogateescape")
    try:
        lines = _lines(table.read_asset(path), vocab_size)
        keys, values = (
            _column(lines, index, kind, separator, offset)
            for index, kind in zip((key_index, value_index), table.kinds, strict=True)
        )
    except (ValueError, OverflowError) as error:
        raise file_error(errors.InvalidArgumentError, path, f"not a valid vocabulary: {error}") from None
    table.fill(keys, values)
    for key, value in _pairs(keys, values) if len(table.items) < len(keys) else ():
        if table.items[key] != value:
            raise file_error(errors.FailedPreconditionError, path, f"the key {key!r} has two values")
    return []


mark_stateful(RULES.keys() - _EARLIER)
