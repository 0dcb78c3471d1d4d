"""`connect`, the one call that starts or joins a cluster and makes its workers devices."""

from __future__ import annotations

import atexit
import warnings
import weakref
from collections.abc import Mapping
from contextlib import ExitStack

from tensorlet import errors
from tensorlet.distribute import server_def as definitions
from tensorlet.distribute.channel import DEFAULT_TIMEOUT, Channel
from tensorlet.distribute.processes import Processes
from tensorlet.distribute.tasks import Tasks
from tensorlet.distribute.tenants import Credentials, Folder
from tensorlet.execution.context import eager_context


class Cluster:
    """A cluster that `connect` started or joined. Closing it ends only the processes that it started."""

    def __init__(self, address: str, tasks: Tasks, processes: Processes | None) -> None:
        self.address = address
        self.credentials: Credentials | None = tasks.channel.credentials
        self._tasks, self._processes, self._timeout = tasks, processes, tasks.channel.timeout
        self._server_def: dict[str, dict[int, str]] = {}
        # Those of the data service's iterators.
        self._channels: weakref.WeakSet[Channel] = weakref.WeakSet()
        self._closed = False
        atexit.register(self.close)
        tasks._context._connections.add(self)

    @property
    def server_def(self) -> dict[str, dict[int, str]]:
        """The workers' addresses, by job and task."""
        return {job: dict(tasks) for job, tasks in self._server_def.items()}

    def devices(self, job: str = "worker") -> list[str]:
        """Return the names of a job's devices, in the order of its tasks."""
        if job not in self._server_def:
            raise errors.InvalidArgumentError(f"no job {job!r} among the cluster's: {list(self._server_def)}")
        return [definitions.task_device(job, task) for task in sorted(self._server_def[job])]

    def start_worker(self, job: str = "worker", task: int | None = None) -> str:
        """Add a task to a local cluster, or give one a new process. Return its device's name."""
        if self._processes is None or self._closed:
            raise errors.FailedPreconditionError(
                "only an open cluster that connect() started can start workers"
            )
        task = max(self._server_def.get(job, ()), default=-1) + 1 if task is None else task
        device, name = definitions.task_device(job, task), f"{job}:{int(task)}"
        if name in self._processes.by_name:
            self._processes.end(name)
        self._processes.start_workers([name])
        self.refresh()
        if int(task) not in self._server_def.get(job, ()):
            raise errors.UnavailableError(f"{device} started, but does not answer")
        return device

    def refresh(self) -> None:
        """Update the server definition to the scheduler's workers that answer. No task is renumbered."""
        self._check_open()
        known = {at: f"{job}:{task}" for job, tasks in self._server_def.items() for task, at in tasks.items()}
        names = self._tasks.channel.list_workers(self.address)
        kept = {at: name for at, name in known.items() if at in names}
        listed = definitions.from_workers(kept | dict(sorted(names.items())) | kept)
        lost = {link.peer.address: link.lost for link in self._tasks.update(listed, scheduler=self.address)}
        living = {job: {task: at for task, at in listed[job].items() if at not in lost} for job in listed}
        self._server_def = {job: tasks for job, tasks in living.items() if tasks}
        for error in lost.values():
            warnings.warn(f"{error}; it is left out of the server definition", stacklevel=2)

    def _check_open(self) -> None:
        if self._closed:
            raise errors.FailedPreconditionError("the cluster is closed")

    def close(self) -> None:
        """Release this client's tensors, iterators and devices, and stop a local cluster."""
        self._closed = True
        atexit.unregister(self.close)
        self._tasks._context._connections.discard(self)
        with ExitStack() as closing:
            if self._processes:
                closing.callback(self._processes.close)
            closing.callback(self._tasks.close)
            for channel in self._channels:
                closing.callback(channel.close)

    def __enter__(self) -> Cluster:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        jobs = ", ".join(f"{len(tasks)} {job}" for job, tasks in self._server_def.items())
        return (
            f"<tl.distribute.Cluster at {self.address}: {'closed' if self._closed else jobs or 'no tasks'}>"
        )


def _worker_names(workers: int | Mapping[str, int]) -> list[str]:
    counts = workers if isinstance(workers, Mapping) else {"worker": workers}
    for job, count in counts.items():
        definitions.task_device(job, 0)
        if type(count) is not int or count < 0:
            raise errors.InvalidArgumentError(f"job {job!r} needs a number of workers, not {count!r}")
    return [f"{job}:{task}" for job, count in counts.items() for task in range(count)]


def connect(
    address: str | None = None,
    *,
    workers: int | Mapping[str, int] = 2,
    credentials: Folder | None = None,
    host: str = "127.0.0.1",
    timeout: float = DEFAULT_TIMEOUT,
) -> Cluster:
    """Join the cluster whose scheduler is at `address`, or with None start one on this machine.

    Its workers become this context's server definition. `workers`, a number or one for each job, and `host`
    apply to a new cluster, which is a tenant of its own unless it is given `credentials`. A worker that is
    silent for `timeout` seconds is taken for dead.

    A context has one cluster at a time, and closing the context closes it. A worker that does not answer is
    left out with a warning. A remote tensor is freed within a second of its last handle, or when its client
    disconnects. Ctrl-C stops a remote op at its next collective or pass through a loop. `tl.random.set_seed`
    gives every worker the same numbers, but affects neither other clients nor the data service.
    """
    context, names, processes = eager_context(), _worker_names(workers), None
    context._check_open()
    if context._tasks:
        raise errors.FailedPreconditionError(
            "this context has a cluster already: close that one, or connect in a new tl.EagerContext()"
        )
    with ExitStack() as undo:
        if address is None:
            processes = Processes(credentials, host)
            undo.callback(processes.close)
            credentials = processes.credentials
        else:
            address = definitions.parse_address(address, secure=credentials is not None)
        tasks = Tasks(context, credentials, timeout)
        undo.callback(tasks.close)
        if processes:
            processes.start_workers(names)
        cluster = Cluster(processes.scheduler if processes else str(address), tasks, processes)
        undo.callback(cluster.close)
        cluster.refresh()
        undo.pop_all()
    return cluster
