"""Differentiates a function call with one compiled forward and one compiled backward function."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorlet.core.function_def import FunctionDef
from tensorlet.core.state import scoped
from tensorlet.core.tape import Record, Tape, backpropagate
from tensorlet.core.tensor import Tensor
from tensorlet.execution.calls import call, replay
from tensorlet.execution.control_ops import place_at, present_positions
from tensorlet.execution.graph import Graph


class _ForwardBackward:
    """A forward function that also returns its intermediate values, and its backward functions."""

    def __init__(self, function: FunctionDef, watched: tuple[int, ...]) -> None:
        self._graph = graph = Graph()
        tape = Tape()
        with graph.as_default(), scoped(tapes=(tape,)):
            self._inputs = [graph._parameter(spec) for spec in function.input_specs]
            tape.watch([self._inputs[i] for i in watched])
            self._outputs = replay(function, self._inputs)
        self._records = tape._records
        saved = {id(x): x for record in self._records for x in (*record.inputs, *record.outputs)}
        self._slots = {key: slot for slot, key in enumerate(saved)}
        self.forward = graph._define(f"{function.name}_forward", [*self._outputs, *saved.values()], [])
        self._backward: dict[Any, tuple[FunctionDef, list[int], list[int]]] = {}

    def _trace_backward(
        self, given: Sequence[int], needed: Sequence[int]
    ) -> tuple[FunctionDef, list[int], list[int]]:
        with self._graph.as_default():
            graph = Graph()
        with graph.as_default():
            targets = [self._outputs[i] for i in given]
            seeds = [graph._parameter(y._spec._value_spec or y._spec) for y in targets]
            grads = backpropagate(self._records, targets, seeds, [self._inputs[i] for i in needed])
            results = [graph._capture(grad) for grad in grads if grad is not None]
        captured = [outer for outer, _ in graph._captures.values()]
        function = graph._define(f"{self.forward.name}_backward", results, captured)
        return function, [self._slots[id(x)] for x in captured], [needed[i] for i in present_positions(grads)]

    def gradient(self, record: Record, grads: Sequence[Any], needs: Sequence[bool]) -> list[Any]:
        key = (present_positions(grads), present_positions(needs))
        if key not in self._backward:
            self._backward[key] = self._trace_backward(*key)
        function, slots, connected = self._backward[key]
        inputs = [grads[i] for i in key[0]] + [record.attrs["saved"][slot] for slot in slots]
        place = record.outputs[0]._place
        if place.keeps_gradients:
            with scoped(device=place):
                return place_at(connected, call(function, inputs), len(needs))
        return place_at(connected, call(function, inputs), len(needs))


def call_with_backward(function: FunctionDef, inputs: Sequence[Tensor], tape: Tape) -> list[Tensor]:
    """Call a function as one op on the tape, compiled in both directions."""
    pair = function.cached(_ForwardBackward, present_positions([id(x) in tape._watched for x in inputs]))
    with scoped(tapes=()):
        results = call(pair.forward, inputs)
    count = len(function.outputs)
    tape._record(pair.gradient, inputs, results[:count], {"saved": results[count:]})
    return results[:count]
