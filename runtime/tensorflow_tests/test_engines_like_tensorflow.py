"""Each lowering and each fused kernel against TensorFlow, and the zoo on both engines and as ONNX files."""

import itertools

import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow as tf
import zoo
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import tensorlet as tl
from tensorlet.command import main

m, nn = tf.math, tf.nn


def floats(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("f4")


X, IMAGES = floats(3, 4, 5), floats(2, 9, 8, 4)
DTYPES = "float32 float64 float16 int32 int64 uint8 int8 bool".split()
BY_DTYPE = {
    name: getattr(m, name)
    for name in """negative abs sign square sqrt rsqrt reciprocal exp log log1p tanh sigmoid floor ceil round
    sin cos
    tan asin acos atan sinh cosh asinh acosh atanh erf softplus softsign is_nan is_inf is_finite logical_not
    reduce_sum reduce_prod reduce_max reduce_min reduce_mean reduce_any reduce_all argmax argmin cumsum top_k
    softmax log_softmax""".split()
}
BY_DTYPE |= {
    name: lambda x, name=name: getattr(m, name)(x, x[::-1])
    for name in """add subtract multiply maximum minimum less less_equal greater greater_equal equal not_equal
    floordiv floormod squared_difference divide_no_nan multiply_no_nan logical_and logical_or""".split()
}
BY_DTYPE |= {name: getattr(nn, name) for name in "relu relu6 leaky_relu elu selu".split()}
BY_DTYPE |= {name: getattr(tf, name) for name in "zeros_like ones_like where transpose shape size".split()}
BY_DTYPE |= {
    "cast": lambda x: [tf.cast(x, kind) for kind in ("float32", "int64", "bool")],
    "select": lambda x: tf.where([True, False, True, True, False], x, x[::-1]),
    "pad": lambda x: [
        tf.pad(x, [[0, 1], [2, 0], [1, 1]], mode) for mode in ("CONSTANT", "REFLECT", "SYMMETRIC")
    ],
    "move": lambda x: [tf.tile(x, [1, 2, 1]), tf.concat([x, x], -1), tf.stack([x, x], 1), *tf.unstack(x, 3)],
    "cut": lambda x: [
        x[1:, ::-1],
        tf.gather(x, [1, 0], axis=2),
        *tf.split(x, 2, 1),
        tf.gather_nd(x, [[1, 2]]),
    ],
    "spread": lambda x: [
        tf.broadcast_to(x, [2, 3, 4, 5]),
        tf.fill([2], x[0, 0, 0]),
        tf.linalg.band_part(x, 1, 0),
    ],
    "product": lambda x: [tf.matmul(x, x, transpose_a=True), tf.einsum("abc,abd->d", x, x), tf.add_n([x, x])],
    "bits": lambda x: [tf.bitwise.bitwise_xor(x, x[::-1]), tf.bitwise.invert(x)],
    "one hot": lambda x: tf.one_hot([[1, -1, 7]], 3, x[0, 0, 0], x[0, 0, 1], 1),
}


@pytest.mark.parametrize("name", BY_DTYPE)
def test_an_op_agrees_in_every_dtype_that_tensorflow_takes(compare, name):
    tried = 0
    for dtype in DTYPES:
        x = (X > 0) if dtype == "bool" else X * 2 if "float" in dtype else np.ceil(abs(X * 9)) * np.sign(X)
        x = (abs(x) if dtype == "uint8" else x).astype(dtype)
        try:
            BY_DTYPE[name](tf.constant(x))
        except (tf.errors.OpError, TypeError, ValueError):
            continue
        tried += 1
        compare(BY_DTYPE[name], x, tolerance=5e-2 if dtype == "float16" else 1e-5, lowers=dtype == "float32")
    assert tried


def windows(op):
    def run(x):
        settings = itertools.product((1, 2, 3, 4), (1, 2, 3), ("SAME", "VALID"))
        return [op(x, size, stride, padding) for size, stride, padding in settings]

    return run, IMAGES


def transposed(x, size, stride, padding):
    y = nn.conv2d(x, floats(size, size, 4, 3), stride, padding)
    return nn.conv2d_transpose(y, floats(size, size, 4, 3), tf.shape(x), stride, padding)


def recurrence(x, keep_all):
    def step(i, state, outputs):
        state = tf.tanh(state @ floats(5, 5) + rows.read(i))
        return i + 1, state, outputs.write(i if keep_all else 0, state)

    rows = tf.TensorArray(tf.float32, 3).unstack(x)
    outputs = tf.TensorArray(tf.float32, 4 if keep_all else 1, element_shape=x.shape[1:])
    return tf.while_loop(lambda i, *_: i < 3, step, (0, x[0], outputs))[2].stack()


BIG = np.array([2**62 + 1, -(2**62) - 3, 2**31, -(2**31) - 1, 2**53 + 1, 2**32 + 2**31, 5, -7] * 4)
EQUATIONS = """abc,cd->abd abc,cde->adeb abc,abd->acd abc,adc->bad ...c,cd->...d abc,bcd->ad abc,abc->a
abc,de->abcde abc,ce->e abc,cb->a""".replace("\n", " ").split()


def contractions(x):
    sizes = {"a": 3, "b": 4, "c": 5, "d": 2, "e": 6}
    seconds = [floats(*map(sizes.get, one.split(",")[1].split("-")[0])) for one in EQUATIONS]
    return [tf.einsum(one, x, y) for one, y in zip(EQUATIONS, seconds, strict=True)]


LOWERED = {
    "convolution": windows(lambda x, k, s, p: nn.conv2d(x, floats(k, k, 4, 3), s, p)),
    "grouped": windows(lambda x, k, s, p: [nn.conv2d(x, floats(k, 2, n, 4), s, p) for n in (1, 2)]),
    "depthwise": windows(
        lambda x, k, s, p: [nn.depthwise_conv2d(x, floats(k, 2, 4, n), [1, s, s, 1], p) for n in (1, 2)]
    ),
    "transposed": windows(transposed),
    "pooling": windows(lambda x, k, s, p: [nn.max_pool2d(x, k, s, p), nn.avg_pool2d(x, k, s, p)]),
    "dilated": (
        lambda x: [
            nn.conv2d(x, floats(3, 2, 4, 3), 1, "SAME", dilations=2),
            nn.atrous_conv2d(x, floats(2, 2, 4, 1), 3, "SAME"),
            nn.depthwise_conv2d(x, floats(3, 3, 4, 1), [1] * 4, "VALID", dilations=[2, 2]),
        ],
        IMAGES,
    ),
    "padded": (
        lambda x: [
            nn.conv2d(tf.pad(x, p), floats(3, 3, 4, 2), 2, "VALID")
            for p in ([[0, 0], [0, 1], [3, 2], [0, 0]], [[1, 0], [0, 0], [0, 0], [0, 0]])
        ],
        IMAGES,
    ),
    "no images": (
        lambda x: nn.max_pool2d(nn.relu(nn.conv2d(x, floats(3, 3, 4, 4), 1, "SAME")), 2, 2, "SAME"),
        IMAGES[:0],
    ),
    "batch norm": (
        lambda x: [
            nn.swish(tf.compat.v1.nn.fused_batch_norm(y, *abs(floats(4, 4)), is_training=False)[0])
            for y in (
                x,
                nn.conv2d(x, floats(3, 3, 4, 4), 1, "SAME"),
                nn.depthwise_conv2d(x[..., :2], floats(3, 3, 2, 2), [1] * 4, "SAME"),
            )
        ],
        floats(2, 33, 31, 4),
    ),
    "batch statistics": (lambda x: tf.compat.v1.nn.fused_batch_norm(x, *floats(2, 4))[0], IMAGES),
    "shared steps": (
        lambda x: [
            y := nn.conv2d(x, floats(1, 1, 4, 4), 1, "SAME") * floats(4),
            z := 1 - y * 2,
            tf.maximum(z, 0.5) * tf.exp(z / 9) + z,
            nn.gelu(x),
            nn.gelu(x, True),
        ],
        floats(2, 33, 31, 4),
    ),
    "resizing": (
        lambda x: [
            op(x, size, *flags)
            for op in (tf.compat.v1.image.resize_bilinear, tf.compat.v1.image.resize_nearest_neighbor)
            for size in ([18, 16], [1, 5], [14, 3], [6, 25])
            for flags in ((False,), (True,), (False, None, True))
        ],
        IMAGES,
    ),
    "blocks": (
        lambda x: [nn.depth_to_space(x, 2), nn.space_to_depth(x[:, 1:], 2), nn.lrn(x, 2, 1.0, 0.1, 0.7)],
        IMAGES,
    ),
    "slices": (
        lambda x, i: [
            x[i],
            x[..., None, i:],
            x[-1, None, ..., :i:2],
            x[::-2, -9:9, 3::-1],
            x[:, 3:1],
            x[i, ..., -i],
            tf.slice(x, [1, 0, i], [1, -1, 2]),
            tf.reverse(x, [0, -1]),
            *tf.split(x, [1, -1], 2),
        ],
        X,
        2,
    ),
    "reductions": (
        lambda x: [
            f(y, axis, keep)
            for f in (tf.reduce_sum, tf.reduce_max, tf.reduce_prod)
            for y in (x, x[:0])
            for axis in ([], -1, [0, 2], None)
            for keep in (False, True)
        ],
        X,
    ),
    "truth of nothing": (lambda x: [tf.reduce_any(x[:0] > 0, 0), tf.reduce_all(x[:0] > 0, 0)], X),
    "ranges": (
        lambda n, x: [
            tf.range(n),
            tf.range(9, n, -2),
            tf.range(0.0, x, 0.1),
            tf.one_hot([1], n),
            tf.range(n, n),
        ],
        3,
        7.0,
    ),
    "gathers": (
        lambda x, i: [tf.gather(x, i, batch_dims=1), tf.gather(x, i, axis=-1), tf.gather(x, i[:0])],
        X,
        [[1, 0], [3, 3], [2, 1]],
    ),
    "negative index": (lambda x, i: tf.gather(x, i), X, [-1]),
    "index past the end": (lambda x, i: x[i], X, 3),
    "division": (
        lambda x, y: [x // y, x % y, x // 3],
        [7, -7, 7, -7, 0, -(2**31) + 1],
        [2, 2, -2, -2, 5, -1],
    ),
    "division by zero": (lambda x, y: x // y, [1, 2], [1, 0]),
    "wide integers": (
        lambda x: [
            tf.maximum(x, x[::-1] - 1),
            tf.minimum(x, 2**31),
            abs(x),
            tf.sign(x),
            x // 7,
            tf.clip_by_value(x, 0, 2**40),
            tf.reduce_max(x),
            tf.reduce_max(tf.reshape(x, [4, 8]) % 2**32, 1),
            tf.reduce_min(tf.reshape(x, [8, 4]), 0, True),
            [tf.reduce_max(x[:0]), tf.reduce_min(x[:0])],
            tf.reduce_min(x[2:4]),
            tf.reduce_max(x[5:8]),
            tf.reduce_sum(x[:5]),
            tf.cumsum(x[:5]),
            m.top_k(x, 3),
        ],
        BIG,
    ),
    "wrapping": (lambda x: [tf.reduce_sum(x), x * x], [2**31 - 1, 2**30, 77]),
    "tails": (
        lambda x: [
            m.log(tf.sigmoid(x)),
            m.log(m.softplus(x)),
            m.log(m.log1p(tf.exp(x))),
            tf.tanh(x),
            tf.exp(x),
        ],
        np.float32([-60, -30, -17, -9, 0, 30]),
    ),
    "not finite": (
        lambda x: [
            nn.relu(x),
            tf.maximum(x, 0.0),
            tf.minimum(1.0, x),
            tf.sigmoid(x),
            tf.tanh(x),
            nn.relu6(x),
            tf.sign(x),
            tf.reduce_sum(x),
            nn.softmax(x[1:3]),
        ],
        np.float32([np.nan, -np.inf, 1, np.inf]),
    ),
    "ties": (lambda x: [tf.argmax(x, -1), tf.argmin(x), m.top_k(x, 3)], np.round(X)),
    "contractions": (contractions, X),
    "dense": (lambda x: [tf.tensordot(x, floats(5, 2), 1), tf.tensordot(x, floats(4, 5, 2), 2)], X),
    "loops": (lambda x: [recurrence(x, True), recurrence(x, False)], X),
    "branches": (
        lambda x: [tf.cond(x[0, 0, 0] > limit, lambda: x[:1], lambda: -x) for limit in (-9.0, 9.0)],
        X,
    ),
    "growing loop": (
        lambda x: tf.while_loop(
            lambda y: tf.size(y) < 99, lambda y: [tf.concat([y, y + 1], 0)], [x], [tf.TensorShape([None] * 3)]
        ),
        X,
    ),
}


@pytest.mark.parametrize("name", LOWERED)
def test_a_lowered_graph_gives_tensorflows_answer(compare, name):
    compare(*LOWERED[name], tolerance=2e-5, lowers=True)


@pytest.mark.parametrize("name", zoo.MODELS)
def test_the_zoo_gives_tensorflows_answers(name, tmp_path, run_signature):
    folder, file = str(tmp_path / "model"), str(tmp_path / "model.onnx")
    zoo.MODELS[name].write(folder)
    theirs, inputs = tf.saved_model.load(folder), zoo.MODELS[name].inputs(3)
    expected = theirs.signatures["serving_default"](**{key: tf.constant(x) for key, x in inputs.items()})
    answers = [run_signature(folder, inputs, way) for way in ("numpy", "onnxruntime", "interpreted")]
    assert main(["export", folder, file]) == (0 if name in zoo.NETWORKS else 1)
    if name in zoo.NETWORKS:
        assert np.ptp(expected["output_0"], 0).max() > 1e-2, "the examples' outputs must differ"
        onnx.checker.check_model(file, full_check=True)
        answers.append({"output_0": onnxruntime.InferenceSession(file).run(["output_0"], inputs)[0]})
    for answer, (key, y) in itertools.product(answers, expected.items()):
        assert np.asarray(answer[key]).dtype == y.numpy().dtype
        np.testing.assert_allclose(answer[key], y, 1e-4, 2e-4, err_msg=key)


@pytest.mark.parametrize("lowered_flow", [False, True])
@pytest.mark.parametrize("name", ["unet", "masked_lstm"])
def test_a_frozen_network_gives_the_same_answer(name, lowered_flow, tmp_path, run_signature):
    zoo.MODELS[name].write(str(tmp_path / "model"))
    theirs, inputs = tf.saved_model.load(str(tmp_path / "model")), zoo.MODELS[name].inputs(2)
    frozen = convert_variables_to_constants_v2(theirs.signatures["serving_default"], lowered_flow)
    path = tf.io.write_graph(frozen.graph, str(tmp_path), "frozen.pb", as_text=False)
    for way in ("numpy", "onnxruntime"):
        (y,) = run_signature(path, inputs, way).values()
        np.testing.assert_allclose(y, frozen(tf.constant(inputs["x"]))[0], 1e-4, 1e-4)


def test_a_session_model_reads_its_vocabulary_and_folds_its_training_switch(tmp_path):
    v1, file = tf.compat.v1, tmp_path / "words.txt"
    file.write_text("a\nb\n")
    v1.disable_control_flow_v2()
    try:
        with v1.Graph().as_default(), v1.Session() as session:
            x, weights = v1.placeholder(tf.string, [None]), v1.Variable([1.0, 2.0, 3.0], use_resource=False)
            table = tf.lookup.StaticHashTable(
                tf.lookup.TextFileInitializer(str(file), tf.string, -2, tf.int64, -1), 2
            )
            y = tf.gather(weights, table.lookup(x))
            y = tf.cond(v1.placeholder_with_default(False, []), lambda: nn.dropout(y, 0.5), lambda: y * 2)
            session.run(weights.initializer)
            v1.saved_model.simple_save(
                session, str(tmp_path / "model"), {"x": x}, {"y": y}, v1.tables_initializer()
            )
    finally:
        v1.enable_control_flow_v2()
    file.unlink()
    signature = tl.saved_model.load(tmp_path / "model", engine="onnxruntime").signatures["serving_default"]
    assert signature(x=["b", "z"])["y"].numpy().tolist() == [4, 6]
    assert signature.placement["numpy"] == {"LookupTableFindV2": 1}
