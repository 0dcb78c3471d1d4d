"""Vocabulary files, which a model may read only from its own assets/ folder."""

import pytest

import tensorlet as tl
from tensorlet import errors
from tensorlet.formats import protos


@pytest.fixture
def vocabulary_model(graph, tmp_path):
    def write(filename="words.txt", content=b"a\nb\n", declared=True, old=False, **options):
        folder, table = tmp_path / "model", graph.HashTableV2(key_dtype=tl.string, value_dtype=tl.int32)
        (folder / "assets").mkdir(parents=True, exist_ok=True)
        (folder / "assets/words.txt").write_bytes(content)
        (tmp_path / "outside.txt").write_bytes(content)
        file = graph.Identity(str(tmp_path / "outside.txt").encode())
        setup = graph.InitializeTableFromTextFileV2(
            table, file, **{"key_index": -2, "value_index": -1} | options
        )
        graph.LookupTableFindV2(table, graph.input("x", [None], tl.string), -1, name="y")
        graph.LookupTableExportV2(table, name="keys")
        meta = protos.new("MetaGraph", graph_def=graph.proto)
        meta.collection_def["legacy_init_op"].node_list.value.append(setup)
        signature = meta.signature_def["serving_default"]
        signature.inputs["x"].CopyFrom(protos.new("TensorInfo", name="x:0", dtype=7))
        for name, dtype in (("y", 3), ("keys", 7)):
            signature.outputs[name].CopyFrom(protos.new("TensorInfo", name=name, dtype=dtype))
        asset = protos.new("AssetFile", tensor_info={"name": f"{file}:0"}, filename=filename)
        if old:
            meta.collection_def["saved_model_assets"].any_list.value.add(value=asset.SerializeToString())
        elif declared:
            meta.asset_file_def.append(asset)
        (folder / "saved_model.pb").write_bytes(
            protos.new("SavedModel", meta_graphs=[meta]).SerializeToString()
        )
        return folder

    return write


def look_up(folder):
    return tl.saved_model.load(folder).signatures["serving_default"](["b", "a", "?"])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [1, 0, -1]),
        ({"old": True, "content": b"a\r\nb", "offset": 2}, [3, 2, -1]),
        ({"vocab_size": 1}, [-1, 0, -1]),
        ({"content": b"7,a\n9,b\n", "key_index": 1, "value_index": 0, "delimiter": ","}, [9, 7, -1]),
    ],
)
def test_a_table_is_filled_from_its_file(vocabulary_model, options, expected):
    assert look_up(vocabulary_model(**options))["y"].numpy().tolist() == expected


def test_assets_are_read_over_http(vocabulary_model, site):
    vocabulary_model()
    assert look_up(f"{site.url}/model")["keys"].numpy().tolist() == [b"a", b"b"]


@pytest.mark.parametrize("way", ["undeclared", "parent", "absolute", "link", "linked folder"])
def test_no_file_outside_the_assets_is_read(vocabulary_model, tmp_path, link, way):
    names = {"parent": "../../outside.txt", "absolute": str(tmp_path / "outside.txt")}
    folder = vocabulary_model(names.get(way, "words.txt"), declared=way != "undeclared")
    if way == "link":
        (folder / "assets/words.txt").unlink()
        link(folder / "assets/words.txt", tmp_path / "outside.txt")
    if way == "linked folder":
        link(folder / "assets", (folder / "assets").rename(tmp_path / "elsewhere"))
    with pytest.raises(errors.PermissionDeniedError, match="its own assets/ folder"):
        tl.saved_model.load(folder)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"content": b"a\n\nb"}, "line 2 is empty"),
        ({"content": b"a\na"}, "has two values"),
        ({"vocab_size": 3}, "it has 2 lines"),
        ({"value_index": 1}, "line 1 has no int32 in column 1"),
        ({"filename": "absent.txt"}, "No such file"),
    ],
)
def test_a_bad_vocabulary_is_named(vocabulary_model, options, message):
    with pytest.raises(errors.OpError, match=rf"\.txt: .*{message}"):
        tl.saved_model.load(vocabulary_model(**options))
