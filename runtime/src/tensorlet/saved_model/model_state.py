"""Creates a loaded model's variables and tables, with their values from its checkpoint."""

from __future__ import annotations

from contextlib import ExitStack
from functools import cached_property
from typing import Any

from tensorlet.core import shapes
from tensorlet.core.conversion import host_tensor
from tensorlet.core.shapes import TensorSpec
from tensorlet.core.state import thread
from tensorlet.formats import protos
from tensorlet.formats.binary import corrupt
from tensorlet.formats.tensors import read_dims
from tensorlet.io import paths
from tensorlet.ops.variables import VAR_HANDLE, Variable
from tensorlet.saved_model.assets import Assets
from tensorlet.saved_model.planner import Planner
from tensorlet.saved_model.restore_graph import SavedTensor, find_sources
from tensorlet.saved_model.rules.tables import TABLE_OPS, Table
from tensorlet.train.object_graph import GRAPH_KEY
from tensorlet.train.reader import CheckpointReader


class _UninitializedVariable(Variable):
    """A variable that has no value until a checkpoint or an op gives it one."""

    def __init__(self, name: str, spec: TensorSpec, trainable: bool) -> None:
        self._name, self._static, self.dtype, self.trainable = name, spec._dims, spec.dtype, trainable
        self.handle = VAR_HANDLE(
            dtype=spec.dtype, shape=spec._dims, container=thread.state.container, shared_name=name
        )


class ModelState(ExitStack):
    """Makes a model's variables and tables, and reads only the saved values that those need."""

    def __init__(self, graph: Any, planner: Planner, assets: Assets) -> None:
        super().__init__()
        self._graph, self._planner, self._assets = graph, planner, assets
        self._sources = find_sources(planner, graph.saver_def.restore_op_name)
        self._partitioned: dict[str, Any] = {}
        self.made: dict[str, Variable | Table] = {}

    @cached_property
    def _reader(self) -> CheckpointReader:
        prefix = paths.join(paths.split(self._planner.path)[0], "variables", "variables")
        return self.enter_context(CheckpointReader(prefix))

    @cached_property
    def _trainable(self) -> set[str]:
        """The trainable variables: TF1's by their nodes' names, and TF2's by their keys in the checkpoint."""
        path, objects = self._planner.path, self._graph.object_graph_def.nodes
        if not (objects and self._sources and self._reader.has_tensor(GRAPH_KEY)):
            listed = self._graph.collection_def["trainable_variables"].bytes_list.value
            return {protos.parse("Variable", one, path).variable_name.removesuffix(":0") for one in listed}
        saved = protos.parse("ObjectGraph", bytes(self._reader.get_tensor(GRAPH_KEY)), path).nodes
        pairs = zip(objects, saved, strict=False)
        return {
            one.checkpoint_key
            for ours, theirs in pairs
            if ours.variable.trainable
            for one in theirs.attributes
        }

    def get(self, node: Any) -> Variable | Table:
        if node.name not in self.made:
            make = self._table if node.op in TABLE_OPS else self._variable
            self.made[node.name] = make(node, self._sources.get(node.name, []))
        return self.made[node.name]

    def _table(self, node: Any, sources: list[SavedTensor]) -> Table:
        kinds = [self._planner.dtype(node.attr[key].type) for key in ("key_dtype", "value_dtype")]
        table = Table(node.name, node.op.startswith("Mutable"), kinds, self._assets.read)
        if len(sources) == 2:
            table.fill(*(source.read(self._reader, self._partitioned) for source in sources))
        return table

    def _variable(self, node: Any, sources: list[SavedTensor]) -> Variable:
        dims = read_dims(node.attr["shape"].shape)
        # The oldest op writes an unknown shape as a scalar's.
        spec = TensorSpec(
            None if node.op == "Variable" else dims, self._planner.dtype(node.attr["dtype"].type)
        )
        trainable = not self._trainable.isdisjoint([node.name, *(source.key for source in sources)])
        variable = _UninitializedVariable(node.name, spec, trainable)
        for source in sources:
            array = source.read(self._reader, self._partitioned)
            value = host_tensor(
                array.reshape(dims) if source.reshaped and array.size == shapes.count(dims) else array
            )
            if not spec.is_compatible_with(value):
                found = (
                    f"{source.key!r} is {shapes.describe(value)}, but the model needs {shapes.describe(spec)}"
                )
                raise corrupt(self._reader._files.path, found)
            variable.assign(value)
        return variable
