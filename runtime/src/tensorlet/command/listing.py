"""`tensorlet list`."""

from __future__ import annotations

import json
from argparse import Namespace
from math import prod
from typing import Any

from tensorlet import dtypes, errors
from tensorlet.core import shapes
from tensorlet.formats.tensors import read_dims, read_dtype
from tensorlet.io.filesystem import file_error
from tensorlet.saved_model import metagraph
from tensorlet.saved_model.loading import find_obstacles, load_graph
from tensorlet.train import CheckpointReader, load_checkpoint
from tensorlet.train.object_graph import GRAPH_KEY

_SCHEMA = 1


def printable(text: str) -> str:
    """Escape control characters, so that text from a file is safe to print."""
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)


def open_weights(path: str) -> CheckpointReader:
    if (
        path.endswith((".pb", ".pbtxt"))
        and not metagraph.find_model_file(path)
        and metagraph.is_graph_file(path)
    ):
        metagraph.read_graphs(path)
        reason = "it is a frozen graph, whose weights are constants and not a checkpoint"
        raise file_error(errors.InvalidArgumentError, path, reason)
    return load_checkpoint(path)


def _tensors(path: str) -> list[dict[str, Any]]:
    with open_weights(path) as reader:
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


def _signature(graph: Any, path: str, name: str, engine: str | None) -> dict[str, Any]:
    stored, obstacles = graph.signature_def[name], find_obstacles(graph, path, name)
    row: dict[str, Any] = {
        "name": name,
        "tags": list(graph.meta_info_def.tags),
        "inputs": _ports(stored.inputs, path),
        "outputs": _ports(stored.outputs, path),
        "unsupported": obstacles,
    }
    untyped = not graph.saver_def.restore_op_name and any(not one.dtype for one in stored.outputs.values())
    if not obstacles and (engine or untyped):
        signature = load_graph(graph, path, name, engine or "numpy").signatures[name]
        for port, spec in zip(row["outputs"], signature.structured_outputs.values(), strict=True):
            if spec.dtype is not dtypes.variant:
                port |= {"dtype": spec.dtype.name, "shape": spec._dims}
        row |= {"placement": signature.placement} if engine else {}
    return row


def _signatures(options: Namespace) -> list[dict[str, Any]]:
    graphs, path = metagraph.read_graphs(options.path, options.feed, options.fetch)
    return [
        _signature(graph, path, name, options.engine)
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
        if one["unsupported"]:
            print(printable(f"  cannot run: it needs {', '.join(one['unsupported'])}"))
        for engine, counts in one.get("placement", {}).items():
            if counts:
                print(printable(f"  on {engine}: {', '.join(f'{op} {n}' for op, n in counts.items())}"))
    if not signatures:
        print("the model has no signatures; --tensors lists its weights")


def show(options: Namespace) -> None:
    path = options.path
    is_model = options.engine or options.feed or options.fetch or metagraph.find_model_file(path)
    is_model = not options.tensors and (is_model or metagraph.is_graph_file(path))
    rows = _signatures(options) if is_model else _tensors(path)
    if options.json:
        print(json.dumps({"schema": _SCHEMA, "signatures" if is_model else "tensors": rows}, indent=2))
    else:
        (_print_signatures if is_model else _print_tensors)(rows)
