"""Converts traced functions to the nodes of a TensorFlow GraphDef."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorlet import dtypes
from tensorlet.core.function_def import FunctionDef, Node
from tensorlet.core.op import lookup
from tensorlet.core.shapes import TensorShape, TensorSpec
from tensorlet.execution.control_ops import resolve
from tensorlet.formats import protos
from tensorlet.formats.tensors import constant_fields, shape_fields

# Ops, by the name of their output and the attributes that TensorFlow wants and tensorlet infers:
# `T=0` is the dtype of input 0, `Tout=out` that of the output, and `N=-1` one less than the number of inputs.
_LAYOUTS = {
    "y T=0": """Neg Square Sqrt Rsqrt Reciprocal Exp Log Log1p Sin Cos Tanh Sigmoid Floor Ceil Round Sign
        Abs IsNan IsFinite Invert ZerosLike OnesLike InvertPermutation""",
    "z T=0": """Add AddV2 Sub Mul RealDiv FloorDiv FloorMod Pow Maximum Minimum SquaredDifference Equal
        NotEqual Less LessEqual Greater GreaterEqual BitwiseAnd BitwiseOr BitwiseXor""",
    "output T=0": """Conj Identity StopGradient Shape Size Rank Squeeze Unpack BatchMatMulV2
        RandomStandardNormal RandomUniform""",
    "output T=0 Tidx=1": "Sum Mean Prod Max Min ArgMax ArgMin BroadcastTo",
    "output Tidx=1": "All Any",
    "output T=0 Tout=out": "Real Imag RandomUniformInt",
    "y T=0 Tout=out": "ComplexAbs",
    "r0,r1 T=0": "BroadcastGradientArgs",
    "z": "LogicalAnd LogicalOr",
    "y": "LogicalNot",
    "activations T=0": "Relu Softplus",
    "backprops T=0": "ReluGrad",
    "softmax T=0": "Softmax",
    "logsoftmax T=0": "LogSoftmax",
    "sum T=0 N=0": "AddN",
    "index T=0": "Where",
    "product T=0": "MatMul",
    "y SrcT=0": "Cast",
    "y T=0 Tperm=1": "Transpose",
    "output T=1": "SelectV2",
    "output T=1 index_type=0": "Fill",
    "output Tidx=0": "Range",
    "output TI=0 T=2": "OneHot",
    "output T=0 Tidx=-1 N=-1": "ConcatV2",
    "output T=0 Tlen=1": "SplitV",
    "output T=0 N=0": "Pack",
    "output T=0 Tshape=1": "Reshape",
    "output T=0 Tdim=1": "ExpandDims",
    "output T=0 Tmultiples=1": "Tile",
    "output T=0 Index=1": "StridedSlice",
    "output T=4 Index=0": "StridedSliceGrad",
    "output Tparams=0 Tindices=1 Taxis=2": "GatherV2",
    "output": "Const",
    "value": "ReadVariableOp",
    "none dtype=1": "AssignVariableOp AssignAddVariableOp AssignSubVariableOp",
    "none T=4 Index=1": "ResourceStridedSliceAssign",
}
_LAYOUT_OF = {op: layout.split() for layout, ops in _LAYOUTS.items() for op in ops.split()}
# Inputs that tensorlet takes as int32 or int64, and TensorFlow as int32 or in the dtype of another input.
_MATCHED = {
    "OneHot": {1: None},
    "SplitV": {2: None},
    "StridedSlice": {2: 1, 3: 1},
    "StridedSliceGrad": {1: 0, 2: 0, 3: 0},
    "ResourceStridedSliceAssign": {2: 1, 3: 1},
}
_PLAIN_FIELDS = {bool: "b", int: "i", float: "f"}

# How nodes refer to a tensor, and its spec.
Edge = tuple[str, TensorSpec]


def _field(value: Any) -> tuple[str, Any]:
    if isinstance(value, dtypes.DType):
        return "type", value.as_datatype_enum
    if isinstance(value, TensorShape):
        return "shape", shape_fields(value._dims)
    if isinstance(value, np.ndarray):
        return "tensor", constant_fields(value)
    if isinstance(value, dict):
        return "func", value
    if isinstance(value, np.generic):
        return _field(value.item())
    return ("s", value.encode()) if isinstance(value, str) else (_PLAIN_FIELDS[type(value)], value)


def _attribute(value: Any) -> dict[str, Any]:
    if not isinstance(value, list | tuple):
        return dict([_field(value)])
    fields = list(map(_field, value))
    return {"list": {fields[0][0]: [item for _, item in fields]} if fields else {}}


class Writer:
    """Adds nodes to a graph, or to one function of its library."""

    def __init__(self, graph: Any, unsupported: set[str], function: Any = None) -> None:
        self._graph, self._unsupported, self._in_function = graph, unsupported, function is not None
        self._nodes = function.node_def if function is not None else graph.node
        # The last stateful node. Each waits for the one before, since TensorFlow keeps no other order.
        self._latest: list[str] = []

    def add(self, op: str, inputs: Sequence[str] = (), name: str = "", /, **attrs: Any) -> str:
        name = name or f"{op}_{len(self._nodes)}"
        self._nodes.add(
            name=name,
            op=op,
            input=inputs,
            attr={key: protos.new("Attr", **_attribute(one)) for key, one in attrs.items()},
        )
        return name

    def _edges(self, name: str, output: str, specs: Sequence[TensorSpec]) -> list[Edge]:
        if self._in_function and "," in output:
            return [(f"{name}:{one}:0", spec) for one, spec in zip(output.split(","), specs, strict=True)]
        stem = f"{name}:{output}" if self._in_function else name
        return [(f"{stem}:{index}", spec) for index, spec in enumerate(specs)]

    def _plain(
        self,
        op: str,
        inputs: Sequence[Edge],
        specs: Sequence[TensorSpec],
        stateful: bool = False,
        /,
        **attrs: Any,
    ) -> list[Edge]:
        output, *inferred = _LAYOUT_OF.get(op, ["output"])
        for key, source in (one.split("=") for one in inferred):
            if key == "N":
                attrs[key] = len(inputs) + int(source)
            else:
                attrs[key] = (specs[0] if source == "out" else inputs[int(source)][1]).dtype
        name = self.add(op, [*(edge for edge, _ in inputs), *(self._latest if stateful else ())], **attrs)
        if stateful:
            self._latest = [f"^{name}"]
        return self._edges(name, output, specs)

    def constant(self, array: Any) -> Edge:
        spec = TensorSpec(array.shape, array.dtype)
        return self._plain("Const", [], [spec], value=np.asarray(array), dtype=spec.dtype)[0]

    def _cast(self, x: Edge, dtype: dtypes.DType) -> Edge:
        return (
            x
            if x[1].dtype is dtype
            else self._plain("Cast", [x], [TensorSpec(x[1]._dims, dtype)], DstT=dtype)[0]
        )

    def _scalar(self, x: Edge) -> Edge:
        """Reshape a condition to a scalar: TensorFlow treats any other non-empty tensor as true."""
        if x[1]._dims == ():
            return x
        return self._plain("Reshape", [x, self.constant(np.zeros(0, "i4"))], [TensorSpec((), x[1].dtype)])[0]

    def inline(self, function: FunctionDef, inputs: Sequence[Edge]) -> list[Edge]:
        values = [[x] for x in inputs]
        for node in function.nodes[function.arity :]:
            values.append(self._write(node, [values[index][output] for index, output in node.inputs]))
        return [values[index][output] for index, output in function.outputs]

    def finish(self, results: Sequence[Edge]) -> list[Edge]:
        """Return the results, with control dependencies on the stateful ops."""
        latest, self._latest = self._latest, []
        names = [self.add("Identity", [edge, *latest], T=spec.dtype) for edge, spec in results]
        return [
            self._edges(name, "output", [spec])[0] for name, (_, spec) in zip(names, results, strict=True)
        ]

    def _write(self, node: Node, inputs: list[Edge]) -> list[Edge]:
        op, attrs, specs = node.type, dict(node.attrs), node.outputs
        if op in ("If", "While"):
            return self._control(node, inputs)
        if op == "PartitionedCall":
            return self.inline(resolve(attrs["f"]), inputs)
        if op == "CustomGradient":
            return inputs[: len(specs)]
        if op == "Const":
            return [self.constant(attrs["value"])]
        if op == "Rank":
            return [self._cast(self._plain(op, inputs, [TensorSpec((), dtypes.int32)])[0], specs[0].dtype)]
        if op not in _LAYOUT_OF:
            self._unsupported.add(op)
            return [("", spec) for spec in specs]
        for position, model in _MATCHED.get(op, {}).items():  # type: ignore[attr-defined]
            wanted = dtypes.int32 if model is None else dtypes.int64
            for one in {position, position if model is None else model}:
                inputs[one] = self._cast(inputs[one], wanted)
        attrs = {key: value for key, value in attrs.items() if value is not None}
        name = "Add" if op == "AddV2" and specs[0].dtype is dtypes.string else op
        return self._plain(name, inputs, specs, lookup(op).stateful, **attrs)

    def _control(self, node: Node, inputs: list[Edge]) -> list[Edge]:
        if node.type == "If":
            inputs[0], specs = self._scalar(inputs[0]), list(node.outputs)
            attrs: dict[str, Any] = {
                key: self._define(node.attrs[key]) for key in ("then_branch", "else_branch")
            }
            attrs |= {
                "Tcond": inputs[0][1].dtype,
                "Tin": [spec.dtype for _, spec in inputs[1:]],
                "Tout": [spec.dtype for spec in specs],
            }
        else:
            specs = list(node.attrs["body"].input_specs)
            attrs = {key: self._define(node.attrs[key], key) for key in ("cond", "body")}
            attrs["T"] = [spec.dtype for spec in specs]
        shapes = [spec.shape for spec in specs]
        return self._plain(node.type, inputs, specs, True, output_shapes=shapes, **attrs)[: len(node.outputs)]

    def _define(self, function: FunctionDef, role: str = "branch") -> dict[str, str]:
        """Add a function to the library. A loop's body passes on its captures, as TensorFlow's must."""
        library = self._graph.library.function
        stored = library.add(signature={"name": f"tensorlet_{role}_{len(library)}", "is_stateful": True})
        inputs = [(f"input_{i}", spec) for i, spec in enumerate(function.input_specs)]
        writer = Writer(self._graph, self._unsupported, stored)
        results = writer.inline(function, inputs)
        results = [writer._scalar(results[0])] if role == "cond" else results
        for latest in writer._latest:
            stored.signature.control_output.append("effects")
            stored.control_ret["effects"] = latest.removeprefix("^")
        results = writer.finish(results) + (inputs[len(results) :] if role == "body" else [])
        for name, spec in inputs:
            stored.signature.input_arg.add(name=name, type=spec.dtype.as_datatype_enum)
        for index, (edge, spec) in enumerate(results):
            stored.signature.output_arg.add(name=f"result_{index}", type=spec.dtype.as_datatype_enum)
            stored.ret[f"result_{index}"] = edge
        return {"name": stored.signature.name}
