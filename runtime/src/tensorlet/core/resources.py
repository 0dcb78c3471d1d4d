"""The storage behind variables, and the named containers that hold it."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Sequence
from typing import Any

from tensorlet import dtypes, errors
from tensorlet.core.shapes import TensorSpec

DEFAULT_CONTAINER = "localhost"


class Resource:
    """One variable's value. An assignment replaces the array, so a read never has to copy it."""

    dtype = dtypes.resource
    shape = ()

    def __init__(self, name: str, container: str, spec: TensorSpec) -> None:
        self.name, self.container, self.spec = name, container, spec
        self.value: Any = None
        self.dropped = ""
        # Counts the changes, so that what was computed from the value can tell that it is out of date.
        self.version = 0
        self.lock = threading.RLock()

    def read(self) -> Any:
        value = self.value
        if value is None:
            self.check_alive()
            raise errors.FailedPreconditionError(f"variable {self.name!r} has no value yet")
        return value

    def write(self, value: Any) -> None:
        with self.lock:
            self.check_alive()
            self.value = value
            self.version += 1

    def check_alive(self) -> None:
        if self.dropped:
            raise errors.FailedPreconditionError(f"variable {self.name!r} is gone: {self.dropped}")

    def drop(self, reason: str) -> None:
        with self.lock:
            self.dropped, self.value = self.dropped or reason, None
            self.version += 1


class Containers:
    """Weak references to a context's variables, for resetting containers."""

    def __init__(self) -> None:
        self._resources: weakref.WeakSet[Resource] = weakref.WeakSet()
        self._lock = threading.Lock()

    def add(self, resource: Resource) -> None:
        with self._lock:
            self._resources.add(resource)

    def reset(self, names: Sequence[str] | None, reason: str = "") -> None:
        with self._lock:
            resources = list(self._resources)
        for resource in resources:
            if names is None or resource.container in names:
                resource.drop(reason or f"its container {resource.container!r} was reset")
