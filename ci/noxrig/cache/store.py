"""Stores passes and wheels by key, verifies them when read, and evicts the least recently used."""

import os
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from noxrig.config.job import read_size
from noxrig.config.yaml_nodes import Node
from noxrig.errors import UsageError
from noxrig.system import state, storage

DEFAULT_SIZE = "1g"
MAX_ENTRIES = 2000


class Cache:
    def __init__(self, root: Path, trusted: bool = True) -> None:
        """If not `trusted`, the cache returns only entries that this run stored."""
        self._trusted, self._fresh = trusted, set[str]()
        named = os.environ.get("NOXRIG_CACHE_DIR")
        self.folder = Path(named).expanduser().resolve() if named else state.cache(root)
        self._entries = self.folder / "entries"
        size = os.environ.get("NOXRIG_CACHE_SIZE") or DEFAULT_SIZE
        try:
            self._limit = read_size(Node(size, "", 0))
        except UsageError:
            raise UsageError(f"NOXRIG_CACHE_SIZE cannot be `{size}`", "write it like 500m or 2g") from None
        if named and self.folder in (root, *root.parents):
            raise UsageError("NOXRIG_CACHE_DIR must be a folder of its own, not one that holds the project")
        if named and not (self._entries / ".gitignore").exists():  # it may lie inside the checkout
            storage.write_atomically(self._entries / ".gitignore", b"*\n")

    @property
    def grew(self) -> bool:
        return bool(self._fresh)

    def put(self, key: str, facts: Mapping[str, Any], files: Mapping[str, Path]) -> None:
        """Stores an entry: JSON `facts`, and a copy of each file under its relative name."""
        entry = self._entries / key
        scratch = storage.empty_folder(storage.scratch_name(entry))
        try:
            digests = {name: _copy(path, scratch / "files" / name) for name, path in files.items()}
            size = sum(path.stat().st_size for path in files.values())
            record = {
                "facts": facts,
                "files": digests,
                "size": size,
                "seal": storage.digest(key, facts, digests),
            }
            storage.write_record(scratch / "entry.json", record)
            self.drop(key)
            with suppress(OSError):  # another run stored it first
                storage.patiently(lambda: os.rename(scratch, entry))
            self._fresh.add(key)
        finally:
            storage.remove(scratch)

    def get(self, key: str, into: Path) -> dict[str, Any] | None:
        """Returns an entry's facts and copies its files to `into`, or returns None for a miss."""
        entry = self._entries / key
        record = storage.read_record(entry / "entry.json") if self._trusted or key in self._fresh else None
        if record is None:
            return None
        facts, digests = record.get("facts"), record.get("files", {})
        storage.empty_folder(into)
        with suppress(FileNotFoundError):
            sealed = record.get("seal") == storage.digest(key, facts, digests)
            inside = not any(".." in Path(name).parts or Path(name).is_absolute() for name in digests)
            if (
                sealed
                and inside
                and all(_copy(entry / "files" / n, into / n) == d for n, d in digests.items())
            ):
                with suppress(OSError):  # a restored cache may be read-only
                    os.utime(entry)
                return dict(record["facts"])
        if entry.exists():
            storage.discard_damaged(entry)
        return None

    def drop(self, key: str) -> None:
        gone = storage.scratch_name(self._entries / f"old-{key}")
        with suppress(FileNotFoundError):
            storage.replace(self._entries / key, gone)
            storage.remove(gone)

    def trim(self) -> None:
        found = []
        for item in os.scandir(self._entries):
            with suppress(FileNotFoundError):
                used = item.stat().st_mtime
                if len(item.name) == 64:
                    record = storage.read_record(Path(item, "entry.json")) or {}
                    found.append((used, item.name, record.get("size", 0) + 4096))
                elif item.name.endswith(".noxrig-tmp") and used < time.time() - 3600:  # from a killed run
                    storage.remove(item.path)
        total = 0
        for count, (_, key, size) in enumerate(sorted(found, reverse=True)):
            if total + size > self._limit or count >= MAX_ENTRIES:
                self.drop(key)
            else:
                total += size


def _copy(source: Path, target: Path) -> str:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)
    return storage.file_digest(target)
