"""Lowers elementwise ops, reductions and products."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from tensorlet.saved_model.compiler.ir import Node, Value
from tensorlet.saved_model.compiler.type_rules import einsum_labels
from tensorlet.saved_model.onnx.emitter import (
    ANY,
    BOOL,
    COMMON,
    FLOAT32,
    FLOATS,
    INTEGERS,
    NUMBERS,
    Emitter,
    constant,
    like,
    lowering,
    rank,
    require,
    same_dtype,
)


def _direct(ours: str, theirs: str, types: frozenset[str]) -> None:
    @lowering(ours, types)
    def lower(emit: Emitter, node: Node, *inputs: Value) -> str:
        same_dtype(node, *inputs)
        return emit(theirs, *inputs)


for _types, _names in [
    (NUMBERS, "AddV2:Add Sub Mul Neg Abs Less Greater"),
    (NUMBERS, "LessEqual:LessOrEqual GreaterEqual:GreaterOrEqual"),
    (FLOATS, "RealDiv:Div Pow Sqrt Reciprocal Exp Log Tanh Floor Ceil Round Relu IsNan:IsNaN IsInf Sin"),
    (FLOATS, "Softmax LogSoftmax"),
    (FLOAT32, "Cos Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Erf Gelu Elu Selu Softplus Softsign"),
    (BOOL, "LogicalAnd:And LogicalOr:Or LogicalNot:Not"),
    (INTEGERS, "BitwiseAnd BitwiseOr BitwiseXor Invert:BitwiseNot"),
]:
    for _pair in _names.split():
        _direct(_pair.split(":")[0], _pair.split(":")[-1], _types)

lowering("Cast", ANY)(lambda emit, node, x: emit.cast(x, node.outputs[0].dtype))
lowering("Square", NUMBERS)(lambda emit, node, x: emit("Mul", x, x))
lowering("Rsqrt", FLOATS)(lambda emit, node, x: emit("Reciprocal", emit("Sqrt", x)))
lowering("Relu6")(lambda emit, node, x: emit("Clip", x, like(x, 0), like(x, 6)))
lowering("LeakyRelu")(lambda emit, node, x: emit("LeakyRelu", x, alpha=node.attrs.get("alpha", 0.2)))
lowering("IsFinite", FLOATS)(lambda emit, node, x: emit("Less", emit("Abs", x), like(x, np.inf)))
lowering("AddN", NUMBERS)(lambda emit, node, *xs: reduce(lambda a, b: emit("Add", a, b), xs))
lowering("LayerNorm")(lambda emit, node, *xs: emit("LayerNormalization", *xs, epsilon=node.attrs["epsilon"]))
lowering("DivNoNan", FLOATS)(
    lambda emit, node, x, y: emit("Where", emit("Equal", y, like(y, 0)), like(y, 0), emit("Div", x, y))
)
lowering("MulNoNan", FLOATS)(
    lambda emit, node, x, y: emit("Where", emit("Equal", y, like(y, 0)), like(y, 0), emit("Mul", x, y))
)


def _extreme(emit: Emitter, op: str, dtype: Any, x: Any, y: Any) -> str:
    if dtype.name != "int64":
        return emit(op, x, y)
    # ONNX Runtime 1.23's own Max, Min and Sign are wrong for some values of 2**31 and over.
    return emit("Where", emit("Greater" if op == "Max" else "Less", x, y), x, y)


def _sign(emit: Emitter, x: Value) -> str:
    if x.dtype.name != "int64":
        return emit("Sign", x)
    return _extreme(emit, "Max", x.dtype, _extreme(emit, "Min", x.dtype, x, 1), -1)


lowering("Sign", NUMBERS)(lambda emit, node, x: _sign(emit, x))


@lowering("Maximum Minimum", NUMBERS)
def _larger_or_smaller(emit: Emitter, node: Node, x: Value, y: Value) -> str:
    same_dtype(node, x, y)
    return _extreme(emit, node.op[:3], x.dtype, x, y)


@lowering("ClipByValue", NUMBERS)
def _clip(emit: Emitter, node: Node, x: Value, low: Value, high: Value) -> str:
    return _extreme(emit, "Max", x.dtype, _extreme(emit, "Min", x.dtype, x, high), low)


@lowering("Sigmoid", FLOATS)
def _sigmoid(emit: Emitter, node: Node, x: Value) -> str:
    """ONNX Runtime's own is accurate only to 1e-7, which serves a gate but not a small probability."""
    if all(user and user.op in ("Mul", "Sub", "AddV2") for user in emit.users[node.outputs[0]]):
        return emit("Sigmoid", x)
    return emit("Reciprocal", emit("Add", emit("Exp", emit("Neg", x)), like(x, 1)))


@lowering("Log1p", FLOATS)
def _log1p(emit: Emitter, node: Node, x: Value) -> str:
    """log(u) x / (u - 1), with u = 1 + x, cancels the rounding of u."""
    u = emit("Add", x, like(x, 1))
    rounded, plain = emit("Sub", u, like(x, 1)), emit("Log", u)
    corrected = emit("Mul", plain, emit("Div", x, rounded))
    return emit(
        "Where", emit("Or", emit("Equal", u, like(x, 1)), emit("Equal", u, like(x, np.inf))), x, corrected
    )


@lowering("SquaredDifference", NUMBERS)
def _squared_difference(emit: Emitter, node: Node, x: Value, y: Value) -> str:
    difference = emit("Sub", x, y)
    return emit("Mul", difference, difference)


@lowering("BiasAdd BiasAddV1", NUMBERS)
def _bias_add(emit: Emitter, node: Node, x: Value, bias: Value) -> str:
    first = node.attrs.get("data_format", "").startswith("NC")
    return emit("Add", x, emit("Reshape", bias, [-1] + [1] * (rank(x) - 2)) if first else bias)


@lowering("Equal NotEqual", NUMBERS | BOOL)
def _equal(emit: Emitter, node: Node, x: Value, y: Value) -> str:
    same_dtype(node, x, y)
    # Python's `==` gives a scalar for shapes that do not broadcast, where ONNX fails.
    strict = node.attrs.get("incompatible_shape_error", True)
    require(strict or node.outputs[0].dims is not None, "shapes that may not broadcast")
    return emit("Equal", x, y) if node.op == "Equal" else emit("Not", emit("Equal", x, y))


def select(emit: Emitter, condition: Any, x: Value, y: Value) -> Any:
    if x.dtype.is_bool:
        return emit.cast(emit("Where", condition, emit.cast(x, "uint8"), emit.cast(y, "uint8")), "bool")
    return emit("Where", condition, x, y)


lowering("SelectV2", COMMON, 1)(lambda emit, node, condition, x, y: select(emit, condition, x, y))


@lowering("Select", COMMON, 1)
def _select_rows(emit: Emitter, node: Node, condition: Value, x: Value, y: Value) -> Any:
    axes = list(range(rank(condition), rank(x)))
    return select(emit, emit("Unsqueeze", condition, axes) if axes else condition, x, y)


@lowering("FloorDiv FloorMod", NUMBERS)
def _floor_division(emit: Emitter, node: Node, x: Value, y: Value) -> str:
    same_dtype(node, x, y)
    zero = like(x, 0)
    if x.dtype.is_floating and node.op == "FloorDiv":
        return emit("Floor", emit("Div", x, y))
    if x.dtype.is_floating:
        rest = emit("Mod", x, y, fmod=1)
        wrong_side = emit("Less", emit("Mul", emit("Sign", rest), emit("Sign", y)), zero)
        return emit("Where", wrong_side, emit("Add", rest, y), rest)
    top: Any = x
    bottom: Any = y
    if y.constant is None or (y.constant <= 0).any():
        # Dividing by 0, or the least integer by -1, would end the process. For 0 this lookup fails first.
        checked = emit("Gather", like(x, [0]), emit.cast(emit("Equal", y, zero), "int64"))
        top, bottom = emit("Mul", x, _sign(emit, y)), emit("Add", emit("Abs", y), checked)
    quotient = emit("Div", top, bottom)
    quotient = emit("Sub", quotient, emit.cast(emit("Greater", emit("Mul", quotient, bottom), top), x.dtype))
    return quotient if node.op == "FloorDiv" else emit("Sub", x, emit("Mul", quotient, y))


def _reduce(emit: Emitter, node: Node, op: str, x: Any) -> str:
    axes, keep = emit.vector(node.inputs[1]), int(node.attrs.get("keep_dims", False))
    if isinstance(axes, np.ndarray) and not axes.size:
        return emit("Identity", x)
    if isinstance(axes, np.ndarray) and node.inputs[0].rank:
        axes = np.where(
            axes < 0, axes + node.inputs[0].rank, axes
        )  # ONNX Runtime needs this for empty inputs.
    return emit(op, x, axes, keepdims=keep, noop_with_empty_axes=1)


@lowering("Sum", NUMBERS)
def _sum(emit: Emitter, node: Node, x: Value, axes: Value) -> Any:
    if x.dtype.is_floating:
        return _reduce(emit, node, "ReduceSum", x)
    # ONNX Runtime adds integers as doubles. Summed in 16-bit digits they stay exact, and wrap as they should.
    rest, sums = emit.cast(x, "int64"), []
    for place in range(x.dtype.size // 2):
        above = emit("Div", rest, 2**16)
        digits = emit("Sub", rest, emit("Mul", above, 2**16))
        rest = above
        sums.append(emit("Mul", _reduce(emit, node, "ReduceSum", digits), 2 ** (16 * place)))
    return emit.cast(reduce(lambda a, b: emit("Add", a, b), sums), x.dtype)


@lowering("Prod", NUMBERS)
def _multiply_all(emit: Emitter, node: Node, x: Value, axes: Value) -> str:
    require(x.dtype.is_floating or x.sizes is not None or x.op == "Shape", "integers that may overflow")
    return _reduce(emit, node, "ReduceProd", x)


@lowering("Max Min", NUMBERS)
def _reduce_extreme(emit: Emitter, node: Node, x: Value, axes: Value) -> str:
    op = f"Reduce{node.op}"
    if x.dtype.name != "int64":
        return _reduce(emit, node, op, x)
    # For the reason in `_extreme`, the top halves are compared first and then the bottom ones, as int32.
    low = emit("Mod", x, 2**32)
    high = emit.cast(emit("Div", emit("Sub", x, low), 2**32), "int32")
    best = emit("Equal", high, _reduce(emit, replace(node, attrs={"keep_dims": True}), op, high))
    worst = np.int32(-(2**31) if node.op == "Max" else 2**31 - 1)
    low = emit("Where", best, emit.cast(emit("Sub", low, 2**31), "int32"), worst)
    high, low = (emit.cast(_reduce(emit, node, op, half), "int64") for half in (high, low))
    return emit("Add", emit("Mul", high, 2**32), emit("Add", low, 2**31))


lowering("Mean", FLOATS)(lambda emit, node, x, axes: _reduce(emit, node, "ReduceMean", x))
lowering("Any", BOOL)(
    lambda emit, node, x, axes: emit("Greater", _reduce(emit, node, "ReduceSum", emit.cast(x, "int64")), 0)
)
lowering("All", BOOL)(
    lambda emit, node, x, axes: emit(
        "Equal", _reduce(emit, node, "ReduceSum", emit.cast(emit("Not", x), "int64")), 0
    )
)


@lowering("ArgMax ArgMin", FLOATS | {"int32"})
def _position(emit: Emitter, node: Node, x: Value, axis: Value) -> Any:
    at = constant(axis, "an axis")
    return emit.cast(emit(node.op, x, axis=at % x.rank if x.rank else at, keepdims=0), node.outputs[0].dtype)


@lowering("Cumsum", NUMBERS)
def _cumulative_sum(emit: Emitter, node: Node, x: Value, axis: Value) -> str:
    return emit("CumSum", x, axis, **{key: int(flag) for key, flag in node.attrs.items()})


@lowering("TopKV2", NUMBERS)
def _top_k(emit: Emitter, node: Node, x: Value, k: Value) -> list[Any]:
    values, indices = emit.several("TopK", 2, x, emit.vector(k))
    return [values, emit.cast(indices, node.outputs[1].dtype)]


@lowering("MatMul BatchMatMulV2", FLOATS)
def _product(emit: Emitter, node: Node, *inputs: Value) -> str:
    same_dtype(node, *inputs)
    flags = ("transpose_a", "transpose_b") if node.op == "MatMul" else ("adj_x", "adj_y")
    operands: list[Any] = list(inputs)
    for position, (x, flag) in enumerate(zip(inputs, flags, strict=True)):
        if node.attrs.get(flag):
            count = 2 if node.op == "MatMul" else rank(x)
            operands[position] = emit.transpose(x, [*range(count - 2), count - 1, count - 2])
    return emit("MatMul", *operands)


@lowering("Einsum", FLOATS)
def _einsum(emit: Emitter, node: Node, *inputs: Value) -> str:
    terms, output = einsum_labels(node.attrs["equation"], list(map(rank, inputs)))
    letters = {
        ord(old): new
        for old, new in zip(sorted(set("".join(terms))), "abcdefghijklmnopqrstuvwxyz", strict=False)
    }
    return emit("Einsum", *inputs, equation=f"{','.join(terms)}->{output}".translate(letters))
