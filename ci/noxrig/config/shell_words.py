"""Splits a command as `shlex.split` does, but in linear time: shlex takes seconds over one long word."""

import re

_PIECE = re.compile(
    r"""([ \t\r\n]+)|(\{args:(?:[^{}]|\{[^{}]*\})*\}|\{|[^ \t\r\n'"\\{]+)"""
    r"""|\\(.)|'([^']*)'|"([^"\\]*(?:\\.[^"\\]*)*)"|(.)""",
    re.S,
)


def split(text: str) -> list[str]:
    """`{args:…}` stays in one word, spaces and quotes included."""
    words: list[list[str]] = [[]]
    for piece in _PIECE.finditer(text):
        space, plain, escaped, single, double, stray = piece.groups()
        if stray:
            raise ValueError("no escaped character" if stray == "\\" else "no closing quotation")
        if space:
            words.append([])
        else:
            words[-1].append(
                re.sub(r'\\([\\"])', r"\1", double) if double else plain or escaped or single or ""
            )
    return ["".join(pieces) for pieces in words if pieces]
