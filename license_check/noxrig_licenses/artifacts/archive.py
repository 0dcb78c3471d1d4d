"""Reads metadata and licence files out of a wheel or a source archive, within fixed limits."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import posixpath
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from typing import IO, cast

from noxrig_licenses.artifacts.contents import (
    MAX_TEXT,
    Contents,
    decoded,
    is_library,
    is_license_file,
    vendored_package,
)
from noxrig_licenses.errors import BadArtifact

MAX_TEXTS = 64 << 20
MAX_WHEEL = 8 << 30
MAX_SOURCE = 1 << 30
MAX_FILES = 200_000

_OWN_METADATA = re.compile(r"[^/]+\.dist-info/METADATA|PKG-INFO")
_METADATA = re.compile(r"(.*/)?[^/]+\.dist-info/METADATA|PKG-INFO")
_MAIN_MODULE = re.compile(r"(src/)?(?!tests?/|docs?/|setup\.py)([^/]+/)?[^/]+\.py")
_HEADER = 3000
_READ_ERRORS = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError)
_OPENERS: dict[str, Callable[[IO[bytes]], object]] = {
    "gz": gzip.open,
    "tgz": gzip.open,
    "bz2": bz2.open,
    "xz": lzma.open,
}

# A file's unpacked size and a way to read it, by path.
Members = dict[str, tuple[int, Callable[[], bytes]]]


class _TooLarge(Exception):
    pass


class _BoundedStream(io.RawIOBase):
    """A stream that limits seeks and reads, so that a forged tar header cannot exhaust memory."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        _check_size(offset, MAX_SOURCE, "it unpacks")
        return self._stream.seek(offset, whence)

    def tell(self) -> int:
        return self._stream.tell()

    def read(self, size: int = -1) -> bytes:
        _check_size(size, MAX_TEXT, "one entry unpacks")
        _check_size(self.tell() + size, MAX_SOURCE, "it unpacks")
        return self._stream.read(size)


def _check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        unit = f"{limit >> 30} GiB" if limit >= 1 << 30 else f"{limit >> 20} MiB"
        raise _TooLarge(f"{what} to more than {unit}")


def read_archive(file: IO[bytes], filename: str, sha256: str) -> Contents:
    try:
        if filename.endswith((".whl", ".zip")):
            with zipfile.ZipFile(file) as zipped:
                return _contents(_zip_members(zipped, filename), filename, sha256)
        stream = _OPENERS.get(filename.rpartition(".")[2], lambda plain: plain)(file)
        with tarfile.TarFile(fileobj=cast(IO[bytes], _BoundedStream(cast(IO[bytes], stream)))) as tar:
            return _contents(_tar_members(tar), filename, sha256)
    except _TooLarge as error:
        raise BadArtifact(f"{filename} is refused: {error}") from None
    except (*_READ_ERRORS, ValueError, RuntimeError) as error:
        raise BadArtifact(f"{filename} is not a readable archive: {error}") from None


def _zip_members(zipped: zipfile.ZipFile, filename: str) -> Members:
    def reader(info: zipfile.ZipInfo) -> Callable[[], bytes]:
        def read() -> bytes:
            # zipfile bounds the output of these two methods only.
            if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise NotImplementedError(f"{info.filename} is compressed by a method other than deflate")
            with zipped.open(info) as member:
                return member.read(info.file_size)

        return read

    files = [info for info in zipped.infolist() if not info.is_dir()]
    wheel = filename.endswith(".whl")
    _check_size(sum(info.file_size for info in files), MAX_WHEEL if wheel else MAX_SOURCE, "it unpacks")
    _check_count(len(files))
    return {(i.filename if wheel else _strip_top_folder(i.filename)): (i.file_size, reader(i)) for i in files}


def _tar_members(tar: tarfile.TarFile) -> Members:
    """Read the wanted members in one pass: seeking back in a compressed stream unpacks it again."""

    def reader(info: tarfile.TarInfo) -> Callable[[], bytes]:
        return lambda: cast(IO[bytes], tar.extractfile(info)).read()

    members: Members = {}
    held = 0
    for number, info in enumerate(tar, 1):
        _check_count(number)
        if info.isfile():
            path, read = _strip_top_folder(info.name), reader(info)
            if _wanted(path):
                held += info.size
                _check_size(info.size, MAX_TEXT, f"{path} unpacks")
                _check_size(held, MAX_TEXTS, "its licence files unpack")
                read = io.BytesIO(read()).getvalue
            elif path.endswith(".py") and held < MAX_TEXTS // 2 and _may_have_header(path):
                held += _HEADER
                read = io.BytesIO(cast(IO[bytes], tar.extractfile(info)).read(_HEADER)).getvalue
            members[path] = (info.size, read)
    return members


def _check_count(files: int) -> None:
    if files > MAX_FILES:
        raise _TooLarge(f"it holds more than {MAX_FILES:,} files")


def _strip_top_folder(path: str) -> str:
    return posixpath.normpath(path).split("/", 1)[-1]


def _wanted(path: str) -> bool:
    return bool(_METADATA.fullmatch(path)) or is_license_file(path)


def _contents(members: Members, filename: str, sha256: str) -> Contents:
    texts: dict[str, str] = {}
    _read_into(texts, members, {path for path in members if _wanted(path)})
    own = min((path for path in texts if _OWN_METADATA.fullmatch(path)), key=len, default="")
    _read_into(texts, members, _declared_files(own, texts.get(own, "")) & members.keys())
    libraries = tuple(sorted(path for path in members if is_library(path)))
    vendored = tuple(sorted({package for path in members if (package := vendored_package(path))}))
    headers = tuple(
        (path, decoded(members[path][1]()[:_HEADER]))
        for path in _header_paths(members, texts, own, vendored)
        if members[path][0] <= 1 << 20
    )
    top_level = tuple(sorted({path.partition("/")[0] for path in members}))
    return Contents(
        filename, sha256, own, dict(sorted(texts.items())), libraries, vendored, headers, top_level
    )


def _may_have_header(path: str) -> bool:
    return bool(_MAIN_MODULE.fullmatch(path)) or vendored_package(path) in (path, posixpath.dirname(path))


def _header_paths(members: Members, texts: dict[str, str], own: str, vendored: tuple[str, ...]) -> list[str]:
    """List the modules whose header comment may name a licence that the metadata leaves unclear."""
    noticed = {posixpath.dirname(path) for path in texts}
    inner = [
        path if path.endswith(".py") else f"{path}/__init__.py" for path in vendored if path not in noticed
    ]
    fields = texts.get(own, "").partition("\n\n")[0]
    has_text = any(
        path != own and posixpath.dirname(path).startswith(posixpath.dirname(own)) for path in texts
    )
    settled = "\nLicense-Expression:" in fields or (
        has_text and not re.search("GPL|GNU|General Public", fields)
    )
    main = [p for p in members if not settled and _MAIN_MODULE.fullmatch(p) and members[p][0] > 200]
    main.sort(key=lambda path: (not path.endswith("__init__.py"), -members[path][0], path))
    return main[:3] + [path for path in inner if path in members][:64]


def _declared_files(own: str, metadata: str) -> set[str]:
    folder = posixpath.dirname(own)
    names = re.findall(r"(?im)^License-File: *(.+?) *$", metadata.partition("\n\n")[0])
    return {posixpath.join(folder, form) for name in names for form in (name, posixpath.basename(name))}


def _read_into(texts: dict[str, str], members: Members, paths: set[str]) -> None:
    _check_size(sum(members[path][0] for path in paths | texts.keys()), MAX_TEXTS, "its licence files unpack")
    # In the archive's order, so that one range serves neighbours.
    for path, (size, read) in members.items():
        if path in paths and path not in texts:
            _check_size(size, MAX_TEXT, f"{path} unpacks")
            if "\0" not in (text := decoded(read())):
                texts[path] = text
