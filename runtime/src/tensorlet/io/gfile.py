"""TensorFlow's file functions, on any file system that has a plug-in."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress

from tensorlet import errors
from tensorlet.io import paths
from tensorlet.io.atomic import atomic_file
from tensorlet.io.file_object import GFile
from tensorlet.io.filesystem import FileStatistics, copy_bytes, file_error, wrong_kind
from tensorlet.io.paths import PathLike, join, text
from tensorlet.io.registry import get_filesystem

__all__ = [
    "GFile",
    "copy",
    "exists",
    "glob",
    "isdir",
    "join",
    "listdir",
    "makedirs",
    "mkdir",
    "remove",
    "rename",
    "rmtree",
    "stat",
    "walk",
]

_WILDCARD = re.compile(r"[*?[]")


def stat(path: PathLike) -> FileStatistics:
    """Return a file's `length`, `mtime_nsec` and `is_directory`."""
    return get_filesystem(path).stat(text(path))


def _stat_if_any(path: PathLike) -> FileStatistics | None:
    system = get_filesystem(path)
    try:
        return system.stat(text(path))
    except (errors.NotFoundError, errors.FailedPreconditionError):
        return None


def exists(path: PathLike) -> bool:
    return _stat_if_any(path) is not None


def isdir(path: PathLike) -> bool:
    found = _stat_if_any(path)
    return found is not None and found.is_directory


def listdir(path: PathLike) -> list[str]:
    """Return the names in a directory, sorted."""
    return sorted(get_filesystem(path).get_children(text(path)))


def mkdir(path: PathLike) -> None:
    """Make a directory in a parent that exists. It may exist already."""
    try:
        get_filesystem(path).create_dir(text(path))
    except errors.AlreadyExistsError:
        if not isdir(path):
            raise wrong_kind(text(path), "not a directory") from None


def makedirs(path: PathLike) -> None:
    """Make a directory and any parents that it lacks."""
    path = text(path)
    if paths.split_scheme(path)[1] and not isdir(path):
        parent = paths.split(path)[0]
        if parent != path:
            makedirs(parent)
        mkdir(path)


def remove(path: PathLike) -> None:
    get_filesystem(path).delete_file(text(path))


def rmtree(path: PathLike) -> None:
    """Remove a file, or a directory with all that it holds. Links are removed, not followed."""
    system, path = get_filesystem(path), text(path)
    if system.is_link(path) or not system.stat(path).is_directory:
        system.delete_file(path.rstrip("/"))
        return
    for name in system.get_children(path):
        rmtree(join(path, name))
    with suppress(errors.NotFoundError):  # In an object store, a directory goes with its last file.
        system.delete_dir(path)


def _refuse_existing(path: PathLike, overwrite: bool) -> None:
    if isdir(path):
        raise wrong_kind(text(path), "is a directory")
    if not overwrite and exists(path):
        raise file_error(errors.AlreadyExistsError, text(path), "exists already; pass overwrite=True")


def rename(src: PathLike, dst: PathLike, overwrite: bool = False) -> None:
    """Move a file within one file system. A directory at either end is a `FailedPreconditionError`."""
    system = get_filesystem(src)
    if system is not get_filesystem(dst):
        raise file_error(
            errors.UnimplementedError, text(src), "cannot rename to another file system; use copy"
        )
    _refuse_existing(dst, overwrite)
    system.rename_file(text(src), text(dst))


def copy(src: PathLike, dst: PathLike, overwrite: bool = False) -> None:
    """Copy a file, between file systems too. A failure leaves `dst` as it was."""
    # The source is closed first: it may be `dst`, and Windows replaces no file that is open.
    with ExitStack() as writing, get_filesystem(src).new_random_access_file(text(src)) as source:
        _refuse_existing(dst, overwrite)
        copy_bytes(source, writing.enter_context(atomic_file(text(dst))))


def walk(
    top: PathLike, topdown: bool = True, onerror: Callable[[errors.OpError], object] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    """Yield each directory with the names of its directories and files, as `os.walk` does."""
    top = text(top)
    try:
        names = listdir(top)
    except (errors.NotFoundError, errors.PermissionDeniedError, errors.FailedPreconditionError) as error:
        if onerror:
            onerror(error)
        return
    folders = [name for name in names if isdir(join(top, name))]
    here = (top, folders, sorted(set(names).difference(folders)))
    if topdown:
        yield here
    for folder in folders:
        if not get_filesystem(top).is_link(join(top, folder)):
            yield from walk(join(top, folder), topdown, onerror)
    if not topdown:
        yield here


def glob(pattern: PathLike | Iterable[PathLike]) -> list[str]:
    """Return the paths that match one or more patterns, in which `*`, `?` and `[...]` stay within a name."""
    if not isinstance(pattern, str | bytes) and isinstance(pattern, Iterable):
        return [path for one in pattern for path in glob(one)]
    pattern = text(pattern)
    if not _WILDCARD.search(pattern):
        return [pattern] if exists(pattern) else []
    parent, name = paths.split(pattern)
    folders = glob(parent) if _WILDCARD.search(parent) else [parent]
    if not _WILDCARD.search(name):
        return [join(folder, name) for folder in folders if exists(join(folder, name))]
    return [
        join(folder, child)
        for folder in folders
        if isdir(folder or ".")
        for child in listdir(folder or ".")
        if fnmatch.fnmatchcase(child, name.replace("[^", "[!"))  # TensorFlow's way to negate a set.
    ]
