"""Starts the tracer, and writes which tests made each use that it saw."""

from __future__ import annotations

import atexit
import json
import os
import time
from collections.abc import Iterable
from typing import Any

from . import tracer
from .tracer import Tracer

current: Trace | None = None


class Trace:
    """Each set of uses is stored as a number with one bit for each use."""

    def __init__(self, settings: dict[str, Any], folder: str) -> None:
        self.tracer = Tracer(settings["roots"], settings["cache"])
        self.ran_pytest = False
        self.by_file: dict[str, set[tuple[str, int]]] = {}  # what fixtures of a module or class used
        self._folder, self._pid = folder, os.getpid()
        self._bits: dict[tuple[str, int], int] = {}
        self._tests: list[tuple[str, str, str, str]] = []

    def between_tests(self) -> None:
        self.tracer.shared[tracer.OUTSIDE].update(self.tracer.take())

    def add_test(self, key: str, file: str, name: str) -> None:
        self._tests.append((key, file, name, self._number(self.tracer.take())))

    def save(self) -> None:
        if os.getpid() != self._pid:  # the test that forked is selected whatever changes
            return
        self.between_tests()
        shared = {reason: self.tracer.resolved(uses) for reason, uses in self.tracer.shared.items()}
        if not self.ran_pytest:  # a linter reads every file, and a script may only start pytest
            shared = {reason: {use for use in uses if use[1] >= 0} for reason, uses in shared.items()}
        record = {
            "intact": self.tracer.intact,
            "tests": self._tests,
            "shared": {reason: self._number(uses) for reason, uses in shared.items()},
            "files": {path: self._number(self.tracer.resolved(uses)) for path, uses in self.by_file.items()},
        }
        stem = os.path.join(self._folder, f"{time.time_ns()}-{self._pid}")
        with open(stem + ".tmp", "w", encoding="utf-8") as file:
            file.write(json.dumps({**record, "uses": list(self._bits)}))
        os.replace(stem + ".tmp", stem + ".trace")
        self.tracer.save_analyses()
        self.tracer.shared = {tracer.OUTSIDE: set(), tracer.LIBRARY: set()}
        self._bits, self._tests, self.by_file, self.ran_pytest = {}, [], {}, False

    def _number(self, uses: Iterable[tuple[str, int]]) -> str:
        bits = self._bits
        return f"{sum(1 << bits.setdefault(use, len(bits)) for use in uses):x}"


def start(settings: dict[str, Any], folder: str) -> None:
    global current
    current = Trace(settings, folder)
    current.tracer.start()
    atexit.register(current.save)
