"""How a run reports its progress. The terminal display implements this."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from noxrig.config import Cell
from noxrig.results import Result


class CellObserver(Protocol):
    """Its methods are called from any thread."""

    colour: bool  # whether `output` may hold colour codes

    def phase(self, cell: Cell, name: str) -> None: ...

    def output(self, cell: Cell, chunk: bytes) -> None: ...


class Observer(CellObserver, Protocol):
    def note(self, text: str) -> None: ...

    def running(self, cells: Sequence[Cell]) -> AbstractContextManager[None]: ...

    def finished(self, result: Result) -> None: ...

    def stopped(self, cell: Cell, quietly: bool) -> None: ...
