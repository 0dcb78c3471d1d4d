"""`tensorlet list`."""

from __future__ import annotations

import json
from math import prod
from typing import Any

from tensorlet.core import shapes
from tensorlet.formats.tensors import read_dims, read_dtype
from tensorlet.saved_model import metagraph
from tensorlet.train import load_checkpoint
from tensorlet.train.object_graph import GRAPH_KEY

_SCHEMA = 1


def printable(text: str) -> str:
    """Escape control characters, so that text from a file is safe to print."""
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)


def _tensors(path: str) -> list[dict[str, Any]]:
    with load_checkpoint(path) as reader:
        kinds, sizes = reader.get_variable_to_dtype_map(), reader.get_variable_to_shape_map()
    return [{"name": name, "dtype": kinds[name].name, "shape": sizes[name]} for name in sorted(sizes)]


def _ports(infos: Any, path: str) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "dtype": read_dtype(info.dtype, path).name if info.dtype else "unknown",
            "shape": read_dims(info.tensor_shape) if info.HasField("tensor_shape") else None,
        }
        for name, info in sorted(infos.items())
    ]


def _signatures(folder: str) -> list[dict[str, Any]]:
    graphs, path = metagraph.read_graphs(folder)
    return [
        {
            "name": name,
            "tags": list(graph.meta_info_def.tags),
            "inputs": _ports(graph.signature_def[name].inputs, path),
            "outputs": _ports(graph.signature_def[name].outputs, path),
        }
        for graph in graphs
        for name in metagraph.signature_names(graph)
    ]


def _print_rows(rows: list[tuple[str, dict[str, Any]]]) -> None:
    labels = [lead + printable(row["name"]) for lead, row in rows]
    width = min(max(map(len, labels), default=0), 80)
    for label, (_, row) in zip(labels, rows, strict=True):
        print(f"{label:{width}}  {row['dtype']}{shapes.show(row['shape'])}")


def _print_tensors(tensors: list[dict[str, Any]]) -> None:
    weights = [one for one in tensors if one["name"] != GRAPH_KEY]
    _print_rows([("", one) for one in tensors])
    print(f"tensors: {len(weights):,}; elements: {sum(prod(one['shape']) for one in weights):,}")


def _print_signatures(signatures: list[dict[str, Any]]) -> None:
    for one in signatures:
        print(printable(f"{one['name']} (tags: {','.join(one['tags'])})"))
        _print_rows(
            [("  in   ", row) for row in one["inputs"]] + [("  out  ", row) for row in one["outputs"]]
        )
    if not signatures:
        print("the model has no signatures; --tensors lists its weights")


def show(path: str, tensors: bool, as_json: bool) -> None:
    is_model = not tensors and metagraph.find_model_file(path) is not None
    rows = _signatures(path) if is_model else _tensors(path)
    if as_json:
        print(json.dumps({"schema": _SCHEMA, "signatures" if is_model else "tensors": rows}, indent=2))
    else:
        (_print_signatures if is_model else _print_tensors)(rows)
