"""Gives a frozen GraphDef a signature, so that it loads as a SavedModel does."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from tensorlet import errors
from tensorlet.formats import protos
from tensorlet.io.filesystem import file_error

# Tensors by node name, as in `x` or `split:1`, or by the keys that the signature should give them.
Names = str | Iterable[str] | Mapping[str, str] | None

_VARIABLES = {"VarHandleOp", "VariableV2", "Variable"}
_INITIALIZERS = ("InitializeTable", "LookupTableImport")
_NOT_RESULTS = (
    "NoOp",
    "Const",
    "Placeholder",
    "Assert",
    "Assign",
    "Save",
    "Restore",
    "HashTable",
    *_INITIALIZERS,
)


def _node_name(reference: str) -> str:
    return reference.removeprefix("^").partition(":")[0]


def _by_key(names: Names) -> dict[str, str]:
    if isinstance(names, Mapping):
        return dict(names)
    return {name.removesuffix(":0"): name for name in ([names] if isinstance(names, str) else names or ())}


def _ancestors(nodes: Mapping[str, Any], roots: Iterable[str], fed: Iterable[str]) -> list[Any]:
    found, seen, pending = [], set(map(_node_name, fed)), list(map(_node_name, roots))
    while pending:
        if (name := pending.pop()) not in seen and name in nodes:
            seen.add(name)
            found.append(nodes[name])
            pending += map(_node_name, nodes[name].input)
    return found


def _input_info(node: Any, name: str, path: str) -> Any:
    key = next((key for key in ("dtype", "DstT", "out_type", "Tparams", "T") if key in node.attr), None)
    if key is None:
        raise file_error(
            errors.InvalidArgumentError, path, f"{name!r} cannot be an input: it states no dtype"
        )
    info = protos.new("TensorInfo", name=name, dtype=node.attr[key].type)
    if node.op.startswith("Placeholder") and "shape" in node.attr:
        info.tensor_shape.CopyFrom(node.attr["shape"].shape)
        info.tensor_shape.SetInParent()
    return info


def add_signature(graph: Any, inputs: Names, outputs: Names, path: str) -> None:
    """By default the outputs are the nodes that nothing uses, and the inputs their placeholders."""
    nodes = {node.name: node for node in graph.graph_def.node}
    feeds, fetches = _by_key(inputs), _by_key(outputs)
    for name in (*feeds.values(), *fetches.values()):
        if _node_name(name) not in nodes:
            import difflib

            hint = "".join(
                f"; the nearest is {one!r}" for one in difflib.get_close_matches(name[:200], nodes, 1)
            )
            raise file_error(errors.NotFoundError, path, f"no node is named {name!r}{hint}")
    if not fetches:
        used = {_node_name(one) for node in nodes.values() for one in node.input}
        fetches = {
            key: key
            for key, node in nodes.items()
            if key not in used and not node.op.startswith(_NOT_RESULTS)
        }
    if not fetches:
        raise file_error(errors.InvalidArgumentError, path, "the graph has no last node; name its outputs")
    needed = _ancestors(nodes, fetches.values(), feeds.values())
    if variables := sorted(node.name for node in needed if node.op in _VARIABLES):
        reason = f"the graph is not frozen: {variables[0]!r} is a variable with no stored value"
        raise file_error(errors.FailedPreconditionError, path, f"{reason}. Freeze it, or export a SavedModel")
    feeds |= {node.name: node.name for node in needed if node.op == "Placeholder"}
    signature = graph.signature_def["serving_default"]
    for key, name in feeds.items():
        signature.inputs[key].CopyFrom(_input_info(nodes[_node_name(name)], name, path))
    for key, name in fetches.items():
        signature.outputs[key].name = name
    if graph.graph_def.versions.producer <= 21:  # These wrote an unknown shape as a scalar's.
        for info in signature.inputs.values():
            if not info.tensor_shape.dim:
                info.ClearField("tensor_shape")
    tables = {node.name for node in needed}
    graph.collection_def["legacy_init_op"].node_list.value.extend(
        node.name
        for node in nodes.values()
        if node.op.startswith(_INITIALIZERS) and node.input and _node_name(node.input[0]) in tables
    )
