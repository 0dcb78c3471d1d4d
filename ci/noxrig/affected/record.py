"""The record of a cell's last whole pass: its inputs, and what each test used. It is one zip file."""

from __future__ import annotations

import io
import json
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from noxrig.system import storage

# A use is a path and the first line of a function, or one of these in place of the line.
# `UNTRACED` is a child process or, with a path, a file that is not the checkout's.
MODULE, READ, LISTED, UNTRACED = 0, -1, -2, -3
Use = tuple[str, int]


class Test(NamedTuple):
    key: str
    file: str
    name: str  # of its function
    uses: int


@dataclass(frozen=True)
class Trace:
    """What one process used. A set of uses is a number with a bit for each position in `uses`."""

    uses: Sequence[Use | None]
    tests: Sequence[Test]
    shared: Mapping[str, int]  # what counts for every test, by the reason

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Trace:
        by_file = {path: int(uses, 16) for path, uses in record["files"].items()}
        return cls(
            [use and (use[0], use[1]) for use in record["uses"]],
            [
                Test(key, file, name, int(n, 16) | by_file.get(file, 0))
                for key, file, name, n in record["tests"]
            ],
            {reason: int(uses, 16) for reason, uses in record["shared"].items()},
        )

    def matching(self, path: str, lines: range) -> int:
        return sum(bit for line, bit in self._by_path.get(path, ()) if line in lines)

    @cached_property
    def _by_path(self) -> dict[str, list[tuple[int, int]]]:
        found: dict[str, list[tuple[int, int]]] = {}
        for position, use in enumerate(self.uses):
            if use:
                found.setdefault(use[0], []).append((use[1], 1 << position))
        return found


@dataclass(frozen=True)
class Record:
    parts: Mapping[str, Any]  # of the fingerprint
    files: Mapping[str, str]  # the manifest's entries
    traces: Sequence[Trace]
    ran_pytest: bool
    # Of the wheels: what `describe` in `wheel_contents` says.
    wheels: Mapping[str, Any]
    # Returns a kept file by its name, or None. They are `sources/PATH` and `wheels/NAME`.
    kept: Callable[[str], bytes | None]


def save(path: Path, facts: Mapping[str, Any], files: Iterable[tuple[str, bytes]]) -> None:
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("record.json", json.dumps(facts))
        for name, content in files:
            archive.writestr(storage.digest(name), content)
    storage.write_atomically(path, data.getvalue())


def load(path: Path) -> Record | None:
    try:
        archive = zipfile.ZipFile(io.BytesIO(path.read_bytes()))
        facts = json.loads(archive.read("record.json"))
        traces = [Trace.from_json(trace) for trace in facts["traces"]]
        stored = facts["parts"], facts["files"], traces, facts["ran_pytest"], facts["wheels"]
    except FileNotFoundError:
        return None
    except (zipfile.BadZipFile, LookupError, ValueError, TypeError, NotImplementedError):
        storage.discard_damaged(path)
        return None

    def kept(name: str) -> bytes | None:
        try:
            return archive.read(storage.digest(name))
        except (zipfile.BadZipFile, KeyError):
            return None

    return Record(*stored, kept)
