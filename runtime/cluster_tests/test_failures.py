"""Workers that die or freeze, and callers that give up."""

import asyncio
import os
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import tensorlet as tl
from tensorlet.distribute.channel import with_timeout


@tl.function
def spin(n):
    """Never ends, unless `n` is 0."""
    return tl.while_loop(lambda i: i > 0, lambda i: i, [n])[0]


@pytest.fixture
def when(wait_until):
    """Do something on another thread once a condition holds."""
    with ThreadPoolExecutor() as pool:
        done = []
        yield lambda condition, action: done.append(pool.submit(lambda: (wait_until(condition), action())))
    for future in done:
        future.result()


def started(variable):
    return lambda: int(variable) > 0


def test_a_worker_killed_in_a_function_is_unavailable_until_it_is_replaced(
    cluster, shared_cluster, kill, when, monkeypatch
):
    first, second = cluster.devices()
    with tl.device(first):
        survivor = tl.Variable(5)
    with tl.device(second):
        entered = tl.Variable(0)
    listed = cluster._tasks.channel.list_workers(cluster.address)
    when(started(entered), lambda: kill(1))
    with pytest.raises(tl.errors.UnavailableError, match=r"task:1/device:CPU:0 at tls://.* is unavailable"):
        tl.function(lambda: spin(entered.assign(1).read_value()))()
    with pytest.raises(tl.errors.UnavailableError, match="task:1"):
        entered.numpy()
    tl.eager_context().reset_containers(["other"])
    with monkeypatch.context() as patch:
        # The scheduler has not yet noticed the death when it is first asked.
        patch.setattr(cluster._tasks.channel, "list_workers", lambda _: listed)
        with pytest.warns(UserWarning, match="task:1.* has left the cluster"):
            cluster.refresh()
    assert cluster.devices() == [first]
    shared_cluster.start_worker(task=1)
    cluster.refresh()
    with tl.device(second):
        assert int(survivor + 1) == 6


def test_a_worker_killed_in_a_collective_frees_the_other(
    cluster, shared_cluster, kill, when, busy, wait_until
):
    device = tl.distribute.ParallelDevice(cluster.devices())
    step = tl.function(lambda n: tl.distribute.all_reduce(spin(n) + 1))
    assert int(step(device.pack([0, 0]))) == 2
    n = device.pack([0, 1])
    # The first component stays in the collective, waiting for the second, which spins.
    when(lambda: busy() == [1, 1], lambda: kill(1))
    with pytest.raises(tl.errors.UnavailableError, match="task:1"):
        step(n)
    shared_cluster.start_worker(task=1)
    cluster.refresh()
    wait_until(lambda: busy() == [0, 0])
    with pytest.raises(tl.errors.FailedPreconditionError, match=r"aborted.*unavailable"):
        step(device.pack([0, 0]))
    tl.eager_context().reset_collectives()
    assert int(step(device.pack([0, 0]))) == 2


def test_a_frozen_worker_is_unavailable_after_the_timeout(cluster, worker, monkeypatch, wait_until):
    first, second = cluster.devices()
    tl.eager_context().set_server_def(cluster.server_def, cluster.credentials, timeout=150)
    with tl.device(second):
        x = tl.ones([2])
    link, process, frozen = x._link, worker(1), threading.Event()
    assert link.timeout == 150

    def freeze_before_a_heartbeat():
        # Only the frozen worker gets a short timeout, so no live one has to race it.
        process.suspend()
        wait_until(lambda: process.status() == psutil.STATUS_STOPPED)
        link.timeout = 0.2
        frozen.set()
        return []

    try:
        monkeypatch.setattr(link, "_collect", freeze_before_a_heartbeat)
        wait_until(frozen.is_set)
        # The first task is itself waiting for the frozen one.
        with (
            tl.device(first),
            pytest.raises(tl.errors.UnavailableError, match=r"task:1.*no answer for 0\.2 s"),
        ):
            x + 1
        with pytest.raises(tl.errors.UnavailableError, match="no answer"):
            x.numpy()
        with monkeypatch.context() as patch:
            patch.setattr(
                "tensorlet.distribute.tasks.WorkerConnection", lambda *given: type(link)(*given[:-1], 0.2)
            )
            with pytest.warns(UserWarning, match="task:1.* no answer.*left out"):
                cluster.refresh()
        assert cluster.devices() == [first]
    finally:
        link.close(tl.errors.CancelledError("the test is over"))
        process.resume()
    cluster.refresh()
    with tl.device(second):
        assert int(tl.add(1, 1)) == 2


def test_a_function_may_run_for_longer_than_the_timeout(cluster, when, monkeypatch, wait_until):
    with tl.device(cluster.devices()[0]):
        entered, go_on = tl.Variable(0), tl.Variable(True)
    link, beats = entered.handle._link, []

    async def patient_with_heartbeats(call, timeout):
        if asyncio.current_task() is not link._heart:
            return await with_timeout(call, timeout)
        beats.append(timeout)
        return await call

    def finish_after_five_timeouts():
        beats.clear()
        try:
            wait_until(lambda: len(beats) > 6)
        finally:
            go_on.assign(False)

    # The heartbeats may be late, on a busy machine. Any other wait would be held to the timeout.
    monkeypatch.setattr("tensorlet.distribute.worker_connection.with_timeout", patient_with_heartbeats)
    link.timeout = 0.05
    when(started(entered), finish_after_five_timeouts)

    @tl.function
    def wait():
        return tl.while_loop(lambda i: go_on.read_value(), lambda i: i, [entered.assign(7).read_value()])[0]

    assert int(wait()) == 7
    link.timeout = link._channel.timeout


@pytest.mark.parametrize("listening", [False, True], ids=["refusing", "mute"])
def test_an_address_with_no_worker_is_unavailable(listening):
    with socket.socket() as port, tl.EagerContext() as context:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        with pytest.raises(tl.errors.UnavailableError, match=r"/job:ps/.* is unavailable"):
            context.set_server_def({"ps": [f"127.0.0.1:{port.getsockname()[1]}"]}, timeout=0.3)


def test_ctrl_c_stops_the_work_on_the_worker(cluster, when, busy, wait_until):
    with tl.device(cluster.devices()[0]):
        entered = tl.Variable(0)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    when(started(entered), lambda: os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        tl.function(lambda: spin(entered.assign(1).read_value()))()
    signal.signal(signal.SIGINT, before)
    wait_until(lambda: busy() == [0, 0])
    assert int(entered) == 1


def test_cancelling_stops_every_component(cluster, when, busy, wait_until):
    device = tl.distribute.ParallelDevice(cluster.devices())
    step = tl.function(lambda n: tl.distribute.all_reduce(spin(n)))
    step(device.pack([0, 0]))
    n = device.pack([0, 1])
    when(lambda: busy() == [1, 1], device.cancel)
    with pytest.raises(tl.errors.CancelledError, match="the caller cancelled"):
        step(n)
    wait_until(lambda: busy() == [0, 0])
