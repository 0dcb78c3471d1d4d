"""Lists the devices, and switches tracing off for debugging."""

from __future__ import annotations

from typing import NamedTuple

from tensorlet.config import experimental
from tensorlet.core.devices import CPU, LocalDevice, find_gpus
from tensorlet.execution.context import eager_context
from tensorlet.execution.function import Function

__all__ = [
    "LogicalDevice",
    "PhysicalDevice",
    "experimental",
    "functions_run_eagerly",
    "list_logical_devices",
    "list_physical_devices",
    "run_functions_eagerly",
]


class PhysicalDevice(NamedTuple):
    name: str
    device_type: str


class LogicalDevice(NamedTuple):
    name: str
    device_type: str


def list_physical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """Return this machine's CPU and GPUs, or those of one type.

    >>> tl.config.list_physical_devices("CPU")
    [PhysicalDevice(name='/physical_device:CPU:0', device_type='CPU')]
    """
    devices = [CPU, *(() if device_type == "CPU" else find_gpus()[0])]
    return [
        PhysicalDevice(f"/physical_device:{device.kind}:{device.index}", device.kind)
        for device in devices
        if device_type in (None, device.kind)
    ]


def list_logical_devices(device_type: str | None = None) -> list[LogicalDevice]:
    """Return every device that `tl.device` accepts, or those of one type.

    >>> tl.config.list_logical_devices("CPU")
    [LogicalDevice(name='/device:CPU:0', device_type='CPU')]
    """
    return [
        LogicalDevice(
            f"/device:{device.kind}:{device.index}" if isinstance(device, LocalDevice) else device.name,
            device.kind,
        )
        for device in eager_context().list_devices()
        if device_type in (None, device.kind)
    ]


def run_functions_eagerly(run_eagerly: bool) -> None:
    """Make every `tl.function`, in every thread, run its Python on each call, or be traced again.

    >>> tl.config.run_functions_eagerly(True)
    >>> tl.function(tl.executing_eagerly)()
    True
    >>> tl.config.run_functions_eagerly(False)
    """
    Function.run_eagerly = bool(run_eagerly)


def functions_run_eagerly() -> bool:
    """Return whether `run_functions_eagerly` is on.

    >>> tl.config.functions_run_eagerly()
    False
    """
    return Function.run_eagerly
