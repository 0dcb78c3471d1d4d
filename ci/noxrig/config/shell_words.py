"""Splits a command as `shlex.split` does, but in linear time: shlex takes seconds over one long word."""

import os
import re

# In `_PIECE`: what a backslash escapes, and a backslash that stands for itself.
_POSIX = ".", "(?!)"
_WINDOWS = r"""[ \t'"\\]""", r"""\\(?![ \t'"\\])"""
_PIECE = (
    r"""(?s)([ \t\r\n]+)|(\{args:(?:[^{}]|\{[^{}]*\})*\}|\{|[^ \t\r\n'"\\{]+|%s)"""
    r"""|\\(%s)|'([^']*)'|"([^"\\]*(?:\\.[^"\\]*)*)"|(.)"""
)


def split(text: str, windows: bool = os.name == "nt") -> list[str]:
    """`{args:…}` stays in one word, spaces and quotes included.

    On Windows a backslash escapes only a space, a quote or itself, so that `tests\\unit` is a path.
    """
    escapable, literal = _WINDOWS if windows else _POSIX
    words: list[list[str]] = [[]]
    for piece in re.finditer(_PIECE % (literal, escapable), text):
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
