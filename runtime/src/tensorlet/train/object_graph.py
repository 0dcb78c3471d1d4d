"""Builds a checkpoint's object graph from Python objects."""

from __future__ import annotations

import types
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tensorlet.core.tensor import Operand
from tensorlet.execution.function import Function
from tensorlet.formats import protos
from tensorlet.ops.variables import Variable

GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
VALUE = "VARIABLE_VALUE"

_OPAQUE = (Operand, Function, type, types.ModuleType, types.FunctionType, types.MethodType)


@dataclass(frozen=True)
class TrackedObject:
    """An object, its shortest path from the root, and its children's positions in the list."""

    value: Any
    path: str
    children: dict[str, int]

    @property
    def key(self) -> str:
        return f"{self.path}/.ATTRIBUTES/{VALUE}"


def _members(value: Any) -> list[tuple[Any, Any]]:
    if isinstance(value, Mapping):
        return sorted(value.items(), key=lambda item: str(item[0]))
    if isinstance(value, list | tuple | deque):
        return list(zip(getattr(value, "_fields", range(len(value))), value, strict=True))
    if isinstance(value, _OPAQUE):
        return []
    slots = [name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ())]
    members = {name: getattr(value, name, None) for name in slots if not name.startswith("__")}
    members |= getattr(value, "__dict__", {})
    # A Checkpoint's root lends it its members.
    lent = _members(members.pop("_tracked_root")) if "_tracked_root" in members else []
    return [*members.items(), *lent]


def _leading_to_variables(root: Any) -> dict[int, list[tuple[Any, Any]]]:
    """Return the members of each object, by id, from which a variable can be reached."""
    members, parents, queue = {}, {id(root): []}, [root]  # type: ignore[var-annotated]
    for value in queue:
        members[id(value)] = _members(value)
        for _, child in members[id(value)]:
            if id(child) not in parents:
                queue.append(child)
            parents.setdefault(id(child), []).append(id(value))
    kept, pending = {}, [id(root), *(id(value) for value in queue if isinstance(value, Variable))]
    while pending:
        if (one := pending.pop()) not in kept:
            kept[one] = members[one]
            pending += parents[one]
    return kept


def track(root: Any) -> list[TrackedObject]:
    """Return the objects under `root` that hold variables, breadth first."""
    members = _leading_to_variables(root)
    found, positions = [TrackedObject(root, "", {})], {id(root): 0}
    for parent in found:
        for label, child in members[id(parent.value)]:
            name = str(label)
            if id(child) not in members:
                continue
            if name in parent.children:
                raise ValueError(f"two members of {parent.path or 'the checkpoint'} are both named {name!r}")
            if id(child) not in positions:
                positions[id(child)] = len(found)
                escaped = name.replace(".", "..").replace("/", ".S")
                found.append(
                    TrackedObject(
                        child, f"{parent.path}/{escaped}" if parent is not found[0] else escaped, {}
                    )
                )
            parent.children[name] = positions[id(child)]
    return found


def encode_graph(objects: list[TrackedObject]) -> bytes:
    graph = protos.new("ObjectGraph")
    for one in objects:
        children = [{"node_id": position, "local_name": name} for name, position in one.children.items()]
        node = graph.nodes.add(children=children, has_checkpoint_values={"value": True})
        if isinstance(one.value, Variable):
            node.attributes.add(name=VALUE, full_name=one.value._name, checkpoint_key=one.key)
    return bytes(graph.SerializeToString())
