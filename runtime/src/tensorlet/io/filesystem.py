"""The interface that a file system plug-in implements."""

from __future__ import annotations

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from tensorlet import errors
from tensorlet.io import paths

INTERFACE_VERSION = 1

_Self = TypeVar("_Self", bound="_File")
_COPY_CHUNK = 1 << 22


@dataclass(frozen=True)
class FileStatistics:
    length: int
    mtime_nsec: int = 0
    is_directory: bool = False


class _File:
    def close(self) -> None:
        """Release the file. Closing it again does nothing."""

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class RandomAccessFile(_File):
    """A file that many threads may read at once. It has no position."""

    def read(self, offset: int, size: int) -> bytes:
        """Return `size` bytes from `offset`, and fewer only at the end of the file."""
        raise errors.UnimplementedError(f"{type(self).__name__} does not implement read")

    def read_into(self, offset: int, buffer: memoryview) -> int:
        """Fill a buffer of bytes as `read` would, and return how many there were."""
        data = self.read(offset, len(buffer))
        buffer[: len(data)] = data
        return len(data)


class WritableFile(_File):
    """A file that grows at its end. Others are sure to see the bytes only once it is closed."""

    def append(self, data: bytes | memoryview) -> None:
        raise errors.UnimplementedError(f"{type(self).__name__} does not implement append")

    def flush(self) -> None:
        """Flush buffered data, if the file system supports that."""

    def sync(self) -> None:
        """Write the data to durable storage, if the file system supports that."""
        self.flush()


class FileSystem:
    """A plug-in. It sets `interface_version`, and overrides the operations that it has.

    Each takes whole paths, scheme included, and raises `tl.errors` classes.

    An operation that is missing is an `UnimplementedError`. A plug-in is loaded when its scheme is first
    used, and is refused if it has another interface version.
    """

    interface_version: int

    def _lacks(self, operation: str, path: str) -> errors.OpError:
        return file_error(
            errors.UnimplementedError, path, f"{type(self).__name__} does not implement {operation}"
        )

    def new_random_access_file(self, path: str) -> RandomAccessFile:
        raise self._lacks("new_random_access_file", path)

    def new_writable_file(self, path: str) -> WritableFile:
        """Open a file empty."""
        raise self._lacks("new_writable_file", path)

    def new_appendable_file(self, path: str) -> WritableFile:
        """Open a file at its end, and make it if need be."""
        raise self._lacks("new_appendable_file", path)

    def new_read_only_memory_region(self, path: str) -> memoryview:
        """Return a whole file as read-only memory, which lasts as long as the view."""
        raise self._lacks("new_read_only_memory_region", path)

    def stat(self, path: str) -> FileStatistics:
        raise self._lacks("stat", path)

    def get_children(self, path: str) -> list[str]:
        """Return the names in a directory."""
        raise self._lacks("get_children", path)

    def create_dir(self, path: str) -> None:
        """Make one directory, in a parent that exists."""
        raise self._lacks("create_dir", path)

    def delete_file(self, path: str) -> None:
        raise self._lacks("delete_file", path)

    def delete_dir(self, path: str) -> None:
        """Remove an empty directory."""
        raise self._lacks("delete_dir", path)

    def rename_file(self, source: str, target: str) -> None:
        """Move a file over any other. A directory at either end is a `FailedPreconditionError`."""
        raise self._lacks("rename_file", source)

    def is_link(self, path: str) -> bool:
        """Return whether a path is a symbolic link, which `walk` and `rmtree` do not follow."""
        return False


def copy_bytes(source: RandomAccessFile, target: WritableFile) -> None:
    offset = 0
    while chunk := source.read(offset, _COPY_CHUNK):
        target.append(chunk)
        offset += len(chunk)


def file_error(kind: type[errors.OpError], path: str, reason: Any) -> errors.OpError:
    """Return an error that names a file."""
    return kind(paths.redact(f"{path}: {reason}"))


def missing(path: str) -> errors.OpError:
    return file_error(errors.NotFoundError, path, "no such file or directory")


def wrong_kind(path: str, reason: str) -> errors.OpError:
    return file_error(errors.FailedPreconditionError, path, reason)


_BY_CLASS = {
    FileNotFoundError: errors.NotFoundError,
    FileExistsError: errors.AlreadyExistsError,
    PermissionError: errors.PermissionDeniedError,
    IsADirectoryError: errors.FailedPreconditionError,
    NotADirectoryError: errors.FailedPreconditionError,
    TimeoutError: errors.DeadlineExceededError,
    ConnectionError: errors.UnavailableError,
}
# No such file, no such folder, and a name that no file can have, such as a pattern.
_ABSENT_ON_WINDOWS = (2, 3, 123)
_BY_NUMBER = {
    errno.ENOTEMPTY: errors.FailedPreconditionError,
    errno.EXDEV: errors.UnimplementedError,
    errno.EROFS: errors.PermissionDeniedError,
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.EFBIG), errors.ResourceExhaustedError),
    **dict.fromkeys((errno.ENAMETOOLONG, errno.EINVAL, errno.ELOOP), errors.InvalidArgumentError),
}


@contextmanager
def os_errors(path: str) -> Iterator[None]:
    """Raise an `OSError` as TensorFlow's error for it."""
    try:
        yield
    except OSError as error:
        if getattr(error, "winerror", None) in _ABSENT_ON_WINDOWS:
            raise file_error(errors.NotFoundError, path, "No such file or directory") from None
        kind = next((ours for theirs, ours in _BY_CLASS.items() if isinstance(error, theirs)), None)
        kind = kind or _BY_NUMBER.get(error.errno or 0, errors.UnknownError)
        raise file_error(kind, path, error.strerror or type(error).__name__) from None
