"""Files in this process's memory, for `ram://`."""

from __future__ import annotations

import posixpath
import threading
import time
from dataclasses import dataclass, field
from typing import Any

from tensorlet import errors
from tensorlet.io import paths
from tensorlet.io.filesystem import (
    FileStatistics,
    FileSystem,
    RandomAccessFile,
    WritableFile,
    file_error,
    missing,
    wrong_kind,
)


@dataclass
class _Contents:
    data: bytearray = field(default_factory=bytearray)
    mtime_nsec: int = field(default_factory=time.time_ns)


class _Open(RandomAccessFile, WritableFile):
    def __init__(self, path: str, contents: _Contents) -> None:
        self._path = path
        self._contents: _Contents | None = contents

    def _usable(self) -> _Contents:
        if self._contents is None:
            raise wrong_kind(self._path, "the file is closed")
        return self._contents

    def read(self, offset: int, size: int) -> bytes:
        return bytes(self._usable().data[offset : offset + size])

    def append(self, data: bytes | memoryview) -> None:
        contents = self._usable()
        contents.data.extend(data)
        contents.mtime_nsec = time.time_ns()

    def close(self) -> None:
        self._contents = None


def _parts(path: str) -> list[str]:
    return [part for part in posixpath.normpath("/" + paths.split_scheme(path)[1]).split("/") if part]


class MemoryFileSystem(FileSystem):
    """A tree of dictionaries that follows POSIX's rules, except that writing a file makes its folders."""

    interface_version = 1

    def __init__(self) -> None:
        self._top: dict[str, Any] = {"": {}}
        self._lock = threading.RLock()

    def _slot(self, path: str, make_parents: bool = False) -> tuple[dict[str, Any], str]:
        """Return the directory that would hold a path, and its name there."""
        *folders, name = ["", *_parts(path)]
        directory = self._top
        for folder in folders:
            if folder not in directory and not make_parents:
                raise missing(path)
            directory = directory.setdefault(folder, {})
            if not isinstance(directory, dict):
                raise wrong_kind(path, f"{folder} is not a directory")
        return directory, name

    def _find(self, path: str, kind: type = object) -> Any:
        with self._lock:
            directory, name = self._slot(path)
            if name not in directory:
                raise missing(path)
            if not isinstance(directory[name], kind):
                raise wrong_kind(path, "not a directory" if kind is dict else "is a directory")
            return directory[name]

    def _place(self, path: str, contents: _Contents, make_parents: bool) -> None:
        directory, name = self._slot(path, make_parents)
        if isinstance(directory.get(name), dict):
            raise wrong_kind(path, "is a directory")
        directory[name] = contents

    def new_random_access_file(self, path: str) -> RandomAccessFile:
        return _Open(path, self._find(path, _Contents))

    def new_writable_file(self, path: str) -> WritableFile:
        contents = _Contents()
        with self._lock:
            self._place(path, contents, make_parents=True)
        return _Open(path, contents)

    def new_appendable_file(self, path: str) -> WritableFile:
        with self._lock:
            directory, name = self._slot(path, make_parents=True)
            directory.setdefault(name, _Contents())
            return _Open(path, self._find(path, _Contents))

    def new_read_only_memory_region(self, path: str) -> memoryview:
        return memoryview(bytes(self._find(path, _Contents).data))

    def stat(self, path: str) -> FileStatistics:
        found = self._find(path)
        if isinstance(found, dict):
            return FileStatistics(0, is_directory=True)
        return FileStatistics(len(found.data), found.mtime_nsec)

    def get_children(self, path: str) -> list[str]:
        return list(self._find(path, dict))

    def create_dir(self, path: str) -> None:
        with self._lock:
            directory, name = self._slot(path)
            if name in directory:
                raise file_error(errors.AlreadyExistsError, path, "exists already")
            directory[name] = {}

    def _unlink(self, path: str) -> None:
        directory, name = self._slot(path)
        if name:  # The root stays.
            del directory[name]

    def delete_file(self, path: str) -> None:
        with self._lock:
            self._find(path, _Contents)
            self._unlink(path)

    def delete_dir(self, path: str) -> None:
        with self._lock:
            if self._find(path, dict):
                raise wrong_kind(path, "the directory is not empty")
            self._unlink(path)

    def rename_file(self, source: str, target: str) -> None:
        with self._lock:
            self._place(target, self._find(source, _Contents), make_parents=False)
            if not self._is_same_file(source, target):
                self._unlink(source)

    def _is_same_file(self, first: str, second: str) -> bool:
        return _parts(first) == _parts(second)
