"""Starting and joining clusters, and what is left when they end."""

import doctest
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import psutil
import pytest

import tensorlet as tl

# Reports every address that the process aims a socket at, and refuses any but loopback.
LOOPBACK_ONLY = """
import sys

def audit(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.bind") and isinstance(arguments[1], tuple):
        with open({log!r}, "a") as log:
            print(arguments[1][0], file=log)
        if arguments[1][0] not in ("127.0.0.1", "::1"):
            raise PermissionError(arguments[1])

sys.addaudithook(audit)
"""

CLIENT = """
import sys, tensorlet as tl
cluster = tl.distribute.connect(*sys.argv[1:2], workers=1, credentials=(sys.argv[2:] or [None])[0])
with tl.device("/job:worker/task:0"):
    x = tl.ones([1000])
served = tl.distribute.service.distribute("distributed_epoch", cluster)
elements = iter(tl.data.Dataset.range(9).repeat().apply(served))
print(int(next(elements)), cluster.credentials.folder, flush=True)
sys.stdin.read()
"""


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_local_cluster_keeps_to_loopback_grows_and_leaves_nothing(tmp_path, monkeypatch):
    log = tmp_path / "addresses"
    (tmp_path / "sitecustomize.py").write_text(LOOPBACK_ONLY.format(log=str(log)))
    monkeypatch.syspath_prepend(tmp_path)
    # The client does not import from its working folder, so neither do the workers.
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "numpy.py").write_text("raise SystemExit('imported from the working folder')")
    monkeypatch.setattr(sys, "path", [os.path.abspath(entry) for entry in sys.path])
    monkeypatch.chdir(tmp_path / "work")
    children, threads = set(psutil.Process().children()), set(threading.enumerate())
    with tl.EagerContext():
        with tl.distribute.connect(workers={"ps": 1}) as cluster:
            with tl.device("/job:ps"):
                v = tl.Variable(1)
            with tl.device(cluster.start_worker()):
                assert int(v + 1) == 2
            assert repr(cluster).endswith("1 ps, 1 worker>")
            assert len(set(psutil.Process().children()) - children) == 3
            served = tl.data.Dataset.range(9).apply(
                tl.distribute.service.distribute("distributed_epoch", cluster)
            )
            unfinished = iter(served)
            assert int(next(unfinished)) == 0
        assert len(tl.config.list_logical_devices("CPU")) == 1
    assert set(psutil.Process().children()) == children
    assert set(threading.enumerate()) <= threads
    assert not cluster.credentials.folder.exists()
    assert "127.0.0.1" in set(log.read_text().split()) <= {"127.0.0.1", "::1"}
    with pytest.raises(tl.errors.FailedPreconditionError, match="connection was closed"):
        v.numpy()
    for elements in (unfinished, served):
        with pytest.raises(tl.errors.FailedPreconditionError, match="the cluster is closed"):
            list(elements)


@pytest.mark.parametrize("killed", [False, True], ids=["exits", "is killed"])
def test_a_cluster_ends_with_its_client(spawn, wait_until, killed):
    client = spawn("-c", CLIENT, stdin=subprocess.PIPE, stderr=subprocess.PIPE)
    first, keys = client.stdout.readline().split()
    processes = psutil.Process(client.pid).children()
    assert (first, len(processes)) == ("0", 2)
    if killed:
        client.kill()
    complaints = client.communicate(timeout=120)[1]
    wait_until(lambda: not any(map(alive, processes)))
    assert not Path(keys).exists()
    assert killed or (client.returncode, complaints) == (0, "")


def test_a_killed_client_leaves_nothing_on_a_cluster_that_it_joined(cluster, spawn, sessions, wait_until):
    before = sessions()
    client = spawn("-c", CLIENT, cluster.address, cluster.credentials.folder, stdin=subprocess.PIPE)
    client.stdout.readline()
    assert len(sessions() - before) == 4
    client.kill()
    wait_until(lambda: sessions() <= before)


def test_a_worker_started_by_hand_joins_and_leaves(cluster, spawn, wait_until):
    options = ["--credentials", cluster.credentials.folder]
    process = spawn("-m", "tensorlet.distribute", "worker", cluster.address, *options)
    address = process.stdout.readline().strip()
    cluster.refresh()
    assert cluster.server_def["worker"][2] == address
    with tl.device("/job:worker/task:2"):
        assert int(tl.add(1, 2)) == 3
    process.send_signal(signal.SIGTERM)
    assert process.wait(120) == 0
    wait_until(lambda: address not in cluster._tasks.channel.list_workers(cluster.address))
    cluster.refresh()
    assert len(cluster.devices()) == 2


def test_a_cluster_of_dasks_own_making_can_be_joined(spawn):
    code = """
import sys, distributed
options = dict(host="127.0.0.1", dashboard_address="127.0.0.1:0", worker_dashboard_address="127.0.0.1:0")
with distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp://", **options) as cluster:
    print(cluster.scheduler_address, flush=True)
    sys.stdin.read()
"""
    address = spawn("-c", code, stdin=subprocess.PIPE).stdout.readline()
    with tl.EagerContext(), tl.distribute.connect(address) as cluster:
        with tl.device("/job:worker/task:0/device:CPU:0"):
            assert int(tl.add(1, 2)) == 3
        served = tl.data.Dataset.range(4).apply(
            tl.distribute.service.distribute("distributed_epoch", address)
        )
        assert list(map(int, served)) == [0, 1, 2, 3]
        with pytest.raises(tl.errors.FailedPreconditionError, match=r"connect\(\) started"):
            cluster.start_worker()


def test_wrong_requests_are_explained(cluster):
    with pytest.raises(tl.errors.FailedPreconditionError, match="has a cluster already"):
        tl.distribute.connect()
    with tl.EagerContext() as context:
        with pytest.raises(tl.errors.InvalidArgumentError, match="number of workers, not -1"):
            tl.distribute.connect(workers=-1)
        with pytest.raises(
            tl.errors.InvalidArgumentError, match="is a worker, and not a cluster's scheduler"
        ):
            tl.distribute.connect(cluster.server_def["worker"][0], credentials=cluster.credentials)
        with pytest.raises(tl.errors.FailedPreconditionError, match="set_server_def"):
            context.update_server_def(cluster.server_def)


def test_the_manuals_examples_hold(tmp_path, monkeypatch):
    page = Path(__file__).parents[2] / "docs" / "tensorlet" / "distributed.md"
    monkeypatch.chdir(tmp_path)
    with tl.EagerContext():
        result = doctest.testfile(str(page), False, globs={"tl": tl, "np": np}, encoding="utf-8")
    assert result.attempted
    assert not result.failed
