"""Every op's gradient agrees with central differences, eagerly and traced."""

import sys

import numpy as np
import pytest

import tensorlet as tl
from tensorlet.core.op import Op
from tensorlet.nn import RELU_GRAD
from tensorlet.ops.slicing import GATHER_GRAD


def slope(f):
    """Return the function that gives the gradient of `f` for its first argument."""

    def gradient(x, *rest):
        with tl.GradientTape() as tape:
            tape.watch(x)
            y = f(x, *rest)
        return tape.gradient(y, x)

    return gradient


@tl.custom_gradient
def cube(x):
    return x * x * x, lambda g: 3 * g * x * x


def branch(x):
    return tl.cond(x[0] > 0, lambda: x * x * x, lambda: -x)


def loop(x):
    return tl.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, tl.sin(y) * x), (0, x))[1]


V, M, PAIR = [(2,)], [(2, 2)], [(2, 1), (2,)]
# The op, a function that uses it, and its inputs' shapes. A name that ends in "c" has complex inputs.
CASES = {
    "AddV2": (tl.add, PAIR),
    "Sub": (tl.subtract, PAIR),
    "Mul": (tl.multiply, PAIR),
    "Mul c": (tl.multiply, PAIR),
    "RealDiv": (tl.divide, PAIR),
    "RealDiv c": (tl.divide, V + V),
    "FloorMod": (tl.math.floormod, PAIR),
    "Pow": (tl.pow, PAIR),
    "Pow c": (tl.pow, V + V),
    "Maximum": (tl.maximum, PAIR),
    "Minimum": (tl.minimum, PAIR),
    "SquaredDifference": (tl.math.squared_difference, PAIR),
    "SquaredDifference c": (tl.math.squared_difference, V + V),
    "AddN": (lambda x, y: tl.add_n([x, y, x]), V + V),
    "Neg": (tl.negative, V),
    "Square c": (tl.square, V),
    "Sqrt c": (tl.sqrt, V),
    "Rsqrt c": (tl.math.rsqrt, V),
    "Reciprocal c": (tl.math.reciprocal, V),
    "Exp c": (tl.exp, V),
    "Log c": (tl.math.log, V),
    "Log1p c": (tl.math.log1p, V),
    "Sin c": (tl.sin, V),
    "Cos c": (tl.cos, V),
    "Tanh": (tl.tanh, V),
    "Sigmoid": (tl.sigmoid, V),
    "Sign": (tl.sign, V),
    "Abs": (lambda x: tl.abs(x * [1, -1]), V),
    "ComplexAbs c": (tl.abs, V),
    "Conj c": (tl.math.conj, V),
    "Real c": (tl.math.real, V),
    "Imag c": (tl.math.imag, V),
    "Relu": (lambda x: tl.nn.relu(x * [1, -1]), V),
    "ReluGrad": (lambda g, x: RELU_GRAD(g, x * [1, -1]), V + V),
    "Softplus": (tl.nn.softplus, V),
    "Softmax": (lambda x: tl.nn.softmax(x, 0), M),
    "LogSoftmax": (tl.nn.log_softmax, M),
    "SelectV2": (lambda x, y: tl.where([True, False], x, y), PAIR),
    "Sum": (lambda x: tl.reduce_sum(x, 0), M),
    "Mean": (lambda x: tl.reduce_mean(x, -1), M),
    "Prod": (lambda x: tl.reduce_prod(x, 1, True), M),
    "Prod twice, at zero": (
        lambda x: slope(tl.reduce_prod)(x - tl.constant(DATA[0][:3] * [1, 0, 0])),
        [(3,)],
    ),
    "Max": (lambda x: tl.reduce_max(x, 1), M),
    "Min": (tl.reduce_min, M),
    "MatMul": (lambda a, b: tl.matmul(a, b) + tl.matmul(b, a, True, True), [(1, 2), (2, 1)]),
    "MatMul c": (lambda a, b: tl.matmul(a, b, transpose_b=True), [(1, 2), (1, 2)]),
    "BatchMatMulV2 c": (lambda a, b: tl.matmul(a, b, transpose_a=True), [(2, 2, 1), (2, 1)]),
    "Identity": (tl.identity, V),
    "Cast": (lambda x: tl.cast(x, tl.complex128), V),
    "Reshape": (lambda x: tl.reshape(x, [-1]), M),
    "ExpandDims": (lambda x: tl.expand_dims(x, 0), V),
    "Squeeze": (lambda x: tl.squeeze(x, 1), [(2, 1)]),
    "Transpose": (lambda x: tl.transpose(x, [1, -1, 0]), [(2, 1, 2)]),
    "BroadcastTo": (lambda x: tl.broadcast_to(x, [2, 2]), [(2, 1)]),
    "Tile": (lambda x: tl.tile(x, [2]), V),
    "Fill": (lambda x: tl.fill([2], x), [()]),
    "ConcatV2": (lambda x, y: tl.concat([x, y], -1), [(2, 1), (2, 2)]),
    "SplitV": (lambda x: tl.split(x, [1, -1])[1], [(3,)]),
    "Pack": (lambda x, y: tl.stack([x, y], 1), V + V),
    "Unpack": (lambda x: tl.unstack(x, 2, 1)[0], M),
    "StridedSlice": (lambda x: x[::-1, None, 1], M),
    "StridedSliceGrad": (slope(lambda x: x[1:] ** 3), [(3,)]),
    "GatherV2": (lambda x: tl.gather(x, [1, 1], axis=1), M),
    "GatherV2 c": (lambda x: tl.gather(x, [1, 0], batch_dims=1), M),
    "GatherV2Grad": (lambda g: GATHER_GRAD(g, [1, 1], 0, [3]), V),
    "CustomGradient": (cube, V),
    "CustomGradient twice": (slope(cube), V),
    "If": (branch, V),
    "While": (loop, V),
    "Record": (slope(branch), V),
    "Pullback": (slope(slope(loop)), V),
}
# Tested with variables and with registered functions.
ELSEWHERE = {"ReadVariableOp", "PartitionedCall"}
DATA = np.random.default_rng(0).uniform(0.5, 1.5, (4, 4))


def test_every_differentiable_op_of_the_core_has_a_case():
    core = (
        "tensorlet.core.",
        "tensorlet.ops.",
        "tensorlet.execution.",
        "tensorlet.autodiff.",
        "tensorlet.nn",
    )
    members = [vars(module).values() for name, module in list(sys.modules.items()) if name.startswith(core)]
    declared = {op.type for values in members for op in values if isinstance(op, Op) and op.gradient}
    assert {name.split()[0] for name in CASES} | ELSEWHERE == declared


@pytest.mark.parametrize("name", CASES)
def test_the_gradient_agrees_with_differences(name):
    f, shapes = CASES[name]
    values = DATA[:2] + 1j * DATA[2:] if name.endswith(" c") else DATA
    inputs = [row[: int(np.prod(shape))].reshape(shape) for row, shape in zip(values, shapes, strict=False)]
    unknown = [tl.TensorSpec(None, x.dtype) for x in inputs]
    for form in (f, tl.function(f), tl.function(f, unknown)):
        for theoretical, numerical in zip(*tl.test.compute_gradient(form, inputs, delta=1e-5), strict=True):
            np.testing.assert_allclose(theoretical, numerical, rtol=1e-6, atol=1e-7)


def test_the_checker_catches_a_wrong_gradient():
    wrong = tl.custom_gradient(lambda x: (x * x, lambda g: g * x))
    (theoretical,), (numerical,) = tl.test.compute_gradient(wrong, [np.array([3.0])])
    assert (theoretical.item(), numerical.item()) == (3.0, 6.0)


def test_the_checker_has_a_row_for_each_output():
    (theoretical,), _ = tl.test.compute_gradient(lambda x: tl.gather(x, [1, 0, 1]), [np.ones(2)])
    assert theoretical.tolist() == [[0, 1], [1, 0], [0, 1]]


def test_the_checker_refuses_integers():
    with pytest.raises(TypeError, match="int32"):
        tl.test.compute_gradient(tl.square, [[1]])
