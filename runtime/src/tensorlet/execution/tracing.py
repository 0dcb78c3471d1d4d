"""Traces a Python callable into a graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

from tensorlet import nest
from tensorlet.core.conversion import convert
from tensorlet.core.function_def import FunctionDef
from tensorlet.core.shapes import TensorSpec
from tensorlet.core.tensor import Tensor
from tensorlet.execution.graph import Graph
from tensorlet.ops.variables import record_access


class Trace:
    """The graph and outputs from calling a Python function on symbolic tensors."""

    def __init__(
        self, body: Callable[..., Any], specs: Sequence[TensorSpec] = (), on_new_variable: Any = None
    ) -> None:
        self.graph = graph = Graph()
        graph._on_new_variable = on_new_variable or graph._on_new_variable
        with graph.as_default():
            result = body(*[graph._parameter(spec, spec.name) for spec in specs])
            leaves = [None if y is None else graph._capture(_returned(y)) for y in nest.flatten(result)]
        self.outputs: list[Tensor] = [y for y in leaves if y is not None]
        # The result's structure, with a spec in the place of each tensor.
        self.structure = nest.rebuild(result, (None if y is None else y._spec for y in leaves))

    @property
    def captured(self) -> list[Tensor]:
        return [outer for outer, _ in self.graph._captures.values()]


def _returned(value: Any) -> Tensor:
    try:
        return convert(value)
    except ValueError:
        raise TypeError(
            f"traced code must return tensors, None or structures of them, not {value!r}"
        ) from None


def output_packer(structure: Any) -> Callable[[Sequence[Tensor]], Any]:
    """Return the function that puts a trace's flat outputs back into the structure of its result."""
    if isinstance(structure, TensorSpec):
        return itemgetter(0)
    if type(structure) in (list, tuple) and all(isinstance(item, TensorSpec) for item in structure):
        return type(structure)
    specs = nest.flatten(structure)

    def pack(outputs: Sequence[Tensor]) -> Any:
        results = iter(outputs)
        return nest.rebuild(structure, (None if spec is None else next(results) for spec in specs))

    return pack


def define_with_shared_captures(traces: dict[str, Trace]) -> tuple[dict[str, FunctionDef], list[Tensor]]:
    """Define a control op's functions with one list of captured inputs. Return both."""
    captured = list({id(x): x for trace in traces.values() for x in trace.captured}.values())
    functions = {}
    for name, trace in traces.items():
        for variable in trace.graph._variables.values():
            record_access(variable)
        functions[name] = trace.graph._define(name, trace.outputs, captured)
        trace.graph.close()
    return functions, captured
