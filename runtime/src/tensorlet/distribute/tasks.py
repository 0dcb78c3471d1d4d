"""Keeps a context's remote devices in line with its server definition."""

from __future__ import annotations

import threading
from typing import Any

from tensorlet import errors
from tensorlet.distribute import server_def as definitions
from tensorlet.distribute.channel import Channel, check_timeout
from tensorlet.distribute.remote_device import RemoteDevice
from tensorlet.distribute.tenants import Credentials, Folder
from tensorlet.distribute.worker_connection import WorkerConnection, open_all, open_reachable
from tensorlet.execution.context import EagerContext


class Tasks:
    def __init__(self, context: EagerContext, credentials: Folder | None, timeout: float) -> None:
        self._context, self.channel = context, Channel(credentials, timeout)
        self._devices: dict[str, RemoteDevice] = {}
        self._changing = threading.RLock()

    def update(
        self, server_def: Any, timeout: float | None = None, scheduler: str = ""
    ) -> list[WorkerConnection]:
        """Keep the live tasks whose address is the same, unless there is a new `timeout`.

        Nothing changes unless every other one answers. If they are a `scheduler`'s workers, those that do not
        are left out instead, and their links returned.
        """
        keep, timeout = timeout is None, timeout or self.channel.timeout
        wanted = definitions.parse(server_def, secure=self.channel.credentials is not None)
        with self._changing:
            kept = {
                name
                for name, device in self._devices.items()
                if keep and wanted.get(name) == device.peer.address and _is_reachable(device)
            }
            links = [
                WorkerConnection(self.channel, name, wanted[name], timeout)
                for name in wanted
                if name not in kept
            ]
            try:
                self.channel.wait(
                    open_reachable(self.channel, scheduler, links) if scheduler else open_all(links)
                )
            except BaseException:
                for link in links:
                    link.close(errors.CancelledError("the server definition was not applied"))
                raise
            if self._context._tasks not in (None, self):
                self._context._tasks.close()
            self._context._tasks, self.channel.timeout = self, timeout
            for name in self._devices.keys() - kept:
                self._remove(
                    name,
                    errors.UnavailableError(f"{name} was replaced or removed by a new server definition"),
                )
            for link in links:
                if not (scheduler and link.lost):
                    self._devices[link.peer.name] = device = RemoteDevice(link)
                    self._context.register_device(device)
            return [link for link in links if link.peer.name not in self._devices]

    def _remove(self, name: str, reason: errors.OpError) -> None:
        device = self._devices.pop(name)
        self._context.remove_device(device)
        device.link.close(reason)

    def close(self) -> None:
        for name in list(self._devices):
            self._remove(name, errors.FailedPreconditionError(f"{name} is gone: its connection was closed"))
        if self._context._tasks is self:
            self._context._tasks = None
        self.channel.close()


def _is_reachable(device: RemoteDevice) -> bool:
    try:
        device.memory_info()
    except errors.UnavailableError:
        return False
    return True


def set_server_def(
    context: EagerContext, server_def: Any, credentials: Folder | None, timeout: float
) -> None:
    definitions.parse(server_def, secure=credentials is not None)
    tasks = context._tasks
    if tasks and tasks.channel.credentials == (credentials and Credentials(credentials)):
        tasks.update(server_def, check_timeout(timeout))
        return
    tasks = Tasks(context, credentials, timeout)
    try:
        tasks.update(server_def)
    except BaseException:
        tasks.close()
        raise
