"""Runs a process on this machine, and ends it together with all that it started."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from noxrig.system import interrupts, storage

if sys.platform == "win32":
    from noxrig.system.windows.launching import launch
    from noxrig.system.windows.process_tree import OWNER, kill_orphans, started
else:
    from noxrig.system.process_group import OWNER, kill_orphans, launch, started

__all__ = ["OWNER", "Command", "Exit", "Sink", "capture", "interact", "kill_orphans", "owner_tag", "run"]

Sink = Callable[[bytes], None]


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    timeout: float | None = None
    # Once this is set, the time-out no longer holds.
    debugging: threading.Event | None = None

    def has_time(self, deadline: float) -> bool:
        return time.monotonic() < deadline or bool(self.debugging and self.debugging.is_set())


@dataclass(frozen=True)
class Exit:
    status: int
    timed_out: bool = False
    # What ended the command from outside, such as running out of memory.
    cause: str | None = None


def owner_tag(folder: Path) -> str:
    """The value of `OWNER` for the processes that work in a cell's folder."""
    return storage.digest(folder)[:24]


def run(command: Command, sink: Sink) -> Exit:
    interrupts.check()
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with started(command.argv, command.cwd, command.env, **streams) as tree:
        failures: list[OSError] = []
        waiter = threading.Thread(target=tree.process.wait, daemon=True)
        reader = threading.Thread(target=_pump, args=(tree.process, sink, failures, waiter), daemon=True)
        deadline = time.monotonic() + (float("inf") if command.timeout is None else command.timeout)
        waiter.start()
        reader.start()
        try:
            while waiter.is_alive() and not failures and command.has_time(deadline):
                waiter.join(0.05)
                interrupts.check()
            timed_out = waiter.is_alive()
        finally:
            tree.end(waiter)
            waiter.join()
            reader.join(0.2)
            if reader.is_alive():
                tree.end_writers()
                reader.join(5)
    if failures:
        raise failures[0]
    return Exit(tree.process.returncode, timed_out)


def interact(command: Command) -> int:
    """Runs a command on the caller's own input and output. Returns the status for noxrig to exit with."""
    process = launch(command.argv, command.cwd, command.env)
    # The terminal sends these keys to the command itself.
    keys = [getattr(signal, name) for name in ("SIGINT", "SIGBREAK") if hasattr(signal, name)]
    previous = {number: signal.signal(number, lambda *_: None) for number in keys}
    previous[signal.SIGTERM] = signal.signal(signal.SIGTERM, lambda *_: process.terminate())
    try:
        status = process.wait()
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    if status >= 1 << 31:  # a crash on Windows, which `sys.exit` takes only as a signed number
        return status - (1 << 32)
    return status if status >= 0 else 128 - status


def capture(
    argv: Sequence[str], cwd: Path, env: Mapping[str, str], timeout: float | None = None
) -> tuple[int, str]:
    """A short command's status, and its output and errors as text."""
    chunks: list[bytes] = []
    ended = run(Command(argv, cwd, env, timeout), chunks.append)
    return ended.status, b"".join(chunks).decode(errors="replace").replace("\r\n", "\n")


def _pump(
    process: subprocess.Popen[bytes], sink: Sink, failures: list[OSError], waiter: threading.Thread
) -> None:
    assert process.stdout is not None
    with process.stdout as pipe:
        try:
            while chunk := os.read(pipe.fileno(), 1 << 16):
                sink(chunk)
                if len(chunk) < 16:  # pytest writes a dot for each test, and each would wake this thread
                    waiter.join(0.04)
        except OSError as error:
            failures.append(error)
