"""The machine's own files, for paths with no scheme and for `file://`."""

from __future__ import annotations

import mmap
import os
import stat
import threading
import weakref
from typing import IO, Any

from tensorlet import errors
from tensorlet.io import paths
from tensorlet.io.filesystem import (
    FileStatistics,
    FileSystem,
    RandomAccessFile,
    WritableFile,
    file_error,
    os_errors,
    wrong_kind,
)


def _local(path: str) -> str:
    if "\0" in path:
        raise file_error(errors.InvalidArgumentError, repr(path), "a path cannot hold a zero byte")
    scheme, rest = paths.split_scheme(path)
    # A URL has a slash before the drive: file:///C:/models.
    return rest[1:] if scheme and os.name == "nt" and rest[:1] + rest[2:3] == "/:" else rest


class _Open:
    def __init__(self, path: str, mode: str, buffering: int = -1) -> None:
        with os_errors(path):
            self._path, self._file = path, open(_local(path), mode, buffering)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def _usable(self) -> IO[Any]:
        if self._file.closed:
            raise wrong_kind(self._path, "the file is closed")
        return self._file

    def close(self) -> None:
        with os_errors(self._path):
            self._file.close()


class _Reader(_Open, RandomAccessFile):
    def __init__(self, path: str) -> None:
        super().__init__(path, "rb", 0)
        self._lock = threading.Lock()

    def read(self, offset: int, size: int) -> bytes:
        buffer = memoryview(bytearray(max(0, min(size, os.fstat(self._usable().fileno()).st_size - offset))))
        return bytes(buffer[: self.read_into(offset, buffer)])

    def read_into(self, offset: int, buffer: memoryview) -> int:
        done = 0
        file: Any = self._usable()
        with self._lock, os_errors(self._path):
            file.seek(offset)
            while done < len(buffer) and (count := file.readinto(buffer[done:])):
                done += count
        return done


class _Writer(_Open, WritableFile):
    def append(self, data: bytes | memoryview) -> None:
        with os_errors(self._path):
            self._usable().write(data)

    def flush(self) -> None:
        with os_errors(self._path):
            self._usable().flush()

    def sync(self) -> None:
        self.flush()
        with os_errors(self._path):
            os.fsync(self._file.fileno())


class PosixFileSystem(FileSystem):
    """Local files. A rename is atomic, and a memory region is mapped."""

    interface_version = 1

    def new_random_access_file(self, path: str) -> RandomAccessFile:
        with os_errors(path):
            # Opening a pipe would wait for a writer.
            if not stat.S_ISREG(os.stat(_local(path)).st_mode):
                raise wrong_kind(path, "not a regular file")
        return _Reader(path)

    def new_writable_file(self, path: str) -> WritableFile:
        return self._writer(path, "wb")

    def new_appendable_file(self, path: str) -> WritableFile:
        return self._writer(path, "ab")

    def _writer(self, path: str, mode: str) -> WritableFile:
        if os.name == "nt":  # which would only say that access is denied
            self._refuse_directory(path)
        return _Writer(path, mode)

    def new_read_only_memory_region(self, path: str) -> memoryview:
        with self.new_random_access_file(path) as reader, os_errors(path):
            assert isinstance(reader, _Reader)
            number = reader._file.fileno()
            empty = not os.fstat(number).st_size
            return memoryview(b"" if empty else mmap.mmap(number, 0, access=mmap.ACCESS_READ))

    def stat(self, path: str) -> FileStatistics:
        with os_errors(path):
            found = os.stat(_local(path))
        return FileStatistics(found.st_size, found.st_mtime_ns, stat.S_ISDIR(found.st_mode))

    def get_children(self, path: str) -> list[str]:
        if os.name == "nt" and os.path.isfile(_local(path)):  # it may say that nothing is there
            raise wrong_kind(path, "not a directory")
        with os_errors(path):
            return os.listdir(_local(path))

    def create_dir(self, path: str) -> None:
        with os_errors(path):
            os.mkdir(_local(path))

    def delete_file(self, path: str) -> None:
        self._refuse_directory(path)
        with os_errors(path):
            os.unlink(_local(path))

    def delete_dir(self, path: str) -> None:
        with os_errors(path):
            os.rmdir(_local(path))

    def rename_file(self, source: str, target: str) -> None:
        self._refuse_directory(source)
        self._refuse_directory(target)
        with os_errors(f"{source} to {target}"):
            os.replace(_local(source), _local(target))

    def is_link(self, path: str) -> bool:
        return os.path.islink(_local(path).rstrip("/"))

    def _refuse_directory(self, path: str) -> None:
        if os.path.isdir(_local(path)) and not self.is_link(path):
            raise wrong_kind(path, "is a directory")
