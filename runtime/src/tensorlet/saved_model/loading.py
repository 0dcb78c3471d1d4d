"""`load`: plans a model's signatures, and gives them its variables and tables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any

from tensorlet import dtypes, errors
from tensorlet.core import shapes
from tensorlet.core.conversion import convert, host_tensor
from tensorlet.core.shapes import TensorSpec
from tensorlet.core.state import scoped, thread
from tensorlet.formats import protos
from tensorlet.formats.binary import corrupt
from tensorlet.formats.tensors import read_constant, read_dims
from tensorlet.io import paths
from tensorlet.io.filesystem import file_error
from tensorlet.ops.variables import VAR_HANDLE, Variable
from tensorlet.saved_model import metagraph
from tensorlet.saved_model.planner import TABLE_OPS, Planner
from tensorlet.saved_model.restore_graph import SavedTensor, find_sources
from tensorlet.saved_model.rules.variables import Table
from tensorlet.saved_model.signature import Runner, Signature
from tensorlet.train.object_graph import GRAPH_KEY
from tensorlet.train.reader import CheckpointReader


@dataclass(frozen=True, eq=False)
class LoadedModel:
    """A model's signatures by name, and the variables that they use."""

    signatures: Mapping[str, Signature]
    variables: list[Variable]

    @property
    def trainable_variables(self) -> list[Variable]:
        return [variable for variable in self.variables if variable.trainable]


class _UninitializedVariable(Variable):
    """A variable that has no value until a checkpoint or an op gives it one."""

    def __init__(self, name: str, spec: TensorSpec, trainable: bool) -> None:
        self._name, self._static, self.dtype, self.trainable = name, spec._dims, spec.dtype, trainable
        self.handle = VAR_HANDLE(
            dtype=spec.dtype, shape=spec._dims, container=thread.state.container, shared_name=name
        )


class _State(ExitStack):
    """Makes a model's variables and tables, and reads only the saved values that those need."""

    def __init__(self, graph: Any, planner: Planner) -> None:
        super().__init__()
        self._graph, self._planner = graph, planner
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
        table = Table(node.name, mutable=node.op.startswith("Mutable"))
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


def _specs(infos: Any, planner: Planner) -> dict[str, TensorSpec]:
    specs = {}
    for name, info in sorted(infos.items()):
        if not info.name:
            planner.unsupported.add(f"the sparse or ragged tensor {name!r}")
            continue
        dims = read_dims(info.tensor_shape) if info.HasField("tensor_shape") else None
        specs[name] = TensorSpec(dims, planner.dtype(info.dtype) if info.dtype else dtypes.variant, name)
    return specs


def _chosen_names(graph: Any, wanted: str | Iterable[str] | None, path: str) -> list[str]:
    known = metagraph.signature_names(graph)
    if not graph.signature_def and not graph.saver_def.restore_op_name and not graph.HasField("graph_def"):
        raise corrupt(path, "its graph is empty")
    names = known if wanted is None else [wanted] if isinstance(wanted, str) else list(wanted)
    for name in names:
        if name not in known:
            raise file_error(errors.NotFoundError, path, f"no signature is named {name!r}; there are {known}")
    return names


class _Loader:
    def __init__(self, graph: Any, path: str) -> None:
        self._graph, self._path, self._planner = graph, path, Planner(graph.graph_def, path)
        folder = paths.join(paths.split(path)[0], "assets")
        # Only the paths are given: no supported op opens one.
        self._assets = {
            one.tensor_info.name: convert(paths.join(folder, one.filename)) for one in graph.asset_file_def
        }

    def _plan(self, feeds: Sequence[str], fetches: Sequence[str]) -> Any:
        return self._planner.plan([*feeds, *self._assets], fetches)

    def _runner(self, planned: Any, state: _State) -> Runner:
        plan, nodes = planned
        return Runner(plan, list(self._assets.values()), [(node.op, state.get(node)) for node in nodes])

    def load(self, names: Sequence[str]) -> LoadedModel:
        setup, parts = self._plan([], metagraph.initializers(self._graph)), {}
        for name in names:
            stored = self._graph.signature_def[name]
            inputs, outputs = _specs(stored.inputs, self._planner), _specs(stored.outputs, self._planner)
            planned = self._plan(
                [stored.inputs[key].name for key in inputs], [stored.outputs[key].name for key in outputs]
            )
            defaults = {
                key: host_tensor(read_constant(one, self._path)) for key, one in stored.defaults.items()
            }
            parts[name] = (inputs, outputs, defaults), planned
        if self._planner.unsupported:
            listed = ", ".join(sorted(self._planner.unsupported))
            hint = "; `signatures=` loads only some" if len(names) > 1 else ""
            raise file_error(
                errors.UnimplementedError,
                self._path,
                f"the model needs what tensorlet does not run: {listed}{hint}",
            )
        with _State(self._graph, self._planner) as state:
            signatures = {
                name: Signature(name, *specs, self._runner(planned, state))
                for name, (specs, planned) in parts.items()
            }
            self._runner(setup, state).run([])
        made = (state.made[name] for name in self._planner.top.nodes if name in state.made)
        return LoadedModel(MappingProxyType(signatures), [one for one in made if isinstance(one, Variable)])


def load(
    export_dir: paths.PathLike,
    tags: str | Iterable[str] | None = None,
    *,
    signatures: str | Iterable[str] | None = None,
) -> LoadedModel:
    """Load all of a SavedModel's signatures, or those named. Every op that they need must be supported.

    >>> w = tl.Variable(3.0)
    >>> tl.saved_model.save(tl.function(lambda x: {"y": w * x}, [tl.TensorSpec([None])]), "ram://triple")
    >>> tl.saved_model.load("ram://triple").signatures["serving_default"](x=[1.0, 2.0])["y"].numpy()
    array([3., 6.], dtype=float32)
    """
    graphs, path = metagraph.read_graphs(paths.text(export_dir))
    graph = metagraph.choose(graphs, tags, path)
    with scoped(graph=None, tapes=()):
        return _Loader(graph, path).load(_chosen_names(graph, signatures, path))


def contains_saved_model(export_dir: paths.PathLike) -> bool:
    """Return whether a folder has a SavedModel's file."""
    return metagraph.find_model_file(paths.text(export_dir)) is not None
