"""Turns a plan into one typed graph, with its calls inlined and its read-only variables as constants."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from tensorlet import dtypes
from tensorlet.core import shapes
from tensorlet.saved_model.compiler.folding import Folder, as_array, as_tensor
from tensorlet.saved_model.compiler.ir import MALFORMED, Block, Node, Value
from tensorlet.saved_model.compiler.rewrites import REWRITES
from tensorlet.saved_model.plan import Plan, Step

# Inlining can grow a small file exponentially. Past this, the plan is interpreted as it is.
_MAX_STEPS, _MAX_OUTPUTS = 500_000, 4096


class _NotCompilable(Exception):
    """The plan has TF1's control flow or reference variables in a form that only the interpreter runs."""


class _Builder(Folder):
    def __init__(self, frozen: Mapping[Value, Value], budget: int) -> None:
        super().__init__(budget)
        # The handles of the variables that are taken to be read-only, with their values.
        self._frozen, self._steps = frozen, 0
        # Those that turn out to reach an op which may change them.
        self.escaped: set[Value] = set()

    def block(self, plan: Plan, arguments: Sequence[Value], parameters: Sequence[Value] = ()) -> Block:
        outer, source, self.nodes = self.nodes, self.source, []
        results = self._inline(plan, arguments)
        if None in results:
            raise _NotCompilable
        block, self.nodes, self.source = Block(list(parameters), self.nodes, results), outer, source
        return block

    def _inline(self, plan: Plan, arguments: Sequence[Value]) -> list[Any]:
        """A value, or all of a step's outputs, is None on a path that a Switch does not take."""
        if len(arguments) != len(plan.parameters):
            raise _NotCompilable
        outputs: dict[str, Any] = {}
        for (name, index), argument in zip(plan.parameters, arguments, strict=True):
            outputs.setdefault(name, {})[index] = argument
        nodes: dict[str, Node] = {}

        def read(name: str, index: int) -> Value | None:
            known = outputs[name]
            if name in nodes and len(known) <= index < _MAX_OUTPUTS:
                # Type inference did not know this op, and so did not count its outputs.
                known.extend(Value(node=nodes[name]) for _ in range(index + 1 - len(known)))
            if isinstance(known, list) and index >= len(known):
                raise _NotCompilable
            return None if known is None else known[index]

        for step in plan.steps:
            self._steps += 1
            if not isinstance(step, Step) or self._steps > _MAX_STEPS:
                raise _NotCompilable
            inputs, count = [read(*port) for port in step.inputs], len(self.nodes)
            live = [x for x in inputs if x is not None]
            if step.op == "Merge" and live:
                outputs[step.name] = [self._read(live[0]), Value.of(np.int32(inputs.index(live[0])))]
            elif len(live) < len(inputs) or any(outputs[name] is None for name in step.controls):
                outputs[step.name] = None
            else:
                self.source = (step.name, step.op)
                outputs[step.name] = self._step(step, live)
                if len(self.nodes) > count and self.nodes[-1].outputs is outputs[step.name]:
                    nodes[step.name] = self.nodes[-1]
        return [x and self._read(x) for x in (read(*port) for port in plan.results)]

    def _read(self, x: Value) -> Value:
        """A TF1 variable stands for its value. It has no dtype until it is read."""
        return self._frozen[x] if x in self._frozen and x.dtype is None else x

    def _step(self, step: Step, inputs: list[Value]) -> list[Any]:
        op, attrs = step.op.removeprefix("Stateless") if step.op in _CONTROL else step.op, dict(step.attrs)
        if step.takes_reference and op not in ("Switch", "Identity", "VarIsInitializedOp"):
            raise _NotCompilable
        inputs = list(map(self._read, inputs))
        if op.endswith("PartitionedCall"):
            return self._inline(attrs["f"], inputs)
        if op == "Switch":
            if inputs[1].constant is None:
                raise _NotCompilable
            return [None, inputs[0]] if inputs[1].constant else [inputs[0], None]
        if op == "While":
            return self._loop(attrs["cond"], attrs["body"], inputs)
        if op in ("If", "Case"):
            plans = attrs["branches"] if op == "Case" else [attrs["then_branch"], attrs["else_branch"]]
            return self._branch(op, plans, inputs[0], inputs[1:])
        if inputs and inputs[0] in self._frozen:
            value = self._frozen[inputs[0]]
            if op == "ReadVariableOp":
                return [value]
            if op == "ResourceGather":
                return self.add("GatherV2", [value, inputs[1], np.int32(attrs.get("batch_dims", 0))], **attrs)
        if op in REWRITES and (rewritten := REWRITES[op](self, attrs, *inputs)) is not None:
            return rewritten
        self._escape(inputs)
        outputs = self.add(op, inputs, **attrs)
        if op == "ReadVariableOp" and outputs and inputs[0].dtype is dtypes.resource:
            outputs[0].dims = inputs[0].dims
        return outputs

    def _escape(self, values: Sequence[Value]) -> None:
        self.escaped.update(x for x in values if x in self._frozen)

    def _control(self, op: str, inputs: list[Value], blocks: list[Block], outputs: list[Value]) -> None:
        self._escape([*inputs, *(y for block in blocks for y in block.results)])
        self.nodes.append(Node(op, self.source[0], inputs, {}, (op,), blocks=blocks).set_outputs(outputs))

    def _branch(self, op: str, plans: list[Plan], selector: Value, inputs: list[Value]) -> list[Value]:
        if selector.constant is not None and selector.dims == ():
            index = int(selector.constant) if op == "Case" else int(not selector.constant)
            return self._inline(plans[index if 0 <= index < len(plans) else -1], inputs)
        blocks = [self.block(plan, inputs) for plan in plans]
        outputs = [_common_type(*one) for one in zip(*(block.results for block in blocks), strict=True)]
        self._control(op, [selector], blocks, outputs)
        return list(outputs)

    def _loop(self, cond: Plan, body: Plan, inputs: list[Value]) -> list[Value]:
        """Loop variables that never change are used from outside, where they may be constants."""
        carried = [i for i in range(len(inputs)) if not _passes_through(body, i)]

        def with_carried(values: Sequence[Value]) -> list[Value]:
            replaced = dict(zip(carried, values, strict=True))
            return [replaced.get(i, x) for i, x in enumerate(inputs)]

        state = [_common_type(inputs[i]) for i in carried]
        while True:  # Widen the types until a pass leaves them as they are.
            step = self.block(body, with_carried(state), state)
            step.results = [step.results[i] for i in carried]
            wider = list(map(_common_type, state, step.results))
            if all(a.dtype is b.dtype and a.dims == b.dims for a, b in zip(state, wider, strict=True)):
                break
            state = wider
        test, outputs = self.block(cond, with_carried(wider), wider), list(map(_common_type, state))
        self._control("While", [inputs[i] for i in carried], [test, step], outputs)
        return with_carried(outputs)


_CONTROL = {"StatelessIf", "StatelessWhile", "StatelessCase"}


def _common_type(first: Value, *others: Value) -> Value:
    dtype, dims = first.dtype, first.dims
    for other in others:
        dtype, dims = dtype if other.dtype is dtype else None, shapes.relax(dims, other.dims)
    return Value(dtype, dims if dtype else None)


def _passes_through(body: Plan, position: int) -> bool:
    steps, port = {step.name: step for step in body.steps}, body.results[position]
    while isinstance(step := steps.get(port[0]), Step) and step.op == "Identity":
        port = step.inputs[0]
    return port == body.parameters[position]


def _interpreted(plan: Plan, parameters: list[Value]) -> Block:
    node = Node("Interpreted", "", parameters, {}, tuple(plan.op_types()))
    node.run = lambda *arrays: list(map(as_array, plan(list(map(as_tensor, arrays)))))
    return Block(parameters, [node], node.set_outputs([Value() for _ in plan.results]).outputs)


def build(
    plan: Plan, parameters: list[Value], frozen: Mapping[Value, Value], budget: int
) -> tuple[Block, set[Value]]:
    """Return the graph, and the variables of `frozen` whose values it holds as constants."""
    frozen = dict(frozen)
    with suppress(_NotCompilable, RecursionError, *MALFORMED):
        # Each user of a TF1 variable reads it anew, so only the interpreter can follow one that changes.
        while all(x.dtype is not None or x in frozen for x in parameters):
            builder = _Builder(frozen, budget)
            block = builder.block(plan, parameters, parameters)
            builder._escape(block.results)
            if not builder.escaped:
                block.prune()
                return block, set(frozen)
            frozen = {handle: value for handle, value in frozen.items() if handle not in builder.escaped}
    return _interpreted(plan, parameters), set()
