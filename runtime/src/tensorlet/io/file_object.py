"""`GFile`: a Python file object over a plug-in's files."""

from __future__ import annotations

import io
import os
from typing import Any

from tensorlet import errors
from tensorlet.io import paths
from tensorlet.io.filesystem import file_error, wrong_kind
from tensorlet.io.registry import get_filesystem


class _WrongMode(errors.PermissionDeniedError, io.UnsupportedOperation):
    """A TensorFlow error that is also `io.UnsupportedOperation`, which `zipfile` expects."""


class _Raw(io.RawIOBase):
    def __init__(self, path: str, kind: str) -> None:
        self._path, self._kind, self._system = path, kind, get_filesystem(path)
        self.file: Any = None
        opener = {"r": "new_random_access_file", "w": "new_writable_file", "a": "new_appendable_file"}[kind]
        self.file = getattr(self._system, opener)(path)
        self._position = 0
        if kind == "a":
            self._position = self.size()

    def size(self) -> int:
        return self._system.stat(self._path).length

    def readable(self) -> bool:
        return self._kind == "r"

    seekable = readable

    def writable(self) -> bool:
        return self._kind != "r"

    def readinto(self, buffer: Any) -> int:
        count: int = self.file.read_into(self._position, memoryview(buffer).cast("B"))
        self._position += count
        return count

    def readall(self) -> bytes:
        parts = []
        while part := self.file.read(self._position, 1 << 26):
            parts.append(part)
            self._position += len(part)
        return b"".join(parts)

    def write(self, data: Any) -> int:
        view = memoryview(data).cast("B")
        self.file.append(bytes(view))
        self._position += len(view)
        return len(view)

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = self.size() if whence == os.SEEK_END else self._position if whence == os.SEEK_CUR else 0
        self._position = origin + offset
        return self._position

    def close(self) -> None:
        super().close()
        if self.file is not None:
            self.file.close()


class GFile:
    """Opens a file on any file system, in mode `r`, `w` or `a`, with `b` for bytes. Positions count bytes.

    >>> with tl.io.gfile.GFile("ram://notes.txt", "w") as file:
    ...     _ = file.write("one\\ntwo\\n")
    >>> list(tl.io.gfile.GFile("ram://notes.txt"))
    ['one\\n', 'two\\n']
    """

    def __init__(self, name: paths.PathLike, mode: str = "r", encoding: str = "utf-8") -> None:
        if mode[:1] not in ("r", "w", "a") or mode[1:] not in ("", "b", "t"):
            raise errors.InvalidArgumentError(f"a mode is r, w or a, with or without b, not {mode!r}")
        self.name, self.mode, self._encoding = paths.text(name), mode, encoding
        self._raw = _Raw(self.name, mode[0])
        self._stream: Any = io.BufferedReader(self._raw) if mode[0] == "r" else io.BufferedWriter(self._raw)
        if mode[0] == "r" and "b" not in mode:
            self._stream = io.TextIOWrapper(self._stream, encoding, newline="\n")

    def _usable(self, reading: bool | None = None) -> Any:
        if self.closed:
            raise wrong_kind(self.name, "the file is closed")
        if reading not in (None, self.readable()):
            raise file_error(_WrongMode, self.name, f"the file is open in mode {self.mode}")
        return self._stream

    @property
    def closed(self) -> bool:
        return self._raw.closed

    def readable(self) -> bool:
        return self._raw.readable()

    seekable = readable

    def writable(self) -> bool:
        return self._raw.writable()

    def read(self, n: int = -1) -> Any:
        return self._usable(reading=True).read(n)

    def readline(self, size: int = -1) -> Any:
        return self._usable(reading=True).readline(size)

    def readlines(self) -> list[Any]:
        return list(self)

    def __iter__(self) -> GFile:
        return self

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration

    def write(self, file_content: Any) -> int:
        """Write text or bytes, in either mode."""
        data = file_content.encode(self._encoding) if isinstance(file_content, str) else file_content
        count: int = self._usable(reading=False).write(data)
        return len(file_content) if isinstance(file_content, str) else count

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        stream = self._usable(reading=True)
        if whence not in (os.SEEK_SET, os.SEEK_CUR, os.SEEK_END):
            raise file_error(
                errors.InvalidArgumentError, self.name, f"whence must be 0, 1 or 2, not {whence}"
            )
        position = offset + (self.size() if whence == os.SEEK_END else self.tell() if whence else 0)
        if position < 0:
            raise file_error(errors.InvalidArgumentError, self.name, "cannot seek before the start")
        return int(stream.seek(position))

    def tell(self) -> int:
        return int(self._usable().tell())

    def size(self) -> int:
        return self.tell() if self.writable() else self._raw.size()

    def flush(self) -> None:
        if self.writable():
            self._usable().flush()
            self._raw.file.flush()

    def close(self) -> None:
        self._stream.close()

    def __enter__(self) -> GFile:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
