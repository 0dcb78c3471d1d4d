"""The declaration of an op (signature, kernel, shape rule, gradient), and the registry of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple, Protocol

import numpy as np

from tensorlet import dtypes, errors
from tensorlet.core.conversion import convert, convert_to_same_dtype, index_tensor
from tensorlet.core.device_base import Attrs
from tensorlet.core.devices import CPU, NO_FP_WARNINGS, LocalDevice
from tensorlet.core.graph_tensor import known_integers
from tensorlet.core.shapes import TensorSpec, describe, show
from tensorlet.core.state import thread
from tensorlet.core.tape import Gradient, Record, record_on_tapes
from tensorlet.core.tensor import EagerTensor, Tensor

KERNEL_ERRORS = (ValueError, IndexError, OverflowError, MemoryError)

_DTYPE = attrgetter("dtype")

REGISTRY: dict[str, Op] = {}


def each(*rules: Callable[..., Any] | None) -> Gradient:
    """Make a gradient from one rule for each input: `rule(gradient, output, *inputs, **attrs)`."""

    def gradient(record: Record, grads: Sequence[Any], needs: Sequence[bool]) -> list[Any]:
        known = (grads[0], record.outputs[0], *record.inputs)
        return [rule(*known, **record.attrs) if rule and needs[i] else None for i, rule in enumerate(rules)]

    return gradient


def _undeclared(*_: Any, op_type: str = "") -> Sequence[Any]:
    raise LookupError(f"no gradient is defined for op {op_type}")


def execute(op: Op, inputs: Sequence[Tensor], attrs: Attrs, name: str | None = None) -> list[Tensor]:
    """Run an op in this thread's context, and put it on the tapes that watch its inputs."""
    state = thread.state
    context = state.graph or state.context or state.default_context
    if op.control and any(tape._watches(inputs) for tape in state.tapes):
        return op.control.record(op, inputs, attrs)
    outputs: list[Tensor] = context.execute(op, inputs, attrs, name)
    if state.tapes and op.gradient:
        record_on_tapes(op.gradient, inputs, outputs, attrs)
    return outputs


class ControlProtocol(Protocol):
    """How an op that runs functions, such as a call or a loop, is executed and recorded on tapes."""

    def fits(self, device: LocalDevice, inputs: Sequence[Tensor], attrs: Attrs) -> bool: ...
    def expand(self, inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]: ...
    def record(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]: ...


class _Layout(NamedTuple):
    roles: str
    shared: tuple[int, ...]
    host: tuple[int, ...]


class Op:
    """An op, under TensorFlow's type name. Declaring one registers it, and calling it runs it.

    `signature` has a letter for each input, and `*` repeats the letter before it:
    `T` the op's one dtype, among `types`; `b` bool; `i` indices; `r` a variable's handle; `?` anything;
    `h` integers that the kernel and the shape rule get as Python values; `s` the same, for a shape.

    `kernel(xp, *arrays, **attrs)` computes with NumPy or CuPy, and changes no input.
    `shape(*shapes, **attrs)` gives the output's shape, or a list of them unless `single`; what is not known
    is None. It raises ValueError for bad input, and it has passed on the real shapes before the kernel runs,
    unless the kernel is `self_checking`.
    `dtype` is the output's: T by default, or a dtype, or the name of the attribute that holds it.
    `specs(inputs, attrs)` stands in for `shape` and `dtype` where the outputs differ in dtype.
    `gradient` is None if the op has none by nature.
    A `stateful` op is never folded or merged, and one with `effects` is never pruned either.
    An op that runs functions has a `control`.
    """

    def __init__(
        self,
        type: str,
        signature: str,
        kernel: Callable[..., Any],
        shape: Callable[..., Any] | None = None,
        gradient: Gradient | None = _undeclared,
        *,
        types: frozenset[str] = dtypes.DATA,
        dtype: dtypes.DType | str | Callable[[dtypes.DType], dtypes.DType] | None = None,
        attrs: Attrs | None = None,
        specs: Callable[[Sequence[Tensor], Attrs], Sequence[TensorSpec]] | None = None,
        single: bool = True,
        self_checking: bool = False,
        stateful: bool = False,
        effects: bool = False,
        wants_device: bool = False,
        control: ControlProtocol | None = None,
    ) -> None:
        if type in REGISTRY:
            raise errors.AlreadyExistsError(f"op {type} is already declared")
        self.type, self.signature, self.types, self.dtype = type, signature, types, dtype
        self.kernel, self.shape, self.specs = kernel, shape, specs
        undeclared = partial(_undeclared, op_type=type)
        self.gradient = undeclared if gradient is _undeclared else gradient
        # Each attribute's default; `...` marks a required one.
        self.attrs = dict(attrs or {})
        self.single, self.self_checking = single, self_checking or shape is None
        self.stateful, self.effects = stateful or effects, effects
        self.wants_device, self.control = wants_device or control is not None, control
        self._reads_integers = "h" in signature or "s" in signature
        self._layouts: dict[int, _Layout] = {}
        self._accepted: set[tuple[dtypes.DType, ...]] = set()
        REGISTRY[type] = self

    def __call__(self, *inputs: Any, name: str | None = None, **attrs: Any) -> Tensor:
        return execute(self, self.convert(inputs), self.attrs | attrs, name)[0]

    def apply(self, *inputs: Any, name: str | None = None, **attrs: Any) -> list[Tensor]:
        """Run an op that has several outputs, or none."""
        return execute(self, self.convert(inputs), self.attrs | attrs, name)

    def binary(self, x: Any, y: Any, name: str | None = None) -> Tensor:
        """Run a binary elementwise op, with a fast path for eager CPU tensors."""
        if type(x) is not EagerTensor or type(y) is not EagerTensor:
            x, y = convert_to_same_dtype((x, y))
        state = thread.state
        if (
            x._place is CPU is y._place
            and x.dtype is y.dtype
            and x.dtype.name in self.types
            and not (state.graph or state.device or state.context)
        ):
            dtype: Any = self.dtype or x.dtype
            try:
                z: Tensor = CPU.wrap(NO_FP_WARNINGS.copy().run(self.kernel, np, x._value, y._value), dtype)
            except KERNEL_ERRORS:
                pass  # The long way explains the error.
            else:
                if state.tapes and self.gradient:
                    record_on_tapes(self.gradient, (x, y), (z,), self.attrs)
                return z
        return execute(self, (x, y), self.attrs, name)[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return lookup, (self.type,)

    def layout(self, arity: int) -> _Layout:
        found = self._layouts.get(arity)
        if found is None:
            head, star, tail = self.signature.partition("*")
            roles = head[:-1] + head[-1] * (arity - len(head) - len(tail) + 1) + tail if star else head
            if len(roles) != arity or (star and "T" in head and "T" not in roles):
                raise TypeError(f"cannot take {arity} inputs")
            shared, host = (tuple(i for i, r in enumerate(roles) if r in kind) for kind in ("T", "hs"))
            found = self._layouts[arity] = _Layout(roles, shared, host)
        return found

    def convert(self, inputs: Sequence[Any]) -> Sequence[Tensor]:
        for x in inputs:
            if not isinstance(x, Tensor):
                break
        else:
            return inputs
        roles, shared, _ = self.layout(len(inputs))
        if roles in ("Th", "Ts"):
            return convert(inputs[0]), index_tensor(inputs[1])
        alike = iter(convert_to_same_dtype([inputs[i] for i in shared]))
        return [
            next(alike) if role == "T" else index_tensor(x) if role in "hsi" else _other(x, role)
            for role, x in zip(roles, inputs, strict=True)
        ]

    def check_dtypes(self, inputs: Sequence[Tensor]) -> None:
        """Raise TypeError unless the inputs fit the signature."""
        found = tuple(map(_DTYPE, inputs))
        if found in self._accepted:
            return
        first = None
        for role, x in zip(self.layout(len(inputs)).roles, inputs, strict=True):
            allowed = _ROLE_TYPES.get(role, self.types)
            if role == "T":
                first = first or x.dtype
                if x.dtype is not first:
                    raise TypeError(f"dtypes {first.name} and {x.dtype.name} differ; use tl.cast")
            if x.dtype.name not in allowed:
                raise TypeError(f"{x.dtype.name} is not one of {', '.join(sorted(allowed))}")
        if len(found) <= 8:
            self._accepted.add(found)

    def needs_host(self, inputs: Sequence[Tensor], attrs: Attrs) -> bool:
        """Return whether the op uses strings, and so must run on the CPU."""
        held = (attrs.get("dtype"), attrs.get("DstT"), *(x.dtype for x in inputs))
        return any(dtype is dtypes.string for dtype in held)

    def infer(self, inputs: Sequence[Tensor], attrs: Attrs) -> Sequence[TensorSpec]:
        """Return the outputs' specs, running nothing. Raises ValueError for shapes that cannot work."""
        if self.shape is None:
            assert self.specs is not None
            return self.specs(inputs, attrs)
        roles, shared, _ = self.layout(len(inputs))
        known = [
            known_integers(x, partial=role == "s") if role in "hs" else x._dims
            for role, x in zip(roles, inputs, strict=True)
        ]
        shapes = self.shape(*known, **attrs)
        dtype = self.dtype or inputs[shared[0]].dtype
        if callable(dtype):
            dtype = dtype(inputs[shared[0]].dtype)
        dtype = attrs[dtype] if isinstance(dtype, str) else dtype
        return [TensorSpec(dims, dtype) for dims in ([shapes] if self.single else shapes)]

    def run(self, device: LocalDevice, values: list[Any], attrs: Attrs) -> Any:
        """Check shapes and run the kernel, on values that are on the host or on the device."""
        host = self.layout(len(values)).host if self._reads_integers else ()
        if device is not CPU:
            values = [value if i in host else device.upload(value) for i, value in enumerate(values)]
        for i in host:
            values[i] = values[i].tolist()
        try:
            if not self.self_checking:
                self.check_shapes(values, attrs)
            return self.kernel(device if self.wants_device else device.xp, *values, **attrs)
        except KERNEL_ERRORS as error:
            raise self.explain(error, values, attrs) from None

    def check_shapes(self, values: Sequence[Any], attrs: Attrs) -> None:
        if self.shape is not None:
            self.shape(*[getattr(value, "shape", value) for value in values], **attrs)

    def explain(self, error: Exception, values: Sequence[Any], attrs: Attrs) -> errors.OpError:
        """Convert a kernel's exception to TensorFlow's error, preferring the shape rule's message."""
        # Only the text is kept: an exception in a local would tie the inputs into a cycle with this frame.
        cause = str(error)
        try:
            self.check_shapes(values, attrs)
        except ValueError as clearer:
            cause = str(clearer)
        shown = ", ".join(
            dtypes.as_dtype(x.dtype).name + show(x.shape) if hasattr(x, "shape") else str(x) for x in values
        )
        kind = (
            errors.ResourceExhaustedError if isinstance(error, MemoryError) else errors.InvalidArgumentError
        )
        return kind(f"{self.type}: {cause} (inputs: {shown})")

    def error_message(self, error: Exception, inputs: Sequence[Tensor]) -> str:
        return f"{self.type}: {error} (inputs: {describe(*inputs)})"


def _other(value: Any, role: str) -> Tensor:
    return convert(value, dtypes.bool if role == "b" and not hasattr(value, "dtype") else None)


_ROLE_TYPES = {
    "b": dtypes.BOOL,
    "i": dtypes.INDEX | {"int16"},
    "h": dtypes.INDEX,
    "s": dtypes.INDEX,
    "r": frozenset({"resource"}),
    "?": dtypes.ANY,
}


def lookup(op_type: str) -> Op:
    if op_type not in REGISTRY:
        raise errors.NotFoundError(f"no op or function is registered as {op_type!r}")
    return REGISTRY[op_type]
