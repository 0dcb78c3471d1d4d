"""Ends the processes that outlived a killed run together with their watchdog."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from noxrig.run import open_cell
from noxrig.system import storage


@contextmanager
def marked(root: Path, folder: Path) -> Iterator[None]:
    """Leaves a mark if noxrig is killed in this block, so that other runs need not look for processes."""
    mark = storage.state_folder(root) / "running" / folder.name
    storage.write_atomically(mark, b"")
    try:
        yield
    finally:
        mark.unlink(missing_ok=True)


def sweep(root: Path) -> None:
    for mark in storage.state_folder(root).glob("running/[!.]*"):
        from noxrig.executors import host
        from noxrig.system import processes

        with storage.try_holding(open_cell.turn_of(root, mark.name)) as free:
            if free:
                processes.end_strays(host.owner_mark(open_cell.folder_of(root, mark.name)))
                mark.unlink(missing_ok=True)
