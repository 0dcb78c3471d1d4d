"""The execution-context interface, the eager context, and device placement."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, ClassVar, TypeVar

from tensorlet import dtypes, errors
from tensorlet.core.device_base import LOCALHOST, Attrs, Device, DeviceSpec
from tensorlet.core.devices import CPU, NO_FP_WARNINGS, LocalDevice, find_gpus
from tensorlet.core.function_def import FunctionDef
from tensorlet.core.op import REGISTRY, Op
from tensorlet.core.resources import Containers
from tensorlet.core.state import State, scoped, thread
from tensorlet.core.tensor import Tensor
from tensorlet.execution.calls import GraphFunction
from tensorlet.execution.operation import Operation

_Self = TypeVar("_Self", bound="ExecutionContext")


class ExecutionContext:
    """The base of `EagerContext`, which runs operations, and `Graph`, which records them.

    `with context:` makes it this thread's context, and closes it at the end.

    >>> def model(context, x):
    ...     return context.create_operation("Square").add_input(x).execute()[0]
    >>> with tl.EagerContext() as context:
    ...     print(model(context, tl.constant(3)))
    tl.Tensor(9, shape=(), dtype=int32)
    >>> with tl.Graph() as graph:
    ...     print(model(graph, graph.add_parameter(tl.int32, [2])))
    <tl.Tensor 'Square:0' shape=(2,) dtype=int32>
    """

    def __init__(self) -> None:
        self._closed = False
        self._entered = ExitStack()

    def execute(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs, name: str | None) -> list[Tensor]:
        raise NotImplementedError

    def as_default(self) -> AbstractContextManager[Any]:
        """Make this the thread's context for a block, and leave it open."""
        raise NotImplementedError

    @property
    def _eager(self) -> EagerContext:
        raise NotImplementedError

    def create_operation(self, op_type: str, name: str | None = None, device: str | None = None) -> Operation:
        """Start an operation: an op such as `"MatMul"`, or a registered function."""
        self._check_open()
        return Operation(self, op_type, name, device)

    def register_function(self, function: GraphFunction | FunctionDef) -> None:
        """Make a function callable by its name, as an op."""
        self._check_open()
        bound = function if isinstance(function, GraphFunction) else GraphFunction(function)
        kept = None if bound.name in REGISTRY else self._eager._functions.setdefault(bound.name, bound)
        if kept is None or kept.function_def is not bound.function_def:
            raise errors.AlreadyExistsError(f"another op or function is registered as {function.name!r}")

    def remove_function(self, name: str) -> None:
        """Remove a function, after which neither it nor a function that calls it runs."""
        if self._eager._functions.pop(name, None) is None:
            raise errors.NotFoundError(f"no function is registered as {name!r}")

    def has_function(self, name: str) -> bool:
        return name in self._eager._functions

    def get_function(self, name: str) -> GraphFunction:
        found = self._eager._functions.get(name)
        if found is None:
            raise errors.NotFoundError(f"no op or function is registered as {name!r}")
        return found

    def close(self) -> None:
        self._closed = True

    def _check_open(self) -> None:
        if self._closed:
            raise errors.FailedPreconditionError(f"the {type(self).__name__} is closed")

    def __enter__(self: _Self) -> _Self:
        self._entered.enter_context(self.as_default())
        return self

    def __exit__(self, *_: object) -> None:
        self._entered.close()
        self.close()


class EagerContext(ExecutionContext):
    """Runs operations at once, and owns registered functions, variables and custom devices.

    >>> with tl.EagerContext():
    ...     v = tl.Variable(1.0, name="v")
    >>> v.numpy()
    Traceback (most recent call last):
    tensorlet.errors.FailedPreconditionError: variable 'v' is gone: its context was closed
    """

    # Set in `tensorlet/__init__.py`, since `tensorlet.distribute` is a higher layer and loads on first use.
    _connect_tasks: ClassVar[Callable[[Any, Any, Any, float], None]]

    def __init__(self) -> None:
        super().__init__()
        self._functions: dict[str, GraphFunction] = {}
        self._devices: dict[DeviceSpec, Device] = {CPU.spec: CPU}
        self._containers = Containers()
        self._lock = threading.Lock()
        # For `tl.distribute`: the remote tasks, the clusters to close, and why collectives are aborted.
        self._tasks: Any = None
        self._connections: set[Any] = set()
        self._collective_error = ""

    @property
    def _eager(self) -> EagerContext:
        return self

    @contextmanager
    def as_default(self) -> Iterator[EagerContext]:
        self._check_open()
        tapes = () if thread.state.graph else thread.state.tapes
        with scoped(context=self, graph=None, tapes=tapes):
            yield self

    def execute(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs, name: str | None) -> list[Tensor]:
        if self._closed:
            self._check_open()
        try:
            op.check_dtypes(inputs)
        except TypeError as fault:
            raise errors.InvalidArgumentError(op.error_message(fault, inputs)) from None
        if op.single and thread.state.device is None:
            # Fast path for eager CPU tensors.
            values = [x._value for x in inputs if x._place is CPU]  # type: ignore[attr-defined]
            if len(values) == len(inputs):
                return [CPU.wrap(NO_FP_WARNINGS.copy().run(op.run, CPU, values, attrs))]
        return _place(op, inputs).execute(op, inputs, attrs)

    def register_device(self, device: Device) -> None:
        """Add a custom device, which executes the ops that are placed on its name."""
        self._check_open()
        with self._lock:
            if device.spec in self._devices:
                raise errors.AlreadyExistsError(f"device {device.name} is already registered")
            self._devices = self._devices | {device.spec: device}

    def remove_device(self, device: Device) -> None:
        with self._lock:
            self._devices = {spec: kept for spec, kept in self._devices.items() if kept is not device}

    def list_devices(self) -> list[Device]:
        return [CPU, *find_gpus()[0], *(device for device in self._devices.values() if device is not CPU)]

    def find_device(self, name: str) -> Device:
        """Look up a device by name. Missing fields come from the enclosing device scope."""
        wanted = DeviceSpec.from_string(name)
        scope = thread.state.device
        outer = LOCALHOST
        if scope is not None and wanted.job in (None, scope.spec.job):
            outer = scope.spec if wanted.device_type is None else scope.spec._replace(device_index=0)
        spec = outer.make_merged_spec(wanted)
        if spec in self._devices:
            return self._devices[spec]
        devices = self.list_devices()
        for device in devices:
            if device.spec == spec:
                return device
        reason = find_gpus()[1] if spec.device_type == "GPU" and spec.job == LOCALHOST.job else ""
        known = ", ".join(device.name for device in devices)
        raise errors.InvalidArgumentError(f"no device {spec.to_string()} among {known}. {reason}".strip())

    def reset_containers(self, names: Sequence[str] | None = None) -> None:
        """Drop the variables of the named containers, or of all."""
        if names is not None:
            names = [names] if isinstance(names, str) else list(names)
        self._containers.reset(names)
        for device in self._devices.values():
            device.reset_containers(names)

    def set_server_def(self, server_def: Any, credentials: Any = None, timeout: float = 20.0) -> None:
        """Make Dask workers devices, from `{job: [address, ...]}`, in place of any earlier ones."""
        self._check_open()
        self._connect_tasks(server_def, credentials, timeout)

    def update_server_def(self, server_def: Any) -> None:
        """Change the server definition. A live task whose address stays the same keeps its tensors.

        If a new task does not answer, nothing changes. The same holds for `set_server_def`.
        """
        if self._tasks is None:
            raise errors.FailedPreconditionError("there is no server definition yet: call set_server_def")
        self._tasks.update(server_def)

    def reset_collectives(self) -> None:
        """Let collectives run again after a failure or a cancellation."""
        self._collective_error = ""

    def close(self) -> None:
        """Release the context's functions, variables and custom devices."""
        if self is _DEFAULT:
            raise errors.FailedPreconditionError("the default context lasts as long as the process")
        super().close()
        self._functions.clear()
        self._containers.reset(None, "its context was closed")
        devices, self._devices = self._devices, {}
        with ExitStack() as closing:
            for connection in filter(None, (*self._connections, self._tasks)):
                closing.callback(connection.close)
            for device in devices.values():
                closing.callback(device.close)


def _place(op: Op, inputs: Sequence[Tensor]) -> Device:
    """Choose the variable's device, else the scope's, else a custom or GPU input's, else the CPU."""
    if inputs and inputs[0].dtype is dtypes.resource and not op.control:
        return inputs[0]._place
    chosen = thread.state.device
    if chosen is not None:
        return chosen
    for tensor in inputs:
        if tensor._place is not CPU:
            if not isinstance(tensor._place, LocalDevice):
                return tensor._place
            chosen = chosen or tensor._place
    return chosen or CPU


_DEFAULT = State.default_context = EagerContext()


def eager_context() -> EagerContext:
    """Return this thread's eager context, which is the process's default unless another is entered.

    >>> tl.eager_context().has_function("f")
    False
    """
    return thread.state.context or _DEFAULT
