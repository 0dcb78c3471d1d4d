"""Reads and writes the standard streams of a container."""

import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from noxrig.executors.container.engine import Engine

OUT, ERROR = 1, 2
# How long a read waits, and so how soon an interrupt or a time-out is seen.
TICK = 0.02


class Frames:
    """Splits a byte stream into messages, each with a header of its type and length."""

    def __init__(self) -> None:
        self._waiting = bytearray()

    def feed(self, data: bytes) -> Iterator[tuple[int, bytes]]:
        self._waiting += data
        while len(self._waiting) >= 8:
            kind, size = struct.unpack_from(">BxxxL", self._waiting)
            if len(self._waiting) < 8 + size:
                return
            body = bytes(self._waiting[8 : 8 + size])
            del self._waiting[: 8 + size]
            yield kind, body


def frame(kind: int, body: bytes) -> bytes:
    return struct.pack(">BxxxL", kind, len(body)) + body


class Streams:
    def __init__(self, connection: socket.socket, terminal: bool) -> None:
        self.connection = connection
        self._frames = None if terminal else Frames()
        self.ended = False
        connection.settimeout(TICK)

    def read(self) -> list[tuple[int, bytes]]:
        """Returns the data that arrives within a short wait, each chunk with its stream's number."""
        try:
            data = self.connection.recv(1 << 18)
        except TimeoutError:
            return []
        except ConnectionError:
            data = b""
        self.ended = not data
        return list(self._frames.feed(data)) if self._frames else [(OUT, data)]

    def write(self, data: bytes) -> None:
        """Writes to the container's input. If the container has ended, `read` reports that."""
        with suppress(ConnectionError):
            while data and not self.ended:
                with suppress(TimeoutError):
                    data = data[self.connection.send(data) :]

    def end_input(self) -> None:
        with suppress(OSError):
            socket.socket.shutdown(self.connection, socket.SHUT_WR)  # TLS's own would end reading too


@contextmanager
def started(engine: Engine, container: str, terminal: bool = False) -> Iterator[Streams]:
    """Starts a container, having attached first so that none of its output is missed."""
    wrapper = engine.api.attach_socket(container, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
    connection = getattr(wrapper, "_sock", wrapper)  # the SDK hands out a file that cannot be written to
    try:
        engine.api.start(container)
        yield Streams(connection, terminal)
    finally:
        if response := getattr(wrapper, "_response", None):
            response.close()
        connection.close()
