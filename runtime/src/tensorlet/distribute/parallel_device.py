"""The parallel device, which runs each op on several devices at once."""

from __future__ import annotations

import itertools
import threading
import weakref
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from functools import reduce
from typing import Any

import numpy as np

from tensorlet import dtypes, errors, nest, ops, random
from tensorlet.core import shapes
from tensorlet.core.conversion import host_tensor
from tensorlet.core.device_base import LOCALHOST, Attrs, Device, DeviceSpec
from tensorlet.core.devices import CPU, LocalDevice
from tensorlet.core.function_def import FunctionDef, functions_in
from tensorlet.core.op import Op, lookup
from tensorlet.core.shapes import TensorSpec
from tensorlet.core.state import init_scope, scoped, thread
from tensorlet.core.tape import Record, record_on_tapes
from tensorlet.core.tensor import Tensor
from tensorlet.distribute import collectives
from tensorlet.distribute.cancellation import CancellableWork
from tensorlet.distribute.messages import Mailbox, Member, Membership, MessageKey, Peer
from tensorlet.distribute.remote_device import RemoteDevice, nested_op_types, new_id
from tensorlet.execution.context import EagerContext, eager_context
from tensorlet.execution.control_ops import reachable, resolve
from tensorlet.ops.joining import zeros_for_none
from tensorlet.ops.shaping import IDENTITY

_serial = itertools.count()
_BRANCHING = {"If", "While", "Record"}


class ParallelTensor(Tensor):
    """One tensor for each component. Its shape is unknown wherever theirs differ."""

    __slots__ = ("_dims", "_parts")

    def __init__(self, place: ParallelDevice, parts: Sequence[Tensor]) -> None:
        if any(part.dtype is not parts[0].dtype for part in parts):
            raise errors.InvalidArgumentError(f"the components differ in dtype: {shapes.describe(*parts)}")
        self._place, self._parts, self.dtype = place, tuple(parts), parts[0].dtype
        self._dims = reduce(shapes.relax, [part._dims for part in parts])  # type: ignore[misc]

    @property
    def _spec(self) -> TensorSpec:
        return self._parts[0]._spec if self.dtype is dtypes.resource else super()._spec

    def close(self) -> None:
        super().close()
        self._parts = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return host_tensor, (self._host(),)


class ParallelDevice(Device):
    """Runs each op on all its components. `with device:` is its scope, and leaves it open.

    It does not need Dask. Every component gets a copy of a plain input, whose gradient then has one term for
    each component. A variable from outside the scope is assigned once, with a value on which the components
    must agree. Collectives have gradients, and pass values directly between workers through host memory.
    Components that reach different collectives get an `InvalidArgumentError`.

    >>> with tl.EagerContext(), tl.distribute.ParallelDevice(["CPU:0", "CPU:1"]) as device:
    ...     x = device.pack([[1.0], [2.0, 3.0]])
    ...     x.shape, [part.numpy().tolist() for part in device.unpack(x * 10.0)]
    (TensorShape([None]), [[10.0], [20.0, 30.0]])
    """

    keeps_gradients = True

    def __init__(self, components: Sequence[str]) -> None:
        if isinstance(components, str) or not len(components):
            raise ValueError(f"a parallel device needs a list of device names, not {components!r}")
        super().__init__(f"/device:CUSTOM:{next(_serial)}")
        self._context = eager_context()
        self.components = tuple(_component(self._context, name).name for name in components)
        self._threads = ThreadPoolExecutor(len(self.components), "tensorlet-component")
        self._group, self._steps, self._mailbox = new_id(), itertools.count(1), Mailbox()
        # One op at a time, so that every component meets the collectives in the same order.
        self._turn = threading.Lock()
        self._runs: list[CancellableWork] = []
        self._scopes = threading.local()
        self._posted_to: weakref.WeakSet[RemoteDevice] = weakref.WeakSet()
        self._seeded_from: Any = None
        self._streams: list[Any] = []
        self._closed = False
        self._context.register_device(self)

    @property
    def device_ids(self) -> Tensor:
        """Each component's position, from 0."""
        with init_scope():
            return self.pack(range(len(self.components)))  # type: ignore[no-any-return]

    def pack(self, values: Sequence[Any]) -> Any:
        """Copy one tensor, or one structure of tensors, to each component."""
        _require_eager("pack")
        if len(values) != len(self.components):
            raise ValueError(f"{len(self.components)} components cannot take {len(values)} values")
        return nest.map_structure(self._pack, *map(collectives.as_tensors, values))

    def unpack(self, value: Any) -> list[Any]:
        """Return each component's tensor, or its structure of them, on that component's device."""
        _require_eager("unpack")
        value = collectives.as_tensors(value)
        rows = [[None] * len(self.components) if x is None else self._unpack(x) for x in nest.flatten(value)]
        return [nest.rebuild(value, (row[rank] for row in rows)) for rank in range(len(self.components))]

    def _pack(self, *parts: Tensor) -> Tensor | None:
        if all(part is None for part in parts):
            return None
        if any(part is None or part._place is self for part in parts):
            raise ValueError(f"pack takes a tensor from outside this device for each component, not {parts}")
        (packed,) = self.execute(IDENTITY, [ParallelTensor(self, parts)], {})
        record_on_tapes(lambda _, grads, __: self._unpack(grads[0]), parts, [packed], {})
        return packed

    def _unpack(self, x: Tensor) -> list[Tensor]:
        def gradient(record: Record, grads: Sequence[Any], _: Any) -> list[Any]:
            with scoped(device=None):
                return [self._pack(*zeros_for_none(record, grads))]

        def gradient_of_copies(record: Record, grads: Sequence[Any], _: Any) -> list[Any]:
            with scoped(device=x._place):
                return [ops.add_n([grad for grad in grads if grad is not None])]

        parts = [outputs[0] for outputs in self._run_components(IDENTITY, [x], {})]
        record_on_tapes(gradient if x._place is self else gradient_of_copies, [x], parts, {})
        return parts

    def cancel(self, reason: str = "the caller cancelled") -> None:
        """Stop the op that is running, from any thread. Collectives then fail until they are reset."""
        self._abort_collectives(reason)
        for run in self._runs:
            run.cancel(reason)

    def execute(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]:
        if thread.state.run in self._runs:
            # A component has met this device's own scope inside a function.
            with scoped(device=self._devices()[self._runs.index(thread.state.run)]):
                return self._context.execute(op, inputs, attrs, None)
        results = self._run_components(op, inputs, attrs)
        return [ParallelTensor(self, parts) for parts in zip(*results, strict=True)]

    def _run_components(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs) -> list[list[Tensor]]:
        self._check_call(op, inputs, attrs)
        types = _op_types(op, attrs)
        collective = not types.isdisjoint(collectives.TYPES)
        # What the gradient of a branch or a loop holds is known only when it runs.
        may_diverge = "Pullback" in types or (collective and not types.isdisjoint(_BRANCHING))

        def component(rank: int, device: Device, run: CancellableWork) -> list[Tensor]:
            mine = [x._parts[rank] if x._place is self else x for x in inputs]  # type: ignore[attr-defined]
            with scoped(context=self._context, device=device, run=run):
                outputs = self._context.execute(op, mine, attrs, None)
                if may_diverge:
                    collectives.FINISH.apply()
            return outputs

        with self._turn:
            devices = self._devices()
            self._runs = self._new_runs(devices)
            if collective:
                self._check_collectives()
            futures: list[Future[list[Tensor]]] = []
            try:
                for rank, device in enumerate(devices):
                    futures.append(self._threads.submit(component, rank, device, self._runs[rank]))
                return self._results(futures, stop_others=collective or op.control is not None)
            except BaseException as fault:
                reason = str(fault) or f"the caller was stopped by {type(fault).__name__}"
                if collective or may_diverge:
                    self._abort_collectives(reason)
                self._stop(futures, reason)
                raise

    def _check_call(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs) -> None:
        if any(isinstance(x._place, ParallelDevice) and x._place is not self for x in inputs):
            raise errors.InvalidArgumentError(f"{op.type}: an input is on another parallel device; unpack it")
        shared = {i for i, x in enumerate(inputs) if x.dtype is dtypes.resource and x._place is not self}
        if shared and len(self.components) > 1 and shared.intersection(_assigned(op, len(inputs), attrs)):
            raise errors.InvalidArgumentError(
                "the function assigns to a variable from outside the parallel device, and would do so once "
                "for each component; make the variable in the device's scope, or assign outside the function"
            )

    def _check_collectives(self) -> None:
        if self._context._collective_error:
            raise errors.FailedPreconditionError(
                f"collectives are aborted, because {self._context._collective_error}. "
                "Call tl.eager_context().reset_collectives() to use them again"
            )

    def _results(self, futures: list[Future[list[Tensor]]], stop_others: bool) -> list[list[Tensor]]:
        """Return every component's outputs, or raise the error that came first."""
        done, _ = wait(futures, return_when=FIRST_EXCEPTION)
        for rank, future in enumerate(futures):
            fault = future.exception() if future in done else None
            if fault is None:
                continue
            if not stop_others:
                wait(futures)
            if isinstance(fault, errors.OpError) and not isinstance(fault, errors.CancelledError):
                fault.args = (f"component {rank} ({self.components[rank]}) failed: {fault}",)
            raise fault
        return [future.result() for future in futures]

    def _stop(self, futures: list[Future[list[Tensor]]], reason: str) -> None:
        for run in self._runs:
            run.cancel(reason)
        wait(futures)

    def _abort_collectives(self, reason: str) -> None:
        self._context._collective_error = self._context._collective_error or reason

    def _devices(self) -> list[Device]:
        """Look up the component devices again, since a new server definition may replace them."""
        if self._closed:
            raise errors.FailedPreconditionError("the parallel device is closed")
        with scoped(device=None):
            return [self._context.find_device(name) for name in self.components]

    def _new_runs(self, devices: Sequence[Device]) -> list[CancellableWork]:
        remote = {device.peer: device for device in devices if isinstance(device, RemoteDevice)}
        self._posted_to.update(remote.values())

        def post(peer: Peer | None, action: str, message_key: MessageKey, *message: Any) -> Any:
            if peer is None:
                return getattr(self._mailbox, action)(message_key, *message)
            return remote[peer].request(action, message_key, *message)

        peers = tuple(device.peer if isinstance(device, RemoteDevice) else None for device in devices)
        step = next(self._steps)
        if self._seeded_from is not random._streams:
            self._seeded_from = random._streams
            self._streams = [random._Streams(self._seeded_from._seed) for _ in devices]
        return [
            CancellableWork(Member(Membership(self._group, step, rank, peers), post), streams)
            for rank, streams in enumerate(self._streams)
        ]

    def fetch(self, tensor: Any) -> Any:
        """Return a parallel tensor's value. Raise unless all its components are equal."""
        first, *others = [part._place.fetch(part) for part in tensor._parts]
        nans = tensor.dtype.name in dtypes.INEXACT
        if tensor.dtype.name in dtypes.OPAQUE or all(np.array_equal(first, x, nans) for x in others):
            return first
        raise errors.InvalidArgumentError(
            f"the components of a parallel {shapes.describe(tensor)} differ; "
            "unpack it, or combine them with tl.distribute.all_reduce"
        )

    def close(self) -> None:
        """Cancel the running op, end the device's threads and take it out of its context."""
        self._closed = True
        for run in self._runs:
            run.cancel("the parallel device was closed")
        with self._turn:
            self._context.remove_device(self)
            self._threads.shutdown()
            for device in self._posted_to:
                device.release(self._group)

    def __enter__(self) -> ParallelDevice:
        scope = ExitStack()
        if self._closed:
            raise errors.FailedPreconditionError("the parallel device is closed")
        scope.enter_context(scoped(device=self))
        vars(self._scopes).setdefault("open", []).append(scope)
        return self

    def __exit__(self, *_: object) -> None:
        self._scopes.open.pop().close()

    def __repr__(self) -> str:
        return f"<tl.distribute.ParallelDevice over {', '.join(self.components)}>"


def _component(context: EagerContext, name: str) -> Device:
    """Find a device. This process's CPUs past the first are made when they are first named."""
    spec = LOCALHOST.make_merged_spec(DeviceSpec.from_string(name))
    if spec._replace(device_index=0) == CPU.spec:
        with suppress(errors.AlreadyExistsError):
            context.register_device(LocalDevice(name, np))
    with scoped(device=None):
        device = context.find_device(name)
    if isinstance(device, ParallelDevice):
        raise ValueError(f"{name} is a parallel device, and cannot be a component of another")
    return device


def _require_eager(action: str) -> None:
    if thread.state.graph:
        raise errors.OperatorNotAllowedInGraphError(
            f"cannot {action} while a function is traced; do it outside, and pass the tensor in or out"
        )


def _assigned(op: Op, count: int, attrs: Attrs, callers: Sequence[FunctionDef] = ()) -> Iterator[int]:
    """Yield the positions, among an op's `count` inputs, of the variables that it may change."""
    if op.control is None:
        yield from [0] if op.effects and count else []
        return
    for function in map(resolve, functions_in(attrs)):
        for node in () if function in callers else function.nodes:
            for position in _assigned(lookup(node.type), len(node.inputs), node.attrs, (*callers, function)):
                source, _ = node.inputs[position]
                if source < function.arity:
                    # A function's parameters are its op's last inputs.
                    yield count - function.arity + source


def _op_types(op: Op, attrs: Attrs) -> set[str]:
    """Return the types of all the ops that running this one may involve."""
    return {op.type}.union(*(f.cached(nested_op_types) for f in (reachable(attrs) if op.control else ())))
