"""Starts and ends the scheduler and the workers of a cluster on this machine."""

from __future__ import annotations

import os
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tensorlet import errors
from tensorlet.distribute.tenants import Credentials, Folder, create_tenant

_SECONDS_TO_START = 120
# Python would search the working folder first, where the client may not: `-P` says so only from 3.11.
_LAUNCH = (
    "import sys; sys.path[:] = filter(None, sys.path); "
    "from tensorlet.distribute.__main__ import main; sys.exit(main())"
)


class Processes:
    """A local cluster's subprocesses. Each exits by itself if this process is killed."""

    def __init__(self, credentials: Folder | None, host: str) -> None:
        self._scratch = Path(tempfile.mkdtemp(prefix="tensorlet-"))
        self._host, self._owner = host, os.getpid()
        self._started: list[subprocess.Popen[str]] = []
        self.by_name: dict[str, subprocess.Popen[str]] = {}
        self.scheduler = ""
        try:
            own = self._scratch / "tenant"
            self.credentials = create_tenant(own) if credentials is None else Credentials(credentials)
        except BaseException:
            self.close()
            raise

    def start_workers(self, names: Sequence[str]) -> dict[str, str]:
        """Start workers, and the scheduler if there is none yet. Return their addresses by name."""
        # All of them load Dask at once, and the workers then read the scheduler's address.
        scheduler = None if self.scheduler else self._spawn("scheduler", "scheduler")
        workers = {name: self._spawn(name, "worker", "-", f"--name={name}") for name in names}
        if scheduler:
            self.scheduler = _read_address(scheduler, "the scheduler")
        for worker in workers.values():
            assert worker.stdin is not None
            with suppress(OSError), worker.stdin:
                worker.stdin.write(self.scheduler)
        return {name: _read_address(worker, name) for name, worker in workers.items()}

    def _spawn(self, name: str, *arguments: str) -> subprocess.Popen[str]:
        options = [f"--credentials={self.credentials.folder}", f"--host={self._host}"]
        owner = [f"--owner={self._owner}", f"--scratch={self._scratch}"]
        process = self.by_name[name] = subprocess.Popen(
            [sys.executable, "-c", _LAUNCH, *arguments, *options, *owner],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            # A pipeline's functions come from the modules that this process can import.
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            # Out of reach of the terminal's Ctrl-C, which should stop one op and not the cluster.
            start_new_session=True,
        )
        self._started.append(process)
        return process

    def end(self, name: str) -> None:
        _end(self.by_name.pop(name))

    def close(self) -> None:
        if os.getpid() != self._owner:
            return  # A fork of the client does not own its cluster.
        # Workers go first, or they would report the loss of the scheduler.
        while self._started:
            _end(self._started.pop())
        shutil.rmtree(self._scratch, ignore_errors=True)


def _end(process: subprocess.Popen[str]) -> None:
    """Kill a process and its children."""
    if sys.platform != "win32" and process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()
    for stream in (process.stdin, process.stdout):
        if stream:
            with suppress(OSError):
                stream.close()


def _read_address(process: subprocess.Popen[str], name: str) -> str:
    """Return the address that a process prints once it is serving."""
    output, lines = process.stdout, queue.SimpleQueue[str]()
    assert output is not None
    reader = threading.Thread(target=lambda: lines.put(output.readline().strip()), daemon=True)
    reader.start()
    try:
        line = lines.get(timeout=_SECONDS_TO_START)
    except queue.Empty:
        raise errors.UnavailableError(f"{name} did not start within {_SECONDS_TO_START} s") from None
    reader.join()
    if not line.startswith("tls://"):
        raise errors.UnavailableError(f"{name} did not start: {line or 'see its output above'}")
    return line
