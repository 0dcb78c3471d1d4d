"""`load`: plans a model's signatures, and gives them its variables and tables."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NoReturn

from tensorlet import dtypes, errors, extras
from tensorlet.core.conversion import host_tensor
from tensorlet.core.shapes import TensorSpec
from tensorlet.core.state import scoped, thread
from tensorlet.formats.binary import corrupt
from tensorlet.formats.tensors import read_constant, read_dims
from tensorlet.io import paths
from tensorlet.io.filesystem import file_error
from tensorlet.ops.variables import Variable
from tensorlet.saved_model import metagraph
from tensorlet.saved_model.assets import Assets
from tensorlet.saved_model.frozen import Names
from tensorlet.saved_model.model_state import ModelState
from tensorlet.saved_model.planner import Planner
from tensorlet.saved_model.rules.decoding import IMAGE_OPS
from tensorlet.saved_model.runner import ENGINES, Runner
from tensorlet.saved_model.signature import Signature


@dataclass(frozen=True, eq=False)
class LoadedModel:
    """A model's signatures by name, and the variables that they use."""

    signatures: Mapping[str, Signature]
    variables: list[Variable]

    @property
    def trainable_variables(self) -> list[Variable]:
        return [variable for variable in self.variables if variable.trainable]

    def _how_to_call(self, name: str) -> str:
        if not self.signatures:
            return "tensorlet runs only a model's `.signatures`, and this one has none"
        name = name if name in self.signatures else "serving_default"
        name = name if name in self.signatures else next(iter(self.signatures))
        inputs = ", ".join(f"{key}=..." for key in self.signatures[name].structured_input_signature[1])
        return f"use one of {list(self.signatures)}, as in `model.signatures[{name!r}]({inputs})`"

    def __call__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(f"a loaded model is not callable; {self._how_to_call('')}")

    if not TYPE_CHECKING:  # So that type checkers still report a wrong attribute.

        def __getattr__(self, name: str) -> NoReturn:
            hint = "" if name.startswith("_") or name == "signatures" else f"; {self._how_to_call(name)}"
            raise AttributeError(f"a loaded model has no attribute {name!r}{hint}")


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
        self._assets = Assets(graph, path)
        self._setup = self._plan([], metagraph.initializers(graph))

    def _plan(self, feeds: Sequence[str], fetches: Sequence[str]) -> Any:
        return self._planner.plan([*feeds, *self._assets.feeds], fetches)

    def plan_signature(self, name: str) -> Any:
        stored = self._graph.signature_def[name]
        inputs, outputs = _specs(stored.inputs, self._planner), _specs(stored.outputs, self._planner)
        planned = self._plan(
            [stored.inputs[key].name for key in inputs], [stored.outputs[key].name for key in outputs]
        )
        defaults = {key: host_tensor(read_constant(one, self._path)) for key, one in stored.defaults.items()}
        return inputs, outputs, defaults, planned

    def obstacles(self) -> list[str]:
        """Return what keeps the planned signatures from running."""
        lacking = self._planner.op_types & IMAGE_OPS
        lacking = lacking if lacking and not extras.is_installed("images") else set()
        hint = [f"{' and '.join(sorted(lacking))} without the extra `images`"] if lacking else []
        return sorted(self._planner.unsupported) + hint

    def _runner(self, planned: Any, specs: Sequence[TensorSpec], state: ModelState, engine: str) -> Runner:
        plan, nodes = planned
        assets = [host_tensor(os.fsencode(one)) for one in self._assets.feeds.values()]
        return Runner(plan, specs, assets, [(node.op, state.get(node)) for node in nodes], engine)

    def _refuse(self, names: Sequence[str]) -> errors.OpError:
        usable = [
            name for name in names if len(names) > 1 and not find_obstacles(self._graph, self._path, name)
        ]
        reason = f"the model needs what tensorlet does not run: {', '.join(self.obstacles())}"
        if self.obstacles()[-1].endswith("`images`"):
            reason += "; run `pip install 'tensorlet[images]'`"
        hint = f"; `signatures={usable}` loads the ones that run" if usable else ""
        return file_error(errors.UnimplementedError, self._path, reason + hint)

    def load(self, names: Sequence[str], engine: str) -> LoadedModel:
        parts, signatures = {name: self.plan_signature(name) for name in names}, {}
        if self.obstacles():
            raise self._refuse(names)
        with ModelState(self._graph, self._planner, self._assets) as state:
            runners = {
                name: self._runner(parts[name][3], list(parts[name][0].values()), state, engine)
                for name in names
            }
            setup = self._runner(self._setup, [], state, "numpy")
            setup.interpret([], [one.handle for one in setup.variables])
        for name, (inputs, outputs, defaults, _) in parts.items():
            if any(spec.dtype is dtypes.variant for spec in outputs.values()):
                outputs = _inferred(outputs, runners[name])
            signatures[name] = Signature(name, inputs, outputs, defaults, runners[name])
        made = (state.made[name] for name in self._planner.top.nodes if name in state.made)
        return LoadedModel(MappingProxyType(signatures), [one for one in made if isinstance(one, Variable)])


def _inferred(outputs: Mapping[str, TensorSpec], runner: Runner) -> dict[str, TensorSpec]:
    """A frozen graph does not state the types of its outputs."""
    pairs = zip(outputs.items(), runner.graph(bounded=True)[0].results, strict=True)
    return {key: TensorSpec(y.dims, y.dtype, key) if y.dtype else spec for (key, spec), y in pairs}


def find_obstacles(graph: Any, path: str, name: str) -> list[str]:
    """Return what keeps one signature from loading. No weights are read."""
    try:
        loader = _Loader(graph, path)
        loader.plan_signature(name)
    except errors.DataLossError as error:
        return [f"a damaged graph ({error.message.rpartition('corrupt: ')[2]})"]
    return loader.obstacles()


def load_graph(graph: Any, path: str, signatures: str | Iterable[str] | None, engine: str) -> LoadedModel:
    """Load a graph that has been read. Its signatures are compiled when they are first used."""
    if engine not in ENGINES:
        raise ValueError(f"engine must be one of {', '.join(map(repr, ENGINES))}, not {engine!r}")
    if engine == "onnxruntime":
        from tensorlet.saved_model.onnx.engine import load_runtime

        load_runtime()
    with scoped(graph=None, tapes=(), device=thread.state.device if engine == "numpy" else None):
        names = _chosen_names(graph, signatures, path)
        return _Loader(graph, path).load(names, engine)


def load(
    export_dir: paths.PathLike,
    tags: str | Iterable[str] | None = None,
    *,
    signatures: str | Iterable[str] | None = None,
    engine: str = "numpy",
    inputs: Names = None,
    outputs: Names = None,
) -> LoadedModel:
    """Load all of a SavedModel's signatures, or those named. Every op that they need must be supported.

    With `engine="onnxruntime"`, the ops that lower to ONNX run on ONNX Runtime. The path may also be a frozen
    GraphDef, whose `inputs` and `outputs` are by default its placeholders and its last nodes.

    A few rare settings of supported ops, such as pooling over channels, raise `UnimplementedError` only when
    they run. `tf.print` prints nothing. Singular vectors and eigenvectors may differ from TensorFlow's in
    sign, and the results of `eig` on a real matrix in order. An asset that links outside `assets/` is
    refused.

    `serving_default`, or a lone signature, is compiled now, and any other on its first call. Variables that
    it only reads are folded in as constants; if one is assigned later, it is compiled again. On NumPy, up to
    256 MiB of idle buffers are kept between calls.

    >>> w = tl.Variable(3.0)
    >>> tl.saved_model.save(tl.function(lambda x: {"y": w * x}, [tl.TensorSpec([None])]), "ram://triple")
    >>> tl.saved_model.load("ram://triple").signatures["serving_default"](x=[1.0, 2.0])["y"].numpy()
    array([3., 6.], dtype=float32)
    """
    graphs, path = metagraph.read_graphs(paths.text(export_dir), inputs, outputs)
    model = load_graph(metagraph.choose(graphs, tags, path), path, signatures, engine)
    del graphs  # Its memory is free for the compiler.
    # Compiling every signature would hold a copy of what is folded for each, and most go unused.
    for name, signature in model.signatures.items():
        if name == "serving_default" or len(model.signatures) == 1:
            signature._runner.compiled()
    return model


def contains_saved_model(export_dir: paths.PathLike) -> bool:
    """Return whether a folder has a SavedModel's file."""
    return metagraph.find_model_file(paths.text(export_dir)) is not None
