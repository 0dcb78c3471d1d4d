"""Reads input files with a size limit, and parses JSON objects."""

from __future__ import annotations

import json
from pathlib import Path

from noxrig_bot.errors import InputError


def read_input(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(data) > limit:
        raise InputError(f"{path} is larger than {limit >> 20} MiB")
    return data


def parse_json(data: bytes, source: str) -> dict[str, object]:
    try:
        parsed = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON: {error}") from None
    if not isinstance(parsed, dict):
        raise InputError(f"{source} is not a JSON object")
    return parsed
