"""A remote task as a device, and the handles of the tensors that stay there."""

from __future__ import annotations

import itertools
import threading
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tensorlet import dtypes, errors, random
from tensorlet.core.conversion import host_tensor
from tensorlet.core.device_base import Attrs, Device
from tensorlet.core.function_def import FunctionDef, functions_in
from tensorlet.core.op import Op, lookup
from tensorlet.core.resources import Resource
from tensorlet.core.shapes import Dims, TensorSpec
from tensorlet.core.tensor import Tensor
from tensorlet.distribute.cancellation import current_member
from tensorlet.distribute.optional_imports import load
from tensorlet.distribute.worker_connection import WorkerConnection
from tensorlet.distribute.worker_session import Call, RemoteRef
from tensorlet.execution.control_ops import reachable, resolve

# An op's outputs take the ids that follow one of these.
new_id = itertools.count(0, 1 << 32).__next__


class RemoteTensor(Tensor):
    """The handle of a tensor on a worker, which frees it once this is closed or dropped."""

    __slots__ = ("_id", "_link", "_remote_spec")

    def __init__(self, place: RemoteDevice, id: int, spec: TensorSpec) -> None:
        self._place, self._link, self._id = place, place.link, id
        self.dtype, self._remote_spec = spec.dtype, spec

    @property
    def _spec(self) -> TensorSpec:
        return self._remote_spec

    @property
    def _dims(self) -> Dims:
        return self._remote_spec._dims

    def close(self) -> None:
        super().close()
        self.__del__()

    def __del__(self) -> None:
        if not self._link.lost:
            self._link.garbage.append(self._id)

    def __reduce__(self) -> tuple[Any, ...]:
        return host_tensor, (self._host(),)


class RemoteDevice(Device):
    """The CPU of one task."""

    def __init__(self, link: WorkerConnection) -> None:
        super().__init__(link.peer.name)
        self.link, self.peer, self.request = link, link.peer, link.request
        self._functions: weakref.WeakKeyDictionary[FunctionDef, RemoteRef] = weakref.WeakKeyDictionary()
        self._op_types: set[str] = set()
        self._streams: Any = None
        self._preparing = threading.RLock()

    def execute(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]:
        self.link.check()
        functions = reachable(attrs) if op.control else []
        if op.control and not self._fits(op, inputs, functions):
            return op.control.expand(inputs, attrs)
        names = {f for f in functions_in(attrs) if isinstance(f, str)} if op.control else set()
        names = names.union(*(function.dependencies.callees for function in functions))
        member = current_member()
        with self._preparing:
            self._share_seed()
            self._load_ops([op.type])
            sent = {
                key: self._send_function(x) if isinstance(x, FunctionDef) else x for key, x in attrs.items()
            }
            registered = {name: self._send_function(resolve(name)) for name in names}
        membership, rounds = (member.membership, member.rounds) if member else (None, 0)
        call = Call(
            op.type, [self._argument(x) for x in inputs], sent, registered, new_id(), membership, rounds
        )
        sources = [x._place.link for x in inputs if isinstance(x._place, RemoteDevice)]
        specs, rounds = self.request("execute", call, needs=sources)
        if member:
            member.rounds = rounds
        return [RemoteTensor(self, id, spec) for id, spec in enumerate(specs, call.first_id)]

    def _fits(self, op: Op, inputs: Sequence[Tensor], functions: Sequence[FunctionDef]) -> bool:
        """Return whether the worker can run the whole op. It cannot return a tape in a variant."""
        types = {op.type}.union(*(function.cached(nested_op_types) for function in functions))
        made = [dtype for function in functions for dtype in function.output_dtypes]
        return (
            op.type not in ("Record", "Pullback")
            # A loaded model's tables and variables belong to this process's objects, and must not be copied.
            and "LoadedSignature" not in types
            and dtypes.variant not in (*made, *(x.dtype for x in inputs))
            and all(function.dependencies.devices <= {self.name} for function in functions)
            and all(x._place is self for x in inputs if x.dtype is dtypes.resource)
        )

    def _argument(self, x: Tensor) -> Any:
        if isinstance(x, RemoteTensor) and x._place is self:
            return RemoteRef(x._id)
        if x.dtype.name in dtypes.OPAQUE:
            # Ops that use a handle run where it is. This one, such as CustomGradient, only names it.
            return np.False_
        if isinstance(x, RemoteTensor) and isinstance(x._place, RemoteDevice):
            return RemoteRef(x._id, x._place.peer)
        return x._place.fetch(x)

    def _send_function(self, function: FunctionDef) -> RemoteRef:
        """Send a function to the worker once, and return a reference to it."""
        if function not in self._functions:
            self._load_ops(function.cached(nested_op_types))
            held = RemoteRef(new_id())
            weakref.finalize(function, self.link.garbage.append, held.id)
            # Pickled on this thread: reading a remote variable from the channel's would wait for ever.
            self.request("keep", held.id, load("cloudpickle").dumps(function))
            self._functions[function] = held
        return self._functions[function]

    def _load_ops(self, op_types: Iterable[str]) -> None:
        missing = set(op_types) - self._op_types
        if missing:
            self.request("load_ops", sorted(missing))
            self._op_types |= missing

    def _share_seed(self) -> None:
        streams = random._streams
        if streams is not self._streams:
            if self._streams is not None or streams._seed is not None:
                self.request("set_seed", streams._seed)
            self._streams = streams

    def fetch(self, tensor: Any) -> Any:
        if tensor.dtype is dtypes.resource:
            stand_in = Resource("Variable", "", tensor._spec._send_function)
            stand_in.drop(f"it lives on {self.name}")
            return stand_in
        return self.request("fetch", tensor._id)

    def release(self, id: int) -> None:
        self.link.garbage.append(id)

    def memory_info(self) -> dict[str, int]:
        return dict(self.request("memory_info"))

    def reset_memory_stats(self) -> None:
        self.request("reset_memory_stats")

    def reset_containers(self, names: Sequence[str] | None) -> None:
        try:
            self.request("reset_containers", names)
        except errors.UnavailableError:
            # A lost task's variables are gone already, and the other tasks still have to be reset.
            if not self.link.lost:
                raise

    def close(self) -> None:
        self.link.close(errors.FailedPreconditionError(f"{self.name} is gone: its connection was closed"))


def nested_op_types(function: FunctionDef) -> frozenset[str]:
    """Return the types of a function's nodes, and of those in its branches and loops."""
    controls = [node for node in function.nodes if lookup(node.type).control]
    inner = [f for node in controls for f in functions_in(node.attrs) if isinstance(f, FunctionDef)]
    return frozenset(node.type for node in function.nodes).union(*map(nested_op_types, inner))
