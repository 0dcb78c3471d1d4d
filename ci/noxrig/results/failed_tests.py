"""Remembers the tests of a cell that have failed, and have not passed since."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from noxrig.system import storage

NAME = "failed.json"


class Failed(NamedTuple):
    # By a digest of each test's id: that id without its parameters.
    tests: Mapping[str, str]
    # Whether the cell failed in some other way, such as a time-out or another runner's test.
    otherwise: bool = False
    # A digest of the arguments of each run that failed.
    arguments: Sequence[str] = ()


def load(folder: Path) -> Failed | None:
    record = storage.read_record(folder / NAME)
    return (
        None if record is None else Failed(record["tests"], record["otherwise"], record.get("arguments", ()))
    )


def save(folder: Path, failed: Failed) -> None:
    storage.write_record(folder / NAME, failed._asdict())


def noted(notes: Path) -> tuple[dict[str, str], set[str]]:
    """The tests that failed and the digests of those that ran, as pytest's sessions wrote them down."""
    return dict(map(json.loads, _lines(notes, "*.failed"))), set(_lines(notes, "*.ran"))


def _lines(notes: Path, glob: str) -> Iterator[str]:
    for path in notes.glob(glob):
        if not path.is_symlink():
            yield from path.read_text("utf-8", "replace").split("\n")[:-1]  # a kill may cut the last short
