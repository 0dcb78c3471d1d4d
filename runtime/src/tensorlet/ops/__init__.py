"""The ops, each declared once with its kernel, shape rule and gradient."""

from tensorlet.ops import operators as operators
from tensorlet.ops.arithmetic import (
    add,
    add_n,
    clip_by_value,
    divide,
    maximum,
    minimum,
    multiply,
    pow,
    subtract,
)
from tensorlet.ops.broadcasting import broadcast_to, reduce_sum
from tensorlet.ops.creation import constant, eye, fill, one_hot, ones, ones_like, zeros, zeros_like
from tensorlet.ops.joining import concat, split, stack, tile, unstack
from tensorlet.ops.logic import (
    equal,
    greater,
    greater_equal,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    not_equal,
    where,
)
from tensorlet.ops.matrices import matmul, transpose
from tensorlet.ops.ranges import range
from tensorlet.ops.reductions import (
    argmax,
    argmin,
    reduce_all,
    reduce_any,
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_prod,
)
from tensorlet.ops.shaping import (
    cast,
    convert_to_tensor,
    expand_dims,
    identity,
    rank,
    reshape,
    shape,
    size,
    squeeze,
    stop_gradient,
)
from tensorlet.ops.slicing import boolean_mask, gather
from tensorlet.ops.unary import abs, cos, exp, floor, negative, round, sigmoid, sign, sin, sqrt, square, tanh

__all__ = [
    "abs", "add", "add_n", "argmax", "argmin", "boolean_mask", "broadcast_to", "cast", "clip_by_value",
    "concat", "constant", "convert_to_tensor", "cos", "divide", "equal", "exp", "expand_dims", "eye",
    "fill", "floor", "gather", "greater", "greater_equal", "identity", "less", "less_equal", "logical_and",
    "logical_not", "logical_or", "matmul", "maximum", "minimum", "multiply", "negative", "not_equal",
    "one_hot", "ones", "ones_like", "pow", "range", "rank", "reduce_all", "reduce_any", "reduce_max",
    "reduce_mean", "reduce_min", "reduce_prod", "reduce_sum", "reshape", "round", "shape", "sigmoid",
    "sign", "sin", "size", "split", "sqrt", "square", "squeeze", "stack", "stop_gradient", "subtract",
    "tanh", "tile", "transpose", "unstack", "where", "zeros", "zeros_like",
]  # fmt: skip
