"""Calls, branches, loops, assertions and tensor lists."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tensorlet import dtypes, ops
from tensorlet.core import shapes
from tensorlet.saved_model.rules.registry import RULES, mark_stateful, rule

rule("NoOp ControlTrigger DisableCopyOnRead TensorArrayCloseV3")(lambda *_: [])
# A model may print to a file, so it prints nothing.
rule("PrintV2")(lambda _: [])
rule("Print")(lambda x, *_: x)
rule("PartitionedCall StatefulPartitionedCall")(lambda *xs, f: f(xs))
# TF1's control flow. None is the value on a path that is not taken, and the planner sees to the rest.
rule("Enter RefEnter Exit RefExit NextIteration RefNextIteration LoopCond RefIdentity", takes_reference=True)(
    lambda x: x
)
rule("Switch RefSwitch", "output_false output_true", True)(lambda x, taken: [None, x] if taken else [x, None])


@rule("Merge RefMerge", "output value_index")
def _merge(*xs: Any) -> list[Any]:
    index = next(i for i, x in enumerate(xs) if x is not None)
    return [xs[index], ops.constant(index)]


def _is_true(condition: Any) -> bool:
    return bool(np.size(condition) if condition.ndim else condition)


@rule("If StatelessIf")
def _if(condition: Any, *xs: Any, then_branch: Any, else_branch: Any) -> Any:
    return (then_branch if _is_true(condition) else else_branch)(xs)


@rule("Case StatelessCase")
def _case(index: Any, *xs: Any, branches: list[Any]) -> Any:
    return branches[int(index) if 0 <= int(index) < len(branches) else -1](xs)


@rule("While StatelessWhile")
def _while(*xs: Any, cond: Any, body: Any) -> list[Any]:
    while _is_true(cond(xs)[0]):
        xs = body(xs)
    return list(xs)


@rule("Placeholder")
def _unfed() -> Any:
    raise ValueError("the signature gives it no value")


@rule("Assert")
def _assert(condition: Any, *data: Any) -> list[Any]:
    if not condition:
        shown = (
            x.numpy().decode(errors="replace") if isinstance(x.numpy(), bytes) else str(x.numpy())
            for x in data
        )
        raise ValueError(f"assertion failed: {' '.join(shown)}")
    return []


@rule("CheckNumerics CheckNumericsV2")
def _check_numerics(x: Any, *, message: str = "") -> Any:
    if not np.isfinite(x.numpy()).all():
        raise ValueError(f"{message}: the tensor has NaN or Inf values")
    return x


@dataclass(frozen=True)
class TensorList:
    """A TensorList. An element that has not been set is None."""

    items: tuple[Any, ...]
    dims: shapes.Dims

    def position(self, index: Any) -> int:
        if not 0 <= int(index) < len(self.items):
            raise ValueError(f"index {int(index)} is outside a list of {len(self.items)}")
        return int(index)

    def zeros(self, dims: shapes.Dims, dtype: Any) -> Any:
        known = next((item._dims for item in self.items if item is not None), None) or shapes.merge(
            self.dims, dims
        )
        if not shapes.is_known(known):
            raise ValueError("the shape of the list's elements is unknown")
        return ops.zeros(known, dtype)

    def stack(self, dims: shapes.Dims, dtype: Any) -> Any:
        if self.items and all(item is not None for item in self.items):
            return ops.stack(self.items)
        filler = self.zeros(dims, dtype)
        return ops.stack([filler, *(filler if item is None else item for item in self.items)])[1:]


def _dims(sizes: Any) -> shapes.Dims:
    return tuple(None if size < 0 else size for size in sizes.numpy().tolist()) if sizes.ndim else None


rule("EmptyTensorList")(lambda sizes, limit: TensorList((), _dims(sizes)))
rule("TensorListReserve")(lambda sizes, count: TensorList((None,) * int(count), _dims(sizes)))
rule("TensorListFromTensor")(lambda x, sizes: TensorList(tuple(ops.unstack(x)), x._dims[1:]))
rule("TensorListPushBack")(lambda held, x: replace(held, items=(*held.items, x)))
rule("TensorListLength")(lambda held: ops.constant(len(held.items)))
rule("TensorListStack")(lambda held, sizes, *, element_dtype: held.stack(_dims(sizes), element_dtype))


@rule("TensorListGetItem")
def _get_item(held: TensorList, index: Any, sizes: Any, *, element_dtype: Any) -> Any:
    item = held.items[held.position(index)]
    return held.zeros(_dims(sizes), element_dtype) if item is None else item


@rule("TensorListSetItem")
def _set_item(
    held: TensorList, index: Any, x: Any, *, resize_if_index_out_of_bounds: bool = False
) -> TensorList:
    if resize_if_index_out_of_bounds:
        held = replace(held, items=held.items + (None,) * (int(index) + 1 - len(held.items)))
    at = held.position(index)
    return replace(held, items=(*held.items[:at], x, *held.items[at + 1 :]))


@rule("TensorListGather")
def _gather(held: TensorList, indices: Any, sizes: Any, *, element_dtype: Any) -> Any:
    return ops.gather(held.stack(_dims(sizes), element_dtype), indices)


@rule("TensorListConcatV2", "tensor lengths")
def _concat(held: TensorList, sizes: Any, lengths: Any, *, element_dtype: Any) -> list[Any]:
    if not held.items or any(item is None for item in held.items):
        raise NotImplementedError("only a list whose elements are all set is supported")
    return [ops.concat(held.items, 0), ops.constant([len(item) for item in held.items], dtypes.int64)]


# What a model keeps for its own gradients, which a signature never reads.
rule("OptionalFromValue OptionalNone FakeParam")(lambda *xs: xs)


@dataclass
class _Array:
    """A TF1 TensorArray, which is mutable. Its `flow` scalar orders the writes."""

    size: int
    dims: shapes.Dims
    items: dict[int, Any] = field(default_factory=dict)

    def gather(self, indices: list[int], dtype: Any) -> Any:
        return TensorList(tuple(map(self.items.get, indices)), self.dims).stack(None, dtype)

    def scatter(self, indices: list[int], rows: list[Any], flow: Any) -> Any:
        self.items.update(zip(indices, rows, strict=True))
        self.size = max(self.size, max(indices, default=-1) + 1)
        return flow


rule("TensorArrayV3", "handle flow")(
    lambda size, *, element_shape=None: [_Array(int(size), element_shape), ops.zeros(())]
)
rule("TensorArraySizeV3")(lambda held, flow: ops.constant(held.size))
rule("TensorArrayReadV3")(lambda held, index, flow, *, dtype: held.gather([int(index)], dtype)[0])
rule("TensorArrayGatherV3")(
    lambda held, indices, flow, *, dtype: held.gather(indices.numpy().tolist(), dtype)
)
rule("TensorArrayWriteV3")(lambda held, index, x, flow: held.scatter([int(index)], [x], flow))
rule("TensorArrayScatterV3")(
    lambda held, indices, x, flow: held.scatter(indices.numpy().tolist(), ops.unstack(x), flow)
)


mark_stateful(["Assert", "CheckNumerics", "CheckNumericsV2", "Placeholder"])
mark_stateful([name for name in RULES if name.startswith("TensorArray")])
