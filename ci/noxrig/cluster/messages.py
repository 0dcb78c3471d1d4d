"""What a client and a cell's process on a worker send each other, and how it is framed."""

from __future__ import annotations

import pickle
from collections.abc import Mapping, Sequence
from typing import IO, TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from noxrig.results import Result
    from noxrig.run.passes import Key
    from noxrig.run.pipeline import Task

_LENGTH = 8


class Order(NamedTuple):
    """The client's first message, after its version."""

    task: Task
    root: str  # the client's
    listing: str  # the entry of the file that lists the cell's files
    variables: Mapping[str, str]  # those that the job passes to its commands
    index_variables: Mapping[str, str]
    use_cache: bool
    shared_cache: bool
    colour: bool


class Started(NamedTuple):
    root: str  # of the worker's copy


class Phase(NamedTuple):
    name: str


class Output(NamedTuple):
    chunk: bytes


class Recall(NamedTuple):
    """Asks whether the client has a pass. It answers with a `Miss`, or ends the process."""

    keys: Sequence[Key]


class Finished(NamedTuple):
    result: Result
    remember: Key | None
    withdraw: Key | None


def framed(message: object) -> bytes:
    data = pickle.dumps(message)
    return len(data).to_bytes(_LENGTH, "big") + data


def read(stream: IO[bytes]) -> Any:
    """Waits for the next message. Returns None once the stream has ended."""
    size = int.from_bytes(stream.read(_LENGTH), "big")
    data = stream.read(size)
    return pickle.loads(data) if size and len(data) == size else None


def take(buffer: bytearray) -> list[Any]:
    """Removes the whole messages from the start of a buffer."""
    found, at = [], 0
    while (end := at + _LENGTH + int.from_bytes(buffer[at : at + _LENGTH], "big")) <= len(buffer):
        found.append(pickle.loads(buffer[at + _LENGTH : end]))
        at = end
    del buffer[:at]
    return found
