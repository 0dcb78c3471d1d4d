"""Frozen GraphDefs, files of other formats, and the messages for common mistakes."""

import json
import zipfile

import numpy as np
import pytest
from google.protobuf import text_format

import tensorlet as tl
from tensorlet import errors
from tensorlet.command import main
from tensorlet.formats import protos


@pytest.fixture
def doubling(graph):
    graph.input("unused", [])
    graph.Neg(graph.Mul(graph.input("x", [None, 2]), 2.0, name="twice", T=tl.float32), name="y")
    return graph


@pytest.mark.parametrize("name", ["frozen.pb", "frozen.pbtxt", "graph", "saved_model.pb"])
def test_a_frozen_graph_serves_its_last_nodes_from_its_placeholders(doubling, tmp_path, name):
    text = text_format.MessageToString(doubling.proto).encode()
    (tmp_path / name).write_bytes(text if name.endswith("txt") else doubling.proto.SerializeToString())
    signature = tl.saved_model.load(tmp_path / name).signatures["serving_default"]
    assert repr(signature) == "<Signature serving_default(x: float32[?,2]) -> (y: float32[?,2])>"
    assert signature(x=[[1, 2]])["y"].numpy().tolist() == [[-2, -4]]


def test_other_nodes_can_be_the_inputs_and_outputs(doubling):
    assert doubling.load(outputs={"out": "twice:0"})(x=[[1, 2]])["out"].numpy().tolist() == [[2, 4]]
    assert doubling.load(inputs="twice:0")(twice=3)["y"] == -3
    with pytest.raises(errors.NotFoundError, match="no node is named 'twise'; the nearest is 'twice'"):
        doubling.load(outputs=["twise"])


def test_the_command_lists_and_runs_a_frozen_graph(doubling, tmp_path, capsys):
    np.save(tmp_path / "x.npy", [[1, 2]])
    assert main(["list", str(doubling.write())]) == 0
    assert main(["run", str(doubling.path), str(tmp_path / "x.npy"), "--fetch", "twice"]) == 0
    assert capsys.readouterr().out.endswith("  out  y  float32[?,2]\ntwice  float32[1,2]\n[[2. 4.]]\n")
    assert main(["list", str(doubling.path), "--tensors"]) == 1
    assert "it is a frozen graph" in capsys.readouterr().err


def test_a_graph_that_is_cut_or_not_frozen_is_refused(doubling):
    doubling.path.write_bytes(doubling.proto.SerializeToString()[:-20])
    with pytest.raises(errors.DataLossError, match=r"frozen\.pb"):
        tl.saved_model.load(doubling.path)
    doubling.Neg(doubling.VariableV2(name="w", dtype=tl.float32))
    with pytest.raises(errors.FailedPreconditionError, match="not frozen: 'w' is a variable"):
        doubling.load()


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("m.keras", None, ["a Keras model (.keras)", ".export("]),
        ("m.h5", b"\x89HDF\r\n\x1a\n", ["Keras .h5", ".export("]),
        ("m.weights.h5", b"\x89HDF\r\n\x1a\n", ["load_weights"]),
        ("m.tflite", b"\x1c\0\0\0TFL3", ["TensorFlow Lite", "LiteRT"]),
        ("misnamed.pb", b"\x1c\0\0\0TFL3", ["TensorFlow Lite"]),
        ("m.onnx", b"\x08\x09", ["an ONNX model", "onnxruntime"]),
        ("x.npy", b"\x93NUMPY", ["a NumPy array"]),
        ("m.tar.gz", b"\x1f\x8b\x08", ["Unpack it"]),
    ],
)
def test_another_format_is_named_with_the_way_out(tmp_path, capsys, name, content, words):
    path = tmp_path / name
    with zipfile.ZipFile(path, "w") as archive:
        for member in ("metadata.json", "config.json", "model.weights.h5"):
            archive.writestr(member, "{}")
    if content:
        path.write_bytes(content + bytes(100))
    for command in (["list"], ["run"], ["export", tmp_path / "w.npz"], ["export", tmp_path / "o.onnx"]):
        assert main([command[0], str(path), *map(str, command[1:])]) == 1
        message = capsys.readouterr().err
        assert all(word in message for word in words)
        assert "corrupt" not in message
    with pytest.raises(errors.UnimplementedError, match="it is "):
        tl.saved_model.load(path)


def test_the_list_marks_only_the_signatures_that_cannot_run(graph_model, capsys):
    folder = str(graph_model(("y", "MyCustomOp", ["x"])))
    assert main(["list", folder]) == 0
    assert capsys.readouterr().out.split("serving_default")[1].endswith("  cannot run: it needs MyCustomOp\n")
    main(["list", folder, "--json"])
    assert [one["unsupported"] for one in json.loads(capsys.readouterr().out)["signatures"]] == [
        [],
        ["MyCustomOp"],
    ]


def test_the_hint_about_signatures_appears_only_if_one_would_load(graph_model):
    folder = graph_model(("y", "MyCustomOp", ["x"]))
    with pytest.raises(errors.UnimplementedError, match=r"`signatures=\['echo'\]` loads"):
        tl.saved_model.load(folder)
    file = folder / "saved_model.pb"
    model = protos.parse("SavedModel", file.read_bytes(), "")
    model.meta_graphs[0].signature_def["echo"].outputs["y"].name = "y:0"
    file.write_bytes(model.SerializeToString())
    with pytest.raises(errors.UnimplementedError, match=r"MyCustomOp$"):
        tl.saved_model.load(folder)


def test_calling_the_model_itself_points_to_its_signatures(doubling):
    model = tl.saved_model.load(doubling.write())
    with pytest.raises(TypeError, match=r"model\.signatures\['serving_default'\]\(x=\.\.\.\)"):
        model([[1, 2]])
    with pytest.raises(AttributeError, match=r"no attribute 'serve'.*model\.signatures\["):
        model.serve([[1, 2]])


@pytest.mark.parametrize("engine", ["numpy", "onnxruntime"])
def test_a_missing_batch_axis_is_called_that(graph, engine):
    graph.Conv2D(
        graph.input("x", [None, 3, 3, 1]), np.ones((2, 2, 1, 1), "f4"), strides=[1] * 4, padding="SAME"
    )
    with pytest.raises(
        errors.InvalidArgumentError, match=r"lacks the batch axis.*x\[None\].*must have rank 4"
    ):
        graph.load(engine=engine)(np.ones((3, 3, 1), "f4"))
