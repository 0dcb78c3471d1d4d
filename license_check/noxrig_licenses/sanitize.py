"""Replaces the control characters in a package's text, so that it is safe to print."""

from __future__ import annotations

import re

# Terminal controls, and the marks that reorder text or break a line.
_UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNSEEN.sub("\ufffd", text.replace("\f", ""))


def one_line(text: str) -> str:
    return " ".join(printable(text).split())
