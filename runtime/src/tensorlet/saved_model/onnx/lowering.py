"""Lowers nodes one by one, loops and branches included, and says why where it cannot."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from tensorlet import dtypes
from tensorlet.saved_model.compiler.ir import MALFORMED, Block, Node, Value
from tensorlet.saved_model.onnx import array_ops, image_ops, math_ops  # noqa: F401
from tensorlet.saved_model.onnx.emitter import (
    LOWERINGS,
    Emitter,
    OnnxGraph,
    OnnxNode,
    Unsupported,
    check_types,
    like,
    require,
)

# Each node with its ONNX nodes, or with what kept it from lowering.
Lowered = list[tuple[Node, list[OnnxNode] | str]]


@contextmanager
def _collecting(emit: Emitter) -> Iterator[list[OnnxNode]]:
    outer, emit.nodes = emit.nodes, []
    try:
        yield emit.nodes
    finally:
        emit.nodes = outer


def _lower(emit: Emitter, node: Node) -> list[OnnxNode] | str:
    if node.op == "Interpreted":
        return "TF1 control flow, or TF1 variables that change"
    label = node.op if node.op in node.origin or not node.origin else ", ".join(dict.fromkeys(node.origin))
    with _collecting(emit) as nodes:
        try:
            if node.op in ("While", "If"):
                check_types([*node.uses(), *node.outputs])
                results = (_loop if node.op == "While" else _branch)(emit, node)
            else:
                require(node.op in LOWERINGS, "")
                lower, types, position = LOWERINGS[node.op]
                check_types([*node.inputs, *node.outputs])
                check_types([node.inputs[position]], types)
                require(node.outputs, "shapes that cannot be worked out")
                results = lower(emit, node, *node.inputs)
            # Each output gets a name of its own, even one that is an input passed on.
            made = {name for one in nodes for name in one.outputs}
            for value, y in zip(
                node.outputs, results if isinstance(results, list) else [results], strict=True
            ):
                emit.names[value] = y if isinstance(y, str) and y in made else emit("Identity", y)
        except Unsupported as reason:
            return f"{label} with {reason}" if str(reason) else label
        except MALFORMED:
            return f"{label} with inputs or attributes that are not valid"
        return nodes


def lower_block(emit: Emitter, block: Block) -> Lowered:
    """A loop that lowers takes in the nodes that reserve and stack the lists that it fills."""
    users, absorbed, lowered = block.users(), set[Node](), Lowered()
    emit.users.update({y: users[y] for node in block.nodes for y in node.outputs})
    for node in block.nodes:
        if node in absorbed:
            continue
        merged, parts = _with_lists(node, users) if node.op == "While" else (node, [])
        result = _lower(emit, merged)
        absorbed.update([] if isinstance(result, str) else parts)
        lowered.append((node if isinstance(result, str) else merged, result))
    return [pair for pair in lowered if pair[0] not in absorbed]


def _inline(emit: Emitter, block: Block, arguments: Sequence[Any]) -> list[str]:
    emit.names.update(zip(block.parameters, map(emit.name, arguments), strict=True))
    for _, result in lower_block(emit, block):
        if isinstance(result, str):
            raise Unsupported(result)
        emit.nodes += result
    return [emit("Identity", y) for y in block.results]


def _condition(emit: Emitter, x: Value, name: Any) -> Any:
    require(x.dims == (), "a condition that is not a scalar")
    return name if x.dtype.is_bool else emit.cast(name, "bool")


def _branch(emit: Emitter, node: Node) -> list[str]:
    require(node.outputs, "no results")
    branches = {}
    for key, block in zip(("then_branch", "else_branch"), node.blocks, strict=True):
        with _collecting(emit) as nodes:
            branches[key] = OnnxGraph(
                nodes, [], list(zip(_inline(emit, block, []), node.outputs, strict=True))
            )
    return emit.several("If", len(node.outputs), _condition(emit, node.inputs[0], node.inputs[0]), **branches)


def _is_counter(body: Block, x: Value) -> bool:
    if x not in body.parameters or (following := body.results[body.parameters.index(x)]).op != "AddV2":
        return False
    return x in following.node.inputs and any(y.dims == () and y.constant for y in following.node.inputs)


def _with_lists(node: Node, users: dict[Value, list[Any]]) -> tuple[Node, list[Node]]:
    """Return a loop without the lists that it only writes, whose indices and items are its last results."""
    test, body = node.blocks
    inner, tested = body.users(), test.users()
    kept, parts, writes, lists = [], [], [], []
    for i, (start, end, y) in enumerate(zip(node.inputs, body.results, node.outputs, strict=True)):
        write = end.node
        if (
            start.op == "TensorListReserve"
            and users[start] == [node]
            and end.op == "TensorListSetItem"
            and inner[body.parameters[i]] == [write]
            and inner[end] == [None]
            and not (tested[test.parameters[i]] or any(write.attrs.values()))
            and [user and user.op for user in users[y]] in ([], ["TensorListStack"])
            and (write.inputs[1].constant is not None or _is_counter(body, write.inputs[1]))
        ):
            parts += [start.node, *users[y]]
            writes.append(write)
            lists += [(start.node.inputs[1], write, stack.outputs[0]) for stack in users[y]]
        else:
            kept.append(i)
    steps = Block(
        [body.parameters[i] for i in kept],
        [one for one in body.nodes if one not in writes],
        [*(body.results[i] for i in kept), *(x for _, write, _ in lists for x in write.inputs[1:])],
    )
    merged = replace(
        node,
        inputs=[*(node.inputs[i] for i in kept), *(size for size, _, _ in lists)],
        outputs=[*(node.outputs[i] for i in kept), *(stacked for _, _, stacked in lists)],
        blocks=[Block([test.parameters[i] for i in kept], test.nodes, test.results), steps],
        origin=(*node.origin, *(one.op for one in parts + writes)),
    )
    return merged, parts


def _loop(emit: Emitter, node: Node) -> list[str]:
    test, body = node.blocks
    count, flag = len(body.parameters), Value(dtypes.bool, ())
    require(node.outputs, "no results")
    check_types(body.results)
    first = _condition(emit, test.results[0], _inline(emit, test, node.inputs[:count])[0])
    with _collecting(emit) as nodes:
        inputs = [(emit.fresh(), x) for x in (Value(dtypes.int64, ()), flag, *body.parameters)]
        results = _inline(emit, body, [name for name, _ in inputs[2:]])
        again = _condition(emit, test.results[0], _inline(emit, test, results[:count])[0])
    types = [flag, *body.parameters, *body.results[count:]]
    graph = OnnxGraph(nodes, inputs, list(zip([again, *results], types, strict=True)))
    outputs = emit.several("Loop", len(results), "", first, *node.inputs[:count], body=graph)
    for position, size in enumerate(node.inputs[count:]):
        at = count + 2 * position
        indices, items = outputs[at : at + 2]
        if body.results[at].constant is not None:  # Every pass writes one element, so only the last counts.
            indices, items = (emit("Slice", y, [-1], [2**62]) for y in (indices, items))
        shape = emit("Concat", emit.vector(size), emit("Shape", items, start=1), axis=0)
        places = emit.cast(indices, "int64")
        places = emit("Unsqueeze", emit("Where", emit("Less", places, 0), 2**62, places), [1])
        outputs.append(emit("ScatterND", emit("Expand", like(body.results[at + 1], 0), shape), places, items))
    return outputs[:count] + outputs[len(results) :]
