"""Arithmetic, comparisons and reductions, under the names that they have in `tf.math`."""

from tensorlet.nn import log_softmax, softmax, softplus
from tensorlet.ops.arithmetic import (
    add,
    add_n,
    divide,
    floordiv,
    floormod,
    maximum,
    minimum,
    multiply,
    pow,
    squared_difference,
    subtract,
)
from tensorlet.ops.broadcasting import reduce_sum
from tensorlet.ops.logic import (
    equal,
    greater,
    greater_equal,
    is_finite,
    is_nan,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    not_equal,
)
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
from tensorlet.ops.unary import (
    abs,
    ceil,
    conj,
    cos,
    exp,
    floor,
    imag,
    log,
    log1p,
    negative,
    real,
    reciprocal,
    round,
    rsqrt,
    sigmoid,
    sign,
    sin,
    sqrt,
    square,
    tanh,
)

mod, truediv = floormod, divide

__all__ = [
    "abs", "add", "add_n", "argmax", "argmin", "ceil", "conj", "cos", "divide", "equal", "exp", "floor",
    "floordiv", "floormod", "greater", "greater_equal", "imag", "is_finite", "is_nan", "less", "less_equal",
    "log", "log1p", "log_softmax", "logical_and", "logical_not", "logical_or", "maximum", "minimum", "mod",
    "multiply", "negative", "not_equal", "pow", "real", "reciprocal", "reduce_all", "reduce_any",
    "reduce_max", "reduce_mean", "reduce_min", "reduce_prod", "reduce_sum", "round", "rsqrt", "sigmoid",
    "sign", "sin", "softmax", "softplus", "sqrt", "square", "squared_difference", "subtract", "tanh",
    "truediv",
]  # fmt: skip
