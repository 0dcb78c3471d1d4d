"""Shows each cell's state and the first failure: on one screen at a terminal, and as plain text elsewhere."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from noxrig.config import Cell
from noxrig.console import summary, terminal
from noxrig.results import Result, Status
from noxrig.system import storage


class Screen:
    """It is redrawn only when what it says changes."""

    colour = False

    def __init__(self, root: Path, stream: TextIO, stop: threading.Event) -> None:
        self._root, self._stream, self._stop = root, stream, stop
        self._guard = threading.RLock()
        self._draw: Callable[[str], None] | None = None
        self._title = self._verdict = self._drawn = ""
        self._cells: Sequence[Cell] = ()
        self._results: dict[str, Result] = {}
        self._busy: set[str] = set()
        self._failure: list[str] = []
        self.on_running: Callable[[], None] = lambda: None
        self.on_finished: Callable[[Cell], None] = lambda _: None

    @contextmanager
    def shown(self) -> Iterator[None]:
        if not terminal.is_terminal(self._stream):
            yield
            return
        from rich.console import Console
        from rich.live import Live
        from rich.text import Text

        console = Console(file=self._stream, highlight=False)
        try:
            with Live(console=console, screen=True, auto_refresh=False) as live:
                self._draw = lambda text: live.update(Text.from_ansi(text), refresh=True)
                yield
        finally:
            self._draw = None
            self._print(self._drawn)  # it stays in the terminal's history

    def is_running_in_place(self) -> bool:
        return any(cell.job.in_place and cell.id in self._busy for cell in self._cells)

    def redraw(self) -> None:
        with self._guard:
            if self._draw:
                self._draw(self._drawn)

    def begin(self, title: str) -> None:
        with self._guard:
            self._title, self._verdict, self._failure = title, "Running the failed and affected tests.", []
            self._results, self._busy = {}, set()
            self._update(plain=f"\n{title}")

    def conclude(self, verdict: str, style: str, details: str = "") -> None:
        with self._guard:
            self._verdict = terminal.paint(verdict, style, self._stream)
            if details:
                self._cells, self._failure = (), terminal.printable(details).splitlines()
            self._update(plain=self._body())

    def note(self, text: str) -> None:
        with self._guard:
            self._update(plain=text)

    @contextmanager
    def running(self, cells: Sequence[Cell]) -> Iterator[None]:
        self.on_running()
        with self._guard:
            self._cells = cells
            self._update()
        yield

    def phase(self, cell: Cell, name: str) -> None:
        with self._guard:
            self._busy.add(cell.id)
            self._update()

    def output(self, cell: Cell, chunk: bytes) -> None:
        pass

    def finished(self, result: Result) -> None:
        if result.cell.id in self._busy:
            self.on_finished(result.cell)
        with self._guard:
            self._busy.discard(result.cell.id)
            self._results[result.cell.id] = result
            bad = (r for c in self._cells if (r := self._results.get(c.id)) and _is_bad(r))
            self._failure = next((self._describe(first) for first in bad), [])
            self._update()

    def stopped(self, cell: Cell, quietly: bool) -> None:
        self._busy.discard(cell.id)

    def _describe(self, result: Result) -> list[str]:
        lines = [*(result.reason or "").splitlines()[:12]]
        for failure in result.failures[:1]:
            lines += summary.failure_lines(self._root, failure)
        if len(result.failures) > 1:
            lines.append(f"and {len(result.failures) - 1} more")
        if not result.failures:
            lines += [f"hint:  {result.hint}"] if result.hint else summary.log_end(self._root, result)
        if result.log:
            lines.append(f"log:   {storage.shown(self._root / result.log)}")
        title = terminal.paint(f"{result.cell.id}: {result.status.value}", "red", self._stream)
        return [title, *(f"  {terminal.printable(line)}" for line in lines)]

    def _row(self, cell: Cell) -> tuple[str, ...]:
        result = self._results.get(cell.id)
        if result is None:
            return cell.id, "running" if cell.id in self._busy else "waiting", "", "", ""
        row = summary.row(result)
        return (*row[:-1], "partial: all tests are running now") if cell.id in self._busy else row

    def _body(self) -> str:
        rows = [summary.HEADINGS, *map(self._row, self._cells)]
        table = terminal.table(rows, self._stream, summary.STYLES) if self._cells else ""
        # On a screen the verdict comes first, where a short window cannot cut it off.
        parts = [table, "\n".join(self._failure)]
        return "\n\n".join(filter(None, [self._verdict, *parts] if self._draw else [*parts, self._verdict]))

    def _update(self, plain: str = "") -> None:
        if self._draw is None:
            self._print(plain)
        elif (text := f"{terminal.paint(self._title, 'dim', self._stream)}\n{self._body()}") != self._drawn:
            self._drawn = text
            self._draw(text)

    def _print(self, text: str) -> None:
        try:
            if text:
                print(text, file=self._stream, flush=True)
        except OSError:  # nobody is reading any more
            self._stop.set()


def _is_bad(result: Result) -> bool:
    return not result.status.good and result.status is not Status.SKIPPED
