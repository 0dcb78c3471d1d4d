"""Maps variables and tables to checkpoint keys, by inspecting the model's restore graph."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tensorlet.formats.binary import corrupt
from tensorlet.formats.slices import region
from tensorlet.formats.tensors import read_constant
from tensorlet.saved_model.planner import MAX_NESTED_CALLS, VARIABLE_OPS, Planner, Scope
from tensorlet.saved_model.rules.tables import TABLE_OPS
from tensorlet.train.reader import CheckpointReader

_RESTORE_TARGET_OPS = {"Assign", "AssignVariableOp", "LookupTableImport", "LookupTableImportV2"}


@dataclass(frozen=True)
class SavedTensor:
    """A checkpoint key, with a slice spec such as `10 4 0,5:-` for a partitioned variable."""

    key: str
    part: str
    # Whether it takes its variable's shape, as `Saver(reshape=True)` has it.
    reshaped: bool = False

    def read(self, reader: CheckpointReader, partitioned: dict[str, Any]) -> Any:
        """Read the value. `partitioned` caches whole tensors, so that each is read once."""
        if not reader.has_tensor(self.key):
            raise corrupt(reader._files.path, f"it lacks {self.key!r}, which the model needs")
        if not self.part:
            return reader._array(self.key)
        if self.key not in partitioned:
            partitioned[self.key] = reader._array(self.key)
        whole = partitioned[self.key]
        try:
            axes = (axis.replace("-", "0,-1").split(",") for axis in self.part.split()[-1].split(":"))
            extents = tuple((int(start), int(length)) for start, length in axes)
        except (ValueError, IndexError):
            raise corrupt(reader._files.path, f"{self.part!r} is not a slice of {self.key!r}") from None
        return whole[region(extents, whole.shape, reader._files.path)]


class _Scanner:
    """Scans a graph or function for the ops that assign restored tensors."""

    def __init__(self, planner: Planner, scope: Scope, arguments: Mapping[str, Any]) -> None:
        self._planner, self._scope, self._arguments = planner, scope, arguments
        self._strings: dict[str, Any] = {}

    def value(self, reference: str) -> Any:
        reshaped = False
        for _hop in range(len(self._scope.nodes) + 1):
            name, _, index = self._scope.split(reference)
            if name in self._arguments:
                return self._arguments[name]
            node = self._scope.node(name)
            if node.op in ("RestoreV2", "Restore", "RestoreSlice"):
                return SavedTensor(self._string(node, 1, index), self._string(node, 2, index), reshaped)
            if node.op not in ("Identity", "Reshape") or not node.input:
                return node
            reference, reshaped = node.input[0], reshaped or node.op == "Reshape"
        return None

    def _string(self, node: Any, position: int, index: int) -> str:
        if node.op == "Restore" and position == 2:
            return ""
        # Only a constant will do, which also keeps one restore from leading to another.
        source = (
            self._scope.node(self._scope.split(node.input[position])[0])
            if position < len(node.input)
            else node
        )
        if source.name not in self._strings and source.op == "Const":
            self._strings[source.name] = read_constant(source.attr["value"].tensor, self._planner.path).flat
        strings = self._strings.get(source.name, ())
        if index >= len(strings) or not isinstance(strings[index], bytes):
            raise corrupt(self._planner.path, f"{node.name!r} does not say what it restores")
        return str(strings[index].decode(errors="surrogateescape"))

    def collect(self, nodes: list[Any], found: dict[str, list[SavedTensor]], called: set[str]) -> None:
        for node in nodes:
            inputs = [one for one in node.input if not one.startswith("^")]
            if node.op in _RESTORE_TARGET_OPS and inputs:
                target, *sources = map(self.value, inputs)
                if getattr(target, "op", "") in VARIABLE_OPS | TABLE_OPS and all(
                    isinstance(one, SavedTensor) for one in sources
                ):
                    found[target.name] = sources
            callee = node.attr["f"].func.name if "f" in node.attr else ""
            if callee in self._planner.library and callee not in called and len(called) < MAX_NESTED_CALLS:
                called.add(callee)
                function = self._planner.library[callee]
                names = [argument.name for argument in function.signature.input_arg]
                arguments = dict(zip(names, map(self.value, inputs), strict=False))
                inner = _Scanner(self._planner, Scope(function.node_def, self._planner.path), arguments)
                inner.collect(list(function.node_def), found, called)


def find_sources(planner: Planner, restore_op: str) -> dict[str, list[SavedTensor]]:
    """Return, by node, a variable's saved value, or a table's keys and values."""
    scope, found = planner.top, {}  # type: ignore[var-annotated]
    names = [scope.split(restore_op)[0]] if restore_op else []
    seen = set(names)
    for name in names:
        fresh = {scope.split(one)[0] for one in scope.node(name).input} - seen
        seen |= fresh
        names += fresh
    _Scanner(planner, scope, {}).collect(list(map(scope.node, names)), found, set())
    return found
