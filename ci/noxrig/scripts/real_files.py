"""File operations for code that runs in the middle of a test, which may have replaced those of `os`.

Mocks, fake file systems and detectors of blocking calls all do. Like importlib, this goes below them.
"""

from __future__ import annotations

import os
import stat
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_system = sys.modules[os.name]  # `posix` or `nt`
_FileIO = sys.modules["_io"].FileIO


def absolute(path: str | os.PathLike[str]) -> str:
    return os.path.normpath(path if os.path.isabs(path) else os.path.join(_system.getcwd(), path))


def relative(path: str, folder: str) -> str:
    """Both are absolute. A path outside the folder is returned as it is."""
    return path[len(folder) + 1 :] if path.startswith(folder + os.sep) else path


def _mode(path: str) -> int:
    try:
        return int(_system.stat(path).st_mode)
    except (OSError, ValueError):
        return 0


def exists(path: str) -> bool:
    return bool(_mode(path))


def is_file(path: str) -> bool:
    return stat.S_ISREG(_mode(path))


def is_folder(path: str) -> bool:
    return stat.S_ISDIR(_mode(path))


def names_in(folder: str) -> list[str]:
    try:
        return list(_system.listdir(folder))
    except OSError:
        return []


def files_under(folder: str) -> Iterator[str]:
    """Links to folders are not followed."""
    for path in (os.path.join(folder, name) for name in names_in(folder)):
        if not is_folder(path):
            yield path
        elif not stat.S_ISLNK(_system.lstat(path).st_mode):
            yield from files_under(path)


def read(path: str) -> bytes:
    with _FileIO(path) as file:
        return bytes(file.readall())
