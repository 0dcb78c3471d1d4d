"""Paths that may begin with a scheme, such as `ram://a/b`."""

from __future__ import annotations

import os
import posixpath
import re

PathLike = str | bytes | os.PathLike[str]

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://")


def text(path: PathLike) -> str:
    return os.fsdecode(path)


def split_scheme(path: str) -> tuple[str, str]:
    """Return a path's scheme in lower case, or "", and the rest."""
    match = _URL.match(path)
    return (match[1].lower(), path[match.end() :]) if match else ("", path)


def join(path: PathLike, *paths: PathLike) -> str:
    """Join parts as `os.path.join` does, but always with `/` after a scheme.

    >>> tl.io.gfile.join("ram://models", "a", "saved_model.pb")
    'ram://models/a/saved_model.pb'
    """
    first = text(path)
    return (posixpath if split_scheme(first)[0] else os.path).join(first, *map(text, paths))  # type: ignore[no-any-return]


def split(path: str) -> tuple[str, str]:
    """Return a path's folder and its last part."""
    scheme, rest = split_scheme(path)
    if not scheme:
        return os.path.split(path)
    folder, name = posixpath.split(rest)
    return f"{scheme}://{folder}", name


def redact(message: str) -> str:
    """Remove passwords and query strings from the URLs in a path or message."""
    return re.sub(r"(://)(?:[^/\s]*@)?([^?\s]*)(?:\?\S*[^\s:,'])?", r"\1\2", message)
