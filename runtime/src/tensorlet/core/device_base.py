"""Device names, and the interface that every device implements."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tensorlet import errors

Attrs = Mapping[str, Any]
_FIELD = (
    r"(job):([a-zA-Z]\w*|\*)|(replica|task):(\d+|\*)"
    r"|device:([a-zA-Z]\w*)(?::(\d+|\*))?|((?i:[cg]pu))(?::(\d+|\*))?"
)


class DeviceSpec(NamedTuple):
    """A device's name, whole or in part.

    >>> tl.DeviceSpec.from_string("/job:worker/gpu:1").to_string()
    '/job:worker/device:GPU:1'
    """

    job: str | None = None
    replica: int | None = None
    task: int | None = None
    device_type: str | None = None
    device_index: int | None = None

    @classmethod
    def from_string(cls, spec: str) -> DeviceSpec:
        fields: dict[str, Any] = {}
        for part in filter(None, spec.split("/")):
            match = re.fullmatch(_FIELD, part, re.ASCII)
            if match is None:
                raise ValueError(f"malformed device name {spec!r}: expected one like '/device:GPU:0'")
            if match[1] or match[3]:
                found = {match[1] or match[3]: match[2] or match[4]}
            else:
                found = {"device_type": (match[5] or match[7]).upper(), "device_index": match[6] or match[8]}
            if fields.keys() & found.keys():
                raise ValueError(f"malformed device name {spec!r}: {part!r} repeats a field")
            fields |= found
        fields = {k: int(v) if v.isdigit() else v for k, v in fields.items() if v and v != "*"}
        return cls(**fields)

    def replace(self, **fields: Any) -> DeviceSpec:
        return self._replace(**fields)

    def make_merged_spec(self, dev: DeviceSpec) -> DeviceSpec:
        """Return this name with the fields that `dev` sets replaced."""
        return self._replace(**{key: value for key, value in dev._asdict().items() if value is not None})

    def to_string(self) -> str:
        named = zip(("job", "replica", "task"), self, strict=False)
        task = "".join(f"/{key}:{value}" for key, value in named if value is not None)
        index = "*" if self.device_index is None else self.device_index
        return task + (f"/device:{self.device_type}:{index}" if self.device_type else "")


LOCALHOST = DeviceSpec("localhost", 0, 0, "CPU", 0)


class Device:
    """The base of all devices. Register a subclass with `EagerContext.register_device`."""

    # Whether a function that ran here must be differentiated here, wherever its gradients come from.
    keeps_gradients = False

    def __init__(self, name: str) -> None:
        self.spec = LOCALHOST.make_merged_spec(DeviceSpec.from_string(name))
        self.name = self.spec.to_string()
        self.kind = self.spec.device_type or "CPU"
        self.index = self.spec.device_index or 0

    def execute(self, op: Any, inputs: Sequence[Any], attrs: Attrs) -> list[Any]:
        """Run an op. The inputs' dtypes have been checked; they may lie on any device."""
        raise NotImplementedError

    def fetch(self, tensor: Any) -> Any:
        """Return the value of one of this device's tensors, in host memory."""
        raise NotImplementedError

    def memory_info(self) -> dict[str, int]:
        raise ValueError(f"{self.name} keeps no memory statistics")

    def reset_memory_stats(self) -> None:
        raise ValueError(f"{self.name} keeps no memory statistics")

    def reset_containers(self, names: Sequence[str] | None) -> None:
        """Delete the device's remote variables in the named containers, or in all."""

    def close(self) -> None:
        """Release the device's resources. Called when its context closes."""


class _Closed(Device):
    """The device of closed tensors. It raises on use, so ops need no check of their own."""

    def execute(self, op: Any, inputs: Sequence[Any], attrs: Attrs) -> list[Any]:
        raise errors.FailedPreconditionError(f"{op.type}: an input tensor is closed")

    def fetch(self, tensor: Any) -> Any:
        raise errors.FailedPreconditionError("the tensor is closed")


CLOSED = _Closed("/device:CLOSED:0")
