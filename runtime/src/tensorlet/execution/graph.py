"""`Graph`, the context that records operations to run later."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from tensorlet import errors, nest
from tensorlet.core.conversion import convert
from tensorlet.core.device_base import CLOSED, Attrs
from tensorlet.core.devices import CPU
from tensorlet.core.function_def import FunctionDef, Node
from tensorlet.core.graph_tensor import GraphTensor, is_small, known_array, out_of_scope
from tensorlet.core.op import Op
from tensorlet.core.optimizer import simplify
from tensorlet.core.shapes import TensorSpec
from tensorlet.core.state import init_scope, scoped, thread
from tensorlet.core.tensor import Tensor
from tensorlet.execution.calls import GraphFunction, replay
from tensorlet.execution.context import EagerContext, ExecutionContext, eager_context
from tensorlet.ops.variables import Variable

# Ops that only move elements, and so can pass on a value that is known in part.
_DATA_MOVEMENT_OPS = {"Identity", "Pack", "Unpack", "ConcatV2", "StridedSlice", "Reshape"}


def _unfed(xp: Any, **_: Any) -> Any:
    raise ValueError("a placeholder has no value")


PLACEHOLDER = Op(
    "Placeholder",
    "",
    _unfed,
    lambda dtype, shape: shape,
    None,
    dtype="dtype",
    attrs={"dtype": ..., "shape": None},
    stateful=True,
)
CONST = Op(
    "Const",
    "",
    lambda xp, value, dtype: xp.asarray(value),
    lambda value, dtype: value.shape,
    None,
    dtype="dtype",
    attrs={"value": ..., "dtype": ...},
)


def _follow_values(op: Op, inputs: Sequence[Tensor], attrs: Attrs, outputs: Sequence[GraphTensor]) -> None:
    """Propagate the known values of small integer tensors, for shape inference."""
    if op.stateful or not outputs or not all(map(is_small, outputs)):
        return
    if op.type == "Shape":
        results: Any = np.array(inputs[0]._dims, object)
    else:
        host = op.layout(len(inputs)).host
        values = [
            known_array(x, op.type in _DATA_MOVEMENT_OPS and i not in host) for i, x in enumerate(inputs)
        ]
        if any(value is None for value in values):
            return
        try:
            results = CPU.call(op.run, CPU, values, attrs)
        except errors.OpError:
            return  # It is an error only if the op comes to run.
    for output, result in zip(outputs, [results] if op.single else results, strict=True):
        known = np.asarray(result)
        whole = known.dtype != object or None not in known.ravel().tolist()
        output._known = known.astype(output.dtype.as_numpy_dtype) if whole else known


class Graph(ExecutionContext):
    """Records operations as nodes. `to_function` turns them into a function.

    >>> with tl.Graph() as graph:
    ...     x = graph.add_parameter(tl.float32, [None])
    ...     total = graph.to_function("Total", [tl.reduce_sum(x)])
    >>> with tl.EagerContext() as context:
    ...     context.register_function(total)
    ...     float(context.create_operation("Total").add_input([1.0, 2.0]).execute()[0])
    3.0
    """

    def __init__(self) -> None:
        super().__init__()
        self._parent = thread.state.graph
        self._home = eager_context()
        self._nodes: list[Node] = []
        self._names: Counter[str] = Counter()
        self._parameters: list[GraphTensor] = []
        # Tensors from outside, by id, each with the extra parameter that stands for it.
        self._captures: dict[int, tuple[Tensor, GraphTensor]] = {}
        self._variables: dict[int, Variable] = {}
        # Called with the name of each variable that is made while this graph is traced.
        self._on_new_variable: Any = self._parent._on_new_variable if self._parent else None

    @property
    def _eager(self) -> EagerContext:
        return self._home

    @contextmanager
    def as_default(self) -> Iterator[Graph]:
        self._check_open()
        if thread.state.graph is self:
            yield self
            return
        with scoped(graph=self, context=self._home, device=None, tapes=()):
            yield self

    def add_parameter(self, dtype: Any, shape: Any = None, name: str | None = None) -> Tensor:
        """Add a parameter of the function that is being built."""
        return self._parameter(TensorSpec(shape, dtype), name)

    def _parameter(self, spec: TensorSpec, name: str | None = None) -> GraphTensor:
        self._parameters.append(self._placeholder(spec, name))
        return self._parameters[-1]

    def _placeholder(self, spec: TensorSpec, name: str | None) -> GraphTensor:
        return self._add("Placeholder", name, (), {"dtype": spec.dtype, "shape": spec._dims}, "", [spec])[0]

    def _constant(self, array: Any) -> GraphTensor:
        spec = TensorSpec(array.shape, array.dtype)
        (tensor,) = self._add("Const", None, (), {"value": array, "dtype": spec.dtype}, "", [spec])
        tensor._known = array if is_small(tensor) else None
        return tensor

    def _add(
        self,
        op_type: str,
        name: str | None,
        inputs: Sequence[GraphTensor],
        attrs: Attrs,
        device: str,
        specs: Sequence[TensorSpec],
    ) -> list[GraphTensor]:
        self._check_open()
        stem = unique = name or op_type
        while self._names[unique]:
            unique = f"{stem}_{self._names[stem]}"
            self._names[stem] += 1
        self._names[unique] += 1
        self._nodes.append(Node(op_type, unique, tuple(x._ref for x in inputs), attrs, device, tuple(specs)))
        return [GraphTensor(self, (len(self._nodes) - 1, i), spec.dtype) for i, spec in enumerate(specs)]

    def _capture(self, tensor: Tensor) -> GraphTensor:
        """Return `tensor` as a tensor of this graph, capturing it if it comes from outside."""
        if tensor._place is CLOSED:
            CLOSED.fetch(tensor)
        if isinstance(tensor, GraphTensor):
            if tensor.graph is self:
                return tensor
            owner = self._parent
            while owner is not None and owner is not tensor.graph:
                owner = owner._parent
            if owner is None:
                raise out_of_scope(tensor)
        known = known_array(tensor, partial=False)
        if known is not None:
            return self._constant(np.array(known))
        if id(tensor) not in self._captures:
            self._captures[id(tensor)] = (tensor, self._placeholder(tensor._spec, "capture"))
        return self._captures[id(tensor)][1]

    def execute(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs, name: str | None) -> list[Tensor]:
        if op is PLACEHOLDER:
            return [self.add_parameter(attrs["dtype"], attrs["shape"], name)]
        inner = [self._capture(x) for x in inputs]
        try:
            op.check_dtypes(inner)
            specs = op.infer(inner, attrs)
        except (TypeError, ValueError) as error:
            raise (TypeError if isinstance(error, TypeError) else ValueError)(
                op.error_message(error, inner)
            ) from None
        scope = thread.state.device
        outputs = self._add(op.type, name, inner, attrs, scope.name if scope else "", specs)
        _follow_values(op, inner, attrs, outputs)
        return list(outputs)

    def to_function(self, name: str, outputs: Any) -> GraphFunction:
        """Return the pruned and folded function from the parameters to a list of outputs."""
        with self.as_default():
            results = [self._capture(convert(y)) for y in nest.flatten(outputs)]
        captured = [outer for outer, _ in self._captures.values()]
        return GraphFunction(self._define(name, results, captured), captured, self._variables.values())

    def _define(
        self, name: str, outputs: Sequence[Tensor], captured: Sequence[Tensor], effects: bool = True
    ) -> FunctionDef:
        """Build a `FunctionDef` whose inputs are the parameters, then `captured` (every capture)."""
        refs = [self._capture(y)._ref for y in outputs]
        inputs = [x._ref[0] for x in (*self._parameters, *map(self._capture, captured))]
        return simplify(name, self._nodes, inputs, refs, effects=effects)

    def _initial_value(self, value: Tensor, name: str) -> Tensor:
        """Eagerly compute the initial value of a variable that is created in this graph."""
        value = self._capture(value)
        if self._on_new_variable:
            self._on_new_variable(name)
        with init_scope():
            return _evaluate(value, name)

    def close(self) -> None:
        """Release the constants and captured tensors. Functions made from the graph keep working."""
        super().close()
        self._nodes = [node._replace(attrs={}) for node in self._nodes]
        self._captures, self._variables = {}, {}


def _evaluate(value: Tensor, name: str) -> Tensor:
    if not isinstance(value, GraphTensor):
        return value
    graph = value.graph
    captured = [outer for outer, _ in graph._captures.values()]
    function = graph._define("initializer", [value], captured, effects=False)
    used = {index for node in function.nodes for index, _ in node.inputs} | {function.outputs[0][0]}
    count = len(graph._parameters)
    if not used.isdisjoint(range(count)):
        raise ValueError(f"the initial value of variable {name!r} depends on the traced function's arguments")
    inputs = [_evaluate(x, name) if i in used else x for i, x in enumerate([*graph._parameters, *captured])]
    return replay(function, inputs)[0]
