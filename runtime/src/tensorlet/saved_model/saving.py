"""`save`: writes traced functions and their variables as a graph, with no object metadata."""

from __future__ import annotations

import inspect
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from tensorlet import dtypes, errors, nest
from tensorlet.core.shapes import TensorSpec
from tensorlet.core.state import scoped
from tensorlet.core.tensor import Tensor
from tensorlet.execution.function import ConcreteFunction, Function
from tensorlet.formats import protos
from tensorlet.formats.bundle import write_bundle
from tensorlet.formats.tensors import shape_fields
from tensorlet.io import gfile, paths
from tensorlet.io.atomic import atomic_file
from tensorlet.ops.variables import Variable
from tensorlet.saved_model.graph_writer import Edge, Writer
from tensorlet.train.object_graph import track

_DEFAULT = "serving_default"
# The version of TensorFlow's graphs whose meaning the nodes have: that of TensorFlow 2.15.
_GRAPH_VERSIONS = {"producer": 1645, "min_consumer": 12}


def _only_function(obj: Any) -> Any:
    if isinstance(obj, Function | ConcreteFunction):
        return obj
    members = {name: inspect.getattr_static(obj, name, None) for name in dir(obj)}
    names = [
        name for name, one in members.items() if isinstance(one, Function) and one.input_signature is not None
    ]
    if len(names) != 1:
        raise ValueError(
            "nothing says what to save: pass a tl.function with an input_signature, or `signatures`"
        )
    return getattr(obj, names[0])


def _concrete(name: str, function: Any) -> ConcreteFunction:
    if isinstance(function, Function) and (
        function.input_signature is not None or not function._signature.parameters
    ):
        return function.get_concrete_function()
    if not isinstance(function, ConcreteFunction):
        raise ValueError(
            f"signature {name!r} must be a concrete function, or a tl.function with an input_signature"
        )
    return function


def _named_inputs(function: ConcreteFunction) -> dict[str, TensorSpec]:
    """Name each input by its spec, or else by its parameter, in the order that the function takes them."""
    args, kwargs = function.structured_input_signature
    parameters = list(function._signature.parameters)
    labels = [parameters[min(position, len(parameters) - 1)] for position in range(len(args))]
    named: dict[str, TensorSpec] = {}
    for label, argument in [*zip(labels, args, strict=True), *sorted(kwargs.items())]:
        members = sorted(argument.items()) if isinstance(argument, dict) else [(label, argument)]
        for key, spec in ((key, leaf) for key, member in members for leaf in nest.flatten(member)):
            if isinstance(spec, TensorSpec):
                named[_unique(spec.name or str(key), named)] = spec
    return named


def _output_names(name: str, structure: Any) -> list[str]:
    leaves = nest.flatten(structure)
    if (
        not leaves
        or None in leaves
        or (isinstance(structure, dict) and any(map(nest.is_nested, structure.values())))
    ):
        raise ValueError(f"signature {name!r} must return a tensor, or a list or a flat dictionary of them")
    return (
        list(map(str, sorted(structure)))
        if isinstance(structure, dict)
        else [f"output_{i}" for i in range(len(leaves))]
    )


def _unique(name: str, taken: Any) -> str:
    candidate, count = name, 0
    while candidate in taken:
        count += 1
        candidate = f"{name}_{count}"
    return candidate


def _infos(edges: Mapping[str, Edge]) -> dict[str, Any]:
    return {
        key: protos.new(
            "TensorInfo", name=edge, dtype=spec.dtype.as_datatype_enum, tensor_shape=shape_fields(spec._dims)
        )
        for key, (edge, spec) in edges.items()
    }


class _Exporter:
    def __init__(self) -> None:
        self.model = protos.new("SavedModel", saved_model_schema_version=1)
        self._meta = self.model.meta_graphs.add(
            meta_info_def={"tags": ["serve"]}, graph_def={"versions": _GRAPH_VERSIONS}
        )
        self.unsupported: set[str] = set()
        self._writer = Writer(self._meta.graph_def, self.unsupported)
        self.variables: dict[str, Variable] = {}
        self._handles: dict[int, Edge] = {}

    def add_variable(self, variable: Variable, label: str) -> None:
        if id(variable.handle) not in self._handles:
            key = _unique(re.sub(r"[^A-Za-z0-9_./-]", "_", label), self.variables)
            node = f"variables/{key}"
            self._writer.add(
                "VarHandleOp", [], node, dtype=variable.dtype, shape=variable.shape, shared_name=node
            )
            self.variables[key], self._handles[id(variable.handle)] = variable, (node, variable.handle._spec)

    def _captured(self, tensor: Tensor) -> Edge:
        return self._handles.get(id(tensor)) or self._writer.constant(np.asarray(tensor))

    def add_signature(self, name: str, function: ConcreteFunction) -> None:
        for variable in function.variables:
            self.add_variable(variable, variable._name)
        inputs = {
            key: (self._writer.add("Placeholder", dtype=spec.dtype, shape=spec.shape) + ":0", spec)
            for key, spec in _named_inputs(function).items()
        }
        edges = [*inputs.values(), *map(self._captured, function.captured_inputs)]
        results = self._writer.finish(self._writer.inline(function.function_def, edges))
        outputs = dict(zip(_output_names(name, function.structured_outputs), results, strict=True))
        fields = {
            "inputs": _infos(inputs),
            "outputs": _infos(outputs),
            "method_name": "tensorflow/serving/predict",
        }
        self._meta.signature_def[name].CopyFrom(protos.new("Signature", **fields))

    def add_saver(self) -> None:
        """Add the ops with which TensorFlow restores and saves the variables."""
        add, keys = self._writer.add, list(self.variables)
        kinds = [variable.dtype for variable in self.variables.values()]
        default, names, slices = (
            self._writer.constant(np.array(value, object))[0]
            for value in (b"model", [key.encode() for key in keys], [b""] * len(keys))
        )
        prefix = add("PlaceholderWithDefault", [default], dtype=dtypes.string, shape=TensorSpec(()).shape)
        restored, reads, assigns = add("RestoreV2", [prefix, names, slices], dtypes=kinds), [], []
        for index, (key, variable) in enumerate(self.variables.items()):
            node = f"variables/{key}"
            reads.append(add("ReadVariableOp", [node], dtype=variable.dtype))
            assigns.append(add("AssignVariableOp", [node, f"{restored}:{index}"], dtype=variable.dtype))
            fields = {
                "variable_name": f"{node}:0",
                "initializer_name": assigns[-1],
                "snapshot_name": f"{reads[-1]}:0",
            }
            listed = protos.new(
                "Variable", is_resource=True, trainable=variable.trainable, **fields
            ).SerializeToString()
            for collection in ["variables", *(["trainable_variables"] if variable.trainable else [])]:
                self._meta.collection_def[collection].bytes_list.value.append(listed)
        saved = add("SaveV2", [prefix, names, slices, *reads], dtypes=kinds)
        saver = self._meta.saver_def
        saver.filename_tensor_name, saver.version = f"{prefix}:0", 2
        saver.save_tensor_name = add("Identity", [prefix, f"^{saved}"], T=dtypes.string) + ":0"
        saver.restore_op_name = add("NoOp", [f"^{one}" for one in assigns])


def save(obj: Any, export_dir: paths.PathLike, signatures: Any = None) -> None:
    """Write a traced function, or an object with its `signatures`: one function, or a dictionary of them.

    A function is a concrete one, or a `tl.function` with an `input_signature`.

    Inputs are named by their specs, or else their parameters. Outputs are named by a dictionary's keys, or
    else from `output_0` onwards. The graph is tagged `serve`. A new folder becomes a model only once it is
    complete.
    """
    chosen = _only_function(obj) if signatures is None else signatures
    exporter, folder = _Exporter(), paths.text(export_dir)
    for one in track(obj):
        if isinstance(one.value, Variable):
            exporter.add_variable(one.value, one.path or one.value._name)
    for name, function in (chosen if isinstance(chosen, Mapping) else {_DEFAULT: chosen}).items():
        exporter.add_signature(name, _concrete(name, function))
    if exporter.unsupported:
        raise errors.UnimplementedError(
            f"a SavedModel cannot hold these ops: {', '.join(sorted(exporter.unsupported))}"
        )
    if exporter.variables:
        exporter.add_saver()
    with scoped(graph=None, tapes=(), device=None):
        arrays = {key: np.asarray(variable) for key, variable in exporter.variables.items()}
    gfile.makedirs(folder)
    # The graph takes its place last, so a folder is not a model until it is whole.
    with atomic_file(paths.join(folder, "saved_model.pb")) as file:
        file.append(exporter.model.SerializeToString(deterministic=True))
        write_bundle(paths.join(folder, "variables", "variables"), arrays)
    with suppress(errors.NotFoundError):
        gfile.remove(paths.join(folder, "fingerprint.pb"))  # It was that of a model that is now gone.
