"""The cache that a team shares. Each entry is one signed file, so it is there whole or not at all.

A file has a line of JSON with its own name, some facts, and the size and SHA-256 of the rest; then a line
with the signature of that first line; then a zip archive. Nothing is unpacked before all of that is checked.
"""

from __future__ import annotations

import hashlib
import json
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from noxrig.cache.remote_files import RemoteFiles, StoreFailure
from noxrig.cache.signing import PUBLIC_VARIABLE, Keys
from noxrig.system import archives, storage
from noxrig.system.archives import BadArchive
from noxrig.system.memo import once

FOLDER = "v1"
# An entry's files may total this many bytes, before they are compressed.
MAX_BYTES = 1 << 30
# The first request gets the two lines, and all of most entries.
_FIRST, _BLOCK = 1 << 19, 8 << 20


class SharedCache:
    def __init__(self, url: str, keys: Keys) -> None:
        self._files, self._keys = RemoteFiles(url), keys
        self._can = {"read": True, "write": keys.private is not None}
        self._guard = threading.Lock()

    @classmethod
    def open(cls, url: str) -> SharedCache | None:
        keys = Keys.from_variables()
        if keys.public or keys.private:
            return cls(url, keys)
        print(f"warning: the shared cache is not used, as {PUBLIC_VARIABLE} is not set", file=sys.stderr)
        return None

    def get(self, name: str, into: Path | None = None) -> dict[str, Any] | None:
        """Returns an entry's facts and unpacks its files, or returns None for a miss.

        Raises BadArchive for an entry that is there but cannot be used.
        """
        with self._using("read") as usable:
            if usable and (start := self._files.read(f"{FOLDER}/{name}", 0, _FIRST)) is not None:
                header, rest = self._verified(name, start)
                if into:
                    with tempfile.TemporaryFile(dir=storage.empty_folder(into).parent) as file:
                        self._download(name, header, rest, len(start), file)
                        archives.unpack(file, into, MAX_BYTES)
                return dict(header["facts"])
        return None

    def has_lost(self, name: str) -> bool:
        """Whether the store answers, and has no trusted entry of this name."""
        try:
            return self.get(name) is None and self._can["read"]
        except BadArchive:
            return True

    @once
    def is_empty(self) -> bool:
        with self._using("read") as usable:
            return usable and not self._files.exists(FOLDER)
        return False

    def put(self, name: str, facts: Mapping[str, Any], files: Mapping[str, Path]) -> bool:
        """Returns whether the entry was stored."""
        with self._using("write") as usable:
            if not usable:
                return False
            self._check_own_key()
            if len(files) > archives.MAX_FILES or sum(p.stat().st_size for p in files.values()) > MAX_BYTES:
                print("warning: a pass is not shared, as its files are over the limit", file=sys.stderr)
                return False
            with tempfile.TemporaryDirectory(prefix="noxrig-") as folder:
                archives.pack(packed := Path(folder, "files.zip"), files)
                header = {"size": packed.stat().st_size, "sha256": storage.file_digest(packed)}
                line = json.dumps({"name": name, "facts": facts, **header}).encode()
                with (entry := Path(folder, "entry")).open("wb") as writing, packed.open("rb") as reading:
                    writing.write(b"%s\n%s\n" % (line, self._keys.sign(line).hex().encode()))
                    shutil.copyfileobj(reading, writing)
                self._files.write(f"{FOLDER}/{name}", entry)
            return True
        return False

    def drop(self, name: str) -> None:
        with self._using("write") as usable:
            if usable:
                self._files.remove(f"{FOLDER}/{name}")

    @once
    def _check_own_key(self) -> None:
        if not self._keys.trust(b"", self._keys.sign(b"")):
            print(
                f"warning: passes are signed with a key that {PUBLIC_VARIABLE} does not list", file=sys.stderr
            )

    def _verified(self, name: str, start: bytes) -> tuple[dict[str, Any], bytes]:
        try:
            line, signature, rest = start.split(b"\n", 2)
            trusted = self._keys.trust(line, bytes.fromhex(signature.decode()))
        except ValueError:
            raise BadArchive("is damaged") from None
        if not trusted:
            raise BadArchive("has no trusted signature")
        header = json.loads(line)
        if header["name"] != name:
            raise BadArchive("was signed for another key")
        if header["size"] > 2 * MAX_BYTES:
            raise BadArchive("is too large to unpack")
        return header, rest

    def _download(self, name: str, header: Mapping[str, Any], block: bytes, at: int, file: IO[bytes]) -> None:
        digest = hashlib.sha256()
        while True:
            digest.update(block)
            file.write(block)
            left = header["size"] - file.tell()
            block = (left > 0 and self._files.read(f"{FOLDER}/{name}", at, min(left, _BLOCK))) or b""
            if not block:
                break
            at += len(block)
        if digest.hexdigest() != header["sha256"]:
            raise BadArchive("is damaged")

    @contextmanager
    def _using(self, verb: str) -> Iterator[bool]:
        """Yields whether to try. The first failure is reported, and ends the tries for this run."""
        try:
            yield self._can[verb] and self._can["read"]
        except StoreFailure as failure:
            with self._guard:
                if self._can[verb] and self._can["read"]:
                    fate = "the run goes on without it" if verb == "read" else "nothing more is sent to it"
                    done = "read" if verb == "read" else "written"
                    print(
                        f"warning: the shared cache cannot be {done}, so {fate}: {failure}", file=sys.stderr
                    )
                self._can[verb] = False
