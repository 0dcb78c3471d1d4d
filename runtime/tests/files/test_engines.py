"""The compiled NumPy engine, ONNX Runtime and ONNX export, held to the op-by-op interpreter."""

import copy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest

import tensorlet as tl
from tensorlet import errors
from tensorlet.command import main
from tensorlet.saved_model import buffers
from tensorlet.saved_model.compiler import batching

ENGINES = ["numpy", "onnxruntime"]
SAME = {"strides": [1] * 4, "padding": "SAME"}


def floats(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("f4")


def interpreted(signature, x):
    with tl.GradientTape() as tape:
        tape.watch(x := tl.constant(x))
        return signature(x)["y"].numpy()


def convnet(g):
    x = g.Pad(g.input("x", [None, 32, 32, 3]), [[0, 0], [0, 1], [0, 1], [0, 0]])
    x = g.Conv2D(x, floats(3, 3, 3, 24), strides=[1, 2, 2, 1], padding="VALID")
    x = g.Relu6(g.FusedBatchNormV3(x, *abs(floats(4, 24)), is_training=False))
    y = g.BiasAdd(g.DepthwiseConv2dNative(x, floats(3, 3, 24, 1), **SAME), floats(24))
    x = g.AddV2(x, g.Mul(y, g.Sigmoid(y)))
    x = g.MaxPool(x, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="SAME")
    x = g.Conv2DBackpropInput(
        g.Shape(g.ResizeBilinear(x, [16, 16])),
        floats(2, 2, 24, 24) / 9,
        x,
        strides=[1, 2, 2, 1],
        padding="SAME",
    )
    g.Softmax(g.MatMul(g.Mean(x, [1, 2]), floats(24, 5) / 20), name="y")
    return floats(3, 32, 32, 3)


def attention(g):
    x = g.input("x", [None, 8, 16])
    mean = g.Mean(x, [-1], keep_dims=True)
    variance = g.Mean(g.SquaredDifference(x, mean), [-1], keep_dims=True)
    x = g.AddV2(g.Mul(g.Sub(x, mean), g.Mul(g.Rsqrt(g.AddV2(variance, 1e-3)), floats(16))), floats(16))
    heads = g.Einsum(x, floats(16, 2, 4) / 4, equation="abc,cde->abde")
    x = g.Einsum(
        g.Softmax(g.Einsum(heads, heads, equation="aecd,abcd->acbe")), heads, equation="acbe,aecd->abcd"
    )
    g.Mul(g.Mul(0.5, x), g.Erfc(g.Mul(g.Neg(x), 0.5**0.5)), name="y")
    return floats(3, 8, 16)


@pytest.mark.parametrize("make", [convnet, attention])
def test_a_network_agrees_on_each_engine_and_as_an_exported_file(graph, tmp_path, make):
    x = make(graph)
    expected, lowered = interpreted(graph.load(), x), graph.load(engine="onnxruntime")
    assert not lowered.placement["numpy"]
    assert main(["export", str(graph.path), str(tmp_path / "m.onnx")]) == 0
    onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
    exported = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["y"], {"x": x})[0]
    for y in (graph.load()(x)["y"], lowered(x)["y"], exported):
        np.testing.assert_allclose(y, expected, 1e-4, 1e-5)


def test_constants_and_batch_norms_are_folded_at_load(graph):
    x = graph.Conv2D(graph.input("x", [None, 4, 4, 2]), graph.Neg(floats(1, 1, 2, 3)), **SAME)
    graph.FusedBatchNormV3(x, *abs(floats(4, 3)), is_training=False)
    block, _ = graph.load()._runner.graph(bounded=True)
    assert [node.op for node in block.nodes] == ["Conv2D", "AddV2"]


def test_strings_stay_on_numpy_where_the_user_sees_them_and_export_names_them(graph, tmp_path, capsys):
    ids = graph.StringToHashBucketFast(graph.input("x", [None], tl.string), num_buckets=4)
    graph.AsString(graph.Neg(graph.GatherV2([1, 2, 3, 4], ids, 0)), name="y")
    signature = graph.load(engine="onnxruntime")
    assert signature(["a"])["y"].numpy().tolist() == [b"-4"]
    assert signature.placement == {
        "numpy": {"AsString": 1, "StringToHashBucketFast": 1},
        "onnxruntime": {"GatherV2": 1, "Neg": 1},
    }
    assert main(["list", str(graph.path), "--engine", "onnxruntime"]) == 0
    assert "  on onnxruntime: GatherV2 1, Neg 1\n" in capsys.readouterr().out
    assert main(["export", str(graph.path), str(tmp_path / "m.onnx")]) == 1
    assert "AsString; StringToHashBucketFast; the string tensor 'x'" in capsys.readouterr().err
    assert not list(tmp_path.glob("m.*"))


@pytest.fixture
def saved(tmp_path):
    w, calls = tl.Variable([2.0, 3.0]), tl.Variable(0, trainable=False)

    def serve(x):
        def step(i, y):
            return i + 1, tl.cond(i == 0, lambda: y * w, lambda: y + 1)

        return {"y": tl.while_loop(lambda i, y: i < 3, step, (0, x))[1], "calls": calls.assign_add(1) + 0}

    tl.saved_model.save(tl.function(serve, [tl.TensorSpec([None, 2])]), tmp_path)
    return tmp_path


@pytest.mark.parametrize("engine", ENGINES)
def test_loops_state_and_later_assignments_are_followed(saved, engine):
    model = tl.saved_model.load(saved, engine=engine)
    signature, (w,), answers = model.signatures["serving_default"], model.trainable_variables, []
    assert "While" in signature.placement[engine]
    for call in (signature, tl.function(signature), signature):
        result = call(tl.ones([1, 2]))
        answers.append((result["y"].numpy().tolist(), int(result["calls"])))
        w.assign_add([10.0, 10.0])
    assert answers == [([[4, 5]], 1), ([[14, 15]], 2), ([[24, 25]], 3)]


@pytest.mark.parametrize("keep_all", [True, False])
def test_a_loop_that_fills_a_list_lowers_whole(graph, keep_all):
    def function(name, nodes, results):
        stored = graph.proto.library.function.add(signature={"name": name})
        for argument in ("i", "total", "rows", "out", "zero", "one", "end", "shape"):
            stored.signature.input_arg.add(name=argument)
        for node, op, *inputs in map(str.split, nodes):
            stored.node_def.add(name=node, op=op, input=inputs).attr["element_dtype"].type = 1
        for index, result in enumerate(results.split()):
            stored.ret[stored.signature.output_arg.add(name=f"r{index}").name] = result
        return {"name": name}

    steps = ["row TensorListGetItem rows i shape", "sum AddV2 total row", "next AddV2 i one"]
    steps.append(f"set TensorListSetItem out {'i' if keep_all else 'zero'} sum")
    body = function("body", steps, "next sum rows set zero one end shape")
    rows = graph.TensorListFromTensor(graph.input("x", [3, 2]), [2])
    state = (0, [0.0, 0.0], rows, graph.TensorListReserve([2], 4), 0, 1, 3, [2])
    loop = graph.While(*state, cond=function("cond", ["go Less i end"], "go"), body=body)
    graph.TensorListStack(f"{loop}:3", [2], element_dtype=tl.float32, name="y")
    expected = [[1, 1], [2, 2], [3, 3], [0, 0]] if keep_all else [[3, 3], [0, 0], [0, 0], [0, 0]]
    for engine in ENGINES:
        signature = graph.load(engine=engine)
        assert signature(np.ones((3, 2)))["y"].numpy().tolist() == expected
        assert [key for key, ops in signature.placement.items() if ops] == [engine]


@pytest.mark.parametrize("wrap", [lambda f: f, tl.function])
def test_a_gradient_through_onnx_runtime_is_an_error(saved, wrap):
    signature = tl.saved_model.load(saved, engine="onnxruntime").signatures["serving_default"]

    def gradient(x):
        with tl.GradientTape() as tape:
            tape.watch(x)
            y = signature(x)["y"]
        return tape.gradient(y, x)

    with pytest.raises(errors.UnimplementedError, match='no gradient through engine="onnxruntime"'):
        wrap(gradient)(tl.ones([1, 2]))


def test_a_missing_extra_or_an_unknown_engine_is_an_error(saved):
    with pytest.raises(ValueError, match="'numpy', 'onnxruntime', not 'onnx'"):
        tl.saved_model.load(saved, engine="onnx")
    script = "import sys; sys.modules['onnx'] = None; from tensorlet.command import main; sys.exit(main())"
    for command in (["list", saved, "--engine", "onnxruntime"], ["export", saved, saved / "m.onnx"]):
        result = subprocess.run([sys.executable, "-c", script, *command], capture_output=True, text=True)
        assert result.returncode == 1
        assert result.stderr.endswith("run `pip install 'tensorlet[onnx]'`\n")


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("op", "inputs"), [("GatherV2", ([7, 8], "x", 0)), ("FloorDiv", (1, "next"))])
def test_a_negative_index_or_a_zero_divisor_is_an_error(graph, engine, op, inputs):
    graph.AddV2(graph.input("x", [], tl.int32), 1, name="next")
    getattr(graph, op)(*inputs)
    with pytest.raises(errors.InvalidArgumentError):
        graph.load(engine=engine)(-1)


def test_onnx_runtime_keeps_small_probabilities_and_wide_integers(graph):
    graph.Sigmoid(graph.input("x", []), name="p")
    graph.Sum(graph.input("n", [2], tl.int64), 0, name="total")
    result = graph.load(engine="onnxruntime")(x=-30.0, n=[2**62, 1])
    assert (float(result["p"]), int(result["total"])) == (
        pytest.approx(np.exp(-30), rel=1e-5, abs=0),
        2**62 + 1,
    )


@pytest.mark.parametrize(
    ("step", "sliced"),
    [
        (lambda g, x: g.Sub(x, g.Mean(x, [1], keep_dims=True)), True),
        (lambda g, x: g.Reshape(g.MatMul(x, floats(4, 4)), [-1, 2, 2]), True),
        (lambda g, x: g.Sub(x, g.Mean(x, [0], keep_dims=True)), False),
        (lambda g, x: g.Sub(x, g.Mean(x, [1])), False),
        (lambda g, x: g.Reshape(x, [-1, 16]), False),
        (lambda g, x: g.ConcatV2(x, x, 0), False),
        (lambda g, x: g.Pad(x, [[1, 0], [0, 0]]), False),
        (lambda g, x: g.Cumsum(x, 0), False),
        (lambda g, x: g.Mul(x, g.Cast(g.Size(x), DstT=tl.float32)), False),
    ],
)
def test_a_batch_is_run_in_slices_only_if_its_examples_are_independent(graph, monkeypatch, step, sliced):
    monkeypatch.setattr(batching, "_SLICE_ELEMENTS", 1)
    graph.Identity(step(graph, graph.input("x", [None, 4])), name="y")
    signature, x = graph.load(), floats(4, 4)
    assert bool(batching.slice_size(signature._runner.graph()[0], 1)) == sliced
    np.testing.assert_allclose(signature(x)["y"], interpreted(signature, x), 1e-5, 1e-6)


def test_a_buffer_is_reused_only_once_its_last_view_is_gone():
    size = 3 * 5 * 7 * buffers.SMALL
    first = buffers.empty([size], "u1")
    address, view = first.ctypes.data, first[1:].reshape(-1, 1).T
    del first
    other = buffers.empty([size], "u1")
    assert not np.shares_memory(other, view)
    del view
    assert buffers.empty([size], "u1").ctypes.data == address


@pytest.mark.parametrize("engine", ENGINES)
def test_results_survive_later_and_concurrent_calls(graph, engine):
    x = graph.input("x", [None, 64, 64, 4])
    graph.AddV2(graph.Relu(graph.Conv2D(x, floats(3, 3, 4, 4), **SAME)), x, name="y")
    signature, inputs = graph.load(engine=engine), floats(12, 1, 64, 64, 4)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: signature(x)["y"], inputs))
    expected = interpreted(graph.load(), inputs[:, 0])
    np.testing.assert_allclose(np.concatenate(results), expected, 1e-4, 1e-4)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_copied_signature_has_variables_of_its_own(saved, engine):
    model = tl.saved_model.load(saved, engine=engine)
    duplicate = copy.deepcopy(model.signatures["serving_default"])
    model.trainable_variables[0].assign([0.0, 0.0])
    assert duplicate([[1, 1]])["y"].numpy().tolist() == [[4, 5]]


def test_a_comparison_of_open_shapes_stays_on_numpy_but_exports(graph, tmp_path):
    graph.Equal(graph.input("a", [None]), graph.input("b", [None]), incompatible_shape_error=False, name="y")
    assert graph.load(engine="onnxruntime")([1, 2], [1, 2, 3])["y"].numpy().tolist() is False
    assert main(["export", str(graph.path), str(tmp_path / "m.onnx")]) == 0
    (y,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"a": floats(2), "b": floats(2)})
    assert y.tolist() == [True, True]
