"""Shows a run's progress: live on a terminal, as plain lines elsewhere, or as one cell's output."""

from __future__ import annotations

import codecs
import io
import os
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from noxrig.config import Cell
from noxrig.console import summary, terminal
from noxrig.results import Result
from noxrig.system import interrupts, state, storage, streams

if TYPE_CHECKING:
    from rich.console import RenderableType


class Display:
    def __init__(self, root: Path, stream: TextIO) -> None:
        self.root, self.stream = root, stream
        self.colour = False
        self.streamed: str | None = None  # the id of the cell whose output is shown as it comes
        self.wrote = False
        self._live = False
        self._guard = threading.Lock()
        self._phases: dict[str, tuple[str, float]] = {}
        self._stopped: list[Cell] = []
        self._done = self._total = 0
        # It holds back a final `\r`, which may be half of a line's end.
        self._decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8")("replace"), False)

    def follow(self, asked: Collection[str]) -> None:
        """Shows the output of a cell that alone was asked for, even if others run because it needs them."""
        self.streamed = next(iter(asked)) if len(asked) == 1 else None

    def note(self, text: str) -> None:
        self._write(f"{text}\n")

    @contextmanager
    def running(self, cells: Sequence[Cell]) -> Iterator[None]:
        self._total = len(cells)
        ids = [cell.id for cell in cells]
        self.streamed = ids[0] if len(ids) == 1 else self.streamed if self.streamed in ids else None
        self.colour = len(ids) == 1 and terminal.wants_colour(self.stream)
        self._live = not self.streamed and terminal.is_terminal(self.stream) and not os.environ.get("CI")
        over = threading.Event()
        painter = threading.Thread(target=self._paint if self._live else None, args=(over,))
        painter.start()
        try:
            yield
        finally:
            over.set()
            painter.join()
            for cell in self._stopped:
                if (log := state.results(self.root, cell.id) / state.LOG).exists():
                    self.note(f"\n{cell.id} was stopped; its log is {storage.shown(log)}")

    def phase(self, cell: Cell, name: str) -> None:
        _, started = self._phases.get(cell.id, ("", time.monotonic()))
        self._phases[cell.id] = name, started
        # An executor's messages, such as a pull's progress, have a space and are all worth a line.
        if not self._live and (name == "snapshot" or " " in name):
            self.note(f"{cell.id}: {'started' if name == 'snapshot' else name}")

    def output(self, cell: Cell, chunk: bytes) -> None:
        if cell.id == self.streamed:
            self._write(self._decoder.decode(chunk).replace(os.linesep, "\n"))  # the stream puts it back

    def finished(self, result: Result) -> None:
        self._phases.pop(result.cell.id, None)
        self._done += 1
        if not (self._live or result.cell.id == self.streamed or result.cached) and result.log:
            self.note(f"{result.cell.id}: {result.status.value} in {summary.duration(result.seconds)}")

    def stopped(self, cell: Cell, quietly: bool) -> None:
        self._phases.pop(cell.id, None)
        self._stopped += [] if quietly else [cell]

    def _write(self, text: str) -> None:
        with self._guard:
            self.wrote = True
            try:
                self.stream.write(text)
                self.stream.flush()
            except OSError as error:
                if not streams.is_reader_gone(error):
                    raise
                interrupts.requested.set()

    def _paint(self, over: threading.Event) -> None:
        if over.wait(0.15):  # a cached run is over before rich could be loaded
            return
        from rich.console import Console
        from rich.live import Live

        console = Console(file=self.stream, highlight=False)
        with (
            suppress(OSError),
            Live(console=console, get_renderable=self._frame, transient=True, refresh_per_second=8),
        ):
            over.wait()

    def _frame(self) -> RenderableType:
        from rich.spinner import Spinner
        from rich.table import Table
        from rich.text import Text

        grid = Table.grid(padding=(0, 1))
        now = time.monotonic()
        for cell_id, (name, started) in list(self._phases.items()):
            spinner = Spinner("dots", style="green")
            spinner.start_time = 0
            grid.add_row(spinner, Text(cell_id), Text(f"{now - started:.0f} s", "dim"), Text(name))
        grid.add_row("", Text(f"{self._done} of {self._total} done", "dim"))
        return grid
