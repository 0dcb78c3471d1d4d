"""Reads `saved_model.pb`, and selects a MetaGraph by its tags."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tensorlet import errors
from tensorlet.formats import protos
from tensorlet.formats.binary import corrupt, read_whole
from tensorlet.io import gfile, paths
from tensorlet.io.filesystem import file_error

_FILES = ("saved_model.pb", "saved_model.pbtxt")
_INIT_SIGNATURE = "__saved_model_init_op"


def find_model_file(path: str) -> str | None:
    """Return a model's file, given that or its folder."""
    candidates = [path] if paths.split(path)[1] in _FILES else [paths.join(path, name) for name in _FILES]
    return next(filter(gfile.exists, candidates), None)


def read_graphs(folder: str) -> tuple[list[Any], str]:
    path = find_model_file(folder)
    if path is None:
        raise file_error(errors.NotFoundError, folder, "no SavedModel is there: it has no saved_model.pb")
    parse = protos.parse if path.endswith(".pb") else protos.parse_text
    graphs = parse("SavedModel", read_whole(path), path).meta_graphs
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
