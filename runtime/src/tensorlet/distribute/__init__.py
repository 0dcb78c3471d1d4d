"""Work on several devices and machines. Dask is loaded only when a cluster is used."""

from tensorlet.distribute import service
from tensorlet.distribute.cluster import Cluster, connect
from tensorlet.distribute.collectives import all_gather, all_reduce, broadcast
from tensorlet.distribute.parallel_device import ParallelDevice
from tensorlet.distribute.tenants import Credentials, create_tenant

__all__ = [
    "Cluster",
    "Credentials",
    "ParallelDevice",
    "all_gather",
    "all_reduce",
    "broadcast",
    "connect",
    "create_tenant",
    "service",
]
