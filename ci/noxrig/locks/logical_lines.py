"""Splits a pip requirements file into its logical lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Line:
    number: int
    text: str  # continuations joined, comments and `--hash` options removed; empty for a comment alone
    hashes: tuple[str, ...]
    comment: str


def split(source: str) -> Iterator[Line]:
    pieces: list[str] = []
    first = 1
    for number, raw in enumerate([*source.splitlines(), ""], 1):
        first = first if pieces else number
        code, comment = raw, ""
        if "#" in raw and (start := re.search(r"(?<!\S)#", raw)):
            code, comment = raw[: start.start()], raw[start.end() :]
        code = code.rstrip()
        pieces.append(code.removesuffix("\\"))
        if not code.endswith("\\"):
            text, *hashes = "".join(pieces).split("--hash")
            pieces = []
            if text.strip() or comment:
                yield Line(first, text.strip(), tuple(found.strip("= \t") for found in hashes), comment)
