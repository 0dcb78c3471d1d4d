"""The data service."""

import itertools
import os
import pickle
import random
import socket
import threading
import time

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import tensorlet as tl
from tensorlet.datasets.pipeline import Pipeline
from tensorlet.datasets.transforms import Repeat
from tensorlet.distribute import dataset_splitting, service
from tensorlet.distribute.dataset_streams import SerializedDataset, Stream

Dataset = tl.data.Dataset
SHARED, WHOLE = "distributed_epoch", "parallel_epochs"


def plain(dataset):
    def listed(x):
        return x.to_list() if isinstance(x, tl.RaggedTensor) else np.asarray(x).tolist()

    return [tl.nest.map_structure(listed, element) for element in dataset]


def with_pid(x):
    time.sleep(0.002)
    return x, os.getpid()


def numbers(count):
    return Dataset.from_generator(lambda: range(count), output_signature=tl.TensorSpec([], tl.int64))


STAGES = [
    lambda d: d.map(lambda x: x + 1),
    lambda d: d.map(lambda x: x * 3, num_parallel_calls=2),
    lambda d: d.filter(lambda x: x % 3 > 0),
    lambda d: d.shuffle(5, seed=1),
    lambda d: d.repeat(2),
    lambda d: d.repeat().take(17),
    lambda d: d.skip(3),
    lambda d: d.shard(2, 1),
    lambda d: d.prefetch(2),
    lambda d: d.batch(3).map(tl.reduce_sum),
    lambda d: d.batch(2, drop_remainder=True).map(tl.reduce_max),
    lambda d: Dataset.zip(d, Dataset.range(50).shuffle(9, seed=2)).map(lambda a, b: a * 100 + b),
]


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(
    st.sampled_from([Dataset.range, numbers]),
    st.integers(0, 25),
    st.lists(st.sampled_from(STAGES), max_size=5),
    st.randoms(),
)
def test_stretches_from_any_worker_in_any_order_make_up_the_pipeline(source, count, stages, chance):
    dataset = source(count)
    for stage in stages:
        dataset = stage(dataset)
    recipe = SerializedDataset.of(dataset)

    class FromStretches(Pipeline):
        def _elements(self):
            workers = [Stream(recipe, 0, shared=True) for _ in range(2)]
            start, checksum = 0, 0
            while True:
                size, stream = chance.randint(1, 6), chance.choice(workers)
                if chance.random() < 0.2:
                    stream.read(start + size, 2)
                chunk = stream.read(start, size)
                assert (chunk.fault, chunk.checksums[0]) == (None, checksum)
                yield from pickle.loads(chunk.elements)
                if chunk.last:
                    return
                start, checksum = start + size, chunk.checksums[1]

    tail = pickle.loads(recipe.tail)
    # A repeat on the consumer starts new epochs, whose shuffles are not those of a local second pass.
    assume(not any(isinstance(stage, Repeat) for stage in tail))
    assert plain(Dataset(dataset_splitting.rejoin(FromStretches(), tail))) == plain(dataset)


def test_a_worker_that_ran_off_the_end_can_take_over_an_earlier_stretch():
    stream = Stream(SerializedDataset.of(numbers(1).batch(2, drop_remainder=True)), 0, shared=True)
    assert stream.read(4, 2).last
    assert stream.read(0, 4).checksums[0] == 0


@pytest.mark.parametrize(
    "build",
    [
        lambda: Dataset.range(0),
        lambda: Dataset.range(500).shuffle(100, seed=1).map(lambda x: {"x": x, "name": "n"}).batch(7),
        lambda: numbers(300).map(lambda x: x * 2).filter(lambda x: x % 3 == 0).batch(8).take(9),
        lambda: Dataset.range(30).map(tl.range).ragged_batch(4),
        lambda: Dataset.from_tensor_slices((np.eye(9), list("abcdefghi"))).repeat(3).prefetch(2),
    ],
)
def test_a_shared_epoch_gives_what_the_pipeline_gives_here(cluster, build):
    served = build().apply(service.distribute(SHARED, cluster))
    assert plain(served) == plain(build())
    assert served.element_spec == build().element_spec
    assert served.cardinality() == build().cardinality()


def test_a_served_dataset_can_be_served_again(cluster):
    served = service.distribute(SHARED, cluster)
    assert plain(Dataset.range(4).apply(served).map(lambda x: x + 1).apply(served)) == [1, 2, 3, 4]


def test_the_workers_divide_the_work_and_do_none_twice(cluster, tmp_path):
    def noted(x):
        with open(tmp_path / str(os.getpid()), "a") as log:
            print(int(x), file=log)
        # Neither worker can finish alone, however late the other starts.
        while len(os.listdir(tmp_path)) < 2:
            time.sleep(0.01)
        return x

    pipeline = Dataset.range(400).filter(lambda x: x % 2 == 0).shuffle(50).map(noted).batch(5)
    assert len(plain(pipeline.apply(service.distribute(SHARED, cluster)))) == 40
    logs = [log.read_text().split() for log in tmp_path.iterdir()]
    assert len(logs) == 2
    assert sorted(map(int, itertools.chain(*logs))) == list(range(0, 400, 2))


def test_each_epoch_is_shuffled_anew(cluster):
    served = Dataset.range(50).shuffle(50).apply(service.distribute(SHARED, cluster))
    first, second = plain(served), plain(served)
    assert first != second
    assert sorted(first) == sorted(second) == list(range(50))


@pytest.mark.parametrize("target", ["AUTO", "ANY", "local"])
def test_every_worker_can_produce_the_whole_dataset(cluster, worker, target):
    served = Dataset.range(40).map(with_pid).apply(service.distribute(WHOLE, cluster, target_workers=target))
    assert sorted(plain(served)) == sorted((x, worker(task).pid) for x in range(40) for task in (0, 1))


def test_another_client_reads_a_registered_dataset_by_its_id(cluster):
    dataset = Dataset.range(5).map(lambda x: x * x)
    name = service.register_dataset(cluster, dataset)
    assert service.register_dataset(cluster, dataset, dataset_id="squares") == "squares"
    for dataset_id in (name, "squares"):
        read = service.from_dataset_id(SHARED, cluster.address, dataset_id, credentials=cluster.credentials)
        assert plain(read) == [0, 1, 4, 9, 16]
    assert len(plain(service.from_dataset_id(WHOLE, cluster, name, tl.TensorSpec(None, tl.int64)))) == 10
    for spec in (tl.TensorSpec([], tl.int32), tl.TensorSpec([2], tl.int64), {"x": dataset.element_spec}):
        with pytest.raises(tl.errors.InvalidArgumentError, match="element_spec does not fit"):
            plain(service.from_dataset_id(SHARED, cluster, name, spec))
    with pytest.raises(tl.errors.AlreadyExistsError, match="squares"):
        service.register_dataset(cluster, Dataset.range(6), dataset_id="squares")
    with pytest.raises(tl.errors.NotFoundError, match="no dataset is registered as 'cubes'"):
        tl.data.experimental.service.from_dataset_id(SHARED, cluster, "cubes")


@pytest.mark.parametrize("mode", [SHARED, WHOLE])
def test_the_workers_stay_within_the_buffer_and_stop_with_the_iterator(
    cluster, mode, tmp_path, wait_until, sessions
):
    log = tmp_path / "made"

    def noted(x):
        with open(log, "a") as file:
            file.write("x")
        return x

    before, threads = sessions(), set(threading.enumerate())
    endless = Dataset.range(10).repeat().map(noted)
    iterator = iter(endless.apply(service.distribute(mode, cluster, max_outstanding_requests=12)))
    for _ in range(100):
        next(iterator)
    assert len(sessions() - before) == 2
    # The stretch in hand still counts against the buffer, and a stretch is at most 3 long.
    wait_until(lambda: log.stat().st_size > 104)
    time.sleep(0.3)
    assert log.stat().st_size <= 112
    del iterator
    assert not [thread for thread in set(threading.enumerate()) - threads if "tensorlet" in thread.name]
    wait_until(lambda: sessions() <= before)


def test_each_element_arrives_once_when_a_worker_dies_in_the_epoch(
    cluster, worker, kill, tmp_path, wait_until
):
    doomed, holding, calls = worker(1).pid, tmp_path / "holding", []

    def work(x):
        # The doomed worker delivers a little, and then dies with a stretch half done.
        mine = os.getpid() == doomed
        calls.append(x)
        if mine and len(calls) > 6:
            holding.touch()
            time.sleep(120)
        time.sleep(0 if holding.exists() or mine else 0.05)
        return x, os.getpid()

    killer = threading.Thread(target=lambda: (wait_until(holding.exists), kill(1)))
    killer.start()
    found = plain(numbers(3000).map(work).batch(4).apply(service.distribute(SHARED, cluster)))
    killer.join()
    assert [x for batch, _ in found for x in batch] == list(range(3000))
    assert {pids[0] for _, pids in found} == {doomed, worker(0).pid}


def test_a_lost_copy_is_an_error_and_so_is_losing_every_worker(cluster, shared_cluster, kill):
    endless = Dataset.range(10).repeat()
    whole, shared = (iter(endless.apply(service.distribute(mode, cluster))) for mode in (WHOLE, SHARED))
    assert [int(next(whole)), int(next(shared))] == [0, 0]
    kill(0)
    with pytest.raises(tl.errors.UnavailableError, match="is unavailable"):
        list(whole)
    assert [int(x) for x in itertools.islice(shared, 999)] == [x % 10 for x in range(1, 1000)]
    kill(1)
    with pytest.raises(tl.errors.UnavailableError, match="no worker is left"):
        list(shared)


@pytest.mark.parametrize("error", [FileNotFoundError, SystemExit])
def test_a_pipelines_error_comes_in_its_place(cluster, error):
    def fussy(x):
        if x == 77:
            raise error("77.png")
        return x

    found = []
    with pytest.raises(error, match=r"77\.png"):
        found.extend(map(int, Dataset.range(200).map(fussy).apply(service.distribute(SHARED, cluster))))
    assert found == list(range(77))


def test_a_generator_that_differs_between_workers_is_refused(cluster):
    unseeded = Dataset.from_generator(
        lambda: iter(random.SystemRandom().random, None), output_signature=tl.TensorSpec([], tl.float64)
    )
    with pytest.raises(tl.errors.FailedPreconditionError, match="different elements"):
        list(unseeded.apply(service.distribute(SHARED, cluster)))


def test_local_reads_only_this_machines_workers(cluster, worker, on_workers):
    def rename(task, name):
        pid = worker(task).pid

        def change(_):
            if os.getpid() == pid:
                socket.gethostname = lambda: name

        on_workers(change)

    def pids(target):
        served = (
            Dataset.range(3).map(with_pid).apply(service.distribute(WHOLE, cluster, target_workers=target))
        )
        return {pid for _, pid in plain(served)}

    try:
        rename(0, "elsewhere")
        assert pids("LOCAL") == {worker(1).pid}
        assert pids("ANY") == pids("AUTO") == {worker(0).pid, worker(1).pid}
        rename(1, "elsewhere")
        with pytest.raises(tl.errors.InvalidArgumentError, match="LOCAL, but none of the 2 workers"):
            pids("LOCAL")
    finally:
        for task in (0, 1):
            rename(task, os.uname().nodename)


def test_bad_settings_are_explained(cluster):
    with pytest.raises(ValueError, match="processing_mode must be"):
        service.distribute("epoch", cluster)
    with pytest.raises(ValueError, match="AUTO, ANY or LOCAL"):
        service.distribute(SHARED, cluster, target_workers="NEAR")
    with pytest.raises(ValueError, match="1 or more"):
        service.distribute(SHARED, cluster, max_outstanding_requests=0)
    lock = threading.Lock()
    with pytest.raises(tl.errors.InvalidArgumentError, match=r"cannot send the dataset.*lock"):
        service.register_dataset(cluster, Dataset.range(2).filter(lambda x: lock.locked()))
