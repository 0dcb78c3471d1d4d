"""A worker's files: those that clients sent, by content, and a copy of a checkout for each cell."""

import itertools
import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from noxrig.system import manifests, snapshot, state, storage
from noxrig.system.manifests import Manifest

_DAY = 24 * 3600
# What has not been used for this long is removed.
KEPT_SECONDS = 7 * _DAY


def folder(*names: str) -> Path:
    top = storage.user_cache().resolve() / "cluster"
    if not (top / ".gitignore").is_file():  # a repository above must not be taken for a copy's own
        storage.write_atomically(top / ".gitignore", b"*\n")
    return top.joinpath(*names)


def missing(listing: str) -> list[str]:
    """The entries that a client has yet to send: the listing itself, or else the files that it names."""
    files, oldest = folder("files"), time.time() - KEPT_SECONDS + _DAY  # so none goes while it is needed

    def lacks(entry: str) -> bool:
        try:
            return os.stat(f"{files}/{entry}").st_mtime < oldest
        except FileNotFoundError:
            return not entry.startswith(manifests.LINK)

    return (
        [listing] if lacks(listing) else sorted(filter(lacks, set(read_listing(listing)["files"].values())))
    )


def read_listing(entry: str) -> dict[str, Any]:
    return dict(json.loads(folder("files", entry).read_bytes()))


def receive(scratch: Path, entry: str, data: bytes, is_last: bool) -> None:
    """Appends to the file that is on its way. The client has checked it against its entry."""
    with scratch.open("ab") as file:
        file.write(data)
    if is_last:
        scratch.chmod(0o755 if entry.startswith(manifests.EXECUTABLE) else 0o644)
        folder("files").mkdir(exist_ok=True)
        os.replace(scratch, folder("files", entry))


@contextmanager
def copy_for(project: str, cell_id: str, files: Mapping[str, str], root: str) -> Iterator[Path]:
    """Locks a folder that has exactly these files, and yields its `root`. Its `.noxrig/` is kept."""
    for number in itertools.count():
        place = folder("projects", project, f"{cell_id}.{number}")
        with storage.try_file_lock(place / "lock") as free:
            if not free:
                continue
            os.utime(place)
            own, aside = place / "tree" / root / state.NAME, place / "state"
            if own.is_dir():
                storage.remove(aside)
                own.rename(aside)
            store = folder("files")
            sources = {entry: store / entry for entry in files.values() if entry[0] != manifests.LINK}
            copied = snapshot.sync(place, Manifest(files), place / "tree", place / "tree.stamps", sources)
            if [entry[1:] for entry in copied.entries.values()] != [entry[1:] for entry in files.values()]:
                for entry in sources.keys() - set(copied.entries.values()):
                    sources[entry].unlink(missing_ok=True)
                raise InterruptedError("a file on the worker was damaged")
            own.parent.mkdir(parents=True, exist_ok=True)
            if aside.is_dir():
                aside.rename(own)
            yield own.parent
            return


def prune() -> None:
    """Removes what has not been used for a week. It looks once a day."""
    stamp, now = folder("pruned"), time.time()
    if stamp.exists() and stamp.stat().st_mtime > now - _DAY:
        return
    stamp.write_bytes(b"")
    for path in (
        path for glob in ("files/*", "runs/*", "projects/*/*.[0-9]*") for path in folder().glob(glob)
    ):
        with suppress(OSError):
            if path.stat().st_mtime < now - KEPT_SECONDS:
                storage.remove(path)
