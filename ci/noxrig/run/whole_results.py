"""Keeps the last whole run for `noxrig report` across a run that may be partial."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from noxrig.config import Cell
from noxrig.results import history
from noxrig.system import state, storage


@contextmanager
def kept(root: Path, cells: Sequence[Cell]) -> Iterator[None]:
    """Writes that run again afterwards, with the new result of each cell that has run whole meanwhile."""
    path = state.folder(root) / state.RUN
    run = storage.read_record(path) or {"cells": [], "selected": []}
    before = {cell.id: history.latest(root, cell.id) for cell in cells}
    try:
        yield
    finally:
        entries = {entry["id"]: entry for entry in run["cells"]}
        moved = [name for name, old in before.items() if history.latest(root, name) != old]
        for name in moved:
            entries.pop(name, None)  # one that was stopped is reported as missing
            if new := history.latest(root, name):
                entries[name] = {key: value for key, value in new.items() if key != "parts"}
        selected = list(dict.fromkeys([*run.get("selected", ()), *moved]))
        if entries or selected:
            with suppress(OSError):
                storage.write_record(path, {**run, "cells": list(entries.values()), "selected": selected})
