"""Writes a cell's output as it comes, with secrets masked and the checkout's paths in place of the cell's."""

import os
import re
from bisect import bisect_right
from collections.abc import Mapping
from pathlib import Path

from noxrig.system import storage
from noxrig.system.processes import Sink

_COLOUR = re.compile(rb"\x1b\[[0-9;]*[A-Za-z]")


class Rewriter:
    """Replaces texts in a stream of any length, those split between two chunks included."""

    def __init__(self, replacements: Mapping[str, str]) -> None:
        self._new = {os.fsencode(old): os.fsencode(new) for old, new in replacements.items() if old}
        # Dots that end one match are left in place, as they may start the next: `start...end`.
        patterns = (re.escape(old) for old in sorted(self._new, key=len, reverse=True))
        self._any = re.compile(b"|".join(re.sub(rb"(\\\.){3}$", rb"(?=\g<0>)", each) for each in patterns))
        # One search for each of these clears most chunks. The many forms of a secret share a few.
        self._signs = {old[-6:] if old.startswith(b"...") else old[:6] for old in self._new}
        self._sorted, self._longest = sorted(self._new), max(map(len, self._new), default=0)
        self._held = b""

    def feed(self, chunk: bytes, last: bool = False) -> bytes:
        data = self._held + chunk
        cut = len(data) if last else self._unfinished(data)
        pieces, position = [], 0
        if any(sign in data for sign in self._signs):
            for match in self._any.finditer(data):
                if match.start() >= cut:
                    break
                pieces += [
                    data[position : match.start()],
                    self._new.get(match[0], self._new.get(match[0] + b"...", b"")),
                ]
                position = match.end()
        cut = max(cut, position)
        self._held = data[cut:]
        return b"".join([*pieces, data[position:cut]])

    def text(self, text: str) -> str:
        return self.feed(text.encode(errors="replace"), last=True).decode(errors="replace")

    def copy(self, source: Path, target: Path) -> None:
        scratch = storage.scratch_name(target)
        with source.open("rb") as reading, scratch.open("wb") as writing:
            while block := reading.read(1 << 18):
                writing.write(self.feed(block))
            writing.write(self.feed(b"", last=True))
        storage.replace(scratch, target)

    def _unfinished(self, data: bytes) -> int:
        """Where the data ends in the start of a text to replace; its length where it does not."""
        for at in range(max(0, len(data) - self._longest + 1), len(data)):
            following = bisect_right(self._sorted, data[at:])
            if following < len(self._sorted) and self._sorted[following].startswith(data[at:]):
                return at
        return len(data)


class Log:
    def __init__(self, path: Path, echo: Sink, colour: bool = False) -> None:
        self.path = path
        self.replacements: dict[str, str] = {}
        self._file = path.open("wb", buffering=0)
        self._echo = echo
        self.colour = colour
        self._rewriter = Rewriter({})

    def replace(self, more: Mapping[str, str]) -> None:
        self.flush()
        self.replacements.update(more)
        self._rewriter = Rewriter(self.replacements)

    def write(self, chunk: bytes) -> None:
        # Colour goes first, or a code in the middle of a secret would hide it from the rewriter.
        self._emit(self._rewriter.feed(chunk if self.colour else _COLOUR.sub(b"", chunk)))

    def keep(self, chunk: bytes) -> None:
        """Writes to the file alone."""
        self._emit(self._rewriter.feed(_COLOUR.sub(b"", chunk)), echo=False)

    def line(self, text: str) -> None:
        self.flush()
        self._emit(self._rewriter.text(f"{text}\n").encode(), echo=False)

    def flush(self) -> None:
        self._emit(self._rewriter.feed(b"", last=True))

    def close(self) -> None:
        with self._file:
            self.flush()

    def _emit(self, data: bytes, echo: bool = True) -> None:
        plain = _COLOUR.sub(b"", data) if b"\x1b" in data else data
        try:
            written = 0
            while written < len(plain):
                written += self._file.write(plain[written:])
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.path)) from None
        if echo and data:
            self._echo(data if self.colour else plain)


def tail(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - size))
        return file.read(size)
