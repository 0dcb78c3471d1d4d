"""Real Dask schedulers and workers on loopback."""

import ctypes
import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest


class Cluster:
    def __init__(self, folder, env, *options):
        self.folder, self._started = folder, []
        own = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("PIP_", "UV_", "NOXRIG_"))
        }
        self.env = own | {"XDG_CACHE_HOME": str(folder / "cache"), "PIP_CONFIG_FILE": os.devnull}
        self.env |= {"DOCKER_HOST": f"unix://{folder}/none", "DASK_TEMPORARY_DIRECTORY": str(folder)} | env
        self._options = [
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
            *options,
        ]
        file = folder / "scheduler.json"
        self._start("dask_scheduler", "Scheduler at", "--port", "0", "--scheduler-file", file)
        while not file.exists() or not file.read_text().rstrip().endswith("}"):
            time.sleep(0.02)
        self.address = json.loads(file.read_text())["address"]

    def add_worker(self, **env):
        return self._start(
            "dask_worker", "Registered to", self.address, "--no-nanny", "--nthreads", "2", env=env
        )

    def stop(self):
        for process in self._started:
            process.kill()
            process.wait()

    def _start(self, module, ready, *words, env=None):
        log = self.folder / f"{len(self._started)}.log"
        argv = [sys.executable, "-m", f"distributed.cli.{module}", *words, *self._options]
        with log.open("wb") as file:
            process = subprocess.Popen(
                argv, cwd=self.folder, env=self.env | (env or {}), stdout=file, stderr=file
            )
        self._started.append(process)
        while ready not in log.read_text():
            assert process.poll() is None, log.read_text()
            time.sleep(0.05)
        return process


@pytest.fixture(scope="session")
def start_cluster(tmp_path_factory):
    if os.name == "nt" and hasattr(ctypes.windll.ntdll, "wine_get_version"):
        pytest.skip("under Wine, Dask never finishes calibrating its clock")

    @contextmanager
    def start(env, *options):
        cluster = Cluster(tmp_path_factory.mktemp("cluster"), env, *options)
        try:
            yield cluster
        finally:
            cluster.stop()

    return start


@pytest.fixture(scope="module")
def cluster(start_cluster):
    """One worker, which has no index settings of its own and no container engine."""
    with start_cluster({"TZ": "Asia/Tokyo"}) as found:
        found.add_worker()
        yield found


@pytest.fixture
def remote(project, cluster):
    project.env["NOXRIG_CLUSTER"] = cluster.address
    return project
