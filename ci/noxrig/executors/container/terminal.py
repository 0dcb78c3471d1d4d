"""Connects the caller's input, output and signals to a container."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from noxrig.executors.container import streams
from noxrig.executors.container.engine import Engine

assert sys.platform != "win32"


def is_terminal() -> bool:
    return os.isatty(0) and os.isatty(1)


def connect(engine: Engine, container: str, terminal: bool) -> int:
    """Starts the container, and returns its status."""
    pending: list[signal.Signals] = [signal.SIGWINCH]
    sys.stdout.flush()
    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGWINCH):
            previous = signal.signal(number, lambda got, _: pending.append(signal.Signals(got)))
            stack.callback(signal.signal, number, previous)
        opened = stack.enter_context(streams.started(engine, container, terminal))
        if terminal:
            stack.enter_context(_raw())
        threading.Thread(target=_feed, args=(opened,), daemon=True).start()
        while not opened.ended:
            while pending:
                _pass_on(engine, container, pending.pop(0), terminal)
            for stream, data in opened.read():
                target = sys.stdout.buffer if stream == streams.OUT else sys.stderr.buffer
                target.write(data)
                target.flush()
        return int(engine.api.wait(container)["StatusCode"])


def _feed(opened: streams.Streams) -> None:
    with suppress(OSError):
        while not opened.ended and (data := os.read(0, 1 << 16)):
            opened.write(data)
    opened.end_input()


def _pass_on(engine: Engine, container: str, number: signal.Signals, terminal: bool) -> None:
    with suppress(OSError):  # the container may just have ended
        if number is not signal.SIGWINCH:
            # A shell at a terminal ignores SIGTERM, but leaves at a hang-up.
            engine.api.kill(container, "SIGHUP" if terminal and number is signal.SIGTERM else number.name)
        elif terminal:
            size = os.get_terminal_size(1)
            engine.api.resize(container, size.lines, size.columns)


@contextmanager
def _raw() -> Iterator[None]:
    """Puts the terminal in raw mode, so that the container handles echo, editing and Ctrl-C."""
    import termios
    import tty

    before = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSANOW)
    try:
        yield
    finally:
        with suppress(termios.error):
            termios.tcsetattr(0, termios.TCSADRAIN, before)
