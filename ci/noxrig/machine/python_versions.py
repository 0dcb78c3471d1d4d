"""Names of Python versions, such as 3.12, 3.13t and pypy3.11."""

from __future__ import annotations

import re
from dataclasses import dataclass

from noxrig.errors import UsageError

OLDEST = 8


@dataclass(frozen=True, order=True)
class Python:
    minor: int
    threaded: bool = False
    pypy: bool = False

    @classmethod
    def parse(cls, text: str) -> Python:
        match = re.fullmatch(r"(pypy)?-?3\.([1-9]\d?)(t?)", text.strip().lower())
        if match and int(match[2]) >= OLDEST and not (match[1] and match[3]):
            return cls(int(match[2]), bool(match[3]), bool(match[1]))
        near = re.search(r"3\.?(\d\d?)", text)
        minor = int(near[1]) if near else 0
        guess = f"did you mean `3.{10 if minor == 1 else minor}`? " if minor == 1 or minor >= OLDEST else ""
        hint = f"{guess}write one minor version to an item, from 3.{OLDEST} on: 3.12, 3.13t or pypy3.11"
        raise UsageError(f"`{text}` is not a Python version that noxrig can run", hint)

    @property
    def version(self) -> str:
        return f"3.{self.minor}"

    @property
    def uv_request(self) -> str:
        return f"pypy@{self.version}" if self.pypy else str(self)

    @property
    def suffix(self) -> str:
        """How a lock's file name spells this Python."""
        return str(self).replace(".", "_")

    def __str__(self) -> str:
        return f"{'pypy' if self.pypy else ''}{self.version}{'t' if self.threaded else ''}"
