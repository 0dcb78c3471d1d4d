"""Server definitions: which Dask worker is each task of each job."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from tensorlet import errors
from tensorlet.core.device_base import DeviceSpec

_ADDRESS = re.compile(r"(?:(tls|tcp)://)?(\[[0-9a-f:.]+\]|[\w.-]+):(\d{1,5})/?", re.ASCII)
_EXAMPLE = "{'worker': ['tls://host:9000', 'tls://host:9001']}"


def parse_address(address: Any, secure: bool) -> str:
    """Return an address in Dask's form. Without a scheme it uses TLS exactly if there are credentials."""
    match = _ADDRESS.fullmatch(address.strip().lower()) if isinstance(address, str) else None
    if match is None or not 0 < int(match[3]) < 65536:
        raise errors.InvalidArgumentError(f"{address!r} is not an address like 'tls://host:9000'")
    if match[1] == "tcp" and secure:
        raise errors.InvalidArgumentError(
            f"{address} is not encrypted, so it cannot be used with credentials"
        )
    if match[1] == "tls" and not secure:
        raise errors.UnauthenticatedError(f"{address} needs a tenant's certificate: pass `credentials`")
    return f"{'tls' if secure else 'tcp'}://{match[2]}:{int(match[3])}"


def task_device(job: Any, task: Any) -> str:
    """Return the full name of a task's CPU."""
    if not isinstance(job, str) or not re.fullmatch(r"[a-zA-Z]\w*", job, re.ASCII) or job == "localhost":
        raise errors.InvalidArgumentError(
            f"{job!r} cannot name a job: use a letter and then letters, digits or _, but not 'localhost'"
        )
    # JSON turns an object's keys into text.
    index = int(task) if isinstance(task, str) and task.isdecimal() else task
    if type(index) is not int or index < 0:
        raise errors.InvalidArgumentError(f"job {job!r}: a task's index must be 0 or more, not {task!r}")
    return DeviceSpec(job, 0, index, "CPU", 0).to_string()


def parse(server_def: Any, secure: bool) -> dict[str, str]:
    """Return each task's address by its device's name.

    >>> parse({"ps": {3: "host:9000"}}, secure=True)
    {'/job:ps/replica:0/task:3/device:CPU:0': 'tls://host:9000'}
    """
    if not isinstance(server_def, Mapping):
        raise errors.InvalidArgumentError(f"a server definition is like {_EXAMPLE}, not {server_def!r}")
    names: dict[str, str] = {}
    addresses: dict[str, str] = {}
    for job, tasks in server_def.items():
        if not isinstance(tasks, Mapping | list | tuple) or not tasks:
            raise errors.InvalidArgumentError(
                f"job {job!r} needs a list of addresses, or a dictionary of them by task, not {tasks!r}"
            )
        for task, given in tasks.items() if isinstance(tasks, Mapping) else enumerate(tasks):
            name = task_device(job, task)
            try:
                address = parse_address(given, secure)
            except errors.OpError as error:
                raise type(error)(f"task {task} of job {job!r}: {error}") from None
            if name in addresses:
                raise errors.InvalidArgumentError(f"task {task} of job {job!r} is given twice")
            if names.setdefault(address, name) != name:
                raise errors.InvalidArgumentError(f"{address} is given for both {names[address]} and {name}")
            addresses[name] = address
    return addresses


def from_workers(names: Mapping[str, Any]) -> dict[str, dict[int, str]]:
    """Define a cluster from its workers' names, by address. One that is named `JOB:TASK` is that task.

    >>> from_workers({"b:1": "ps:0", "c:1": 7, "a:1": "worker:0"})
    {'ps': {0: 'b:1'}, 'worker': {0: 'a:1', 1: 'c:1'}}
    """
    jobs: dict[str, dict[int, str]] = {}
    others = []
    for address, name in names.items():
        match = re.fullmatch(r"(?!localhost:)([a-zA-Z]\w*):(0|[1-9]\d*)", str(name), re.ASCII)
        if match and int(match[2]) not in jobs.get(match[1], ()):
            jobs.setdefault(match[1], {})[int(match[2])] = address
        else:
            others.append(address)
    for address in others:
        tasks = jobs.setdefault("worker", {})
        tasks[max(tasks, default=-1) + 1] = address
    return {job: dict(sorted(jobs[job].items())) for job in sorted(jobs)}
