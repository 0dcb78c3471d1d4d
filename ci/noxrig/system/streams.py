"""Handles noxrig's own input and output, so that printing never fails on an encoding."""

import errno
import io
import os
import sys


def prepare() -> None:
    for stream in (sys.stdout, sys.stderr):
        if not isinstance(stream, io.TextIOWrapper):
            continue
        if sys.platform == "win32" and stream.isatty():
            from noxrig.system.windows import console

            console.enable_escape_codes(stream.fileno())
        elif sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING"):
            stream.reconfigure(encoding="utf-8")  # as CI logs are read, where Python would write cp1252
        # That handler gives a file name's own bytes back, and UTF-8 has every other character.
        if (stream.encoding.lower(), stream.errors) != ("utf-8", "surrogateescape"):
            stream.reconfigure(errors="backslashreplace")


def is_reader_gone(error: OSError) -> bool:
    """Whether a write failed because the other end of a pipe was closed."""
    if sys.platform == "win32" and error.errno == errno.EINVAL:
        return error.filename is None and error.winerror is None
    return isinstance(error, BrokenPipeError)


def wait_for_input(seconds: float) -> bool:
    """Whether there is input to read. Windows cannot tell, so there the read itself has to wait."""
    import select

    return sys.platform == "win32" or bool(select.select([0], [], [], seconds)[0])
