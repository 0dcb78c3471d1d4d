"""Serializes lowered nodes as an ONNX model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tensorlet import errors, extras
from tensorlet._version import __version__
from tensorlet.saved_model.compiler.ir import Value
from tensorlet.saved_model.onnx.emitter import TYPE_CODES, OnnxGraph

OPSET, _IR_VERSION = 20, 9
# A protocol buffer holds under 2 GiB, and the nodes need some of that.
MAX_CONSTANT_BYTES = 2**31 - 2**26


def used_names(graph: OnnxGraph) -> Iterator[str]:
    for node in graph.nodes:
        yield from node.inputs
        for value in node.attrs.values():
            yield from used_names(value) if isinstance(value, OnnxGraph) else ()


def _graph(graph: OnnxGraph, name: str, symbolic: bool = False) -> Any:
    helper = extras.load("onnx", "onnx.helper")

    def typed(label: str, x: Value) -> Any:
        dims = x.dims
        if symbolic and dims is not None:
            dims = [f"{label}_{axis}" if size is None else size for axis, size in enumerate(dims)]
        return helper.make_tensor_value_info(label, TYPE_CODES[x.dtype.name], dims)

    nodes = []
    for op, inputs, outputs, attrs in graph.nodes:
        attrs = {
            key: _graph(x, f"{outputs[0]}_{key}") if isinstance(x, OnnxGraph) else x
            for key, x in attrs.items()
        }
        nodes.append(helper.make_node(op, inputs, outputs, outputs[0], **attrs))
    return helper.make_graph(
        nodes, name, [typed(*x) for x in graph.inputs], [typed(*y) for y in graph.outputs]
    )


def serialize(graph: OnnxGraph, constants: Mapping[str, Any], name: str) -> bytes:
    if (size := sum(array.nbytes for array in constants.values())) > MAX_CONSTANT_BYTES:
        raise errors.ResourceExhaustedError(f"the weights take {size:,} bytes, and an ONNX file holds 2 GiB")
    helper = extras.load("onnx", "onnx.helper")
    model = helper.make_model(
        _graph(graph, name, symbolic=True),
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="tensorlet",
        producer_version=__version__,
    )
    for label, array in constants.items():
        data = np.asarray(array, array.dtype.newbyteorder("<")).tobytes()
        model.graph.initializer.add(
            name=label, dims=array.shape, data_type=TYPE_CODES[array.dtype.name], raw_data=data
        )
    return bytes(model.SerializeToString())
