"""Reads a target's dependency graph from `bazel cquery`."""

from __future__ import annotations

import json
import re
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from noxrig_licenses.bazel.labels import Label
from noxrig_licenses.bazel.query import Workspace, quoted
from noxrig_licenses.errors import BadInput, Unavailable

_METADATA = ("applicable_licenses", "package_metadata")
_ATTRIBUTES = (*_METADATA, "license_kinds", "license_text", "package_version")
_OUTPUT = [
    "--output=jsonproto",
    "--proto:default_values",
    f"--proto:output_rule_attrs={','.join(_ATTRIBUTES)}",
]
# These steer a build, and put nothing into it.
_SETTINGS = {"config_setting", "constraint_setting", "constraint_value", "platform", "toolchain_type"}


@dataclass(frozen=True)
class Node:
    label: Label
    repository: Path  # the folder of its repository
    is_source: bool = False
    inputs: tuple[Label, ...] = ()
    attributes: dict[str, list[str]] = field(default_factory=dict)

    @property
    def path(self) -> Path:
        return self.repository / self.label.package / self.label.name

    @property
    def licenses(self) -> list[Label]:
        return [Label.parse(text) for name in _METADATA for text in self.attributes.get(name, ())]


@dataclass(frozen=True)
class Graph:
    nodes: dict[Label, Node]  # nearest to the target first
    parents: dict[Label, Label]

    def path_to(self, label: Label) -> tuple[str, ...]:
        path = [label]
        while path[-1] in self.parents:
            path.append(self.parents[path[-1]])
        return tuple(map(str, reversed(path)))


def dependencies(workspace: Workspace, target: str) -> Graph:
    """Query the target's dependencies, without the toolchain and the build tools."""
    options = [*_OUTPUT, "--noimplicit_deps", "--notool_deps"]
    nodes = _nodes(workspace.query("cquery", f"deps({quoted(target)})", options, target))
    if not nodes:
        raise BadInput(f"{target} matches no target that can be built", "check the target's name")
    return _breadth_first(nodes)


def with_inputs(workspace: Workspace, labels: Iterable[Label]) -> dict[Label, Node]:
    words = " ".join(f'"{label.canonical}"' for label in sorted(labels))
    options = [*_OUTPUT, "--implicit_deps", "--tool_deps"]
    query = f"deps(set({words}), 1)"
    return _nodes(workspace.query("cquery", query, options, "its licences")) if words else {}


def _nodes(output: bytes) -> dict[Label, Node]:
    nodes: dict[Label, Node] = {}
    try:
        for result in json.loads(output.strip() or "{}").get("results", ()):
            if node := _node(result["target"]):
                # One target may be there in several configurations.
                earlier = nodes.get(node.label, node)
                nodes[node.label] = replace(node, inputs=tuple(sorted({*earlier.inputs, *node.inputs})))
    except (ValueError, KeyError, IndexError, AttributeError):
        raise Unavailable(
            "Bazel's answer is not the JSON that was asked for", "use Bazel 7 or later"
        ) from None
    return nodes


def _node(target: dict[str, Any]) -> Node | None:
    body = target.get("rule") or target.get("sourceFile") or target.get("generatedFile")
    if body is None or body.get("ruleClass") in _SETTINGS:
        return None
    label = Label.parse(body["name"])
    # A source file's location is itself; anything else's is its BUILD file.
    location = Path(re.sub(r":\d+:\d+$", "", body["location"]))
    within = (
        label.name if location.as_posix().endswith(f"/{label.name}") and "sourceFile" in target else "BUILD"
    )
    repository = location.parents[len(Path(label.package, within).parts) - 1]
    attributes = {
        attribute["name"]: attribute.get("stringListValue")
        or list(filter(None, [attribute.get("stringValue")]))
        for attribute in body.get("attribute", ())
    }
    node = Node(label, repository, "sourceFile" in target, attributes=attributes)
    inputs = map(Label.parse, body.get("ruleInput") or filter(None, [body.get("generatingRule")]))
    return replace(node, inputs=tuple(inputs))


def _breadth_first(nodes: dict[Label, Node]) -> Graph:
    needed = {label for node in nodes.values() for label in node.inputs}
    reached: dict[Label, Node] = {}
    parents: dict[Label, Label] = {}
    # The second round is for what only a cycle between configurations leads to.
    for starts in (sorted(nodes.keys() - needed), sorted(nodes)):
        queue = deque(label for label in starts if label not in reached)
        reached |= {label: nodes[label] for label in queue}
        while queue:
            label = queue.popleft()
            for child in nodes[label].inputs:
                if child in nodes and child not in reached:
                    reached[child], parents[child] = nodes[child], label
                    queue.append(child)
    return Graph(reached, parents)
