"""Atomic file writes, through a temporary file and a rename."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tensorlet import errors
from tensorlet.io.filesystem import WritableFile
from tensorlet.io.registry import get_filesystem


@contextmanager
def atomic_path(path: str) -> Iterator[str]:
    """Yield a temporary path, and rename it to `path` if the block succeeds."""
    system, temporary = get_filesystem(path), f"{path}.tmp-{os.urandom(6).hex()}"
    try:
        yield temporary
        system.rename_file(temporary, path)
    except BaseException as error:
        with suppress(errors.OpError):
            system.delete_file(temporary)
        if isinstance(error, errors.OpError):  # The caller has never heard of the temporary name.
            error.args = (error.message.replace(temporary, path),)
        raise


@contextmanager
def atomic_file(path: str) -> Iterator[WritableFile]:
    with atomic_path(path) as temporary, get_filesystem(path).new_writable_file(temporary) as file:
        yield file
        file.sync()
