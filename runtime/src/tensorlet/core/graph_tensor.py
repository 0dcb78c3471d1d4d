"""Symbolic tensors, and the values of small integer ones that are known while tracing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorlet import dtypes, errors
from tensorlet.core import shapes
from tensorlet.core.device_base import Attrs, Device
from tensorlet.core.shapes import TensorSpec
from tensorlet.core.state import thread
from tensorlet.core.tensor import EagerTensor, Tensor

# Integer tensors up to this size may be shapes or axes, so their values are followed while tracing.
_SMALL = 256


class _Symbolic(Device):
    """The device of symbolic tensors. It raises when eager code uses one."""

    def execute(self, op: Any, inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]:
        raise out_of_scope(next(x for x in inputs if isinstance(x, GraphTensor)))

    def fetch(self, tensor: Any) -> Any:
        if thread.state.graph is None:
            raise out_of_scope(tensor)
        raise errors.OperatorNotAllowedInGraphError(
            f"{tensor!r} has no value while it is traced; branch with tl.cond and loop with tl.while_loop"
        )


def out_of_scope(tensor: Tensor) -> TypeError:
    return TypeError(f"{tensor!r} is used outside the graph that made it; return it from that function")


_SYMBOLIC = _Symbolic("/device:GRAPH:0")


class GraphTensor(Tensor):
    """One output of a node."""

    __slots__ = ("_known", "_ref", "graph")

    def __init__(self, graph: Any, ref: tuple[int, int], dtype: dtypes.DType) -> None:
        self.graph, self._ref, self.dtype, self._place = graph, ref, dtype, _SYMBOLIC
        # The value of a small integer tensor: an array, of objects if some elements are None.
        self._known: Any = None

    @property
    def op(self) -> Any:
        return self.graph._nodes[self._ref[0]]

    @property
    def _spec(self) -> TensorSpec:
        return self.op.outputs[self._ref[1]]  # type: ignore[no-any-return]

    @property
    def _dims(self) -> shapes.Dims:
        return self._spec._dims

    @property
    def name(self) -> str:
        return f"{self.op.name}:{self._ref[1]}"

    @property
    def device(self) -> str:
        return str(self.op.device)

    def __repr__(self) -> str:
        return f"<tl.Tensor {self.name!r} shape={self.shape} dtype={self.dtype.name}>"


def known_array(tensor: Tensor, partial: bool) -> Any:
    if isinstance(tensor, GraphTensor):
        known = tensor._known
        if known is None and partial and tensor._dims is not None and is_small(tensor):
            return np.full(tensor._dims, None)
        return known if known is None or partial or known.dtype != object else None
    return tensor._host() if isinstance(tensor, EagerTensor) and is_small(tensor) else None


def is_small(tensor: Tensor) -> bool:
    size = shapes.count(tensor._dims) if tensor.dtype.name in dtypes.INDEX else None
    return size is not None and size <= _SMALL


def known_integers(tensor: Tensor, partial: bool = False) -> Any:
    """Return a small integer tensor's value in Python, or None. A partial list has None in its gaps."""
    known = known_array(tensor, partial)
    return None if known is None else known.tolist()
