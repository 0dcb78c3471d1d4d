"""Writes YAML as a person would: on one line where that fits, and with quotes only where they are needed."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

Value: TypeAlias = "str | Sequence[Value] | Mapping[str, Value] | None"
WIDTH = 140


def lines(mapping: Mapping[str, Value], indent: str = "", one_to_a_line: bool = False) -> Iterator[str]:
    for key, value in mapping.items():
        start = f"{indent}{_scalar(key)}:"
        line = f"{start} {_scalar(value, in_block=True) if isinstance(value, str) else _flow(value)}"
        is_commands = key == "command" and not isinstance(value, str)
        if not value or isinstance(value, str) or (len(line) <= WIDTH and not (is_commands or one_to_a_line)):
            yield line
        elif isinstance(value, Mapping):
            yield from (start, *lines(value, f"{indent}  "))
        else:
            yield start
            for item in value:
                yield f"{indent}  - {_scalar(item, in_block=True) if isinstance(item, str) else _flow(item)}"


def _flow(value: Value) -> str:
    if value is None or isinstance(value, str):
        return "null" if value is None else _scalar(value)
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_scalar(key)}: {_flow(each)}" for key, each in value.items()) + "}"
    return f"[{', '.join(map(_flow, value))}]"


def _scalar(text: str, in_block: bool = False) -> str:
    """Another tool would read an unquoted 3.10 as 3.1."""
    plain = (
        r"[\w.](?:[^:#\s]|:(?=\S)| (?=[^ #]))*"
        if in_block
        else r"[\w.](?:[\w./<>=~+*-]|:(?=\w)| (?=[\w.-]))*"
    )
    is_number = re.fullmatch(r"[\d.]+", text) and not re.fullmatch(r"[1-9]\d*", text)
    if re.fullmatch(plain, text) and text.isprintable() and not is_number and text.lower() != "null":
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())
