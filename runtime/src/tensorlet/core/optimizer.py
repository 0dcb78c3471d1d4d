"""Simplifies a graph: prunes it, folds its constants and merges its repeated nodes."""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from tensorlet import errors
from tensorlet.core import shapes
from tensorlet.core.devices import CPU
from tensorlet.core.function_def import FunctionDef, Node, Ref
from tensorlet.core.op import lookup

# A larger result is computed on each call, and not kept for the function's lifetime.
_MAX_FOLDED_ELEMENTS = 1 << 20


def simplify(
    name: str,
    nodes: Sequence[Node],
    inputs: Sequence[int],
    outputs: Sequence[Ref],
    effects: bool = True,
    dropping: Container[str] = (),
) -> FunctionDef:
    """Return the optimized function. `inputs` are its parameters; ops in `dropping` are bypassed."""
    # Pruning comes first so that nothing dead is folded, and last to drop what folding used up.
    live = _prune(FunctionDef(name, nodes, 0, outputs), inputs, effects)
    return _prune(_rewrite(live, dropping), range(len(inputs)), effects)


def _prune(function: FunctionDef, inputs: Sequence[int], effects: bool) -> FunctionDef:
    nodes = function.nodes
    live = {index for index, _ in function.outputs}
    for index in reversed(range(len(nodes))):
        if index in live or (effects and nodes[index].has_effects()):
            live.add(index)
            live.update(source for source, _ in nodes[index].inputs)
    order = [*inputs, *sorted(live.difference(inputs))]
    moved = {old: new for new, old in enumerate(order)}
    kept = [nodes[i]._replace(inputs=tuple((moved[j], k) for j, k in nodes[i].inputs)) for i in order]
    return FunctionDef(function.name, kept, len(inputs), [(moved[j], k) for j, k in function.outputs])


def _rewrite(function: FunctionDef, dropping: Container[str]) -> FunctionDef:
    nodes: list[Node] = []
    seen: dict[Any, int] = {}
    renamed: list[Sequence[Ref]] = []

    def add(node: Node) -> list[Ref]:
        key = _identity(node)
        index = len(nodes) if key is None else seen.setdefault(key, len(nodes))
        if index == len(nodes):
            nodes.append(node)
        return [(index, output) for output in range(len(node.outputs))]

    for original in function.nodes:
        node = original._replace(inputs=tuple(renamed[j][k] for j, k in original.inputs))
        if node.type in dropping:
            renamed.append(node.inputs)
        else:
            renamed.append([ref for part in _fold(node, nodes) or [node] for ref in add(part)])
    return FunctionDef(function.name, nodes, function.arity, [renamed[j][k] for j, k in function.outputs])


def _identity(node: Node) -> Any:
    """Return a node's key for common subexpression elimination, or None if it cannot be merged."""
    if node.type == "Const":
        value = node.attrs["value"]
        small = value.size <= 16 and value.dtype != object
        return (node.attrs["dtype"].name, value.shape, value.tobytes()) if small else None
    if lookup(node.type).stateful:
        return None
    plain = all(not isinstance(value, np.ndarray) for value in node.attrs.values())
    return (node.type, node.inputs, node.device, repr(node.attrs)) if plain else None


def _fold(node: Node, nodes: Sequence[Node]) -> list[Node] | None:
    """Return a constant for each of the node's outputs, if they can be computed now."""
    op, sources = lookup(node.type), [nodes[index] for index, _ in node.inputs]
    if op.stateful or node.device or not sources or any(source.type != "Const" for source in sources):
        return None
    sizes = [shapes.count(spec._dims) for spec in node.outputs]
    if any(size is None or size > _MAX_FOLDED_ELEMENTS for size in sizes):
        return None
    try:
        results = CPU.call(op.run, CPU, [source.attrs["value"] for source in sources], node.attrs)
    except errors.OpError:
        return None  # It is an error only if the op comes to run.
    return [
        Node(
            "Const",
            f"{node.name}/folded_{i}",
            (),
            {"value": np.asarray(value, spec.dtype.as_numpy_dtype), "dtype": spec.dtype},
            "",
            (spec,),
        )
        for i, (value, spec) in enumerate(zip([results] if op.single else results, node.outputs, strict=True))
    ]
