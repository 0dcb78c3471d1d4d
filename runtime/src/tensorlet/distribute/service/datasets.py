"""The datasets whose elements come from a cluster's workers."""

from __future__ import annotations

import pickle
from dataclasses import dataclass
from typing import Any

from tensorlet import errors
from tensorlet.datasets import sources, structure
from tensorlet.datasets.pipeline import INFINITE_CARDINALITY, UNKNOWN_CARDINALITY, Elements, Pipeline
from tensorlet.distribute import dataset_splitting
from tensorlet.distribute.channel import Channel
from tensorlet.distribute.cluster import Cluster
from tensorlet.distribute.dataset_streams import SerializedDataset
from tensorlet.distribute.service.epochs import Epoch
from tensorlet.distribute.tenants import Credentials
from tensorlet.distribute.worker_connection import WorkerConnection, open_reachable
from tensorlet.distribute.worker_session import worker_info

_BUFFER_PER_WORKER = 64


@dataclass(frozen=True)
class Service:
    address: str
    credentials: Credentials | None
    timeout: float
    cluster: Cluster | None = None

    def open(self) -> Channel:
        """Open a channel. It is closed when the cluster closes, if not before."""
        if self.cluster:
            self.cluster._check_open()
        channel = Channel(self.credentials, self.timeout)
        if self.cluster:
            self.cluster._channels.add(channel)
        return channel

    def __reduce__(self) -> tuple[Any, ...]:
        return Service, (self.address, self.credentials, self.timeout)


@dataclass(frozen=True)
class ReadOptions:
    """A consumer's options for reading from the data service."""

    service: Service
    shared: bool
    local_only: bool
    buffer: int | None


class _FromWorkers(Pipeline):
    """The workers' output: the first part of a sharded pipeline, or all of an unsharded one."""

    def __init__(self, serialized: SerializedDataset, reading: ReadOptions) -> None:
        self._serialized, self._reading, self._passes = serialized, reading, 0

    def _elements(self) -> Elements:
        number, reading = self._passes, self._reading
        self._passes += 1
        with reading.service.open() as channel:
            links = _chosen(channel, reading)
            buffer = reading.buffer or _BUFFER_PER_WORKER * len(links)
            epoch = Epoch(links, self._serialized, number, reading.shared, buffer)
            channel.on_close = epoch.close
            yield from epoch.elements()

    def _describe(self) -> Any:
        return pickle.loads(self._serialized.head).element_spec


def _chosen(channel: Channel, reading: ReadOptions) -> list[WorkerConnection]:
    """Connect to the workers to read from, and skip those that are dead."""
    scheduler = reading.service.address
    links = [
        WorkerConnection(channel, "/job:data", at, channel.timeout)
        for at in sorted(channel.list_workers(scheduler))
    ]
    answers = channel.wait(open_reachable(channel, scheduler, links))
    why = next((f" ({link.lost})" for link in links if link not in answers), "")
    here, chosen = worker_info(), []
    for link, answer in answers.items():
        if reading.local_only and answer.machine != here.machine:
            link.close(errors.CancelledError("the worker is on another machine"))
        elif answer.python != here.python:
            raise errors.FailedPreconditionError(
                f"the worker at {link.peer.address} has Python {answer.python}, "
                f"and cannot run a pipeline from Python {here.python}"
            )
        else:
            chosen.append(link)
    if not chosen and reading.local_only:
        raise errors.InvalidArgumentError(
            f"target_workers is LOCAL, but none of the {len(links)} workers of {scheduler} "
            f"is running on this machine, {here.machine}{why}. Start one here, or use ANY"
        )
    if not chosen:
        raise errors.UnavailableError(f"the cluster at {scheduler} has no live worker{why}")
    return chosen


def _check_spec(given: Any, element: Any) -> None:
    try:
        structure.each(sources._conform, given, element)
    except (TypeError, ValueError) as error:
        raise errors.InvalidArgumentError(f"element_spec does not fit the dataset: {error}") from None


class ServiceDataset(Pipeline):
    def __init__(self, serialized: SerializedDataset, reading: ReadOptions, element_spec: Any) -> None:
        self._serialized, self._shared, self._given_spec = serialized, reading.shared, element_spec
        remote = _FromWorkers(serialized, reading)
        self._pipeline = (
            dataset_splitting.rejoin(remote, pickle.loads(serialized.tail)) if reading.shared else remote
        )

    def _elements(self) -> Elements:
        with self._pipeline._stream() as elements:
            for element in elements:
                if self._given_spec is not None:
                    _check_spec(self._given_spec, element)
                yield element

    def _describe(self) -> Any:
        return self._serialized.whole().element_spec if self._given_spec is None else self._given_spec

    def _length(self) -> int:
        certain = self._shared or self._serialized.length in (0, INFINITE_CARDINALITY)
        return self._serialized.length if certain else UNKNOWN_CARDINALITY
