"""The data service, which runs input pipelines on a cluster's workers."""

from __future__ import annotations

import hashlib
import operator
from collections.abc import Callable
from enum import Enum
from typing import Any

from tensorlet import errors
from tensorlet.datasets.dataset import Dataset
from tensorlet.datasets.pipeline import AUTOTUNE
from tensorlet.distribute.channel import DEFAULT_TIMEOUT
from tensorlet.distribute.cluster import Cluster
from tensorlet.distribute.dataset_streams import SerializedDataset
from tensorlet.distribute.server_def import parse_address
from tensorlet.distribute.service.datasets import ReadOptions, Service, ServiceDataset
from tensorlet.distribute.tenants import Credentials, Folder

__all__ = ["ShardingPolicy", "distribute", "from_dataset_id", "register_dataset"]

# Where the scheduler keeps datasets. The number is the version of their format.
_REGISTRY = "tensorlet-datasets-2"


class ShardingPolicy(Enum):
    """With `OFF` every worker produces the whole dataset, and with `DYNAMIC` they share one epoch.

    >>> tl.distribute.service.ShardingPolicy("distributed_epoch").name
    'DYNAMIC'
    """

    OFF = "parallel_epochs"
    DYNAMIC = "distributed_epoch"


def _service(service: Cluster | str, credentials: Folder | None) -> Service:
    given = None if credentials is None else Credentials(credentials)
    if not isinstance(service, Cluster):
        return Service(parse_address(service, secure=given is not None), given, DEFAULT_TIMEOUT)
    service._check_open()
    return Service(service.address, given or service.credentials, service._timeout, service)


def _reading(mode: Any, service: Service, target_workers: Any, buffer: Any) -> ReadOptions:
    modes = {name: policy for policy in ShardingPolicy for name in (policy.value, policy.name.lower())}
    policy = modes.get(mode.lower()) if isinstance(mode, str) else mode
    if not isinstance(policy, ShardingPolicy):
        raise ValueError(f"processing_mode must be 'parallel_epochs' or 'distributed_epoch', not {mode!r}")
    if not isinstance(target_workers, str) or target_workers.upper() not in ("AUTO", "ANY", "LOCAL"):
        raise ValueError(f"target_workers must be AUTO, ANY or LOCAL, not {target_workers!r}")
    size = AUTOTUNE if buffer is None else operator.index(buffer)
    if size < 1 and size != AUTOTUNE:
        raise ValueError(f"max_outstanding_requests must be 1 or more, not {size}")
    shared, local = policy is ShardingPolicy.DYNAMIC, target_workers.upper() == "LOCAL"
    return ReadOptions(service, shared, local, None if size == AUTOTUNE else size)


def _key(dataset_id: Any) -> list[str]:
    if not isinstance(dataset_id, str) or not dataset_id:
        raise errors.InvalidArgumentError(
            f"a dataset's id is a string with something in it, not {dataset_id!r}"
        )
    return [_REGISTRY, dataset_id]


def register_dataset(
    service: Cluster | str,
    dataset: Dataset,
    *,
    dataset_id: str | None = None,
    credentials: Folder | None = None,
) -> str:
    """Keep a dataset on a cluster, for any of its clients to read, and return its id.

    The scheduler keeps it for as long as it runs, under `dataset_id` or else a hash.
    """
    serialized, place = SerializedDataset.of(dataset), _service(service, credentials)
    key = _key(
        hashlib.sha256(serialized.head + serialized.tail).hexdigest()[:32]
        if dataset_id is None
        else dataset_id
    )
    with place.open() as channel:
        kept = channel.ask_scheduler(place.address, "get_metadata", keys=key, default=None)
        if kept is None:
            channel.ask_scheduler(place.address, "set_metadata", keys=key, value=tuple(serialized))
        elif SerializedDataset(*kept) != serialized:
            raise errors.AlreadyExistsError(f"another dataset is registered as {key[1]!r}; choose a new id")
    return key[1]


def from_dataset_id(
    processing_mode: ShardingPolicy | str,
    service: Cluster | str,
    dataset_id: str,
    element_spec: Any = None,
    *,
    max_outstanding_requests: int | None = None,
    target_workers: str = "AUTO",
    credentials: Folder | None = None,
) -> Dataset:
    """Return a dataset that reads a registered one from the workers."""
    place, key = _service(service, credentials), _key(dataset_id)
    reading = _reading(processing_mode, place, target_workers, max_outstanding_requests)
    with place.open() as channel:
        kept = channel.ask_scheduler(place.address, "get_metadata", keys=key, default=None)
    if kept is None:
        raise errors.NotFoundError(
            f"no dataset is registered as {dataset_id!r} at {place.address}; use the id from register_dataset"
        )
    return Dataset(ServiceDataset(SerializedDataset(*kept), reading, element_spec))


def distribute(
    processing_mode: ShardingPolicy | str,
    service: Cluster | str,
    *,
    max_outstanding_requests: int | None = None,
    target_workers: str = "AUTO",
    credentials: Folder | None = None,
) -> Callable[[Dataset], Dataset]:
    """Return the transformation, for `Dataset.apply`, that moves a pipeline to the workers.

    Each iterator is a new epoch, on the workers that are alive when it starts. In a shared epoch, maps,
    batches and filters are divided among the workers. After a filter, the consumer runs everything from the
    first stage that is not a map, a filter or a prefetch. Every worker runs a filter in full if it is inside
    a `zip`, or if no map precedes it and the consumer would otherwise be left with one.
    """
    place = _service(service, credentials)
    reading = _reading(processing_mode, place, target_workers, max_outstanding_requests)
    return lambda dataset: Dataset(ServiceDataset(SerializedDataset.of(dataset), reading, None))
