"""Finds the nodes that some results need, binds each to its rule, and orders them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Any

from tensorlet import dtypes
from tensorlet.core.conversion import host_tensor
from tensorlet.formats.binary import corrupt
from tensorlet.formats.tensors import read_constant, read_dims, read_dtype
from tensorlet.saved_model.plan import Loop, Plan, Port, Step
from tensorlet.saved_model.rules import RULES, Rule
from tensorlet.saved_model.rules.tables import TABLE_OPS

VARIABLE_OPS = {"VarHandleOp", "VariableV2", "Variable"}
MAX_NESTED_CALLS = 64


class Scope:
    """The nodes of a graph or of a function, by name."""

    def __init__(self, nodes: Iterable[Any], path: str) -> None:
        self.nodes, self._path = {node.name: node for node in nodes}, path

    def node(self, name: str) -> Any:
        if name not in self.nodes:
            raise corrupt(self._path, f"its graph has no node {name!r}")
        return self.nodes[name]

    def split(self, reference: str) -> tuple[str, str, int]:
        """Read `node`, `node:1` or, in a function, `node:output_name:1`."""
        name, *rest = reference.removeprefix("^").split(":")
        if len(rest) > 2 or (rest and not (rest[-1].isdecimal() and len(rest[-1]) < 10)):
            raise corrupt(self._path, f"{reference!r} does not name a tensor")
        return name, rest[0] if len(rest) == 2 else "", int(rest[-1]) if rest else 0


class Planner:
    """Plans parts of one model, and gathers all that is unsupported in them."""

    def __init__(self, graph: Any, path: str) -> None:
        self.path, self.top = path, Scope(graph.node, path)
        self.library = {function.signature.name: function for function in graph.library.function}
        self.unsupported: set[str] = set()
        self.op_types: set[str] = set()
        self._functions: dict[str, Plan] = {}
        self._constants: dict[tuple[int, str], Step] = {}
        self._calling: list[str] = []

    def plan(self, feeds: Sequence[str], fetches: Sequence[str]) -> tuple[Plan, list[Any]]:
        """Return a plan that takes the feeds and then some variables and tables, and the nodes of those."""
        parameters, results = ([self._port(self.top, name) for name in names] for names in (feeds, fetches))
        fed = dict(parameters)
        steps, held = self._needed(self.top, fed, dict(results))
        read = {*results, *(port for step in steps.values() for port in step.inputs)}
        for name, _ in read.difference(parameters):
            if name in fed:
                self.unsupported.add(f"an input that is only one of the outputs of {name!r}")
        return Plan(self._ordered(steps), [*parameters, *((node.name, 0) for node in held)], results), held

    def _function(self, name: str) -> Plan:
        if name not in self._functions:
            if name not in self.library:
                raise corrupt(self.path, f"it has no function {name!r}")
            if name in self._calling or len(self._calling) == MAX_NESTED_CALLS:
                self.unsupported.add(f"calls that recur or nest more than {MAX_NESTED_CALLS} deep")
                return Plan([], [], [])
            self._calling.append(name)
            self._functions[name] = self._plan_function(self.library[name])
            self._calling.pop()
        return self._functions[name]

    def _plan_function(self, function: Any) -> Plan:
        scope = Scope(function.node_def, self.path)
        parameters = [(argument.name, 0) for argument in function.signature.input_arg]
        results = [
            self._port(scope, function.ret.get(result.name, "")) for result in function.signature.output_arg
        ]
        steps, _ = self._needed(
            scope, dict(parameters), [*dict(results), *sorted(function.control_ret.values())]
        )
        return Plan(self._ordered(steps), parameters, results)

    def _port(self, scope: Scope, reference: str) -> Port:
        name, output, index = scope.split(reference)
        rule = RULES.get(scope.node(name).op) if output else None
        if rule is None or not rule.outputs:
            return name, index
        if isinstance(rule.outputs, str):
            counts = dict.fromkeys(rule.outputs.split(), 1)
        else:
            counts = rule.outputs(
                dict.fromkeys(rule.attributes, ()) | self._attributes(scope.node(name), rule)
            )
        if output not in counts:
            self.unsupported.add(f"{scope.node(name).op} with {output}")
            return name, 0
        return name, index + sum(list(counts.values())[: list(counts).index(output)])

    def _needed(
        self, scope: Scope, given: Mapping[str, int], roots: Iterable[str]
    ) -> tuple[dict[str, Step], list[Any]]:
        steps, held, seen, pending = {}, [], set(given), list(roots)
        while pending:
            if (name := pending.pop()) in seen:
                continue
            seen.add(name)
            node = scope.node(name)
            if scope is self.top and node.op in VARIABLE_OPS | TABLE_OPS:
                held.append(node)
            else:
                # A constant is decoded once, however many signatures use it.
                steps[name] = step = self._constants.get((id(scope), name)) or self._step(scope, node)
                if scope is self.top and node.op == "Const":
                    self._constants[id(scope), name] = step
                pending += [*dict(step.inputs), *step.controls]
        return steps, held

    def _step(self, scope: Scope, node: Any) -> Step:
        inputs = tuple(self._port(scope, one) for one in node.input if not one.startswith("^"))
        controls = tuple(one[1:] for one in node.input if one.startswith("^"))
        if node.op in self.library:
            function = self._function(node.op)
            return Step(
                node.name,
                "PartitionedCall",
                lambda *xs: function(xs),
                inputs,
                controls,
                attrs={"f": function},
            )
        self.op_types.add(node.op)
        if node.op not in RULES:
            self.unsupported.add(node.op)
            for value in node.attr.values():  # So that the ops of its functions are listed too.
                for callee in (value.func, *value.list.func):
                    if callee.name in self.library:
                        self._function(callee.name)
        rule = RULES.get(node.op, RULES["NoOp"])
        op, attrs = node.op.removeprefix("Ref"), self._attributes(node, rule)
        frame = node.attr["frame_name"].s.decode(errors="replace") if op == "Enter" else ""
        return Step(
            node.name, op, partial(rule.run, **attrs), inputs, controls, rule.takes_reference, frame, attrs
        )

    def _attributes(self, node: Any, rule: Rule) -> dict[str, Any]:
        return {key: self._attribute(node.attr[key]) for key in rule.attributes if key in node.attr}

    def _attribute(self, value: Any) -> Any:
        kind = value.WhichOneof("kind")
        if kind in ("list", None):
            return [
                self._decode(field.name, item) for field, items in value.list.ListFields() for item in items
            ]
        return self._decode(kind, getattr(value, kind))

    def _decode(self, kind: str, item: Any) -> Any:
        if kind == "s":
            return item.decode(errors="surrogateescape")
        if kind == "tensor":
            return host_tensor(read_constant(item, self.path)) if self.dtype(item.dtype) in _DATA else ()
        if kind == "func":
            return self._function(item.name)
        return self.dtype(item) if kind == "type" else read_dims(item) if kind == "shape" else item

    def dtype(self, number: int) -> dtypes.DType:
        found = read_dtype(number, self.path)
        if isinstance(found, dtypes.DType):
            return found
        self.unsupported.add(f"dtype {found.name}")
        return dtypes.variant

    def _ordered(self, steps: dict[str, Step]) -> list[Step | Loop]:
        try:
            return _schedule(steps)
        except CycleError:
            raise corrupt(self.path, "its graph has a cycle") from None


_DATA = set(map(dtypes.as_dtype, dtypes.DATA))


def _schedule(steps: dict[str, Step]) -> list[Step | Loop]:
    back_edges = {name for name, step in steps.items() if step.op == "NextIteration"}
    after = {
        name: [one for one in (*dict(step.inputs), *step.controls) if one in steps and one not in back_edges]
        for name, step in steps.items()
    }
    order = list(TopologicalSorter(after).static_order())
    if not back_edges:
        return [steps[name] for name in order]
    # The loops that each step runs in, and those that its outputs are in: an Enter leads in, and an Exit out.
    inside: dict[str, tuple[str, ...]] = {}
    reaches: dict[str, tuple[str, ...]] = {}
    for name in order:
        step = steps[name]
        frames = inside[name] = max((reaches[one] for one in after[name]), key=len, default=())
        reaches[name] = (
            (*frames, step.frame) if step.op == "Enter" else frames[:-1] if step.op == "Exit" else frames
        )
        if step.op == "Merge":  # After the first pass, it takes the carried value and not the first one.
            steps[name] = replace(
                step, inputs=tuple(sorted(step.inputs, key=lambda port: port[0] not in back_edges))
            )
    return _nest(steps, after, inside, 0, back_edges)


def _nest(
    steps: dict[str, Step],
    after: dict[str, list[str]],
    inside: dict[str, tuple[str, ...]],
    depth: int,
    back_edges: set[str],
) -> list[Step | Loop]:
    """Order the steps of one loop, among which each inner loop counts as one."""
    unit = {name: frames[: depth + 1] if len(frames) > depth else name for name, frames in inside.items()}
    sorter: TopologicalSorter[Any] = TopologicalSorter()
    for name, own in unit.items():
        sorter.add(own, *(unit[one] for one in after[name] if unit.get(one, own) != own))
    ordered: list[Step | Loop] = []
    for own in sorter.static_order():
        if isinstance(own, str):
            ordered.append(steps[own])
        else:
            members = {name: inside[name] for name in unit if unit[name] == own}
            ordered.append(Loop(own[-1], _nest(steps, after, members, depth + 1, back_edges)))
    return sorted(
        ordered, key=lambda step: isinstance(step, Loop) or back_edges.isdisjoint(dict(step.inputs))
    )
