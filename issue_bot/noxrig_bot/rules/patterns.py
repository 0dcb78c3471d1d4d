"""The regular expressions of rules, run by RE2 so that no report can make one slow."""

from __future__ import annotations

from collections.abc import Iterator

import re2  # type: ignore[import-untyped]

# Past this many matching lines, a report is repeating itself.
_MOST_LINES = 300


class Pattern:
    """A case-insensitive, multi-line regular expression over UTF-8 bytes."""

    def __init__(self, source: str) -> None:
        options = re2.Options()
        options.log_errors = False
        options.never_capture = True
        try:
            self._compiled = re2.compile(f"(?im){source}".encode(errors="replace"), options)
        except re2.error as error:
            raise ValueError(error.args[0].decode(errors="replace").replace("(?im)", "")[:120]) from None

    def find(self, text: bytes) -> str | None:
        """Return the first match's text, or None."""
        match = self._compiled.search(text)
        return None if match is None else str(match.group().decode(errors="replace"))

    def lines(self, text: bytes) -> Iterator[tuple[bytes, bytes]]:
        """Yield each matching line, with the part of it that matched."""
        position = 0
        for _ in range(_MOST_LINES):
            match = self._compiled.search(text, position) if position < len(text) else None
            if match is None:
                return
            start, end = match.span()
            newline = text.find(b"\n", max(start, end - 1))
            stop = len(text) if newline < 0 else newline
            yield text[text.rfind(b"\n", 0, start) + 1 : stop], text[start:end]
            position = stop + 1
