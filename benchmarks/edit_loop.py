"""Times `--affected` and `watch` beside bare pytest and testmon: `ci/dev python benchmarks/edit_loop.py`."""

from __future__ import annotations

import argparse
import ast
import itertools
import shutil
import signal
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from suites import BARE, SUITES, TESTMON, Suite
from timing import ENV, SCRIPTS, add_clock, compare, medians, processor_time, run

from noxrig.affected.record import Record

EDITS = itertools.count()


def choose(known: Record) -> tuple[str, int]:
    """Of the functions that select only their own tests, the one that is nearest to a tenth of them."""
    trace = max(known.traces, key=lambda trace: len(trace.tests))
    reach, shared = {}, set()
    for bit, use in enumerate(trace.uses):
        if use and use[1] > 0 and use[0] in known.wheels["copies"].values():
            reach[use] = sum(test.uses >> bit & 1 for test in trace.tests) / len(trace.tests)
            shared.update(use for uses in trace.shared.values() if uses >> bit & 1)
    narrow = [use for use, share in reach.items() if 0 < share < 0.2]
    own = [
        use for use in narrow if use not in shared and function_at(known.kept(f"sources/{use[0]}"), use[1])
    ]
    path, line = min(own, key=lambda use: abs(reach[use] - 0.1))
    print(f"{len(shared.intersection(narrow))} of {len(narrow)} functions under a fifth select every test")
    print(f"editing {path}:{line}, which {reach[path, line]:.0%} of {len(trace.tests)} tests reach")
    return path, line


def function_at(source: bytes, line: int) -> ast.FunctionDef | None:
    functions = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef))
    return next((node for node in functions if node.lineno == line), None)


def measure(requirement: str, folder: Path, rounds: int, busy: bool) -> None:
    suite = Suite.prepare(requirement, folder)
    path, line = choose(suite.record())
    lines = (suite.peer / path).read_text().splitlines(True)
    last = function_at("".join(lines).encode(), line).body[-1]
    ignored = shutil.ignore_patterns(".noxrig")
    watched, plain = (
        Path(shutil.copytree(suite.recorded, f"{suite.peer}-{n}", ignore=ignored)) for n in "ab"
    )
    # A cell that has a record renews it in each whole run.
    places = {"noxrig": suite.recorded, "testmon": suite.peer, "whole": plain, "recording": suite.recorded}

    def edit(root: Path) -> None:
        added = f"{' ' * last.col_offset}_edit = {next(EDITS)}\n"
        (root / path).write_text("".join([*lines[: last.lineno - 1], added, *lines[last.lineno - 1 :]]))

    argv = [SCRIPTS / "noxrig", "watch"]
    with subprocess.Popen(argv, cwd=watched, env=ENV, stdout=subprocess.PIPE, text=True) as watch:

        def until(text: str) -> None:
            said = next(
                line for line in watch.stdout if text in line or "Failed" in line or "Waiting" in line
            )
            assert text in said, said

        sides = {
            "noxrig": lambda: run(SCRIPTS / "noxrig", "test", "--affected", cwd=suite.recorded),
            "testmon": lambda: run(suite.scripts / "pytest", "-q", *TESTMON, cwd=suite.peer, env=BARE),
            "bare pytest": lambda: run(suite.scripts / "pytest", "-q", cwd=suite.peer, env=BARE),
            "collecting": lambda: run(suite.scripts / "pytest", "-qqq", "--co", cwd=suite.peer, env=BARE),
            "starting pytest": lambda: run(
                suite.scripts / "pytest", "--version", "--version", cwd=suite.peer, env=BARE
            ),
            "whole": lambda: run(SCRIPTS / "noxrig", "test", cwd=plain),
            "watch": lambda: (edit(watched), until("Passed so far")),
            "the rest": lambda: until("The whole suite has passed"),
            "recording": lambda: run(SCRIPTS / "noxrig", "test", cwd=suite.recorded),
        }
        try:
            until("The whole suite has passed")
            clock = partial(processor_time, watch.pid) if busy else time.perf_counter
            times = medians(sides, rounds, lambda side: side in places and edit(places[side]), clock)
        finally:
            watch.send_signal(signal.SIGINT)
    peers = {name: times[name] for name in ("bare pytest", "testmon", "collecting", "starting pytest")}
    compare(f"{requirement}, --affected", {"noxrig": times["noxrig"], **peers}, {"bare pytest": 0.5})
    compare(f"{requirement}, watch", {"noxrig": times["watch"], **peers}, {"bare pytest": 0.3})
    whole = {"noxrig": times["recording"], "without": times["whole"]}
    compare(f"{requirement}, a whole run that records", whole, {"without": 1.1})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("projects", nargs="*", default=list(SUITES))
    add_clock(parser)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for requirement in args.projects:
            measure(requirement, Path(folder), args.rounds, args.processor_time)


if __name__ == "__main__":
    main()
