"""A container's main program: runs the commands that come on its input, and ends when that closes.

It imports next to nothing, because slim images have no bytecode and would compile each module anew.
"""

from __future__ import annotations

import _signal as signal  # type: ignore[import-not-found]
import os
import select
import sys

RUN, SIGNAL, OUTPUT, ENDED, UNSTARTED = range(1, 6)

assert sys.platform != "win32"

# Where each version of cgroups counts the kills for memory, and the processes that it refused.
KILLS = b"oom_kill", ("memory.events", "memory/memory.oom_control")
REFUSALS = b"max", ("pids.events", "pids/pids.events")


def take(size: int) -> bytes:
    data = b""
    while len(data) < size:
        more = os.read(0, size - len(data))
        if not more:  # noxrig has gone, perhaps by a kill; the container and all in it end with this
            os._exit(0)
        data += more
    return data


def receive() -> tuple[int, bytes]:
    head = take(8)
    return head[0], take(int.from_bytes(head[4:], "big"))


def send(kind: int, body: bytes) -> None:
    data = bytes([kind, 0, 0, 0]) + len(body).to_bytes(4, "big") + body
    while data:
        data = data[os.write(1, data) :]


def count(name: bytes, files: tuple[str, ...]) -> int | None:
    for path in (f"/sys/fs/cgroup/{file}" for file in files):
        if os.access(path, os.R_OK):
            with open(path, "rb") as lines:
                return next((int(line.split()[1]) for line in lines if line.split()[0] == name), None)
    return None


def start(request: bytes, output: int) -> int | None:
    cwd, length, *words = request.split(b"\0")
    argv, pairs = words[: int(length)], (word.partition(b"=") for word in words[int(length) :])
    faults, report = os.pipe()
    child = os.fork()
    if not child:
        try:
            os.setsid()
            for number in (signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(number, signal.SIG_DFL)
            for source, target in ((os.open(os.devnull, os.O_RDONLY), 0), (output, 1), (output, 2)):
                os.dup2(source, target)
            os.chdir(cwd)
            os.execvpe(argv[0], argv, {name: value for name, _, value in pairs})
        except Exception as error:
            os.write(report, str(getattr(error, "strerror", error)).encode())
        finally:
            os._exit(127)
    os.close(report)
    fault = os.read(faults, 1000)
    os.close(faults)
    if fault:
        os.waitpid(child, 0)
        send(UNSTARTED, fault)
    return None if fault else child


def kill(target: int, number: int) -> None:
    try:  # noqa: SIM105
        os.kill(target, number)
    except OSError:
        pass


def follow(child: int, output: int, wake: int) -> int:
    while True:
        ready = select.select([0, output, wake], [], [])[0]
        if output in ready:
            send(OUTPUT, os.read(output, 1 << 16))
        if 0 in ready:
            kill(-child, getattr(signal, receive()[1].decode()))
        if wake in ready:
            os.read(wake, 1000)
            ended, status = os.waitpid(child, os.WNOHANG)
            if ended:
                return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def run(request: bytes, wake: int) -> None:
    before = count(*KILLS), count(*REFUSALS)
    output, its_end = os.pipe()
    child = start(request, its_end)
    status = None if child is None else follow(child, output, wake)
    os.close(its_end)
    if status is not None:
        kill(-1, signal.SIGKILL)  # all in this container, but for its init and this process
        while chunk := os.read(output, 1 << 16):
            send(OUTPUT, chunk)
        after = count(*KILLS), count(*REFUSALS)
        rises = (-1 if new is None else new - (old or 0) for old, new in zip(before, after))  # noqa: B905
        send(ENDED, " ".join(map(str, (status, *rises))).encode())
    os.close(output)


def main() -> None:
    wake, alarm = os.pipe()
    os.set_blocking(alarm, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(alarm)
    while True:
        kind, body = receive()
        if kind == RUN:
            run(body, wake)


if __name__ == "__main__":
    main()
