"""Gives pdb the lines that are typed at noxrig's terminal. Nothing else in a cell gets any input.

They come through two files, so it works the same in a container: pdb asks for each line with the first.
"""

from __future__ import annotations

import io
import os
import sys
from os import unlink
from time import sleep
from typing import Any

REQUEST, LINE = "debugger-request", "debugger-line"


class _Typed(io.TextIOBase):
    def __init__(self, folder: str) -> None:
        self._request, self._line = os.path.join(folder, REQUEST), os.path.join(folder, LINE)

    def readline(self, size: int | None = -1) -> str:  # type: ignore[override]
        sys.stdout.flush()
        io.FileIO(self._request, "w").close()
        while True:
            try:
                with io.FileIO(self._line) as file:
                    line = file.readall()
            except (FileNotFoundError, PermissionError):  # on Windows, while it is being put in place
                sleep(0.01)
            else:
                unlink(self._line)
                return line.decode(errors="replace")


def connect(folder: str, pdb: Any) -> None:
    interaction = pdb.Pdb.interaction

    def with_input(self: Any, *arguments: Any) -> Any:
        if sys.stdin is not sys.__stdin__:  # a test of a debugger, with input of its own
            return interaction(self, *arguments)
        own = self.stdin
        sys.stdin = self.stdin = _Typed(folder)
        try:
            return interaction(self, *arguments)
        finally:
            sys.stdin, self.stdin = sys.__stdin__, own

    pdb.Pdb.interaction = with_input
