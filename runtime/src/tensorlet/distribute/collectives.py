"""The ops that combine the components of a parallel device: all-reduce, all-gather and broadcast."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from tensorlet import dtypes, errors, nest, ops
from tensorlet.core import shapes
from tensorlet.core.conversion import convert
from tensorlet.core.devices import LocalDevice
from tensorlet.core.op import Op
from tensorlet.core.state import scoped, thread
from tensorlet.core.tape import Record
from tensorlet.core.tensor import Tensor
from tensorlet.distribute.cancellation import current_member
from tensorlet.distribute.messages import Member
from tensorlet.ops.variables import Variable

TYPES: set[str] = set()

_MERGES: dict[str, Any] = {"sum": np.add, "mean": np.add, "min": np.minimum, "max": np.maximum}
_REDUCIBLE = {"sum": dtypes.NUMBER, "mean": dtypes.INEXACT, "min": dtypes.REAL, "max": dtypes.REAL}
# Past this, each component reduces one slice: two rounds, but traffic that does not grow with the group.
_MAX_BYTES_SENT_WHOLE = 1 << 16


def _member() -> Member:
    member: Member | None = current_member()
    if member is None:
        raise errors.FailedPreconditionError("a collective runs only on a tl.distribute.ParallelDevice")
    return member


def _declare(
    op_type: str, signature: str, kernel: Any, shape: Any, rule: Callable[..., Any], attribute: str
) -> Op:
    """`kernel(member, *host_arrays, setting)`, and `rule(gradient, output, first_input, setting)`."""

    def on_host(device: LocalDevice, *values: Any, **attrs: Any) -> Any:
        arrays = [np.asarray(device.fetch(device.wrap(value))) for value in values]
        result = kernel(_member(), *arrays, attrs[attribute])
        return result if result.dtype == object else device.upload(result)

    def gradient(record: Record, grads: Sequence[Any], needs: Sequence[bool]) -> list[Any]:
        # The incoming gradient may be a plain tensor, which would not lead back to the parallel device.
        place = record.outputs[0]._place
        with scoped(device=place if place.keeps_gradients else thread.state.device):
            return [rule(grads[0], record.outputs[0], record.inputs[0], record.attrs[attribute])]

    TYPES.add(op_type)
    return Op(
        op_type, signature, on_host, shape, gradient, attrs={attribute: ...}, stateful=True, wants_device=True
    )


def _merged(parts: Sequence[Any], reduction: str) -> Any:
    """Reduce in component order, so that every component gets a bit-identical result."""
    dtype = parts[0].dtype
    wide = np.float32 if dtype.name in ("bfloat16", "float16") else dtype
    total = reduce(_MERGES[reduction], [part.astype(wide, copy=False) for part in parts])
    return np.asarray(total / len(parts) if reduction == "mean" else total, dtype)


def _reduce(member: Member, x: Any, reduction: str) -> Any:
    purpose = f"all_reduce ({reduction}) of {x.dtype.name}{shapes.show(x.shape)}"
    if x.nbytes <= _MAX_BYTES_SENT_WHOLE or member.size <= 2:
        return _merged(member.exchange(purpose, [x] * member.size), reduction)
    mine = _merged(member.exchange(purpose, np.array_split(x.ravel(), member.size)), reduction)
    return np.concatenate(member.exchange(purpose, [mine] * member.size)).reshape(x.shape)


def _reduce_gradient(g: Tensor, y: Tensor, x: Tensor, reduction: str) -> Tensor:
    if reduction in ("sum", "mean"):
        return REDUCE(g, reduction=reduction)
    won = ops.cast(ops.equal(x, y), g.dtype)
    return REDUCE(g, reduction="sum") * won / REDUCE(won, reduction="sum")


def _gathered_shape(x: shapes.Dims, axis: int) -> shapes.Dims:
    if x is None:
        return None
    at = shapes.axis_in(axis, len(x))
    return (*x[:at], None, *x[at + 1 :])


def _gather(member: Member, x: Any, axis: int) -> Any:
    purpose = f"all_gather of {x.dtype.name}{shapes.show(_gathered_shape(x.shape, axis))}"
    return np.concatenate(member.exchange(purpose, [x] * member.size), axis)


def _scatter(member: Member, g: Any, x: Any, axis: int) -> Any:
    purpose = "the gradient of all_gather"
    ends = np.cumsum(member.exchange(purpose, [x.shape[axis]] * member.size))
    return _merged(member.exchange(purpose, np.split(g, ends[:-1], axis)), "sum")


def _broadcast(member: Member, x: Any, source: int) -> Any:
    if not 0 <= source < member.size:
        raise ValueError(f"the source must be one of the {member.size} components, not {source}")
    sent = x if member.rank == source else None
    return member.exchange(f"broadcast of {x.dtype.name} from {source}", [sent] * member.size)[source]


def _collect(member: Member, g: Any, x: Any, source: int) -> Any:
    sent = [g if rank == source else None for rank in range(member.size)]
    parts = member.exchange(f"the gradient of broadcast from {source}", sent)
    return _merged(parts, "sum") if member.rank == source else np.zeros_like(x)


def _finish(xp: Any) -> tuple[()]:
    member = _member()
    member.exchange("the end of the function", [None] * member.size)
    return ()


REDUCE = _declare("CollectiveReduce", "T", _reduce, lambda x, reduction: x, _reduce_gradient, "reduction")
GATHER: Op = _declare(
    "CollectiveGather", "T", _gather, _gathered_shape, lambda g, y, x, axis: SCATTER(g, x, axis=axis), "axis"
)
SCATTER: Op = _declare(
    "CollectiveGatherGrad",
    "TT",
    _scatter,
    lambda g, x, axis: x,
    lambda g, y, _, axis: GATHER(g, axis=axis),
    "axis",
)
BROADCAST: Op = _declare(
    "CollectiveBcast",
    "T",
    _broadcast,
    lambda x, source: x,
    lambda g, y, x, source: COLLECT(g, x, source=source),
    "source",
)
COLLECT: Op = _declare(
    "CollectiveBcastGrad",
    "TT",
    _collect,
    lambda g, x, source: x,
    lambda g, y, _, source: BROADCAST(g, source=source),
    "source",
)
# A last round, which turns components that branched past each other's collectives into an error.
FINISH = Op("CollectiveFinish", "", _finish, None, None, specs=lambda *_: [], single=False, effects=True)


def all_reduce(value: Any, reduction: str = "sum") -> Any:
    """Give every component the `sum`, `mean`, `min` or `max` of a tensor, or of each in a structure.

    >>> with tl.EagerContext(), tl.distribute.ParallelDevice(["CPU:0", "CPU:1"]) as device:
    ...     total = tl.distribute.all_reduce(device.pack([1.0, 2.0]))
    ...     [float(part) for part in device.unpack(total)]
    [3.0, 3.0]
    """
    if not isinstance(reduction, str) or reduction.lower() not in _MERGES:
        raise ValueError(f"the reduction must be one of {', '.join(_MERGES)}, not {reduction!r}")

    def one(x: Tensor) -> Tensor:
        if x.dtype.name not in _REDUCIBLE[reduction.lower()]:
            raise TypeError(f"all_reduce cannot take the {reduction} of {x.dtype.name}; use tl.cast")
        return REDUCE(x, reduction=reduction.lower())

    return each_tensor(one, value)


def all_gather(value: Any, axis: int = 0) -> Any:
    """Give every component all the components, joined along an axis in which their sizes may differ.

    >>> with tl.EagerContext(), tl.distribute.ParallelDevice(["CPU:0", "CPU:1"]) as device:
    ...     tl.distribute.all_gather(device.pack([[1], [2, 3]])).numpy().tolist()
    [1, 2, 3]
    """
    return each_tensor(lambda x: GATHER(x, axis=operator.index(axis)), value)


def broadcast(value: Any, source: int = 0) -> Any:
    """Give every component the value of the one at position `source`.

    >>> with tl.EagerContext(), tl.distribute.ParallelDevice(["CPU:0", "CPU:1"]) as device:
    ...     int(tl.distribute.broadcast(device.pack([5, 6]), source=1))
    6
    """
    return each_tensor(lambda x: BROADCAST(x, source=operator.index(source)), value)


def as_tensors(value: Any) -> Any:
    """Convert a structure's leaves. A list of plain numbers is one tensor, and None stays as it is."""
    if isinstance(value, dict):
        return {key: as_tensors(item) for key, item in value.items()}
    if isinstance(value, list | tuple) and any(map(_is_structure_or_array, value)):
        items = [as_tensors(item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return None if value is None else convert(value)


def _is_structure_or_array(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return any(map(_is_structure_or_array, item))
    return item is None or isinstance(item, dict | np.ndarray | Tensor | Variable)


def each_tensor(function: Callable[[Tensor], Any], value: Any) -> Any:
    return nest.map_structure(lambda x: None if x is None else function(x), as_tensors(value))
