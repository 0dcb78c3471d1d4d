"""Writes a signature that lowers whole as one ONNX model."""

from __future__ import annotations

from collections.abc import Sequence

from tensorlet import errors
from tensorlet.saved_model.compiler.ir import Block, Value
from tensorlet.saved_model.onnx.emitter import ANY, Emitter, OnnxGraph, OnnxNode
from tensorlet.saved_model.onnx.lowering import lower_block
from tensorlet.saved_model.onnx.models import serialize, used_names


def drop_checks(block: Block) -> int:
    """Remove the assertions, which ONNX has no op for. Return how many there were."""
    count = 0
    for node in list(block.nodes):
        count += sum(map(drop_checks, node.blocks))
        if node.op in ("Assert", "CheckNumerics", "CheckNumericsV2"):
            count += 1
            node.op, node.attrs = "EnsureShape", {"shape": None}
    block.prune()
    return count


def to_onnx(block: Block, name: str, inputs: Sequence[str], outputs: Sequence[tuple[str, Value]]) -> bytes:
    """`outputs` holds the declared types, which stand in where a result's rank was not inferred."""
    emit = Emitter()
    # ONNX has one space of names for everything in a graph.
    labels = [f"{label}_output" if label in inputs else label for label, _ in outputs]
    emit.reserved.update(inputs, labels)
    ports = list(zip(inputs, block.parameters, strict=False))
    emit.names.update((x, label) for label, x in ports)
    for node in block.walk():  # A file has no NumPy to leave `==` to, so there its shapes must broadcast.
        node.attrs.pop("incompatible_shape_error", None)
    lowered = lower_block(emit, block)
    reasons = {result for _, result in lowered if isinstance(result, str)}
    edges = [*ports, *zip(labels, block.results, strict=True)]
    reasons |= {
        f"the {x.dtype.name} tensor {label!r}" for label, x in edges if x.dtype and x.dtype.name not in ANY
    }
    if reasons:
        raise errors.UnimplementedError(
            f"{name} does not lower whole to ONNX: {'; '.join(sorted(reasons))}. "
            'engine="onnxruntime" runs it, with those parts on NumPy'
        )
    nodes = [one for _, result in lowered for one in result if not isinstance(one, str)]
    results = []
    for label, y, (_, declared) in zip(labels, block.results, outputs, strict=True):
        nodes.append(OnnxNode("Identity", [emit.name(y)], [label], {}))
        results.append((label, Value(y.dtype, declared.dims) if y.dims is None else y))
    graph = OnnxGraph(nodes, ports, results)
    return serialize(
        graph, {key: emit.constants[key] for key in used_names(graph) if key in emit.constants}, name
    )
