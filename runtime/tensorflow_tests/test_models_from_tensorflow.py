"""TensorFlow writes SavedModels of many kinds, and tensorlet must give its answers."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import tensorlet as tl

tf1, L = tf.compat.v1, keras.layers
# Each writes a model to a folder, and returns inputs for it.
MAKERS = {}


def floats(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("float32")


def integers(top, *shape):
    return np.random.default_rng(shape).integers(0, top, shape, "int32")


def chain(*layers):
    def build(x):
        for layer in layers:
            x = layer(x)
        return x

    return build


def keras_model(name, x, build):
    def make(folder):
        keras.utils.set_random_seed(1)
        entry = keras.Input(x.shape[1:], dtype="string" if x.dtype == object else x.dtype.name, name="x")
        model = keras.Model(entry, build(entry))
        for weight in model.weights:  # Default biases and statistics would hide mistakes.
            if "float" in weight.dtype and weight.name not in ("mean", "variance"):
                value = floats(*weight.shape) * 0.4
                weight.assign(abs(value) + 0.5 if weight.name in ("moving_variance", "gamma") else value)
        model.export(folder, verbose=False)
        return {"x": x}

    MAKERS[f"keras_{name}"] = make


def fan(*layers):
    return lambda x: [layer(x) for layer in layers]


ACTIVATIONS = """relu6 elu selu gelu silu softplus softsign hard_sigmoid hard_silu leaky_relu mish
exponential log_softmax celu glu hard_tanh log_sigmoid squareplus
tanh_shrink soft_shrink hard_shrink""".split()
WORDS = np.array([[b"The cat, sat!"], [b"a  DOG"], [b""]], object)
# fmt: off
keras_model("activations", floats(3, 6) * 3, lambda x: fan(
    *map(L.Activation, ACTIVATIONS), L.PReLU(), L.ReLU(2.0, 0.1, 0.5), L.Softmax(axis=0),
    L.Dropout(0.5), L.GaussianNoise(1.0), L.UnitNormalization(), L.RMSNormalization(),
    L.Rescaling(2.0, 1.0), L.RepeatVector(2), L.Normalization(mean=1.0, variance=4.0),
    L.Discretization([-1.0, 0.0, 2.0]))(x))
keras_model("images", floats(2, 9, 8, 4), lambda x: fan(
    L.Conv2D(3, (3, 2), (2, 1), "same"), L.Conv2D(3, 3, dilation_rate=2, padding="same"),
    L.Conv2D(6, 2, groups=2),
    L.DepthwiseConv2D(3, 2, "same", 2), L.DepthwiseConv2D(2, dilation_rate=2), L.SeparableConv2D(3, 3),
    L.Conv2DTranspose(3, 3, 2, "same"), L.Conv2DTranspose(2, 2, 3), L.AveragePooling2D(3, 2, "same"),
    L.MaxPool2D(3, 2, "same"), L.GlobalMaxPool2D(), L.GlobalAveragePooling2D(), L.ZeroPadding2D((1, 2)),
    L.Cropping2D(1), L.UpSampling2D(), L.UpSampling2D(interpolation="bilinear"), L.Resizing(5, 11),
    L.Resizing(4, 13, "nearest"), L.CenterCrop(4, 4), L.BatchNormalization(), L.GroupNormalization(2),
    L.LayerNormalization(), L.Permute((3, 1, 2)), L.Reshape((-1, 8)), L.RandomFlip(seed=1),
    L.Conv2D(2, 2, data_format="channels_first"), L.MaxPool2D(data_format="channels_first"))(x))
keras_model("volumes", floats(2, 5, 6, 4, 2), lambda x: fan(
    L.Conv3D(3, 2, 2, "same"), L.Conv3DTranspose(2, 2, 2), L.MaxPool3D(), L.AveragePooling3D(2, 1, "same"),
    L.UpSampling3D(), L.TimeDistributed(L.Dense(2)), L.ConvLSTM2D(2, 2))(x))
keras_model("sequences", floats(3, 7, 4), lambda x: fan(
    L.Conv1D(3, 3, padding="causal", dilation_rate=2), L.Conv1DTranspose(2, 3, 2), L.SeparableConv1D(2, 2),
    L.MaxPool1D(), L.AveragePooling1D(2), L.UpSampling1D(), L.Dense(3),
    L.EinsumDense("abc,cd->abd", (7, 2)),
    lambda x: L.MultiHeadAttention(2, 3)(x, x, use_causal_mask=True), lambda x: L.Attention()([x, x]),
    lambda x: L.GroupQueryAttention(2, 4, 2)(x, x), lambda x: L.AdditiveAttention()([x, x]),
    lambda x: L.Dot(2, normalize=True)([x, x]), lambda x: L.Concatenate()([x, L.Average()([x, x * x])]))(x))
keras_model("recurrent", integers(5, 3, 6), lambda x: chain(L.Embedding(5, 4, mask_zero=True), fan(
    L.LSTM(3), L.GRU(3, return_sequences=True), L.SimpleRNN(2, go_backwards=True),
    L.Bidirectional(L.LSTM(2, return_sequences=True)), L.GlobalAveragePooling1D()))(x))
keras_model("categories", integers(6, 4, 3), lambda x: fan(
    L.CategoryEncoding(6, "multi_hot"), L.CategoryEncoding(6, "one_hot"), L.CategoryEncoding(6, "count"),
    L.IntegerLookup(vocabulary=[4, 2, 5]))(x))
keras_model("text", WORDS, lambda x: fan(
    L.StringLookup(vocabulary=["a  DOG", "b"]),
    L.TextVectorization(vocabulary=["cat", "dog", "the"], output_sequence_length=4))(x))
keras_model("tokens", WORDS, lambda x: fan(
    L.TextVectorization(vocabulary=["cat", "the cat", "a dog"], ngrams=2, output_mode="count"),
    L.TextVectorization(vocabulary=["cat", "a"], idf_weights=[0.5, 2.0], output_mode="tf_idf"),
    L.TextVectorization(vocabulary=["cat", "a"], output_mode="multi_hot"),
    L.TextVectorization(vocabulary=list("act"), split="character"), L.Hashing(7),
    L.StringLookup(vocabulary=["b"], num_oov_indices=3),
    L.StringLookup(vocabulary=["The cat, sat!", "a  DOG", ""], num_oov_indices=0))(x))
keras_model("augmented", floats(2, 9, 8, 3), lambda x: fan(
    L.RandomRotation(0.3, seed=1), L.RandomZoom(0.5, fill_mode="wrap", seed=2), L.RandomCrop(4, 4, seed=3),
    L.RandomTranslation(0.4, 0.4, "constant", "nearest", 4, 7.0), L.Resizing(5, 13, "bicubic"))(x))
keras_model("half", floats(2, 4), lambda x: chain(
    L.Dense(3, "relu", dtype="mixed_float16"), L.Dense(2, dtype="float64"))(x))
# fmt: on


def module(name, function, **inputs):
    def make(folder):
        root = tf.Module()
        root.w = tf.Variable(floats(4, 4))
        root.generator = tf.random.Generator.from_seed(1)
        root.calls = tf.Variable(0, dtype=tf.int64)
        root.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [1, 2]), -1)
        root.notes = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, 0.5)
        root.notes.insert(tf.constant([1, 3], tf.int64), [10.0, 30.0])
        specs = {key: tf.TensorSpec([None, *x.shape[1:]][: x.ndim], x.dtype) for key, x in inputs.items()}
        serve = tf.function(lambda **xs: function(root, **xs)).get_concrete_function(**specs)
        tf.saved_model.save(root, folder, serve)
        return inputs

    MAKERS[name] = make


def control_flow(m, x, n):
    total = x
    for i in tf.range(n):
        total = tf.tanh(total @ m.w) if i % 2 == 0 else total + 1
    m.calls.assign_add(1)
    tf.debugging.assert_positive(n)
    return [
        total,
        m.calls + 0,
        tf.switch_case(n, [lambda: x, lambda: -x]),
        tf.map_fn(lambda row: row * tf.reduce_max(row), x),
        tf.scan(lambda a, b: a * 0.5 + b, x),
        tf.function(lambda y: y * m.w[0], jit_compile=True)(x),
    ]


def arithmetic(m, x, k):
    positive, math = abs(x) + 0.1, tf.math
    unary = "erf erfc expm1 tan atan sinh cosh asinh rint is_inf log_sigmoid l2_normalize reduce_std".split()
    binary = "atan2 divide_no_nan multiply_no_nan xlogy xdivy floormod".split()
    return [
        *(getattr(math, name)(x) for name in unary),
        *(getattr(math, name)(tf.round(x), tf.floor(positive) + (name[0] in "xf")) for name in binary),
        *(math.asin(tf.tanh(x)), math.acos(tf.tanh(x)), math.acosh(positive + 1), math.atanh(x / 9)),
        *(math.lgamma(positive), math.reduce_logsumexp(x, 1), tf.norm(x, axis=0), tf.nn.l2_loss(x)),
        *(tf.cumsum(x, 1, True, True), math.cumprod(x), *math.top_k(x, 2), tf.argsort(x), tf.sort(x, 0)),
        *(tf.truncatediv(k - 2, 2), tf.truncatemod(k - 2, 2), tf.bitwise.left_shift(k, k), k / 2),
        *(tf.einsum("ij,kj->ik", x, m.w), tf.tensordot(x, m.w, 1), tf.clip_by_value(x, -0.5, 0.5)),
        *(tf.linalg.inv(m.w), tf.linalg.band_part(m.w, 1, 0), tf.linalg.diag(x), tf.linalg.trace(m.w)),
        *(math.unsorted_segment_sum(x, k, 5), math.segment_sum(x, tf.sort(k)), math.bincount(k)),
        *(tf.nn.sparse_softmax_cross_entropy_with_logits(k, x), tf.abs(tf.complex(x, positive))),
        tf.nn.softmax_cross_entropy_with_logits(tf.nn.softmax(positive), x),
        tf.debugging.check_numerics(x, "x"),
        *(tf.random.stateless_uniform([3, 5], k[:2] - 1), tf.random.stateless_normal([7], k[1:])),
    ]


def arrays(m, x, k):
    image, pairs = tf.reshape(m.w, [1, 2, 2, 4]), tf.stack([tf.range(3), k], 1)
    return [
        *(tf.pad(x, [[1, 0], [2, 1]], mode) for mode in ("CONSTANT", "REFLECT", "SYMMETRIC")),
        *(tf.pad(x, [[0, 1], [1, 1]], constant_values=7), tf.slice(x, [1, 1], [-1, 2]), *tf.split(x, 2, 1)),
        *(tf.reverse(x, [1]), tf.roll(x, 1, 1), tf.reverse_sequence(x, k, 1), tf.repeat(x, k, 0)),
        *(tf.gather_nd(x, pairs), tf.scatter_nd(pairs, x[:, 0], [3, 4]), tf.gather(m.w, k), *tf.unique(k)),
        *(tf.tensor_scatter_nd_update(x, pairs, x[:, 1]), tf.tensor_scatter_nd_add(x, pairs, x[:, 1])),
        *(tf.boolean_mask(x, k > 0), tf1.where(k > 0, x, -x), tf.one_hot(k, 4), tf.sequence_mask(k, 3)),
        *(tf.nn.depth_to_space(image, 2), tf.nn.space_to_depth(image, 2), tf.nn.lrn(image, 1)),
        *(
            tf.bitcast(x, tf.int32),
            tf.ensure_shape(x, [None, 4]),
            *tf.shape_n([x, m.w]),
            tf.linspace(0.0, 1, 3),
        ),
        *(tf.searchsorted(tf.sort(x), x), tf.gather_nd(m.w, pairs), tf.nn.embedding_lookup(m.w, k)),
        tf1.image.resize_bilinear(image, [3, 5], align_corners=True),
        tf1.image.resize_nearest_neighbor(image, [3, 5]),
        tf.nn.atrous_conv2d(image, tf.ones([2, 2, 4, 1]), 2, "SAME"),
        tf1.nn.fused_batch_norm(image, x[0], x[1], x[2], abs(x[0]), is_training=False)[0],
        *tf1.nn.fused_batch_norm(image, x[0], x[1]),
    ]


def lookups(m, words, k):
    texts = [tf.strings.join([words, tf.strings.as_string(k)], "-"), words + "!", tf.strings.upper(words)]
    return [m.table.lookup(words), m.notes.lookup(tf.cast(k, tf.int64)), m.table.size(), *texts]


def strings(m, words, k):
    text, pieces = tf.strings, tf.strings.split(words)
    lengths = np.array([np.random.default_rng(n).bytes(n) for n in range(200)], object)
    return [
        text.to_hash_bucket_fast(lengths, 2**63 - 1),
        *(tf.sparse.to_dense(tf1.string_split(words, *how)) for how in [(" ,]",), ("",), (" ", False)]),
        *(
            text.regex_replace(words, one, r"<\0>")
            for one in ("g$", "[$g]", r"\$", "a*", "a*?", r"\b", r"\s*$")
        ),
        *(text.regex_full_match(words, ".*a.*"), text.substr(words + "é.", -2, 1, "UTF8_CHAR")),
        *(text.substr(words, k * 0, k), text.reduce_join(pieces.to_tensor(), [1, 0], True, "-")),
        *(text.reduce_join(words), text.unicode_split(words, "UTF-8").to_tensor()),
        text.ngrams(pieces, [1, 3], pad_values=("<", ">")).to_tensor(),
        text.ngrams(pieces, 3, preserve_short_sequences=True).to_tensor(),
        text.format("{} {} {} {} {}", [words, words[0], k > 0, m.w, tf.ones([3, 1, 5], "int8")], summarize=1),
        text.regex_replace(words, "a", "", replace_global=False),
        text.format("{}", words, summarize=-1),
    ]


def sparse(m, x, k):
    ids, rows = tf.sparse.from_dense(tf.cast(k[:, None], tf.int64)), tf.RaggedTensor.from_row_lengths(m.w, k)
    some = tf.sparse.from_dense(tf.nn.relu(x))
    return [
        *(
            tf.nn.safe_embedding_lookup_sparse(m.w, ids),
            tf.sparse.sparse_dense_matmul(some, m.w, False, True),
        ),
        *(tf.sparse.sparse_dense_matmul(some, x, True), tf.sparse.to_dense(tf.sparse.reshape(some, [2, -1]))),
        *tf.raw_ops.SparseFillEmptyRows(
            indices=[[2, 0], [0, 1]], values=x[0, :2], dense_shape=[4, 2], default_value=9
        ),
        *(tf.ragged.range(k).to_tensor(), tf.sparse.to_dense(rows.to_sparse())),
    ]


def warps(m, x, k):
    image = tf.reshape(x, [1, 3, 4, 1])
    transforms = [[1.3, -0.7, -6.2, 0.9, 1.1, -5.3, 0, 0]], [[1, 0, -0.5, 0, 1, 0.5, -0.25, 0]]
    return [
        *(
            tf.raw_ops.ImageProjectiveTransformV3(
                images=image,
                transforms=one,
                output_shape=[11, 12],
                fill_value=5,
                interpolation=how,
                fill_mode=mode,
            )
            for one in transforms
            for how in ("NEAREST", "BILINEAR")
            for mode in ("REFLECT", "WRAP", "NEAREST", "CONSTANT")
        ),
        *(tf1.image.resize_bicubic(image, [7, 3], corners) for corners in (False, True)),
        tf.image.extract_patches(image, [1, 2, 2, 1], [1, 1, 2, 1], [1, 2, 1, 1], "SAME"),
    ]


def odds_and_ends(m, x, k):
    tf.print(x)
    y = tf.nn.bias_add(tf.tanh(x) * tf.sigmoid(x), m.w[0]) * tf.sqrt(abs(x)) * tf.math.rsqrt(x * x + 1)
    return [
        *(*tf.gradients(y, [x, m.w]), tf.math.reduce_euclidean_norm(x, 1), tf.math.in_top_k(k, x, 2)),
        *(tf.eye(tf.size(k), 4), tf.linalg.tensor_diag(x), tf.tensor_scatter_nd_sub(x, k[:, None], x)),
        *(tf.raw_ops.MatrixDiag(diagonal=x), tf.raw_ops.MatrixDiagPart(input=x), tf1.Print(x, [k])),
        *(tf.one_hot(tf.cast(k, tf.uint8), 3), x == x[:2], x != x[:2], tf.random.categorical(x * 1e4, 2)),
        tf.TensorArray(tf.float32, 2, infer_shape=False).write(0, x).write(1, m.w).concat(),
        *(tf.random.stateless_uniform([5], k[:2], -9, 2**30, one) for one in (tf.int32, tf.int64)),
        *(m.generator.normal([3]), m.generator.uniform([3])),
    ]


def examples(m, records):
    features = {
        "x": tf.io.FixedLenFeature([2], tf.float32),
        "n": tf.io.FixedLenFeature([], tf.int64, default_value=7),
        "tags": tf.io.VarLenFeature(tf.string),
    }
    parsed = tf.io.parse_example(records, features)
    return [parsed["x"], parsed["n"], tf.sparse.to_dense(parsed["tags"])]


def record(x, n, tags):
    example = tf.train.Example()
    example.features.feature["x"].float_list.value.extend(x)
    example.features.feature["tags"].bytes_list.value.extend(tags)
    if n:
        example.features.feature["n"].int64_list.value.append(n)
    return example.SerializeToString()


K = np.array([2, 0, 2], "int32")
module("control_flow", control_flow, x=floats(3, 4), n=np.array(5, "int32"))
module("arithmetic", arithmetic, x=floats(3, 4), k=K)
module("arrays", arrays, x=floats(3, 4), k=K)
module("lookups", lookups, words=np.array([b"b", b"z", b"a"], object), k=K + 1)
module("strings", strings, words=np.array([b"a, 'big'  dog\n", b"", "é$ aab".encode()], object), k=K)
for function in (sparse, warps, odds_and_ends):
    module(function.__name__, function, x=floats(3, 4), k=K)
module(
    "examples",
    examples,
    records=np.array([record([1, 2], 3, [b"a"]), record([3, 4], 0, [b"b", b"c"])], object),
)


def session_model(name, build, old_control_flow=False, as_text=False, reshape=False):
    def make(folder):
        if old_control_flow:
            tf1.disable_control_flow_v2()
        try:
            with tf.Graph().as_default(), tf1.Session() as session:
                x = tf1.placeholder(tf.float32, [None, 4])
                outputs = {f"y{i}": y for i, y in enumerate(build(x))}
                session.run(tf1.global_variables_initializer())
                signature = tf1.saved_model.predict_signature_def({"x": x}, outputs)
                builder = tf1.saved_model.Builder(folder)
                setup = tf.group(tf1.tables_initializer(), tf1.local_variables_initializer())
                saver = tf1.train.Saver(reshape=True) if reshape else None
                builder.add_meta_graph_and_variables(
                    session, ["serve"], {"serving_default": signature}, main_op=setup, saver=saver
                )
                builder.save(as_text)
        finally:
            tf1.enable_control_flow_v2()
        return {"x": floats(3, 4)}

    MAKERS[name] = make


def session_flow(x):
    w = tf1.get_variable("w", initializer=floats(4, 4), use_resource=False)
    b = tf1.get_variable("b", initializer=floats(4), use_resource=True)
    training = tf1.placeholder_with_default(False, [])

    def step(i, y):
        inner = tf.while_loop(lambda j, z: j < i, lambda j, z: (j + 1, z * 0.9 + b), (0, y))[1]
        return i + 1, tf.cond(i > 1, lambda: tf.tanh(inner @ w), lambda: inner + 1)

    return [
        tf.cond(training, lambda: tf.nn.dropout(x, 0.5), lambda: x * 2),
        tf.cond(training, lambda: tf.while_loop(lambda i, y: i < 2, step, (0, x))[1], lambda: x),
        tf.while_loop(lambda i, y: i < 4, step, (0, x))[1],
        tf.scan(lambda a, row: a * b + row, x),
    ]


def session_state(x):
    parts = tf1.fixed_size_partitioner(3)
    table = tf1.get_variable("table", [10, 4], partitioner=parts, use_resource=False)
    counter = tf1.get_variable("counter", initializer=3.0, use_resource=False)
    local = tf1.Variable(2.0, collections=[tf1.GraphKeys.LOCAL_VARIABLES])
    names = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([0, 1], ["a", "b"], tf.int64), "?")
    tf1.train.AdamOptimizer().minimize(tf.reduce_sum(x * counter), var_list=[counter])
    best = tf.argmax(x, 1)
    return [
        tf.nn.embedding_lookup(table, best * 3),
        tf1.nn.xw_plus_b(x, tf.transpose(table), tf.ones([10])) * local,
        tf.identity(tf1.assign_add(counter, 1.0)),
        names.lookup(best),
        tf1.div(x, 2.0),
    ]


session_model("session_flow", session_flow)
session_model("session_frames", session_flow, old_control_flow=True)
session_model("session_state", session_state)
session_model("session_reshaped", session_flow, reshape=True)
session_model("session_text", session_state, as_text=True)


@pytest.mark.parametrize("name", MAKERS)
def test_tensorlet_gives_tensorflows_answers(name, tmp_path, session_answers, run_signature, assert_same):
    folder = str(tmp_path / "model")
    inputs = MAKERS[name](folder)
    expected = session_answers(folder, inputs)
    for way in ("numpy", "onnxruntime", "interpreted"):
        assert_same(run_signature(folder, inputs, way), expected)


def test_object_metadata_changes_nothing(tmp_path, session_answers, assert_same):
    inputs, file = MAKERS["control_flow"](str(tmp_path)), tmp_path / "saved_model.pb"
    expected, model = session_answers(str(tmp_path), inputs), SavedModel.FromString(file.read_bytes())
    graph = model.meta_graphs[0]
    graph.object_graph_def.nodes[0].user_object.metadata = '{"class_name": "Lambda"}'
    for _ in ("with", "without"):
        file.write_bytes(model.SerializeToString())
        assert_same(tl.saved_model.load(tmp_path).signatures["serving_default"](**inputs), expected)
        graph.ClearField("object_graph_def")


def test_ops_that_reach_outside_are_refused(tmp_path):
    def reach(path):
        tf.io.write_file(path, tf.io.read_file(path))
        return tf.numpy_function(len, [path], tf.int64)

    tf.saved_model.save(tf.Module(), str(tmp_path), tf.function(reach, [tf.TensorSpec([], tf.string)]))
    with pytest.raises(tl.errors.UnimplementedError, match="PyFunc, ReadFile, WriteFile"):
        tl.saved_model.load(tmp_path)
