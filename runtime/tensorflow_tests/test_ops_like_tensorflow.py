"""Boxes, transforms, hashes, crosses, vocabularies and linear algebra, with their edge cases and errors."""

import numpy as np
import pytest
import tensorflow as tf

import tensorlet as tl

raw, la, signal = tf.raw_ops, tf.linalg, tf.signal


def floats(*shape, dtype="f4"):
    return np.random.default_rng(shape).normal(size=shape).astype(dtype)


def complexes(*shape, dtype="c8"):
    return floats(*shape, 2, dtype="f8").view("c16")[..., 0].astype(dtype)


def boxes_and_scores(count, kind):
    random = np.random.default_rng(count)
    boxes, scores = random.uniform(0, 1, (count, 4)).astype("f4"), random.uniform(-0.3, 1, count).astype("f4")
    if kind == "coarse":  # Equal scores, boxes with no area, and overlaps exactly at a threshold.
        boxes, scores = np.round(boxes * 2) / 2, np.round(scores * 4) / 4
    if kind == "not finite":
        scores[:3] = np.nan, -np.inf, np.inf
    return boxes, scores


@pytest.mark.parametrize(("count", "kind"), [(0, ""), (1, ""), (60, ""), (60, "coarse"), (20, "not finite")])
@pytest.mark.parametrize(
    ("limit", "iou", "least"), [(9, 0.5, 0.25), (99, 0.0, -np.inf), (99, 1.0, 0.0), (0, 0.3, 0.0)]
)
def test_every_form_of_suppression_selects_alike(compare, count, kind, limit, iou, least):
    def suppress(boxes, scores, overlaps):
        given = {"boxes": boxes, "scores": scores, "max_output_size": limit, "iou_threshold": iou}
        more = given | {"score_threshold": least}
        return [
            raw.NonMaxSuppression(**given),
            raw.NonMaxSuppressionV2(**given),
            raw.NonMaxSuppressionV3(**more),
            *(raw.NonMaxSuppressionV4(**more, pad_to_max_output_size=pad) for pad in (False, True)),
            raw.NonMaxSuppressionV5(**more, soft_nms_sigma=0.0, pad_to_max_output_size=True),
            raw.NonMaxSuppressionV5(**more, soft_nms_sigma=0.4),
            tf.image.non_max_suppression_overlaps(overlaps, scores, limit, iou, least),
        ]

    compare(suppress, *boxes_and_scores(count, kind), abs(floats(count, count)) / 2)


@pytest.mark.parametrize("per_class", [1, 3])
@pytest.mark.parametrize(("count", "total"), [(30, 8), (30, 50), (1, 4), (0, 4), (5, 0)])
@pytest.mark.parametrize("flag", [False, True])
def test_combined_suppression_selects_alike(compare, per_class, count, total, flag):
    def suppress(boxes, scores):
        return tuple(tf.image.combined_non_max_suppression(boxes, scores, 4, total, 0.3, -0.5, flag, flag))

    compare(suppress, floats(2, count, per_class, 4), floats(2, count, 3))


WORDS = [
    b"",
    b"a",
    b"\0",
    "é".encode(),
    *(bytes(range(n)) for n in (3, 4, 7, 8, 9, 16, 17, 32, 33, 64, 65, 200)),
]
CITIES, IDS = [["a", "b"], ["", "c"], ["d", "e"]], np.array([[1], [-2], [2**40]])
SQUARE, TALL = floats(2, 4, 4), floats(2, 5, 3)
POSITIVE = SQUARE @ SQUARE.mT + np.eye(4, dtype="f4")
BOXES, SCORES = boxes_and_scores(12, "")


def parts(x):
    return tf.nest.flatten(x, expand_composites=True)


def sparse(x):
    """Leaves out the empty strings, and so leaves some rows short."""
    at = tf.where(x != ("" if x.dtype == tf.string else 1))
    return tf.SparseTensor(at, tf.gather_nd(x, at), tf.shape(x, tf.int64))


def ragged(x):
    return tf.RaggedTensor.from_row_lengths(tf.reshape(x, [-1]), [4, 0, 2])


def salted_cross(strong, buckets):
    """TensorFlow crashes on a strong hash of dense integers."""

    def cross(words, ids):
        columns = [sparse(words), sparse(ids + 1)]
        given = {key: [getattr(one, key) for one in columns] for key in ("indices", "values")}
        shapes = [one.dense_shape for one in columns]
        return raw.SparseCrossHashed(
            **given,
            shapes=shapes,
            dense_inputs=[words] if strong else [ids, words],
            num_buckets=buckets,
            strong_hash=strong,
            salt=[137, -1],
        )

    return cross


def rebuilt_svd(x, full=False):
    """The signs of singular vectors are arbitrary, so the factors are compared through their product."""
    s, u, v = la.svd(x, full)
    count = tf.shape(s)[-1]
    product = tf.matmul(u[..., :count] * tf.cast(s, x.dtype)[..., None, :], v[..., :count], adjoint_b=True)
    return s, abs(u[..., :count]), tf.shape(u), tf.shape(v), product


CASES = {
    "padded suppression": (
        lambda b, s: tf.image.non_max_suppression_padded(b, s, 5, 0.3, 0.1, True),
        BOXES,
        SCORES,
    ),
    "half suppression": (
        lambda b, s: tf.image.non_max_suppression(b, s, 5),
        BOXES.astype("f2"),
        SCORES.astype("f2"),
    ),
    "suppression threshold": (lambda b, s: tf.image.non_max_suppression(b, s, 5, 1.5), BOXES, SCORES),
    "suppression sizes": (lambda b, s: tf.image.non_max_suppression(b, s, 5), BOXES, SCORES[1:]),
    "suppression limit": (lambda b, s, n: tf.image.non_max_suppression(b, s, n), BOXES, SCORES, -1),
    "crops": (
        lambda x, b: [
            tf.image.crop_and_resize(x, b, [0, 1] * 6, size, method, 9.0)
            for size in ([3, 4], [1, 1])
            for method in ("bilinear", "nearest")
        ],
        floats(2, 7, 6, 2),
        BOXES * 1.3 - 0.1,
    ),
    "crop of no image": (
        lambda x, b: tf.image.crop_and_resize(x, b, [2] * 12, [2, 2]),
        floats(2, 7, 6, 2),
        BOXES,
    ),
    **{
        f"fft {dtype}": (
            lambda x: [getattr(signal, f"{i}fft{n}")(x) for i in ("", "i") for n in ("", "2d", "3d")],
            complexes(2, 3, 5, 6, dtype=dtype),
        )
        for dtype in ("c8", "c16")
    },
    **{
        f"rfft {dtype}": (
            lambda x: [
                signal.rfft(x),
                signal.rfft(x, [4]),
                signal.rfft(x, [16]),
                signal.rfft2d(x),
                signal.rfft2d(x, [3, 9]),
                signal.rfft3d(x),
            ],
            floats(2, 3, 5, 7, dtype=dtype),
        )
        for dtype in ("f4", "f8")
    },
    "irfft": (
        lambda x: [signal.irfft(x), signal.irfft(x, [7]), signal.irfft(x, [20]), signal.irfft(x, [1])],
        complexes(2, 5),
    ),
    "irfft of planes": (
        lambda x: [signal.irfft2d(x), signal.irfft2d(x, [3, 5]), signal.irfft3d(x)],
        complexes(2, 3, 4, 5),
    ),
    "empty fft": (lambda x: [signal.fft(x), signal.ifft2d(x), signal.irfft(x, [4])], complexes(0, 3)),
    "empty rfft": (lambda x: signal.rfft(x), floats(2, 0)),
    "short rfft": (lambda x: raw.RFFT(input=x, fft_length=[8]), floats(2, 5)),
    "cosine transforms": (lambda x: [signal.dct(x, kind) for kind in (1, 2, 3, 4)], floats(2, 8)),
    "spectra": (lambda x: [tf.math.angle(x), signal.fftshift(x)], complexes(3, 5)),
    "hashes": (
        lambda x: [
            tf.strings.to_hash_bucket_fast(x, 2**62),
            tf.strings.to_hash_bucket(x, 2**62),
            tf.strings.to_hash_bucket_strong(x, 2**62, [1, 2**62]),
            tf.strings.to_hash_bucket_strong(x, 7, [-3, 0]),
            tf.fingerprint(x),
            tf.fingerprint(tf.reshape(x, [4, 4])),
        ],
        WORDS,
    ),
    "hashes of nothing": (
        lambda x: [
            tf.strings.to_hash_bucket_strong(x[:0], 5, [1, 2]),
            tf.strings.to_hash_bucket_fast(x[0], 5),
        ],
        WORDS,
    ),
    "fingerprint of numbers": (tf.fingerprint, TALL),
    "crosses": (
        lambda w, i: parts(
            [
                tf.sparse.cross([sparse(w), i, w]),
                tf.sparse.cross([w, sparse(i)], separator="|"),
                tf.sparse.cross_hashed([sparse(w), i, sparse(i)]),
                tf.sparse.cross_hashed([w, i], 10, 2**62),
            ]
        ),
        CITIES,
        IDS,
    ),
    "empty crosses": (lambda w, i: parts(tf.sparse.cross_hashed([sparse(w[:0]), i[:0]], 5)), CITIES, IDS),
    "cross of two batch sizes": (lambda w, i: parts(tf.sparse.cross_hashed([w, i[:2]], 5)), CITIES, IDS),
    **{
        f"salted cross {strong} {n}": (salted_cross(strong, n), CITIES, IDS)
        for strong in (False, True)
        for n in (0, 97)
    },
    "ragged crosses": (
        lambda w, i: parts(
            [
                tf.ragged.cross([i, ragged(w), sparse(w)]),
                tf.ragged.cross_hashed([ragged(w), i], 50),
                tf.ragged.cross_hashed([sparse(i), ragged(w)]),
            ]
        ),
        CITIES,
        IDS,
    ),
    "ragged rows": (
        lambda w: [
            *parts(tf.gather(ragged(w), [[2, 0], [1, 1]])),
            tf.gather(ragged(w), [[2], [0]]).to_tensor(),
            tf.strings.split(ragged(w)).to_tensor("-", shape=[2, 5, None]),
        ],
        [["a b", "c"], ["", "d e f"], ["g", "h"]],
    ),
    "sparse rows": (
        lambda w: parts([tf.sparse.concat(1, [sparse(w), sparse(w[::-1])]), tf.sparse.transpose(sparse(w))]),
        CITIES,
    ),
    "segments": (
        lambda x: [
            tf.math.segment_mean(x, [0, 0, 2, 2, 2]),
            tf.sparse.segment_mean(x, [1, 4], [0, 2], num_segments=5),
            *tf.unique_with_counts(tf.round(x[:, 0])),
        ],
        TALL[0],
    ),
    "classes": (
        lambda x: [
            tf.strings.regex_replace(x, p, "_")
            for p in ("[[:punct:]]", "[^[:alpha:][:space:]]", r"[\][:digit:]]+")
        ],
        ["a-b [c]\\ 12`~", "é\t!"],
    ),
    "bytes": (
        lambda x: [tf.io.decode_raw(x, tf.int16), tf.io.decode_raw(x, tf.float32, False)],
        [b"abcd", b"\0\1\2\3"],
    ),
    "base64": (tf.io.decode_base64, ["", "YQ", "YQ==", "-_-_"]),
    "bad base64": (tf.io.decode_base64, ["a+b/"]),
    **{
        f"error function {dtype}": (
            lambda x: [tf.math.erf(x), tf.math.erfc(x), tf.nn.gelu(x)],
            np.array([*np.linspace(-12, 12, 999), 1e-20, 1e30, np.nan], dtype),
        )
        for dtype in ("f4", "f8")
    },
    **{
        f"svd {name}": (lambda x: [rebuilt_svd(x), rebuilt_svd(x, True), la.svd(x, compute_uv=False)], x)
        for name, x in {
            "tall": TALL,
            "wide": TALL.mT,
            "complex": complexes(3, 3),
            "double": floats(3, 3, dtype="f8"),
        }.items()
    },
    "svd of no matrices": (lambda x: la.svd(x), floats(0, 3, 2)),
    "svd of nan": (
        lambda x: la.svd(x, compute_uv=False),
        np.float32([[[np.nan, 1], [1, 1]], [[1, 0], [0, 2]]]),
    ),
    "qr": (lambda x: [la.qr(x), la.qr(x, True)[1], la.qr(la.matrix_transpose(x))], TALL),
    "eigh": (lambda x: [la.eigvalsh(x), la.eigh(x)[0], abs(la.eigh(x)[1])], SQUARE),
    "eigh complex": (lambda x: la.eigvalsh(x + la.adjoint(x)), complexes(3, 3)),
    "eig": (lambda x: [tf.sort(abs(la.eigvals(x))), tf.sort(abs(la.eig(x)[1]))], SQUARE),
    "eig complex": (lambda x: [la.eigvals(x), abs(la.eig(x)[1])], complexes(2, 3, 3)),
    "determinants": (lambda x: [la.det(x), la.slogdet(x), la.slogdet(x * 0), la.trace(x)], SQUARE),
    "complex determinant": (la.slogdet, complexes(3, 3)),
    "solvers": (
        lambda a, b: [
            la.solve(a, b, True),
            la.inv(a),
            la.cholesky_solve(la.cholesky(a), b),
            la.logdet(a),
            la.lu_solve(*la.lu(a), b),
        ],
        POSITIVE,
        floats(2, 4, 2),
    ),
    "lu": (la.lu, SQUARE),
    "triangular": (
        lambda a, b: [la.triangular_solve(a, b, low, adj) for low in (True, False) for adj in (True, False)],
        POSITIVE[0],
        floats(3, 4, 2),
    ),
    "least squares": (
        lambda a, b: [
            la.lstsq(a, b),
            la.lstsq(a, b, 0.5),
            la.lstsq(a, b, fast=False),
            raw.MatrixSolveLs(matrix=a, rhs=b, l2_regularizer=0.5),
            la.lstsq(a[:, :2], b[:, :2], fast=False),
            raw.MatrixSolveLs(matrix=a[:, :2], rhs=b[:, :2], l2_regularizer=0.1),
        ],
        TALL,
        floats(2, 5, 2),
    ),
    "rank deficient": (
        lambda a: [la.pinv(a), la.matrix_rank(a), la.lstsq(a, a, fast=False)],
        np.float32([[1, 2], [2, 4], [0, 0]]),
    ),
    "norms": (lambda x: [tf.norm(x, kind, (-2, -1)) for kind in ("fro", 1, 2, np.inf)], TALL),
    "exponential": (la.expm, SQUARE),
    **{f"singular {f.__name__}": (f, np.zeros((2, 2), "f4")) for f in (la.inv, la.lu)},
    # TensorFlow leaves the upper triangle of a failed factor uninitialized.
    "not positive definite": (
        lambda x: la.band_part(la.cholesky(x), -1, 0),
        np.stack([POSITIVE[0], -POSITIVE[0]]),
    ),
    "not square": (la.det, TALL),
    "vector for a matrix": (la.solve, SQUARE[0], floats(4)),
    "cross product": (lambda x: [la.cross(x, x[::-1]), la.tensor_diag_part(x[0, :3])], TALL),
    **{
        f"diagonals {k} {align}": (
            lambda x, k=k, align=align: [
                d := la.diag_part(x, k=k, padding_value=9, align=align),
                la.set_diag(x * 2, d, k=k, align=align),
                la.diag(d, k=k, padding_value=7, align=align),
                la.diag(d, k=k, num_rows=5, num_cols=3, align=align),
            ],
            TALL,
        )
        for k in (0, 1, -3, (-2, 1), (1, 2))
        for align in ("RIGHT_LEFT", "LEFT_RIGHT")
    },
}


@pytest.mark.parametrize("name", CASES)
def test_an_op_gives_tensorflows_answer_or_fails_with_it(compare, name):
    compare(*CASES[name], tolerance=3e-5)


@pytest.mark.parametrize(
    ("content", "key", "value", "options"),
    [
        (b"a\nb\n\xc3\xa9 x\n", (tf.string, -2), (tf.int64, -1), {}),
        (b"a\r\nb\r\nc", (tf.string, -2), (tf.int64, -1), {"value_index_offset": 5}),
        (b"a\nb\nc\n", (tf.int64, -1), (tf.string, -2), {"vocab_size": 2}),
        (b"a\nb\n", (tf.string, -2), (tf.int64, -1), {"vocab_size": 3}),
        (b"a,1.5\nb, -2e3\n", (tf.string, 0), (tf.float32, 1), {"delimiter": ","}),
        (b"7\ta\n1\tb\n", (tf.string, 1), (tf.int32, 0), {"value_index_offset": 2}),
        (b"7\ta\n1\tb\n", (tf.string, 1), (tf.int64, 0), {"value_index_offset": 2}),
        (b"1\n0\n", (tf.int64, -2), (tf.int64, -1), {}),
        (b"a\t1\na\t1\n", (tf.string, 0), (tf.int64, 1), {}),
        (b"a\na\n", (tf.string, -2), (tf.int64, -1), {}),
        (b"a\n\nb\n", (tf.string, -2), (tf.int64, -1), {}),
        (b"a\tx\n", (tf.string, 0), (tf.int64, 1), {}),
        (b"a\n", (tf.string, 0), (tf.int64, 1), {}),
    ],
)
def test_a_vocabulary_file_fills_a_table_alike(tmp_path, assert_same, content, key, value, options):
    file, module = tmp_path / "vocabulary.txt", tf.Module()
    file.write_bytes(
        b"1\t1\n".replace(b"\t", options.get("delimiter", "\t").encode()) if key[1] >= 0 else b"1\n2\n3\n"[:]
    )
    if "vocab_size" not in options and key[1] < 0:
        file.write_bytes(b"1\n")
    initializer = tf.lookup.TextFileInitializer(str(file), *key, *value, **options)
    module.table = tf.lookup.StaticHashTable(initializer, "?" if value[0] == tf.string else -1)
    serve = tf.function(
        lambda x: [module.table.lookup(x), module.table.size()], [tf.TensorSpec([None], key[0])]
    )
    tf.saved_model.save(module, str(tmp_path / "model"), serve)
    file.unlink()
    (tmp_path / "model/assets/vocabulary.txt").write_bytes(content)
    x = tf.constant(["a", "b", "c", "é x", ""] if key[0] == tf.string else [0, 1, 2, 7], key[0])
    try:
        theirs = tf.saved_model.load(str(tmp_path / "model"))
    except tf.errors.OpError:
        with pytest.raises(tl.errors.OpError, match=r"vocabulary\.txt"):
            tl.saved_model.load(tmp_path / "model")
    else:
        ours = tl.saved_model.load(tmp_path / "model").signatures["serving_default"]
        assert_same(ours(x.numpy()), theirs.signatures["serving_default"](x))
