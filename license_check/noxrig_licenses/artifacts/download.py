"""Opens a file on an index, with HTTP range requests or by downloading it whole."""

from __future__ import annotations

import hashlib
import io
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING

from noxrig_licenses.artifacts.index_client import IndexClient, origin, status_error
from noxrig_licenses.artifacts.index_pages import Link, local_path
from noxrig_licenses.errors import BadArtifact, Unavailable

if TYPE_CHECKING:
    import httpx
    from _typeshed import WriteableBuffer

SMALL = 1 << 19  # up to here a wheel is fetched whole, which lets its hash be checked
MAX_DOWNLOAD = 4 << 30
_TAIL = 1 << 17
_LONGEST_READ = 64 << 20
_BLOCK = 1 << 16


class RemoteFile(io.RawIOBase):
    """A seekable file over HTTP, which fetches only the ranges that are read."""

    def __init__(self, link: Link, client: IndexClient, size: int, spans: dict[int, bytes]) -> None:
        self._link, self._client, self._size, self._spans = link, client, size, spans
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("seek before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: WriteableBuffer) -> int:
        view = memoryview(buffer)
        start, end = self._position, min(self._position + len(view), self._size)
        if start >= end:
            return 0
        held = (at for at, data in reversed(self._spans.items()) if at <= start and end <= at + len(data))
        at = next(held, None)
        if at is None:
            at = min(start, max(self._size - _TAIL, 0))
            self._spans[at] = self._fetch(at, min(max(end, start + _BLOCK), self._size))
        view[: end - start] = self._spans[at][start - at : end - at]
        self._position = end
        return end - start

    def _fetch(self, start: int, end: int) -> bytes:
        if end - start > _LONGEST_READ:
            raise BadArtifact(f"{self._link.filename} is refused: its list of files is larger than 64 MiB")
        with self._client.get(self._link.url, _range(start, end)) as response:
            if _span(response) != (start, end, self._size):
                raise status_error(self._link.url, response, f"a range of {self._link.filename}")
            return _body(response, self._link, end - start)


def _range(start: int, end: int) -> dict[str, str]:
    # Never a suffix range, which several large hosts refuse.
    return {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}


def _span(response: httpx.Response) -> tuple[int, int, int] | None:
    found = re.fullmatch(r"bytes (\d+)-(\d+)/(\d+)", response.headers.get("content-range", ""))
    return (
        (int(found[1]), int(found[2]) + 1, int(found[3])) if found and response.status_code == 206 else None
    )


def _body(response: httpx.Response, link: Link, length: int) -> bytes:
    body = bytearray()
    for chunk in response.iter_raw():
        body += chunk
        if len(body) > length:
            break
    if len(body) != length:
        raise Unavailable(f"{origin(link.url)} sent a range of {link.filename} with the wrong length")
    return bytes(body)


@contextmanager
def open_link(link: Link, client: IndexClient, ranges: bool) -> Iterator[IO[bytes] | RemoteFile]:
    if path := local_path(link.url):
        with path.open("rb") as file:
            yield file
        return
    with tempfile.TemporaryFile() as spool:
        yield _start(link, client, spool, ranges) or spool


def _start(link: Link, client: IndexClient, spool: IO[bytes], ranges: bool) -> RemoteFile | None:
    """Return a RemoteFile if ranges can be used, or else download the whole file into `spool`."""
    if ranges and (link.size is None or link.size > SMALL):
        start, end = (link.size - _TAIL, link.size) if link.size else (0, _BLOCK)
        with client.get(link.url, _range(start, end)) as response:
            if response.status_code == 200:
                _save(response, link, spool)
                return None
            span = _span(response)
            if span and span[:2] == (start, min(end, span[2])):
                data = _body(response, link, span[1] - start)
                if span[2] > SMALL:
                    return RemoteFile(link, client, span[2], {start: data})
                if len(data) == span[2]:
                    spool.write(data)
                    return None
    with client.get(link.url, {"Accept-Encoding": "identity"}) as response:
        if response.status_code != 200:
            raise status_error(link.url, response, link.filename)
        _save(response, link, spool)
    return None


def _save(response: httpx.Response, link: Link, spool: IO[bytes]) -> None:
    # Raw, because some servers label a .tar.gz as gzip-encoded, and the hash is of the stored bytes.
    for chunk in response.iter_raw():
        spool.write(chunk)
        if spool.tell() > MAX_DOWNLOAD:
            raise BadArtifact(f"{link.filename} is refused: it is larger than {MAX_DOWNLOAD >> 30} GiB")


def file_digests(file: IO[bytes], algorithms: set[str]) -> dict[str, str]:
    """Hash the file with each algorithm. The values have the form `ALGORITHM:HEX`."""
    hashers = {name: hashlib.new(name) for name in algorithms & {"md5", "sha1", "sha256", "sha384", "sha512"}}
    file.seek(0)
    while chunk := file.read(SMALL):
        for hasher in hashers.values():
            hasher.update(chunk)
    file.seek(0)
    return {name: f"{name}:{hasher.hexdigest()}" for name, hasher in hashers.items()}
