"""Extracts a dump, or else a list of packages, from a file or a pasted bug report."""

import codecs
import json
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from noxrig.dumps import pip_listings
from noxrig.dumps.model import Dump
from noxrig.errors import UsageError
from noxrig.system import state, storage
from noxrig_bot import normalize_punctuation

MAX_BYTES = 4 << 20
# Each attempt to read JSON that fails costs a pass over the text.
_MOST_FAILURES = 200
_DECORATION = re.compile(r"^(?:[^\S\n]|>)+|\x1b\[[0-9;]{0,20}[A-Za-z]|[\u200b\ufeff]", re.MULTILINE)
_OBJECT = re.compile(r'\{\s*"')
_OUR_START = re.compile(
    r'\{\s*"(?:schema"\s*:\s*\d*\s*(?:,\s*"(?:noxrig|python|cell)"|.{0,12}\Z)|sch\w*"?\s*\Z)', re.S
)
_AGAIN = "ask for the whole output of `noxrig env --markdown`"


def read(name: str) -> Dump:
    """Reads a dump from the path `name`, or from standard input for `-`."""
    if name == "-":
        return _from_stream(sys.stdin.buffer, "standard input")
    if Path(name).is_dir() or not Path(name).exists():
        raise UsageError(f"there is no file `{name}`")
    with open(name, "rb") as file:
        return _from_stream(file, name)


def _from_stream(stream: BinaryIO, name: str) -> Dump:
    """Decodes a report, which PowerShell may have saved as UTF-16, and parses it."""
    data = stream.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise UsageError(f"{name} is larger than the limit of {MAX_BYTES >> 20} MiB")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return parse(data.decode("utf-16" if wide else "utf-8", "replace"), name)


def parse(text: str, name: str) -> Dump:
    text = _DECORATION.sub("", normalize_punctuation(text).replace("\r\n", "\n").replace("\r", "\n"))
    if dump := _dump_in(text, name):
        return dump
    if "<summary>noxrig env" in text:
        raise UsageError(f"{name}: the dump is cut short or damaged", _AGAIN)
    if (listed := pip_listings.find(text)) is None:
        hint = (
            "it needs the output of `noxrig env --json`, `noxrig env --markdown`, `pip freeze` or `pip list`"
        )
        raise UsageError(f"{name} holds no environment", hint)
    return _with_prose(listed, text)


def _dump_in(text: str, name: str) -> Dump | None:
    """Returns the first intact dump in the text. Raises if there are only damaged ones."""
    position, failures, damaged = 0, 0, None
    while failures < _MOST_FAILURES and (start := _OBJECT.search(text, position)):
        try:
            record, position = json.JSONDecoder().raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            position, failures = max(start.end(), getattr(error, "pos", 0)), failures + 1
            if _OUR_START.match(text, start.start()) or '"packages": {' in text[start.start() : position]:
                damaged = damaged or text.count("\n", 0, position) + 1
            continue
        if "schema" in record and not {"python", "packages", "noxrig"}.isdisjoint(record):
            if dump := _checked(record, name):
                return dump
        elif _is_newer(record.get("schema")):
            raise _newer(record["schema"], name)
    if damaged:
        raise UsageError(f"{name}:{damaged}: the dump is cut short or damaged", _AGAIN)
    return None


def _is_newer(schema: object) -> bool:
    return isinstance(schema, int) and schema > storage.SCHEMA


def _newer(schema: object, name: str) -> UsageError:
    versions = f"its schema is {schema}, and this one reads {storage.SCHEMA}"
    return UsageError(f"{name} holds a dump from a newer noxrig: {versions}", "upgrade noxrig")


def _checked(record: dict[str, object], name: str) -> Dump | None:
    """Parses a JSON record as a dump, or returns None if it is another command's output."""
    if _is_newer(record["schema"]):
        raise _newer(record["schema"], name)
    if not any(isinstance(record.get(part), dict) for part in ("python", "packages")):
        return None
    try:
        if record["schema"] != storage.SCHEMA:
            raise UsageError("its `schema` is not a number that noxrig writes")
        return Dump.from_json(record)
    except UsageError as error:
        raise UsageError(f"{name}: the dump is damaged: {error.message}", _AGAIN) from None


def _with_prose(listed: Dump, text: str) -> Dump:
    """Adds the Python, system and CUDA versions that the text around a package list mentions."""
    from noxrig_bot import Product, read_fields, read_report

    prose = pip_listings.without(text)
    fields = read_fields(read_report("", prose).body, Product("noxrig"))
    exact = fields.python and re.search(
        rf"(?i)python\b[^\n\d]{{0,24}}\n{{0,2}}({re.escape(fields.python)}\.\d+)", prose
    )
    return replace(
        listed,
        python={"version": exact[1] if exact else fields.python} if fields.python else None,
        os={"system": fields.os} if fields.os else None,
    )


def stored(results: Path) -> Dump | None:
    """The dump in a cell's folder of results, if it has one."""
    record = storage.read_record(results / state.DUMP)
    return None if record is None else Dump.from_json(record)
