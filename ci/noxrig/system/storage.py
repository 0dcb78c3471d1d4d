"""Writes, reads and locks noxrig's files so that a kill or a second run corrupts none of them."""

import hashlib
import json
import os
import shutil
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from noxrig.errors import UsageError
from noxrig.system import file_status, interrupts

SCHEMA = 1
# Seconds to wait for another program, such as a virus scanner or a second run, to close a file.
PATIENCE = 3.0
_NOT_EMPTY = 145  # Windows' error for a folder whose deleted files are still open

T = TypeVar("T")


def patiently(action: Callable[[], T]) -> T:
    """Retries on Windows, where a file that is open cannot be deleted or replaced, and at times not read."""
    if sys.platform == "win32":
        deadline, pause = time.monotonic() + PATIENCE, 0.002
        while time.monotonic() < deadline:
            try:
                return action()
            except OSError as error:
                if not isinstance(error, PermissionError) and error.winerror != _NOT_EMPTY:
                    raise
            time.sleep(pause := min(2 * pause, 0.2))
    return action()


def replace(source: Path, target: Path) -> None:
    patiently(lambda: os.replace(source, target))


def from_root(path: Path | str, root: Path) -> str:
    """The path as locks and settings spell it: from the root, and with forward slashes."""
    try:
        return Path(os.path.relpath(path, root)).as_posix()
    except ValueError:
        raise UsageError(f"{path} is on another drive than the project", "move it to the same one") from None


def shown(path: Path | str) -> str:
    """The path from the current folder, or in full where it is on another drive."""
    try:
        return os.path.relpath(path)
    except ValueError:
        return str(path)


def digest(*parts: object) -> str:
    """The SHA-256 of values that JSON can hold; other values count as their text."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def file_digest(path: str | Path) -> str:
    found = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:
        while block := file.read(1 << 18):
            found.update(block)
    return found.hexdigest()


def user_cache() -> Path:
    """Where facts about the machine, rather than about one project, are kept."""
    base = (
        os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.cache")
    )
    return Path(base, "noxrig")


def scratch_name(path: Path) -> Path:
    return path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}.noxrig-tmp")


def write_atomically(path: Path, data: bytes) -> None:
    write_together({path: data})


def write_together(files: Mapping[Path, bytes]) -> None:
    """Writes several files, replacing none until all have been written in full."""
    try:
        for path, data in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            scratch_name(path).write_bytes(data)
        for path in files:
            replace(scratch_name(path), path)
    except OSError as error:
        for written in files:
            with suppress(OSError):
                scratch_name(written).unlink()
        error.filename, error.filename2 = str(path), None
        raise


def write_record(path: Path, record: dict[str, Any]) -> None:
    write_atomically(path, json.dumps({"schema": SCHEMA, **record}).encode())


def read_record(path: Path) -> dict[str, Any] | None:
    """Reads a JSON record. Returns None if it is missing, damaged or of another schema."""
    try:
        record = json.loads(patiently(path.read_bytes))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValueError:
        record = None
    if not isinstance(record, dict) or "schema" not in record:
        discard_damaged(path)
        return None
    return record if record.pop("schema") == SCHEMA else None


def discard_damaged(path: Path) -> None:
    print(f"warning: {shown(path)} is damaged, so its work is done again", file=sys.stderr)
    with suppress(OSError):
        remove(path)


def listing(folder: Path) -> dict[str, Path]:
    return {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}


def remove(path: Path | str) -> None:
    """Removes a file, a link or a tree, read-only folders included. An absent one is no error."""
    if file_status.is_link(path) or not os.path.isdir(path):
        with suppress(FileNotFoundError):
            patiently(lambda: _remove_file(path))
        return
    shutil.rmtree(path, ignore_errors=True)
    if os.path.lexists(path):
        _make_writable(path)
        patiently(lambda: shutil.rmtree(path))


def _remove_file(path: Path | str) -> None:
    try:
        os.unlink(path)
    except PermissionError:
        if sys.platform != "win32" or file_status.is_link(path):
            raise
        os.chmod(path, stat.S_IWRITE)  # there, a read-only file cannot be deleted
        os.unlink(path)


def _make_writable(top: Path | str) -> None:
    waiting = [top]
    while waiting:
        os.chmod(path := waiting.pop(), stat.S_IRWXU)
        if os.path.isdir(path):
            waiting += [item.path for item in os.scandir(path) if not file_status.is_link(item.path)]


def empty_folder(path: Path) -> Path:
    remove(path)
    path.mkdir(parents=True)
    return path


@contextmanager
def try_file_lock(path: Path) -> Iterator[bool]:
    """Takes a lock file if no other thread or process has it. The system frees it after a kill.

    Importing filelock would add half to the time of a cached run.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDONLY if path.exists() else os.O_RDWR | os.O_CREAT, 0o666)
    held = False
    try:
        with suppress(BlockingIOError, PermissionError):
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
            else:
                import fcntl

                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            held = True
        yield held
    finally:
        if sys.platform == "win32" and held:  # closing frees it too, but not always at once
            msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)
        os.close(descriptor)


@contextmanager
def file_lock(path: Path) -> Iterator[None]:
    """Waits for a lock file."""
    while True:
        with try_file_lock(path) as held:
            if held:
                yield
                return
        interrupts.sleep(0.01)
