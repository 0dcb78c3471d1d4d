"""Any fsspec file system as a plug-in, read through a block cache."""

from __future__ import annotations

import posixpath
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any

from tensorlet import errors
from tensorlet.io import paths
from tensorlet.io.block_cache import BlockCache
from tensorlet.io.filesystem import (
    FileStatistics,
    FileSystem,
    RandomAccessFile,
    WritableFile,
    file_error,
    os_errors,
    wrong_kind,
)

_TIMES = ("mtime", "LastModified", "last_modified", "updated", "created")
_VALIDATORS = (*_TIMES, "ETag", "etag", "Last-Modified", "generation", "ino")
_BY_STATUS = {
    401: errors.UnauthenticatedError,
    403: errors.PermissionDeniedError,
    404: errors.NotFoundError,
    410: errors.NotFoundError,
}
# A read of more blocks than this is one request, and would only push everything else out of the cache.
_MAX_CACHED_BLOCKS = 16
_LARGEST_REQUEST = 32 << 20
_HTTP_SILENCE_SECONDS = 60


@contextmanager
def _translated(path: str) -> Iterator[None]:
    with os_errors(path):
        try:
            yield
        except errors.OpError:
            raise
        except NotImplementedError:
            raise file_error(errors.UnimplementedError, path, "this file system cannot do that") from None
        except Exception as error:
            # Over HTTP, fsspec calls any failure a missing file, and chains the true cause.
            cause = error.__cause__ or error
            if isinstance(cause, OSError) and type(cause).__module__ == "builtins":
                raise cause from None
            kind = _BY_STATUS.get(getattr(cause, "status", 0), errors.UnavailableError)
            raise file_error(kind, path, str(cause) or type(cause).__name__) from None


def _signature(info: dict[str, Any]) -> Hashable:
    """Return a file's version, such as its ETag. Without one, return a value that never matches."""
    marks = [str(info[key]) for key in _VALIDATORS if info.get(key)]
    return (info["size"], *marks) if marks else object()


class _Reader(RandomAccessFile):
    def __init__(self, backend: Any, cache: BlockCache, path: str, info: dict[str, Any]) -> None:
        self._backend, self._cache, self._path = backend, cache, path
        self._size, self._signature = info["size"], _signature(info)
        self._whole: bytes | None = None
        self._closed = False

    def _fetch(self, offset: int, size: int) -> bytes:
        end = min(offset + size, self._size)
        if self._whole is None:
            with _translated(self._path):
                data: bytes = self._backend.cat_file(self._path, start=offset, end=end)
            if len(data) == end - offset:
                return data
            if len(data) != self._size:
                raise file_error(
                    errors.DataLossError, self._path, "the file changed, or its transfer was cut short"
                )
            self._whole = data  # The server ignores ranges, and once is enough.
        return self._whole[offset:end]

    def read(self, offset: int, size: int) -> bytes:
        if self._closed:
            raise wrong_kind(self._path, "the file is closed")
        size = max(0, min(size, self._size - offset))
        if size > _MAX_CACHED_BLOCKS * self._cache.block_size:
            return self._fetch(offset, size)
        return self._cache.read(self._path, self._signature, offset, size, self._fetch)

    def read_into(self, offset: int, buffer: memoryview) -> int:
        starts = range(0, len(buffer), _LARGEST_REQUEST)
        fill = super().read_into
        return sum(fill(offset + start, buffer[start : start + _LARGEST_REQUEST]) for start in starts)

    def close(self) -> None:
        self._closed, self._whole = True, None


class _Writer(WritableFile):
    def __init__(self, file: Any, cache: BlockCache, path: str) -> None:
        self._file, self._cache, self._path = file, cache, path

    def append(self, data: bytes | memoryview) -> None:
        if self._file is None:
            raise wrong_kind(self._path, "the file is closed")
        with _translated(self._path):
            self._file.write(data)

    def flush(self) -> None:
        if self._file is not None:
            with _translated(self._path):
                self._file.flush()
            self._cache.invalidate(self._path)

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            with _translated(self._path):
                file.close()
            self._cache.invalidate(self._path)


class FsspecFileSystem(FileSystem):
    """Wraps an fsspec file system, such as `fsspec.filesystem("s3", anon=True)`.

    The default cache keeps 64 MiB in blocks of 256 KiB, with no limit on age. A file's blocks are dropped
    when it is written, or is opened with a new size, ETag or time. A read of more than 16 blocks bypasses the
    cache. An HTTP server should honour ranges, and 60 seconds of silence from it is an error. Errors leave
    out a URL's password and query.
    """

    interface_version = 1

    def __init__(self, filesystem: Any, cache: BlockCache | None = None) -> None:
        self._backend = filesystem
        self.cache = cache or BlockCache()

    def _info(self, path: str, directory: bool | None = None) -> dict[str, Any]:
        with _translated(path):
            info: dict[str, Any] = self._backend.info(path)
        if directory is not None and directory != (info["type"] == "directory"):
            raise wrong_kind(path, "not a directory" if directory else "is a directory")
        return info

    def _refuse_directory(self, path: str) -> None:
        with suppress(errors.NotFoundError):
            self._info(path, directory=False)

    def new_random_access_file(self, path: str) -> RandomAccessFile:
        info = self._info(path, directory=False)
        if info["size"] is None:
            raise file_error(errors.UnimplementedError, path, "the server does not give the file's size")
        return _Reader(self._backend, self.cache, path, info)

    def _writer(self, path: str, mode: str) -> WritableFile:
        self._refuse_directory(path)
        with _translated(path):
            return _Writer(self._backend.open(path, mode), self.cache, path)

    def new_writable_file(self, path: str) -> WritableFile:
        return self._writer(path, "wb")

    def new_appendable_file(self, path: str) -> WritableFile:
        try:
            self._info(path)
        except errors.NotFoundError:
            return self._writer(path, "wb")
        return self._writer(path, "ab")

    def new_read_only_memory_region(self, path: str) -> memoryview:
        with self.new_random_access_file(path) as file:
            return memoryview(file.read(0, 2**63))

    def stat(self, path: str) -> FileStatistics:
        info = self._info(path)
        when = next((info[key] for key in _TIMES if isinstance(info.get(key), datetime | float | int)), 0)
        seconds = when.timestamp() if isinstance(when, datetime) else when
        return FileStatistics(info.get("size") or 0, int(seconds * 1e9), info["type"] == "directory")

    def get_children(self, path: str) -> list[str]:
        self._info(path, directory=True)
        with _translated(path):
            return [posixpath.basename(name.rstrip("/")) for name in self._backend.ls(path, detail=False)]

    def create_dir(self, path: str) -> None:
        with _translated(path):
            self._backend.mkdir(path, create_parents=False)

    def delete_file(self, path: str) -> None:
        self._info(path, directory=False)
        with _translated(path):
            self._backend.rm_file(path)
        self.cache.invalidate(path)

    def delete_dir(self, path: str) -> None:
        if self.get_children(path):
            raise wrong_kind(path, "the directory is not empty")
        with _translated(path):
            self._backend.rmdir(path)

    def rename_file(self, source: str, target: str) -> None:
        self._info(source, directory=False)
        self._refuse_directory(target)
        if not self._is_same_file(source, target):
            # fsspec's `mv` would take a name with `*` or `[` for a pattern.
            with _translated(source):
                self._backend.cp_file(source, target)
            self.cache.invalidate(target)
            self.delete_file(source)

    def is_link(self, path: str) -> bool:
        return bool(self._info(path).get("islink"))

    def _is_same_file(self, first: str, second: str) -> bool:
        return bool(self._backend._strip_protocol(first) == self._backend._strip_protocol(second))


class _HttpFileSystem(FsspecFileSystem):
    """HTTP has no directories, and is not written to."""

    new_writable_file = FileSystem.new_writable_file
    new_appendable_file = FileSystem.new_appendable_file
    get_children = FileSystem.get_children
    create_dir = FileSystem.create_dir
    delete_file = FileSystem.delete_file
    delete_dir = FileSystem.delete_dir
    rename_file = FileSystem.rename_file


def for_scheme(scheme: str) -> FileSystem | None:
    """Return the adapter for a scheme that fsspec knows, with its default options."""
    import fsspec  # type: ignore[import-untyped]

    if scheme in ("http", "https"):
        import aiohttp

        timeout = aiohttp.ClientTimeout(sock_connect=_HTTP_SILENCE_SECONDS, sock_read=_HTTP_SILENCE_SECONDS)
        options = {"client_kwargs": {"timeout": timeout}, "headers": {"Accept-Encoding": "identity"}}
        return _HttpFileSystem(fsspec.filesystem(scheme, **options))
    if scheme not in fsspec.available_protocols() and scheme not in fsspec.registry:
        return None
    try:
        return FsspecFileSystem(fsspec.filesystem(scheme))
    except (ImportError, TypeError, ValueError) as error:
        raise errors.UnimplementedError(
            paths.redact(f"fsspec cannot open {scheme}:// as it is: {error}")
        ) from None
