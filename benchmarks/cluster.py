"""Times cells on a local Dask cluster, and kills its workers: `ci/dev python benchmarks/cluster.py`."""

from __future__ import annotations

import argparse
import itertools
import json
import logging
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import psutil
from distributed import LocalCluster
from timing import ENV, SCRIPTS, compare, medians, processor_time, run

WORKERS, TESTS, KILLS = 8, 120, 20
SLEEPING = f"""import os, time, pytest
@pytest.mark.parametrize("n", range({TESTS}))
def test_it(n):
    time.sleep(float(os.environ["SECONDS_EACH"]) * (0.5 + n % 5 / 4))
"""
NOXRIG = SCRIPTS / "noxrig"


def project(folder: Path, settings: str, test: str) -> Path:
    (folder / "ci").mkdir(parents=True)
    common = "python: '3.12'\nproject: null\ncache: false\nvolatile_env: SECONDS_EACH\n"
    (folder / "ci/rig.yaml").write_text(common + settings)
    (folder / "requirements.in").write_text("pytest")
    (folder / "test_it.py").write_text(test)
    return folder


def overhead(folder: Path, cluster: LocalCluster, rounds: int) -> None:
    """One cell, and then ten in turn, so that the cost of connecting is told from that of a cell."""
    source = project(folder / "small", f"matrix: {{n: {list(range(10))}}}", "def test_it(): pass")
    remote, extra = ["--cluster", cluster.scheduler_address], {}
    for count, names in ((1, ["test-n0"]), (10, ["-j1"])):
        sides = {
            "noxrig": lambda names=names: run(NOXRIG, "test", *names, *remote, cwd=source),
            "locally": lambda names=names: run(NOXRIG, "test", *names, cwd=source),
            "importing Dask": lambda: run(sys.executable, "-c", "import distributed", cwd=source),
        }
        times = medians(sides, rounds if count == 1 else 2)
        compare(f"{count} warm remote cells", times, {})
        extra[count] = times["noxrig"] - times["locally"]
    print(f"  more than locally: {extra[1]:.2f} s for a run of one cell (target 0.5),")
    print(f"  and {(extra[10] - extra[1]) / 9:.2f} s for each further cell")


def load(folder: Path, cluster: LocalCluster) -> None:
    """The processor time of the client and the scheduler, which runs in this process, for each cell."""
    source = project(
        folder / "many", f"matrix: {{n: {list(range(41))}}}\nrequirements: []\ncommand: python -V", ""
    )
    used = {}
    for count, names in ((41, []), (1, ["test-n0"]), (41, [])):
        client, scheduler = processor_time(), time.process_time()
        run(NOXRIG, "test", *names, "--cluster", cluster.scheduler_address, cwd=source)
        used[count] = processor_time() - client, time.process_time() - scheduler
    for index, name in enumerate(("client", "scheduler")):
        print(f"the {name} works {(used[41][index] - used[1][index]) / 40 * 1000:.0f} ms for each cell")


def split(folder: Path, cluster: LocalCluster) -> None:
    sources = {"noxrig": project(folder / "split", f"split: {WORKERS}", SLEEPING)}
    sources["one local cell"] = project(folder / "whole", "", SLEEPING)
    options = {"noxrig": ["--cluster", cluster.scheduler_address], "one local cell": []}
    times = {}
    for (name, source), seconds in itertools.product(sources.items(), ("0.1", "1")):  # warmed, then timed
        started = time.perf_counter()
        run(NOXRIG, "test", *options[name], cwd=source, env={**ENV, "SECONDS_EACH": seconds})
        times[name] = time.perf_counter() - started
    compare(
        f"{TESTS} tests of a second each, over {WORKERS} workers", times, {"one local cell": round(1 / 6, 3)}
    )


def kills(folder: Path, cluster: LocalCluster) -> None:
    """Kills workers that are running a cell. Their nannies start new ones."""
    source, choose = project(folder / "killed", f"split: {WORKERS}", SLEEPING), random.Random(1).choice
    argv = [NOXRIG, "test", "--json", "--cluster", cluster.scheduler_address]
    env, killed = {**ENV, "SECONDS_EACH": "1"}, 0
    with subprocess.Popen(
        argv, cwd=source, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as client:
        while killed < KILLS and client.poll() is None:
            time.sleep(1.5)
            workers = [psutil.Process(nanny.pid) for nanny in cluster.workers.values() if nanny.pid]
            if busy := [worker for worker in workers if worker.children()]:
                choose(busy).kill()
                killed += 1
        out, err = client.communicate()
    cells = json.loads(out)["cells"]
    cases = (case for cell in cells for case in ElementTree.parse(source / cell["junit"]).iter("testcase"))
    counts = Counter(case.get("name") for case in cases)
    twice, again = sum(n > 1 for n in counts.values()), err.count(b"lost its worker")
    print(f"{killed} kills, {again} cells started again, exit status {client.returncode}:")
    print(f"  {TESTS - len(counts)} tests lost, {twice} counted twice (target 0 and 0, in {KILLS} kills)")


def main() -> None:
    parts = {
        "overhead": lambda *given: overhead(*given, args.rounds),
        "load": load,
        "split": split,
        "kills": kills,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=list(parts), action="append")
    args = parser.parse_args()
    os.environ.clear()
    os.environ.update(ENV)
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=WORKERS, threads_per_worker=1, **options) as cluster,
    ):
        for name in args.only or parts:
            parts[name](Path(folder), cluster)


if __name__ == "__main__":
    main()
