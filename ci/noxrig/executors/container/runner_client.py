"""Sends commands to `scripts/container_runner.py`, so that a cell's commands share one container."""

import os
import signal
import sys
import time
from collections.abc import Callable

from noxrig.errors import MachineError, ProjectError
from noxrig.executors.container.engine import Engine
from noxrig.executors.container.isolation import PROCESSES
from noxrig.executors.container.streams import OUT, Frames, Streams, frame
from noxrig.scripts.container_runner import ENDED, OUTPUT, RUN, SIGNAL, UNSTARTED
from noxrig.system import interrupts, process_group
from noxrig.system.processes import Command, Exit, Sink

assert sys.platform != "win32"

_STOPPING = (*process_group.GRACE, (signal.SIGKILL, 2.0))


class RunnerClient:
    def __init__(self, engine: Engine, container: str, streams: Streams, memory: int) -> None:
        self.container = container
        self._engine, self._streams, self._memory = engine, streams, memory
        self._frames = Frames()
        self._complaints = b""

    def run(self, command: Command, sink: Sink, meanwhile: Callable[[], None]) -> Exit:
        interrupts.check()
        pairs = (f"{name}={value}" for name, value in command.env.items())
        words = [str(command.cwd), str(len(command.argv)), *command.argv, *pairs]
        self._streams.write(frame(RUN, os.fsencode("\0".join(words))))
        limit = float("inf") if command.timeout is None else command.timeout
        deadline = time.monotonic() + limit
        while command.has_time(deadline) and not interrupts.requested.is_set():
            if ended := self._listen(command, sink):
                return ended
            meanwhile()
        status = self._stop(command, sink)
        interrupts.check()
        return Exit(status, timed_out=True)

    def _stop(self, command: Command, sink: Sink) -> int:
        for number, seconds in _STOPPING:
            self._streams.write(frame(SIGNAL, number.name.encode()))
            deadline = time.monotonic() + seconds
            while time.monotonic() < deadline:
                if ended := self._listen(command, sink):
                    return ended.status
        return -signal.SIGKILL  # removing the container ends it

    def _listen(self, command: Command, sink: Sink) -> Exit | None:
        for number, data in self._streams.read():
            if number != OUT:
                self._complaints = (self._complaints + data)[-2000:]
                continue
            for kind, body in self._frames.feed(data):
                if kind == OUTPUT:
                    sink(body)
                elif kind == ENDED:
                    return self._exit(*map(int, body.split()))
                elif kind == UNSTARTED:
                    name, reason = os.path.basename(command.argv[0]), body.decode(errors="replace")
                    hint = "make it executable, with a `#!` line that names a program in the image"
                    raise ProjectError(f"cannot start {name}: {reason}", hint)
        return self._lost() if self._streams.ended else None

    def _exit(self, status: int, killed: int, refused: int) -> Exit:
        """Explains an exit status, given the counts of out-of-memory kills and refused processes."""
        if status and (killed > 0 or (killed < 0 and status == -signal.SIGKILL and self._engine_saw_oom())):
            return self._out_of_memory(status)
        if status and refused > 0:
            return Exit(status, cause=f"reached the limit of {PROCESSES} processes and threads")
        return Exit(status)

    def _lost(self) -> Exit:
        with self._engine.api_call("follow the cell's container") as api:
            status = api.wait(self.container, timeout=10)["StatusCode"]
        if self._engine_saw_oom():
            return self._out_of_memory(status)
        said = self._complaints.decode(errors="replace").strip().rpartition("\n")[2]
        raise MachineError(f"the cell's container stopped early: {said or f'its status was {status}'}")

    def _engine_saw_oom(self) -> bool:
        with self._engine.api_call("follow the cell's container") as api:
            return bool(api.inspect_container(self.container)["State"].get("OOMKilled"))

    def _out_of_memory(self, status: int) -> Exit:
        return Exit(status, cause=f"killed: out of memory at {self._memory >> 20} MiB, the job's `memory`")
