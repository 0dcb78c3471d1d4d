"""Reads the text and TOML files that users keep, and names the file when one cannot be read."""

import sys
from pathlib import Path
from typing import Any

from noxrig.errors import RigError, UsageError
from noxrig.system.storage import shown

MAX_BYTES = 32 << 20


def read_text(path: Path, error: type[RigError] = UsageError) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise error(f"{shown(path)} is larger than the limit of 32 MiB")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise error(f"{shown(path)} is not UTF-8 text", "save it as UTF-8") from None


def read_toml(path: Path) -> dict[str, Any]:
    """The file's tables, or none where it is absent."""
    if not path.is_file():
        return {}
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        return dict(tomllib.loads(read_text(path)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{shown(path)} is not valid TOML: {error}") from None


def table(document: Any, *keys: str) -> dict[str, Any]:
    """The table under these keys, or an empty one."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}
