"""What a dump holds, and its JSON form."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from noxrig.errors import UsageError

Facts = Mapping[str, Any]


@dataclass(frozen=True)
class Dump:
    """A description of an environment. A part that is None was not collected."""

    noxrig: str | None = None
    cell: Facts | None = None
    python: Facts | None = None
    os: Facts | None = None
    cpu: Facts | None = None
    memory: int | None = None  # bytes
    gpus: Sequence[Facts] | None = None
    cuda: Facts | None = None
    compilers: Mapping[str, str] | None = None
    git: Facts | None = None
    packages: Mapping[str, str] | None = None
    # Where each package came from that is not from the usual indexes, such as `a local path`.
    origins: Mapping[str, str] | None = None
    variables: Mapping[str, str] | None = None
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()
    # Beside a cell's own view, that of whoever started noxrig.
    outside: Dump | None = None

    def to_json(self) -> dict[str, Any]:
        record = {**vars(self), "outside": self.outside and self.outside.to_json()}
        return {name: value for name, value in record.items() if value is not None}

    @classmethod
    def from_json(cls, record: Facts) -> Dump:
        """Parses an untrusted record, checking the type of each part."""
        parts = {part.name: record[part.name] for part in fields(cls) if record.get(part.name) is not None}
        for name, value in parts.items():
            if not _SHAPES.get(name, _is_facts)(value):
                raise UsageError(f"its `{name}` is not as noxrig writes it")
        if "outside" in parts:
            parts["outside"] = cls.from_json({**parts["outside"], "outside": None})
        return cls(**parts)


def python_and_os(interpreter: Mapping[str, str], system: Facts) -> dict[str, Any]:
    """Builds the `python` and `os` parts of a dump from the probes' output."""
    python = {
        "version": interpreter["version"],
        "implementation": "pypy" if interpreter["name"].startswith("pypy") else "cpython",
        "free_threaded": interpreter["name"].endswith("t"),
        "build": interpreter["build"],
        "abi": interpreter["abi"],
        "executable": interpreter["executable"],
    }
    return {
        "python": python,
        "os": {**system, **{key: interpreter[key] for key in ("system", "machine", "libc")}},
    }


def gibibytes(size: int) -> str:
    """Formats a memory size, rounded so that like machines compare as equal."""
    return f"{round(size / 2**30, 0 if size > 4 << 30 else 2):g} GiB"


def _are_texts(values: object) -> bool:
    return isinstance(values, list) and all(isinstance(value, str) for value in values)


def _is_names(value: object) -> bool:
    return isinstance(value, dict) and _are_texts(list(value.values()))


def _is_facts(value: object) -> bool:
    return isinstance(value, dict) and all(
        not isinstance(fact, list | dict) or _are_texts(fact) or _is_names(fact) for fact in value.values()
    )


_SHAPES: Mapping[str, Any] = {
    "noxrig": lambda value: isinstance(value, str),
    "memory": lambda value: isinstance(value, int) and 0 <= value < 1 << 64,
    "cpu": lambda value: _is_facts(value) and _are_texts(value.get("flags") or []),
    "gpus": lambda value: isinstance(value, list) and all(map(_is_facts, value)),
    "outside": lambda value: isinstance(value, dict),
    **dict.fromkeys(("compilers", "packages", "origins", "variables"), _is_names),
    **dict.fromkeys(("warnings", "notes"), _are_texts),
}
