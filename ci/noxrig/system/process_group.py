"""Keeps a process and all that it starts together on Linux and macOS, by its group and by a variable."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

assert sys.platform != "win32"

# Marks a cell's processes, so that one which left its process group can still be found.
OWNER = "NOXRIG_OWNER"
# Seconds to wait after each signal. nox gives an interrupted session two in all.
GRACE = ((signal.SIGINT, 1.0), (signal.SIGTERM, 0.5))
# macOS has no /proc. There `ps` shows each process with its variables.
HAS_PROC = sys.platform == "linux"
_PS = "/bin/ps axeww -o pid= -o command="
_FIND_IN_PROC = f'grep -lzxF -e "{OWNER}=$1" /proc/[0-9]*/environ | cut -d/ -f3'
_FIND_WITH_PS = f"{_PS} | sed -n -E 's/^ *([0-9]+) .* {OWNER}='\"$1\"'( .*)?$/\\1/p'"
# Waits for a process group's number and then for "done". If noxrig dies first, its input just ends.
_WATCHDOG = """
read group; read done && exit
[ -z "$group" ] || kill -s KILL -- "-$group"
[ -z "$1" ] || for _ in 1 2 3; do kill -s KILL $({find}); done
"""


class ProcessTree:
    def __init__(self, process: subprocess.Popen[bytes], owner: str | None) -> None:
        assert process.stdout is not None
        self.process, self._owner = process, owner
        self._pipe = f"pipe:[{os.fstat(process.stdout.fileno()).st_ino}]"

    def end(self, waiter: threading.Thread) -> None:
        """Asks the command to stop, then kills all that is left. `waiter` ends when the command does."""
        for number, seconds in GRACE:
            if waiter.is_alive():
                self._signal(number)
                waiter.join(seconds)
        self._signal(signal.SIGKILL)
        if self._owner:
            kill_orphans(self._owner, whole=True)

    def end_writers(self) -> None:
        """Kills the processes with no mark that still hold the command's output. Only Linux shows them."""
        if HAS_PROC:
            _end_all(lambda: [pid for pid in _pids() if _writes_to(pid, self._pipe)])

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, number)


def launch(argv: Sequence[str], cwd: Path, env: Mapping[str, str], **options: Any) -> subprocess.Popen[bytes]:
    return subprocess.Popen(argv, cwd=cwd, env=env, **options)


@contextmanager
def started(argv: Sequence[str], cwd: Path, env: Mapping[str, str], **streams: Any) -> Iterator[ProcessTree]:
    # A late watchdog must not take the next run's processes for this one's.
    owner = f"{env[OWNER]}-{os.getpid()}" if OWNER in env else None
    with _watchdog(owner) as watch:
        env = {**env, OWNER: owner} if owner else env
        process = launch(argv, cwd, env, start_new_session=True, **streams)
        watch(process.pid)
        yield ProcessTree(process, owner)


@contextmanager
def _watchdog(owner: str | None) -> Iterator[Callable[[int], object]]:
    """Ends a command's processes if noxrig is killed. Yields a function that is told of their group."""
    script = _WATCHDOG.format(find=_FIND_IN_PROC if HAS_PROC else _FIND_WITH_PS)
    argv, quiet = ["/bin/sh", "-c", script, "watchdog", owner or ""], subprocess.DEVNULL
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


def kill_orphans(owner: str, whole: bool = False) -> None:
    """Kills every process whose mark starts with this text or, with `whole`, is this text."""
    mark = f"{OWNER}={owner}".encode()
    if HAS_PROC:
        mark += b"\0" if whole else b""
        _end_all(lambda: [pid for pid in _pids() if mark in _variables_of(pid)])
    else:
        pattern = re.compile(rb"(?m)^ *(\d+) .* " + re.escape(mark) + (rb"(?: |$)" if whole else b""))
        _end_all(lambda: list(map(int, pattern.findall(_listed_by_ps()))))


def _end_all(find: Callable[[], list[int]]) -> None:
    for _ in range(100):  # again, for those that forked meanwhile
        if not (strays := find()):
            return
        for stray in strays:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(stray, signal.SIGKILL)
        time.sleep(0.005)


def _pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def _writes_to(pid: int, pipe: str) -> bool:
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.readlink(f"/proc/{pid}/fd/{descriptor}") == pipe:
                return True
    return False


def _variables_of(pid: int) -> bytes:
    with suppress(OSError), open(f"/proc/{pid}/environ", "rb", buffering=0) as file:
        return file.read()
    return b""


def _listed_by_ps() -> bytes:
    with suppress(OSError):  # a sandbox may forbid it
        return subprocess.run(_PS.split(), stdin=subprocess.DEVNULL, capture_output=True, env={}).stdout
    return b""
