"""Ops on a model's variables."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from tensorlet import dtypes, errors, ops
from tensorlet.core.tensor import Tensor
from tensorlet.ops.variables import ASSIGN, ASSIGN_ADD, ASSIGN_SUB, READ
from tensorlet.saved_model.rules.registry import RULES, mark_stateful, rule, same_as

_EARLIER = set(RULES)


def _read(handle: Tensor) -> Tensor:
    held = handle._spec._value_spec
    assert held is not None
    return READ(handle, dtype=held.dtype)


@dataclass(frozen=True)
class Reference:
    """A TF1 reference variable. It is read when the op that uses it runs."""

    handle: Tensor

    def read(self) -> Tensor:
        return _read(self.handle)

    def update(self, op: Any, value: Tensor) -> Reference:
        op.apply(self.handle, value)
        return self


for _name in """ReadVariableOp AssignVariableOp AssignAddVariableOp AssignSubVariableOp
    ResourceStridedSliceAssign""".split():
    same_as(_name)

rule("Assign", takes_reference=True)(lambda variable, x: variable.update(ASSIGN, x))
rule("AssignAdd", takes_reference=True)(lambda variable, x: variable.update(ASSIGN_ADD, x))
rule("AssignSub", takes_reference=True)(lambda variable, x: variable.update(ASSIGN_SUB, x))
rule("ApplyGradientDescent", takes_reference=True)(
    lambda variable, rate, g: variable.update(ASSIGN_SUB, rate * g)
)
rule("ResourceApplyGradientDescent")(lambda handle, rate, g: ASSIGN_SUB.apply(handle, rate * g))
rule("ResourceGather")(
    lambda handle, indices, *, batch_dims=0: ops.gather(_read(handle), indices, batch_dims=batch_dims)
)
rule("ResourceGatherNd")(lambda handle, indices: RULES["GatherNd"].run(_read(handle), indices))
rule("VariableShape")(lambda handle, *, out_type=dtypes.int32: ops.shape(_read(handle), out_type))


@rule("VarIsInitializedOp IsVariableInitialized", takes_reference=True)
def _is_initialized(variable: Any) -> Tensor:
    try:
        _read(getattr(variable, "handle", variable))
    except errors.FailedPreconditionError:
        return ops.constant(False)
    return ops.constant(True)


mark_stateful(RULES.keys() - _EARLIER)
