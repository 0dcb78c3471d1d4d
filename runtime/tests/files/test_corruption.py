"""Damaged and hostile checkpoints give the right numbers or a DataLossError, at a small cost."""

import tracemalloc
from contextlib import suppress

import cramjam
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorlet as tl
from tensorlet import errors
from tensorlet.formats import protos
from tensorlet.formats.binary import checksum, varint
from tensorlet.formats.bundle import write_bundle
from tensorlet.formats.slices import slice_key
from tensorlet.formats.table import _MAGIC, _encode_block, encode_table
from tensorlet.formats.tensors import shape_fields
from tensorlet.io import gfile

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=120)
VALUES = {"a": [[1.5, 2.5]], "words": [b"x", b"", b"yz"]}
HEADER = protos.new("BundleHeader", num_shards=1).SerializeToString()


def put(path, data):
    with gfile.GFile(path, "wb") as file:
        file.write(data)


def read_all(prefix):
    reader = tl.train.load_checkpoint(prefix)
    return {name: np.asarray(reader.get_tensor(name)).tolist() for name in reader.get_variable_to_shape_map()}


def v1_table(*parts, sizes=(4,)):
    """One float tensor, `v`, from `(start, values)` parts."""
    slices = [{"extent": [{"start": start, "length": len(values)}]} for start, values in parts]
    meta = {"tensor": [{"name": "v", "shape": shape_fields(sizes), "type": 1, "slice": slices}]}
    entries = {b"": protos.new("SavedSlices", meta=meta)} | {
        slice_key("v", ((start, len(values)),)): protos.new(
            "SavedSlices", data={"data": {"float_val": values}}
        )
        for start, values in parts
    }
    return encode_table({key: message.SerializeToString() for key, message in entries.items()})


@SEEDED
@given(
    st.sampled_from(["v1", "v2.index", "v2.data-00000-of-00001"]), st.integers(0, 999), st.integers(0, 255)
)
def test_a_changed_byte_or_a_cut_never_gives_wrong_numbers(name, place, change):
    write_bundle("ram://damage/v2", {"a": np.array(VALUES["a"]), "words": np.array(VALUES["words"], object)})
    put("ram://damage/v1", v1_table((0, [1, 2]), (2, [3, 4])))
    path = f"ram://damage/{name}"
    data = bytearray(gfile.GFile(path, "rb").read())
    place %= len(data)
    data[place] ^= change
    put(path, data if change else data[:place])
    try:
        outcome = read_all(path.split(".")[0])
    except errors.DataLossError as error:
        outcome = str(error).split(": ")[0]
    assert outcome in (path, {"v": [1, 2, 3, 4]} if name == "v1" else VALUES)


NUMBERS = st.sampled_from([-1, 0, 1, 2, 8, 2**31 - 1, 2**40, 2**62])


@SEEDED
@given(
    st.integers(0, 40),
    st.lists(NUMBERS, max_size=3),
    NUMBERS,
    NUMBERS,
    st.lists(st.tuples(NUMBERS, NUMBERS), max_size=2),
)
def test_an_entry_that_lies_under_a_true_checksum_earns_no_memory(dtype, sizes, offset, size, extents):
    slices = [{"extent": [{"start": start, "length": length}]} for start, length in extents]
    entry = protos.new(
        "BundleEntry",
        dtype=dtype,
        shape=shape_fields(sizes),
        offset=offset,
        size=size,
        slices=slices,
        crc32c=1,
    )
    put("ram://lies/c.index", encode_table({b"": HEADER, b"v": entry.SerializeToString()}))
    put("ram://lies/c.data-00000-of-00001", bytes(16))
    tracemalloc.start()
    try:
        with suppress(errors.UnimplementedError), pytest.raises(errors.DataLossError, match="ram://lies/c"):
            read_all("ram://lies/c")
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("parts", "sizes", "reason"),
    [
        ([(0, [1, 2])], (4,), "do not add up"),
        ([(0, [1, 2]), (1, [3, 4])], (4,), "overlap"),
        ([(0, [1, 2]), (3, [3, 4])], (4,), "outside"),
        ([(0, [1])], (2**50,), "do not add up"),
    ],
)
def test_slices_must_tile_their_tensor(parts, sizes, reason):
    put("ram://tiles", v1_table(*parts, sizes=sizes))
    with pytest.raises(errors.DataLossError, match=reason):
        read_all("ram://tiles")


def test_a_partitioned_tensor_whose_name_is_not_text_is_still_checked():
    entry = protos.new("BundleEntry", dtype=1, slices=[{}]).SerializeToString()
    put("ram://raw.index", encode_table({b"": HEADER, b"\xfd\xff": entry}))
    with pytest.raises(errors.DataLossError, match="a slice that it does not hold"):
        read_all("ram://raw")


def test_v1_shards_are_joined_from_their_prefix_folder_or_pattern(tmp_path):
    (tmp_path / "m-00000-of-00002").write_bytes(v1_table((0, [1, 2])))
    (tmp_path / "m-00001-of-00002").write_bytes(v1_table((2, [3, 4])))
    (tmp_path / "m.meta").write_bytes(b"a graph")
    for name in ("", "m", "m.meta", "m-?????-of-00002", "m-*"):
        assert read_all(tmp_path / name) == {"v": [1, 2, 3, 4]}


def table_of(block, compression):
    def stored(data, kind=b"\0"):
        return data + kind + checksum(data, kind).to_bytes(4, "little")

    index = _encode_block([(b"z", varint(0) + varint(len(block)))])
    footer = bytes(2) + varint(len(block) + 5) + varint(len(index))
    return stored(block, compression) + stored(index) + footer.ljust(40, b"\0") + _MAGIC


def test_a_snappy_block_is_read():
    entry = protos.new("BundleEntry", dtype=1, shape=shape_fields([3])).SerializeToString()
    block = bytes(cramjam.snappy.compress_raw(_encode_block([(b"", HEADER), (b"v" * 99, entry)])))
    put("ram://snappy.index", table_of(block, b"\1"))
    assert tl.train.list_variables("ram://snappy") == [("v" * 99, [3])]


@pytest.mark.parametrize(
    ("block", "compression", "reason"),
    [
        (varint(2**32 - 1) + b"\0a", b"\1", "impossible size"),
        (b"\x09\xff", b"\1", "does not decompress"),
        (b"abcd", b"\7", "unknown compression"),
        (b"\xff" * 4, b"\0", "restart points"),
        (b"".join(varint(n) + b"\1\0k" for n in range(5000)) + bytes(4), b"\0", "overruns"),
    ],
    ids=range(5),
)
def test_a_block_cannot_grow_without_bound(block, compression, reason):
    put("ram://bomb.index", table_of(block, compression))
    with pytest.raises(errors.DataLossError, match=reason):
        tl.train.list_variables("ram://bomb")
