"""The op that calls a graph function: compiled if it runs on one device, and else op by op."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from tensorlet import dtypes, errors, ops
from tensorlet.core import shapes
from tensorlet.core.compiler import Program
from tensorlet.core.conversion import convert, wrap_constant
from tensorlet.core.device_base import Attrs
from tensorlet.core.devices import CPU, NO_FP_WARNINGS
from tensorlet.core.function_def import FunctionDef
from tensorlet.core.op import Op, execute, lookup
from tensorlet.core.shapes import TensorSpec
from tensorlet.core.state import device, thread
from tensorlet.core.tensor import Tensor
from tensorlet.execution.control_ops import Control, resolve
from tensorlet.ops.variables import Variable, record_access


def replay(function: FunctionDef, inputs: Sequence[Tensor]) -> list[Tensor]:
    """Run a function's nodes one at a time in the current context, so that tapes record them."""
    values: list[Sequence[Tensor]] = [[x] for x in inputs]
    for node in function.nodes[function.arity :]:
        arguments = [values[index][output] for index, output in node.inputs]
        if node.type == "Const":
            values.append([wrap_constant(node.attrs["value"])])
        elif node.device:
            with device(node.device):
                values.append(execute(lookup(node.type), arguments, node.attrs, node.name))
        else:
            values.append(execute(lookup(node.type), arguments, node.attrs, node.name))
    return [values[index][output] for index, output in function.outputs]


def _check_arguments(function: FunctionDef, inputs: Sequence[Any]) -> None:
    """Raise unless tensors, or bare arrays, fit the function's parameters."""
    if len(inputs) != function.arity:
        raise ValueError(f"{function!r} cannot take {len(inputs)} inputs")
    for position, (spec, x) in enumerate(zip(function.input_specs, inputs, strict=True)):
        dims = x._dims if isinstance(x, Tensor) else x.shape
        if dtypes.as_dtype(x.dtype) is not spec.dtype or not shapes.compatible(dims, spec._dims):
            raise ValueError(f"input {position} does not fit {function!r}")


def _callee(f: FunctionDef | str, results: Sequence[TensorSpec] | None, inputs: Sequence[Any]) -> FunctionDef:
    function = resolve(f)
    if results is not None:
        _check_arguments(function, inputs)
        if function.output_specs != results:
            raise ValueError(f"{function!r} replaced a function that returned ({shapes.describe(*results)})")
    return function


class _Call(Control):
    def expand(self, inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]:
        try:
            function = _callee(attrs["f"], attrs["results"], inputs)
        except ValueError as error:
            raise errors.InvalidArgumentError(CALL.error_message(error, inputs)) from None
        return replay(function, inputs)

    def record(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]:
        state = thread.state
        # A tape that will not differentiate its own backward pass needs only two compiled functions.
        if state.graph or attrs["results"] is not None or len(state.tapes) > 1 or state.tapes[0]._persistent:
            return super().record(op, inputs, attrs)
        return list(state.tapes[0]._record_call(attrs["f"], inputs))


# `results` is what a checked call expects back. It is None where the caller has checked the inputs itself.
CALL = Op(
    "PartitionedCall",
    "?*",
    lambda device, *values, f, results: _callee(f, results, values).cached(Program, device)(*values),
    specs=lambda inputs, attrs: _callee(attrs["f"], attrs["results"], inputs).output_specs,
    attrs={"f": ..., "results": None},
    single=False,
    stateful=True,
    control=_Call(),
)


def call(function: FunctionDef, inputs: Sequence[Tensor]) -> list[Tensor]:
    """Call a function on tensors that are known to fit it. In a graph, it is inlined."""
    state = thread.state
    if state.graph:
        return replay(function, inputs)
    callees, devices, _ = function.dependencies
    if not (state.tapes or state.device or state.context or callees or devices):
        # Fast path for eager CPU tensors.
        values = [x._value for x in inputs if x._place is CPU]  # type: ignore[attr-defined]
        if len(values) == len(inputs):
            results = NO_FP_WARNINGS.copy().run(function.cached(Program, CPU), *values)
            return list(map(CPU.wrap, results, function.output_dtypes))
    return execute(CALL, inputs, {"f": function, "results": None})


class GraphFunction:
    """A `FunctionDef` with the tensors and variables that it captured."""

    def __init__(
        self,
        function_def: FunctionDef,
        captured_inputs: Sequence[Tensor] = (),
        variables: Iterable[Variable] = (),
    ) -> None:
        self.function_def = function_def
        self.captured_inputs = list(captured_inputs)
        self._variables = tuple(variables)

    @property
    def variables(self) -> tuple[Variable, ...]:
        return self._variables

    @property
    def name(self) -> str:
        return self.function_def.name

    def _with_captures(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        state = thread.state
        if state.graph or state.tapes:
            for variable in self.variables:
                record_access(variable)
        return [*inputs, *self.captured_inputs]

    def _call_checked(
        self, f: FunctionDef | str, inputs: Sequence[Any], name: str | None = None
    ) -> list[Tensor]:
        hints = [spec.dtype for spec in self.function_def.input_specs] + [None] * len(inputs)
        tensors = [
            convert(x) if hint is None else ops.convert_to_tensor(x, dtype_hint=hint)
            for x, hint in zip(inputs, hints, strict=False)
        ]
        attrs = {"f": f, "results": self.function_def.output_specs}
        return execute(CALL, self._with_captures(tensors), attrs, name)

    def __call__(self, *inputs: Any) -> Any:
        return self._call_checked(self.function_def, inputs)
