"""Passes the lines typed at the terminal to a debugger in a cell, when it asks for them."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from noxrig.scripts.debugger_input import LINE, REQUEST
from noxrig.system import storage, streams


class Relay:
    def __init__(self, notes: Path) -> None:
        self._notes, self._over = notes, threading.Event()
        self.used = threading.Event()

    @contextmanager
    def running(self) -> Iterator[None]:
        # Windows cannot wait for input with a time limit, so the thread may have to be left behind.
        threading.Thread(target=self._serve, daemon=True).start()
        try:
            yield
        finally:
            self._over.set()

    def _serve(self) -> None:
        while not self._over.wait(0.02):
            if (self._notes / REQUEST).exists():
                self.used.set()
                storage.remove(self._notes / REQUEST)
                line = self._read_line()
                if not self._over.is_set():
                    storage.write_atomically(self._notes / LINE, line)

    def _read_line(self) -> bytes:
        """Takes no more than one line, so that what is typed ahead stays for the shell. Empty at Ctrl-D."""
        line = b""
        while not line.endswith(b"\n") and not self._over.is_set():
            if streams.wait_for_input(0.05):
                try:
                    byte = os.read(0, 1)
                except OSError:  # the terminal has gone
                    break
                if not byte:
                    break
                line += byte
        return line
