"""Formats tables, colours and JSON for the terminal."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from typing import TextIO

_CODES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33"}


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def wants_colour(stream: TextIO) -> bool:
    return not os.environ.get("NO_COLOR") and (is_terminal(stream) or bool(os.environ.get("FORCE_COLOR")))


def paint(text: str, style: str, stream: TextIO) -> str:
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if text and style and wants_colour(stream) else text


def printable(text: str) -> str:
    """Removes control characters and colour codes from untrusted text."""
    return re.sub(r"\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def table(rows: Sequence[Sequence[str]], stream: TextIO, styles: Mapping[str, str] | None = None) -> str:
    """Formats rows under a heading row. `styles` gives the colour of fields with exactly that text."""
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    lines = []
    for number, row in enumerate(zip(*columns, strict=True)):
        painted = [paint(text, "dim" if not number else (styles or {}).get(text, ""), stream) for text in row]
        lines.append(
            "  ".join(p + " " * (w - len(t)) for p, t, w in zip(painted, row, widths, strict=True)).rstrip()
        )
    return "\n".join(lines)


def print_json(record: Mapping[str, object]) -> None:
    print(json.dumps({"schema": 1, **record}, indent=2))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' if number != 1 else ''}"


def size(count: int) -> str:
    power = min(3, max(0, count.bit_length() - 1) // 10)
    return f"{count / 1024**power:.4g} {('bytes', 'KiB', 'MiB', 'GiB')[power]}"
