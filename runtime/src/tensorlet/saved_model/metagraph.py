"""Reads `saved_model.pb` or a frozen GraphDef, and selects a MetaGraph by its tags."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import closing, suppress
from typing import Any

from tensorlet import errors
from tensorlet.formats import protos
from tensorlet.formats.binary import CheckedFile, corrupt, read_whole
from tensorlet.formats.foreign import refuse_foreign
from tensorlet.io import gfile, paths
from tensorlet.io.filesystem import file_error
from tensorlet.saved_model.frozen import Names, add_signature

_FILES = ("saved_model.pb", "saved_model.pbtxt")
# The tag with which a binary GraphDef begins, and a SavedModel never does.
_FIRST_NODE = b"\n"
_INIT_SIGNATURE = "__saved_model_init_op"


def find_model_file(path: str) -> str | None:
    """Return a model's file, given that or its folder."""
    candidates = [path] if paths.split(path)[1] in _FILES else [paths.join(path, name) for name in _FILES]
    return next(filter(gfile.exists, candidates), None)


def is_graph_file(path: str) -> bool:
    """Return whether a path is a file that looks like a GraphDef, by its name or its first byte."""
    with suppress(errors.OpError):
        if gfile.exists(path) and not gfile.isdir(path):
            with closing(CheckedFile(path)) as file:
                return path.endswith((".pb", ".pbtxt")) or file.read(0, 1) == _FIRST_NODE
    return False


def _frozen(data: bytes, path: str, inputs: Names, outputs: Names) -> Any:
    graph = protos.new("MetaGraph", meta_info_def={"tags": ["serve"]})
    try:
        (protos.merge_text if path.endswith(".pbtxt") else protos.merge)(graph.graph_def, data, path)
        if not graph.graph_def.node or not all(node.op for node in graph.graph_def.node):
            raise corrupt(path, "it holds no graph, and may not be a GraphDef")
    except errors.DataLossError:
        refuse_foreign(path)
        raise
    add_signature(graph, inputs, outputs, path)
    return graph


def read_graphs(folder: str, inputs: Names = None, outputs: Names = None) -> tuple[list[Any], str]:
    """Return the graphs of a SavedModel, or the one of a frozen GraphDef, and the path of their file."""
    path = find_model_file(folder)
    if path is None and is_graph_file(folder):
        return [_frozen(read_whole(folder), folder, inputs, outputs)], folder
    if path is None:
        refuse_foreign(folder)
        raise file_error(errors.NotFoundError, folder, "no SavedModel is there: it has no saved_model.pb")
    data, parse = read_whole(path), protos.parse if path.endswith(".pb") else protos.parse_text
    if data.startswith(_FIRST_NODE) and path.endswith(".pb"):
        return [_frozen(data, path, inputs, outputs)], path
    if inputs or outputs:
        reason = "inputs and outputs are chosen only for a frozen graph; a SavedModel has signatures"
        raise file_error(errors.InvalidArgumentError, path, reason)
    try:
        graphs = parse("SavedModel", data, path).meta_graphs
    except errors.DataLossError:
        refuse_foreign(path)
        raise
    if not graphs:
        raise corrupt(path, "it holds no graph")
    return list(graphs), path


def choose(graphs: list[Any], tags: str | Iterable[str] | None, path: str) -> Any:
    """Return the graph with these tags; or with none given, the only graph or else the one to serve."""
    if tags is None and len(graphs) == 1:
        return graphs[0]
    wanted = {"serve"} if tags is None else {tags} if isinstance(tags, str) else set(tags)
    for graph in graphs:
        if set(graph.meta_info_def.tags) == wanted:
            return graph
    known = " and ".join(str(sorted(graph.meta_info_def.tags)) for graph in graphs)
    raise file_error(errors.NotFoundError, path, f"no graph has the tags {sorted(wanted)}; there are {known}")


def signature_names(graph: Any) -> list[str]:
    return sorted(name for name in graph.signature_def if not name.startswith("__saved_model_"))


def initializers(graph: Any) -> list[str]:
    """Return the initialization ops, from any of the three places where TensorFlow has stored them."""
    if _INIT_SIGNATURE in graph.signature_def:
        return [info.name for info in graph.signature_def[_INIT_SIGNATURE].outputs.values()]
    keys = [key for key in ("saved_model_main_op", "legacy_init_op") if key in graph.collection_def]
    return list(graph.collection_def[keys[0]].node_list.value) if keys else []
