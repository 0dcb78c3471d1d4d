"""Runs a process on this machine, and ends it together with all that it started."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from noxrig.system import interrupts, storage

# Marks a cell's processes, so that one which left its process group can still be found.
OWNER = "NOXRIG_OWNER"
# Seconds to wait after each signal. nox gives an interrupted session two in all.
GRACE = ((signal.SIGINT, 1.0), (signal.SIGTERM, 0.5))
# Waits for a process group's number and then for "done". If noxrig dies first, its input just ends.
_WATCHDOG = """
read group; read done && exit
[ -z "$group" ] || kill -s KILL -- "-$group"
[ -z "$1" ] || for _ in 1 2 3; do
  kill -s KILL $(grep -lzxF -e "$1" /proc/[0-9]*/environ | cut -d/ -f3)
done
"""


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
    if OWNER in command.env:  # a late watchdog must not take the next run's processes for this one's
        command = replace(command, env={**command.env, OWNER: f"{command.env[OWNER]}-{os.getpid()}"})
    with _watchdog(command.env.get(OWNER)) as watch:
        return _run(command, sink, watch)


@contextmanager
def _watchdog(owner: str | None) -> Iterator[Callable[[int], object]]:
    """Ends a command's processes if noxrig is killed. Yields a function that is told of their group."""
    if sys.platform == "win32":
        yield lambda _: None
        return
    argv = ["/bin/sh", "-c", _WATCHDOG, "watchdog", f"{OWNER}={owner}" if owner else ""]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        argv, 0, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env={}, start_new_session=True
    ) as shell:

        def tell(line: object) -> None:
            assert shell.stdin is not None
            with suppress(BrokenPipeError):
                shell.stdin.write(f"{line}\n".encode())

        try:
            yield tell
        finally:
            tell("\ndone")


def _run(command: Command, sink: Sink, watch: Callable[[int], object]) -> Exit:
    process = subprocess.Popen(
        command.argv,
        cwd=command.cwd,
        env=command.env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    watch(process.pid)
    assert process.stdout is not None
    pipe = f"pipe:[{os.fstat(process.stdout.fileno()).st_ino}]"
    failures: list[OSError] = []
    waiter = threading.Thread(target=process.wait, daemon=True)
    reader = threading.Thread(target=_pump, args=(process, sink, failures, waiter), daemon=True)
    deadline = time.monotonic() + (float("inf") if command.timeout is None else command.timeout)
    waiter.start()
    reader.start()
    try:
        while waiter.is_alive() and not failures and command.has_time(deadline):
            waiter.join(0.05)
            interrupts.check()
        timed_out = waiter.is_alive()
    finally:
        _end(process, waiter, command.env.get(OWNER))
        reader.join(0.2)
        if reader.is_alive():  # a process with no mark may still hold the output
            _end_all(lambda pid: _writes_to(pid, pipe))
            reader.join(5)
    if failures:
        raise failures[0]
    return Exit(process.returncode, timed_out)


def capture(
    argv: Sequence[str], cwd: Path, env: Mapping[str, str], timeout: float | None = None
) -> tuple[int, str]:
    """A short command's status, and its output and errors as text."""
    chunks: list[bytes] = []
    ended = run(Command(argv, cwd, env, timeout), chunks.append)
    return ended.status, b"".join(chunks).decode(errors="replace")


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


def _end(process: subprocess.Popen[bytes], waiter: threading.Thread, owner: str | None) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(process.pid)], capture_output=True)
    else:
        for number, seconds in GRACE:
            if waiter.is_alive():
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, number)
                waiter.join(seconds)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        if owner:
            kill_orphans(f"{owner}\0")
    waiter.join()


def kill_orphans(owner: str) -> None:
    """Kills every process whose `OWNER` variable starts with this text."""
    mark = f"{OWNER}={owner}".encode()
    _end_all(lambda pid: mark in _variables_of(pid))


def _end_all(is_stray: Callable[[str], bool]) -> None:
    if sys.platform != "linux":  # no other system shows them
        return
    for _ in range(100):  # again, for those that forked meanwhile
        strays = [int(name) for name in os.listdir("/proc") if name.isdigit() and is_stray(name)]
        if not strays:
            return
        for stray in strays:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(stray, signal.SIGKILL)
        time.sleep(0.005)


def _writes_to(pid: str, pipe: str) -> bool:
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.readlink(f"/proc/{pid}/fd/{descriptor}") == pipe:
                return True
    return False


def _variables_of(pid: str) -> bytes:
    with suppress(OSError), open(f"/proc/{pid}/environ", "rb", buffering=0) as file:
        return file.read()
    return b""
