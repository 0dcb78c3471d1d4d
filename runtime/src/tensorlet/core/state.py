"""Per-thread state: the current context, graph, device scope, container and tapes."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from tensorlet.core.device_base import Device, DeviceSpec


class State:
    """Contexts, graphs and tapes are built on this module, so their types cannot be named here."""

    __slots__ = ("container", "context", "device", "graph", "run", "tapes")

    # The process's `EagerContext`, for a thread that has entered none.
    default_context: ClassVar[Any]

    def __init__(self) -> None:
        self.context: Any = None
        self.container = ""
        self.graph: Any = None
        self.device: Device | None = None
        self.tapes: tuple[Any, ...] = ()
        # A `distribute.cancellation.CancellableWork`, where another thread or process may cancel the op.
        self.run: Any = None

    @property
    def eager_context(self) -> Any:
        return self.context or self.default_context


class _PerThread(threading.local):
    def __init__(self) -> None:
        # One look-up in a thread-local costs as much as several in a plain object.
        self.state = State()


thread = _PerThread()


@contextmanager
def scoped(**fields: Any) -> Iterator[None]:
    """Set fields of this thread's state for the length of a block."""
    state = thread.state
    before = {name: getattr(state, name) for name in fields}
    for name, value in fields.items():
        setattr(state, name, value)
    try:
        yield
    finally:
        for name, value in before.items():
            setattr(state, name, value)


def executing_eagerly() -> bool:
    """Return whether ops run at once, and are not being traced.

    >>> tl.executing_eagerly()
    True
    """
    return thread.state.graph is None


@contextmanager
def device(device_name: str | DeviceSpec | Device | None) -> Iterator[None]:
    """Run this thread's ops on a device. With None, they follow their inputs again.

    >>> with tl.device("/cpu:0"):
    ...     tl.ones([2]).device
    '/job:localhost/replica:0/task:0/device:CPU:0'
    """
    name: Any = getattr(device_name, "name", device_name)
    name = name.to_string() if isinstance(name, DeviceSpec) else name
    if name is not None and not isinstance(name, str):
        raise ValueError(f"a device's name must be a string, not {name!r}")
    with scoped(device=thread.state.eager_context.find_device(name) if name else None):
        yield


@contextmanager
def init_scope() -> Iterator[None]:
    """Run a block eagerly and off the tapes, even while a function is traced.

    >>> @tl.function
    ... def f():
    ...     with tl.init_scope():
    ...         print(tl.executing_eagerly())
    >>> f()
    True
    """
    with scoped(graph=None, tapes=()):
        yield
