"""Ends the processes that outlived a killed run together with their watchdog."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from noxrig.system import state, storage


@contextmanager
def marked(root: Path, folder: Path) -> Iterator[None]:
    """Leaves a mark if noxrig is killed in this block, so that other runs need not look for processes."""
    mark = state.running(root, folder.name)
    storage.write_atomically(mark, b"")
    try:
        yield
    finally:
        mark.unlink(missing_ok=True)


def sweep(root: Path) -> None:
    if state.containers(root).exists():
        from noxrig.executors.container import orphans

        orphans.sweep(root)
    for mark in state.running(root).glob("[!.]*"):
        from noxrig.system import processes

        with storage.try_file_lock(state.cell_lock(root, mark.name)) as free:
            if free:
                processes.kill_orphans(processes.owner_tag(state.cell_folder(root, mark.name)))
                mark.unlink(missing_ok=True)
