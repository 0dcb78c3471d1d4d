"""Packs files into a zip archive, and unpacks one within its folder and within limits of size."""

import shutil
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import IO

MAX_FILES = 100_000


class BadArchive(Exception):
    """Its message reads on from the archive's name."""


def pack(target: Path | IO[bytes], files: Mapping[str, Path]) -> None:
    with zipfile.ZipFile(
        target, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as archive:
        for name, path in files.items():
            archive.write(path, name)


def unpack(source: Path | IO[bytes], folder: Path, max_bytes: float) -> None:
    """Fills an empty folder. Every member becomes a regular file, so no link can lead out of it."""
    top = folder.resolve()
    try:
        with zipfile.ZipFile(source) as archive:
            members = archive.infolist()
            # zipfile reads no more of a member than its stated size.
            if len(members) > MAX_FILES or sum(member.file_size for member in members) > max_bytes:
                raise BadArchive("is too large to unpack")
            targets = [(top / member.filename).resolve() for member in members]
            if not all(top in target.parents for target in targets):
                raise BadArchive("names a file outside its folder")
            for member, target in zip(members, targets, strict=True):
                target.parent.mkdir(parents=True, exist_ok=True)
                with archive.open(member) as reading, target.open("xb") as writing:
                    shutil.copyfileobj(reading, writing)
                target.chmod(0o755 if member.external_attr >> 16 & 0o100 else 0o644)
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        ValueError,
        RuntimeError,
        FileExistsError,
        NotADirectoryError,
    ):
        raise BadArchive("is damaged") from None
