"""`Operation`: builds one op from its type, name, device, inputs and attributes."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import numpy as np

from tensorlet import dtypes, errors
from tensorlet.core import shapes
from tensorlet.core.conversion import convert
from tensorlet.core.device_base import Device
from tensorlet.core.graph_tensor import GraphTensor
from tensorlet.core.op import REGISTRY, Op, execute
from tensorlet.core.state import scoped, thread
from tensorlet.core.tensor import Tensor


class Operation:
    """Runs at once in an eager context, and becomes a node in a graph. `create_operation` makes one.

    Op types, the order of inputs and attribute names are TensorFlow's, so axes and shapes are inputs. Inside
    a `tl.function`, an eager operation joins the trace if any input is traced. Changing or resetting an
    operation that is already in a graph is a `FailedPreconditionError`.

    >>> operation = tl.eager_context().create_operation("MatMul", device="CPU:0")
    >>> operation.add_input([[1, 2]]).add_input([[3, 4]]).set_attr("transpose_b", True).execute()
    [<tl.Tensor: shape=(1, 1), dtype=int32, numpy=array([[11]], dtype=int32)>]
    >>> int(operation.reset("Neg", device="CPU:0").add_input(5).execute()[0])
    -5
    """

    def __init__(self, context: Any, op_type: str, name: str | None, device: str | None) -> None:
        self._context = context
        self._finished = ""
        self._device_name: str | None = None
        self._device: Device | None = None
        self.reset(op_type, name, device)

    def reset(self, op_type: str, name: str | None = None, device: str | None = None) -> Operation:
        """Start again with no inputs or attributes. An unchanged device name is not parsed again."""
        self.set_device(device)
        if op_type not in REGISTRY:
            self._context.get_function(op_type)
        self.type, self.name = op_type, name
        self._inputs: list[Any] = []
        self._attrs: dict[str, Any] = {}
        return self

    @property
    def device(self) -> str:
        return self._device.name if self._device else ""

    def set_device(self, device: str | None) -> Operation:
        self._check_open()
        if device != self._device_name:
            self._device = self._context._eager.find_device(device) if device else None
            self._device_name = device
        return self

    def add_input(self, value: Any) -> Operation:
        return self.add_input_list([value])

    def add_input_list(self, values: Iterable[Any]) -> Operation:
        self._check_open()
        self._inputs.extend(values)
        return self

    def set_attr(self, name: str, value: Any) -> Operation:
        self._check_open()
        op = REGISTRY.get(self.type)
        known = op.attrs if op else {}
        if name not in known and not (name == "T" and op and "T" in op.signature):
            raise errors.InvalidArgumentError(f"{self.type} has no attribute {name!r}; it has {list(known)}")
        if name in ("T", "dtype") or (op and isinstance(op.dtype, str) and op.dtype == name):
            value = dtypes.as_dtype(value)
        if isinstance(known.get(name), int) and not isinstance(value, int | np.integer | np.bool_):
            kind = type(known[name]).__name__
            raise errors.InvalidArgumentError(
                f"{self.type}: attribute {name!r} must be {kind}, not {value!r}"
            )
        self._attrs[name] = shapes.as_dims(value) if name == "shape" else value
        return self

    def execute(self) -> list[Tensor]:
        """Run the operation, or add it to the graph, and return its outputs."""
        self._check_open()
        with ExitStack() as scopes:
            if not self._belongs_here():
                scopes.enter_context(self._context.as_default())
            if self._device:
                scopes.enter_context(scoped(device=self._device))
            if self.type in REGISTRY:
                outputs = self._run(REGISTRY[self.type])
            else:
                outputs = self._context.get_function(self.type)._call_checked(
                    self.type, self._inputs, self.name
                )
        if self._context._eager is not self._context:
            self._finished = "is already built into its graph"
        return outputs

    def _belongs_here(self) -> bool:
        """Return whether the operation can run in the thread's current context."""
        graph = thread.state.graph
        if graph and graph._eager is self._context:
            return any(isinstance(x, GraphTensor) for x in self._inputs)
        return (graph or thread.state.eager_context) is self._context

    def _run(self, op: Op) -> list[Tensor]:
        attrs = op.attrs | self._attrs
        stated = attrs.pop("T", None)
        missing = [name for name, value in attrs.items() if value is ...]
        if missing:
            raise errors.InvalidArgumentError(f"{op.type} needs the attributes {missing}")
        try:
            shared = op.layout(len(self._inputs)).shared
        except TypeError as error:
            raise errors.InvalidArgumentError(f"{op.type} {error}") from None
        if op.type == "Const":
            with scoped(graph=None):
                attrs["value"] = np.array(convert(attrs["value"], attrs["dtype"]))
        inputs = op.convert(self._inputs)
        if stated is not None and inputs[shared[0]].dtype is not stated:
            raise errors.InvalidArgumentError(op.error_message(TypeError(f"T is {stated.name}"), inputs))
        return execute(op, inputs, attrs, self.name)

    def _check_open(self) -> None:
        self._context._check_open()
        if self._finished:
            raise errors.FailedPreconditionError(f"the {self.type} operation {self._finished}")

    def close(self) -> None:
        """Release the inputs."""
        self._inputs, self._finished = [], "is closed"

    def __enter__(self) -> Operation:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
