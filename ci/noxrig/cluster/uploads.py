"""Sends a worker the files that it lacks."""

import hashlib
import io
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from noxrig.cluster.checkout_copy import Listing
from noxrig.cluster.worker import BLOCK

# A file's entry, some of its bytes, and whether they are its last.
Piece = tuple[str, bytes, bool]


class Changed(Exception):
    """A file was edited after it was listed."""


class Uploads:
    def __init__(self) -> None:
        # The size of each file that was sent to any worker, by its entry.
        self.sent: dict[str, int] = {}
        self._guards: dict[str, threading.Lock] = {}

    def send(self, listing: Listing, storage: str, call: Callable[..., Any]) -> None:
        """Workers that share their `storage` take turns, so that it gets each file once."""
        with self._guards.setdefault(storage, threading.Lock()):
            for _ in ("the listing", "the files that it names"):
                if not (missing := call("missing", listing.entry)):
                    return
                batch: list[Piece] = []
                size = 0
                for piece in (piece for entry in missing for piece in self._pieces(entry, listing)):
                    batch.append(piece)
                    if (size := size + len(piece[1]) + 100) >= BLOCK:
                        call("receive", batch)
                        batch, size = [], 0
                if batch:
                    call("receive", batch)

    def _pieces(self, entry: str, listing: Listing) -> Iterator[Piece]:
        source, digest = listing.sources[entry], hashlib.sha256()
        try:
            with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
                while block := file.read(BLOCK):
                    digest.update(block)
                    yield entry, block, False
                size = file.tell()
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
            raise Changed from None
        if digest.hexdigest() != entry[1:]:
            raise Changed
        yield entry, b"", True
        if isinstance(source, Path):
            self.sent[entry] = size
