"""Times commands against their peers: warmed once, interleaved, and reported as medians."""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

SCRIPTS = Path(sys.executable).parent
# The peers get no index settings that noxrig would read differently, and everyone keeps bytecode.
ENV = {
    name: value
    for name, value in os.environ.items()
    if name not in ("PYTHONDONTWRITEBYTECODE", "PIP_FIND_LINKS")
}
ENV |= {"UV_PYTHON_DOWNLOADS": "never", "PIP_CONFIG_FILE": os.devnull}


def together(commands: Sequence[Sequence[object]], cwd: Path, env: Mapping[str, str] = ENV) -> None:
    """Runs the commands at once, and stops the benchmark where one fails."""
    processes = [
        subprocess.Popen(
            list(map(str, argv)), cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        for argv in commands
    ]
    for process in processes:
        said = process.communicate()[0].decode(errors="replace")
        if process.returncode:
            sys.exit(f"{process.args} failed:\n{said[-3000:]}")


def run(*argv: object, cwd: Path, env: Mapping[str, str] = ENV) -> None:
    together([argv], cwd, env)


def processor_time(*running: int) -> float:
    """The seconds used by all commands that have ended and, on Linux, by these processes that have not."""
    fields = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15] for pid in running)
    ticks = sum(int(field) for own in fields for field in own)
    return os.times().children_user + os.times().children_system + ticks / os.sysconf("SC_CLK_TCK")


def add_clock(parser: argparse.ArgumentParser) -> None:
    text = "count processor time, for a machine that is busy with other work"
    parser.add_argument("--processor-time", action="store_true", help=text)


def medians(
    sides: Mapping[str, Callable[[], object]],
    rounds: int,
    before: Callable[[str], object] = lambda _: None,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """Seconds for each side. `before` runs, untimed, ahead of every run of the side that it is given."""
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(rounds + 1):
        for name, work in sides.items():
            before(name)
            started = clock()
            work()
            seconds[name].append(clock() - started)
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}


def compare(
    title: str, times: Mapping[str, float], targets: Mapping[str, float], ours: str = "noxrig"
) -> None:
    print(f"{title}: {ours} {times[ours]:.3f} s")
    for name, seconds in times.items():
        if name != ours:
            ratio = times[ours] / seconds
            verdict = (
                f" (target {targets[name]}: {'met' if ratio <= targets[name] else 'MISSED'})"
                if name in targets
                else ""
            )
            print(f"  {name}: {seconds:.3f} s, ratio {ratio:.2f}{verdict}", flush=True)
