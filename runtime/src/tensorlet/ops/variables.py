"""Variables, and the ops on their handles."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from tensorlet import dtypes, errors
from tensorlet.core import shapes
from tensorlet.core.conversion import convert
from tensorlet.core.device_base import Attrs
from tensorlet.core.devices import LocalDevice
from tensorlet.core.op import Op, each, execute
from tensorlet.core.resources import DEFAULT_CONTAINER, Resource
from tensorlet.core.shapes import TensorSpec
from tensorlet.core.state import scoped, thread
from tensorlet.core.tensor import Operand, Tensor
from tensorlet.ops.slicing import SLICE_MASKS, decode_key, encode_key, sliced_shape


def _create(xp: Any, dtype: dtypes.DType, shape: shapes.Dims, container: str, shared_name: str) -> Resource:
    resource = Resource(shared_name, container or DEFAULT_CONTAINER, TensorSpec(shape, dtype))
    thread.state.eager_context._containers.add(resource)
    return resource


def _value_spec(inputs: Sequence[Tensor], attrs: Attrs) -> list[TensorSpec]:
    held = inputs[0]._spec._value_spec
    return [held or TensorSpec(None, attrs["dtype"])]


def _check_assignment(name: str, held: TensorSpec, dtype: dtypes.DType, dims: shapes.Dims) -> None:
    if held.dtype is not dtype or not shapes.compatible(held._dims, dims):
        raise ValueError(f"variable {name!r} is {shapes.describe(held)}, not {dtype.name}{shapes.show(dims)}")


def store(device: LocalDevice, resource: Resource, value: Any) -> tuple[()]:
    _check_assignment(resource.name, resource.spec, dtypes.as_dtype(value.dtype), value.shape)
    # A view may be of a caller's buffer, or may keep a much larger array alive.
    value = value if value.base is None else value.copy()
    resource.write(value)
    if value.shape:
        device.memory_tracker.add(value)
    return ()


def _declare_update(op_type: str, combine: Callable[[Any, Any], Any]) -> Op:
    def kernel(device: LocalDevice, resource: Resource, delta: Any) -> tuple[()]:
        with resource.lock:
            value = resource.read()
            if value.shape != delta.shape or value.dtype != delta.dtype:
                held = TensorSpec(value.shape, resource.spec.dtype)
                _check_assignment(resource.name, held, dtypes.as_dtype(delta.dtype), delta.shape)
            return store(device, resource, combine(value, delta))

    return declare_effect(op_type, "rT", kernel, types=dtypes.NUMBER)


def declare_effect(op_type: str, signature: str, kernel: Any, **options: Any) -> Op:
    return Op(
        op_type,
        signature,
        kernel,
        None,
        None,
        specs=lambda *_: [],
        single=False,
        effects=True,
        wants_device=True,
        **options,
    )


def _destroy(device: LocalDevice, resource: Resource) -> tuple[()]:
    resource.drop("it was closed")
    return ()


VAR_HANDLE = Op(
    "VarHandleOp",
    "",
    _create,
    None,
    None,
    specs=lambda _, attrs: [shapes.handle_spec(TensorSpec(attrs["shape"], attrs["dtype"]))],
    attrs={"dtype": ..., "shape": ..., "container": "", "shared_name": ""},
    stateful=True,
)
READ = Op(
    "ReadVariableOp",
    "r",
    lambda xp, resource, dtype: resource.read(),
    None,
    each(lambda g, *_, **__: g),
    specs=_value_spec,
    attrs={"dtype": ...},
    stateful=True,
)
ASSIGN = declare_effect("AssignVariableOp", "rT", store)
ASSIGN_ADD = _declare_update("AssignAddVariableOp", lambda value, delta: value + delta)
ASSIGN_SUB = _declare_update("AssignSubVariableOp", lambda value, delta: value - delta)
DESTROY = declare_effect("DestroyResourceOp", "r", _destroy)


def _assign_slice(
    device: LocalDevice, resource: Resource, begin: Any, end: Any, strides: Any, value: Any, **masks: int
) -> tuple[()]:
    with resource.lock:
        updated = resource.read().copy()
        target = sliced_shape(updated.shape, begin, end, strides, **masks)
        if value.dtype != updated.dtype or shapes.broadcast(value.shape, target) != target:
            raise ValueError(
                f"the slice of variable {resource.name!r} is {resource.spec.dtype.name}{shapes.show(target)}"
            )
        updated[tuple(decode_key(begin, end, strides, masks))] = value
        return store(device, resource, updated)


SLICE_ASSIGN = declare_effect("ResourceStridedSliceAssign", "rsssT", _assign_slice, attrs=SLICE_MASKS)


def record_access(variable: Variable) -> None:
    """Register a use of a variable with the active tapes and graph."""
    state = thread.state
    if state.graph:
        state.graph._variables[id(variable)] = variable
    if variable.trainable:
        for tape in state.tapes:
            if tape._watches_variables and id(variable) not in tape._variables:
                tape._watch(variable.handle, variable)


class Variable(Operand):
    """A mutable tensor. Gradient tapes watch it automatically if it is trainable.

    >>> v = tl.Variable([1.0, 2.0])
    >>> v.assign_add([10.0, 10.0]).numpy().tolist()
    [11.0, 12.0]
    """

    def __init__(
        self,
        initial_value: Any = None,
        trainable: bool | None = None,
        *,
        name: str | None = None,
        dtype: Any = None,
        shape: Any = None,
    ) -> None:
        if initial_value is None:
            raise ValueError("a variable needs an initial value")
        value = convert(
            initial_value() if callable(initial_value) else initial_value, dtype and dtypes.as_dtype(dtype)
        )
        self.trainable = trainable is None or trainable
        self._name = name or "Variable"
        self.dtype = value.dtype
        state = thread.state
        container = state.container
        if state.graph:
            value = state.graph._initial_value(value, self._name)
        self._static = value._dims if shape is None else shapes.as_dims(shape)
        _check_assignment(self._name, TensorSpec(self._static, self.dtype), self.dtype, value._dims)
        with scoped(graph=None, tapes=(), device=state.device or value._place):
            self.handle: Tensor = VAR_HANDLE(
                dtype=self.dtype, shape=self._static, container=container, shared_name=self._name
            )
            ASSIGN.apply(self.handle, value)

    @property
    def _dims(self) -> shapes.Dims:
        return self._static

    @property
    def name(self) -> str:
        return f"{self._name}:0"

    @property
    def device(self) -> str:
        return self.handle.device

    def _tensor(self) -> Tensor:
        record_access(self)
        return execute(READ, (self.handle,), {"dtype": self.dtype})[0]

    def read_value(self) -> Tensor:
        """Return the present value, which later assignments leave as it is."""
        return self._tensor()

    value = read_value

    def assign(self, value: Any, use_locking: Any = None, name: Any = None, read_value: bool = True) -> Any:
        value = convert(value, self.dtype)
        _check_assignment(self._name, TensorSpec(self._static, self.dtype), self.dtype, value._dims)
        return self._update(ASSIGN, value, name=name, read_value=read_value)

    def assign_add(
        self, delta: Any, use_locking: Any = None, name: Any = None, read_value: bool = True
    ) -> Any:
        return self._update(ASSIGN_ADD, convert(delta, self.dtype), name=name, read_value=read_value)

    def assign_sub(
        self, delta: Any, use_locking: Any = None, name: Any = None, read_value: bool = True
    ) -> Any:
        return self._update(ASSIGN_SUB, convert(delta, self.dtype), name=name, read_value=read_value)

    def _update(self, op: Op, *inputs: Any, read_value: bool = True, **attrs: Any) -> Any:
        graph = thread.state.graph
        if graph:
            graph._variables[id(self)] = self
        op.apply(self.handle, *inputs, **attrs)
        return self if read_value else None

    def __getitem__(self, key: Any) -> Tensor:
        """Return a slice of the value, whose `assign` writes to that part of the variable."""
        part = super().__getitem__(key)
        part.assign = partial(self._assign_item, key)
        return part

    def _assign_item(self, key: Any, value: Any) -> Any:
        bounds, masks = encode_key(key)
        return self._update(SLICE_ASSIGN, *bounds, convert(value, self.dtype), **masks)

    def _refuse_in_place(self, _: Any) -> Any:
        raise RuntimeError(
            "an in-place operator would replace the variable with a tensor; use assign or assign_add"
        )

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = _refuse_in_place

    def close(self) -> None:
        """Release the value now. Later use is a `FailedPreconditionError`."""
        with scoped(graph=None, context=None):
            DESTROY.apply(self.handle)

    def __enter__(self) -> Variable:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.read_value(), self.trainable, self._name, self.shape)

    def __repr__(self) -> str:
        try:
            with scoped(graph=None, tapes=()):
                shown = f"numpy={self.numpy()!r}"
        except errors.OpError as error:
            shown = f"({error})"
        return f"<tl.Variable {self.name!r} shape={self.shape} dtype={self.dtype.name}, {shown}>"


def _restore(value: Tensor, trainable: bool, name: str, shape: shapes.TensorShape) -> Variable:
    return Variable(value, trainable, name=name, shape=shape)


@contextmanager
def container(container_name: str) -> Iterator[None]:
    """Put the variables that this thread makes in a named container. The default one is `localhost`.

    >>> with tl.container("scratch"):
    ...     v = tl.Variable(1.0, name="v")
    >>> tl.eager_context().reset_containers(["scratch"])
    >>> v.numpy()
    Traceback (most recent call last):
    tensorlet.errors.FailedPreconditionError: variable 'v' is gone: its container 'scratch' was reset
    """
    with scoped(container=container_name):
        yield
