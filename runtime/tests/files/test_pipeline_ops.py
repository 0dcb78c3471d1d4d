"""Boxes, transforms, hashes, crosses and linear algebra. Hashes are TensorFlow's; the rest are worked out."""

import math

import numpy as np
import pytest

import tensorlet as tl
from tensorlet.formats import farmhash
from tensorlet.saved_model.rules import RULES, hashing


def run(op, *inputs, **attrs):
    results = RULES[op].run(*map(tl.constant, inputs), **attrs)
    return [np.asarray(y) for y in (results if isinstance(results, list) else [results])]


# The second box overlaps the first by a third, and is given by its other corners.
BOXES = [[0.0, 0, 1, 1], [1, 1.5, 0, 0.5], [5, 5, 6, 6]]
SCORES = [0.9, 0.8, 0.1]
WORDS = ["a", "tensorlet " * 9]
COLUMNS = [[["a", "b"]], [["c"]]]
SPARSE = [np.int64([[1, 0], [0, 1]]), ["x", "y"], np.int64([2, 2])]
HASHED = {"hashed_output": True, "num_buckets": 1000, "hash_key": 5}
LOWER, WIDE = [[2.0, 9], [1, 4]], [[1, 2, 3], [4, 5, 6]]
CASES = [
    ("NonMaxSuppression", [BOXES, SCORES, 5], {"iou_threshold": 0.3}, [[0, 2]]),
    ("NonMaxSuppressionV2", [BOXES, SCORES, 2, 0.4], {}, [[0, 1]]),
    ("NonMaxSuppressionV3", [BOXES, SCORES, 5, 0.3, 0.1], {}, [[0]]),
    ("NonMaxSuppressionV4", [BOXES, SCORES, 3, 0.3, 0.0], {"pad_to_max_output_size": True}, [[0, 2, 0], 2]),
    (
        "NonMaxSuppressionV5",
        [BOXES, SCORES, 2, 0.3, 0.0, 0.5],
        {},
        [[0, 1], [0.9, 0.8 * math.exp(-1 / 9)], 2],
    ),
    ("NonMaxSuppressionWithOverlaps", [np.eye(3, k=-2, dtype="f4"), SCORES, 5, 0.5, 0.0], {}, [[0, 1]]),
    (
        "CombinedNonMaxSuppression",
        [np.float32(BOXES)[None, :, None], [[[0.9, 0], [0.8, 0.7], [0, 0]]], 2, 3, 0.3, 0.5],
        {},
        [[[[0, 0, 1, 1], [1, 1, 0, 0.5], [0] * 4]], [[0.9, 0.7, 0]], [[0, 1, 0]], [2]],
    ),
    ("CropAndResize", [[[[[0.0], [4]]]], [[0, 0.5, 0, 1.5]], [0], [1, 3]], {}, [[[[[2], [4], [0]]]]]),
    ("StringToHashBucketFast", [WORDS], {"num_buckets": 1000}, [[939, 671]]),
    ("StringToHashBucket", [WORDS], {"num_buckets": 1000}, [[868, 817]]),
    ("StringToHashBucketStrong", [WORDS], {"num_buckets": 1000, "key": [1, 2]}, [[646, 337]]),
    ("Fingerprint", [["a"], "farmhash64"], {}, [[[227, 117, 223, 182, 101, 66, 69, 179]]]),
    ("SparseCross", COLUMNS, {"N": 0, **HASHED}, [[[0, 0], [0, 1]], [392, 288], [1, 2]]),
    ("SparseCrossHashed", [*COLUMNS, 1000, True, [1, 2]], {"N": 0}, [[[0, 0], [0, 1]], [38, 422], [1, 2]]),
    (
        "SparseCrossV2",
        [*SPARSE, np.int64([[7], [8]]), "+"],
        {"N": 1},
        [[[0, 0], [1, 0]], [b"y+7", b"x+8"], [2, 1]],
    ),
    (
        "RaggedCross",
        [["a", "b"], [0, 0, 2], [["c"], ["d"]]],
        {**HASHED, "hashed_output": False, "input_order": "DR", "out_row_splits_type": tl.int64},
        [[b"d_X_a", b"d_X_b"], [0, 0, 2]],
    ),
    ("RaggedGather", [[0, 1, 3], [7, 8, 9], [1, 0]], {"OUTPUT_RAGGED_RANK": 1}, [[0, 2, 3], [8, 9, 7]]),
    (
        "RaggedTensorToTensor",
        [-1, [7, 8, 9], 0, [0, 2], [0, 1, 3]],
        {"row_partition_types": ["ROW_SPLITS"] * 2},
        [[[[7, 0], [8, 9]]]],
    ),
    ("SparseReorder", SPARSE, {}, [[[0, 1], [1, 0]], [b"y", b"x"]]),
    (
        "SparseConcat",
        [part for part in SPARSE for _ in "ab"],
        {"N": 2, "concat_dim": 1},
        [[[0, 1], [0, 3], [1, 0], [1, 2]], [b"y", b"y", b"x", b"x"], [2, 4]],
    ),
    ("SegmentMean", [[1.0, 3, 5], [0, 0, 2]], {}, [[2, 0, 5]]),
    ("SparseSegmentSumWithNumSegments", [[1.0, 3], [1, 1], [0, 0], 2], {}, [[6, 0]]),
    ("UniqueWithCounts", [[5, 3, 5]], {}, [[5, 3], [0, 1, 0], [2, 1]]),
    ("ListDiff", [[5, 3, 4], [3]], {}, [[5, 4], [0, 2]]),
    ("TopK", [[1, 3, 2]], {"k": 1}, [[3], [1]]),
    ("Angle", [[1j]], {}, [[math.pi / 2]]),
    (
        "BatchNormWithGlobalNormalization",
        [[7.0], [1.0], [3.0], [1.0], [2.0]],
        {"variance_epsilon": 1.0, "scale_after_normalization": True},
        [[7]],
    ),
    ("DecodeBase64", [["YQ", "YWI="]], {}, [[b"a", b"ab"]]),
    ("DecodeRaw", [b"\1\0\0\1"], {"out_type": tl.int16}, [[1, 256]]),
    ("StaticRegexReplace", [["a-b]"]], {"pattern": "[[:punct:]]", "rewrite": ""}, [[b"ab"]]),
    ("MatrixTriangularSolve", [LOWER, [[2.0], [9]]], {}, [[[1], [2]]]),
    ("MatrixTriangularSolve", [LOWER, [[4.0], [8]]], {"adjoint": True}, [[[1], [2]]]),
    ("MatrixSolveLs", [[[1.0], [1]], [[1.0], [3]], np.float64(2)], {}, [[[1]]]),
    ("MatrixSolveLs", [[[1.0, 1]], [[4.0]], np.float64(0)], {"fast": False}, [[[2], [2]]]),
    ("LogMatrixDeterminant", [LOWER], {}, [-1, 0]),
    ("Lu", [[[1.0, 3], [2, 4]]], {}, [[[2, 4], [0.5, 1]], [1, 0]]),
    ("Cholesky", [[[[4.0]], [[-1]]]], {}, [[[[2]], [[np.nan]]]]),
    ("SelfAdjointEigV2", [[[2.0, 9], [1, 2]]], {"compute_v": False}, [[1, 3], []]),
    ("Eig", [[[3j, 1], [0, 1]]], {"Tout": tl.complex128, "compute_v": False}, [[1, 3j], []]),
    ("Cross", [[1, 0, 0], [0, 1, 0]], {}, [[0, 0, 1]]),
    ("ConjugateTranspose", [[[1j, 2]], [1, 0]], {}, [[[-1j], [2]]]),
    ("DiagPart", [LOWER], {}, [[2, 4]]),
    ("MatrixDiagPartV3", [WIDE, [-1, 1], 0], {}, [[[2, 6], [1, 5], [4, 0]]]),
    ("MatrixDiagV3", [[7], 1, -1, -1, 0], {}, [[[0, 7], [0, 0]]]),
    ("MatrixSetDiagV3", [WIDE, [0], 2], {}, [[[1, 2, 0], [4, 5, 6]]]),
]


@pytest.mark.parametrize(("op", "inputs", "attrs", "expected"), CASES, ids=[case[0] for case in CASES])
def test_an_op_gives_the_known_answer(op, inputs, attrs, expected):
    for y, wanted in zip(run(op, *inputs, **attrs), expected, strict=True):
        assert y.shape == np.shape(wanted)
        if y.dtype.kind in "fc":
            np.testing.assert_allclose(y, wanted, atol=1e-5)
        else:
            assert y.tolist() == wanted


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("NonMaxSuppressionV2", [BOXES, SCORES, 2, 1.5], "iou_threshold"),
        ("NonMaxSuppressionV2", [BOXES, SCORES[1:], 2, 0.5], "do not fit"),
        ("RFFT", [[1.0, 2], [4]], "needs 4"),
        ("MatrixSolve", [LOWER, [1.0, 2]], "does not fit"),
        ("Lu", [[[0.0]]], "not invertible"),
        ("DecodeBase64", ["a+b/"], "web-safe"),
    ],
)
def test_a_bad_input_is_refused(op, inputs, message):
    with pytest.raises(ValueError, match=message):
        run(op, *inputs)


@pytest.mark.parametrize(("suffix", "axes"), [("", [2]), ("2D", [1, 2]), ("3D", [0, 1, 2]), ("ND", [0, 2])])
def test_the_transforms_match_their_definition_and_invert(suffix, axes):
    x = expected = np.random.default_rng(0).normal(size=(2, 3, 5)).astype("f4")
    for axis in axes:
        steps = np.arange(x.shape[axis])
        matrix = np.exp(-2j * np.pi * np.outer(steps, steps) / len(steps))
        expected = np.moveaxis(np.moveaxis(expected, axis, -1) @ matrix, -1, axis)
    sizes = [[x.shape[axis] for axis in axes], *([axes] if suffix == "ND" else [])]
    for kind, given, extra, wanted in [
        ("FFT", x.astype("c8"), sizes if suffix == "ND" else [], expected),
        ("RFFT", x, sizes, expected[..., :3]),
    ]:
        (y,) = run(kind + suffix, given, *extra)
        (back,) = run(f"I{kind}{suffix}", y, *extra)
        assert (y.dtype, back.dtype) == (np.complex64, given.dtype)
        np.testing.assert_allclose(y, wanted, atol=1e-5)
        np.testing.assert_allclose(back, x, atol=1e-5)


def test_the_factors_of_a_matrix_multiply_back_to_it():
    x = np.random.default_rng(0).normal(size=(2, 4, 3))
    (s, u, v), (q, r), (e, vectors) = run("Svd", x), run("Qr", x), run("SelfAdjointEigV2", x.mT @ x)
    np.testing.assert_allclose(u * s[:, None] @ v.mT, x)
    np.testing.assert_allclose(q @ np.triu(r), x)
    np.testing.assert_allclose(vectors * e[:, None] @ vectors.mT, x.mT @ x)


@pytest.mark.parametrize(("dtype", "end", "tolerance"), [("f4", 9, 1e-6), ("f8", 26, 4e-15)])
def test_the_error_functions_are_accurate_near_zero_and_in_the_tail(dtype, end, tolerance):
    x = np.concatenate([np.arange(-end, end, 1 / 256), 10.0 ** np.arange(-30, 0), [np.inf, -np.inf, np.nan]])
    for op, exact in (("Erf", math.erf), ("Erfc", math.erfc)):
        expected = list(map(exact, x.astype(dtype).tolist()))
        np.testing.assert_allclose(run(op, x.astype(dtype))[0], expected, tolerance)


def test_the_python_farmhash_agrees_with_the_one_in_use():
    words = np.array([bytes(range(n)) for n in range(200)], object)
    assert hashing.fingerprints(words).tolist() == list(map(farmhash.fingerprint, words))
