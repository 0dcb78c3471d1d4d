"""Fuzzes a reader with atheris: `python runtime/fuzz/checkpoints.py table|bundle|v1 -max_total_time=60`.

The harness computes the checksums, since a fuzzer would otherwise never get past them.
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris
import numpy as np

import tensorlet as tl

with atheris.instrument_imports(include=["tensorlet.formats"]):
    from tensorlet.formats import bundle, protos, table, v1_checkpoint
    from tensorlet.formats.binary import CheckedFile, checksum, varint
    from tensorlet.formats.slices import slice_key

# Divides an input into a data shard and then keys and values in turn.
GAP = b"\xfe\xfd"


def put(path, data):
    with tl.io.get_filesystem(path).new_writable_file(path) as file:
        file.append(data)


def sealed(block):
    return block + checksum(block).to_bytes(4, "little")


def read_table(data):
    """The input is a whole file, and also one block followed by its compression."""
    handle = varint(0) + varint(max(len(data) - 1, 0))
    index = table._encode_block([(b"\xff", handle)])
    footer = (bytes(2) + varint(len(data) + 4) + varint(len(index))).ljust(40, b"\0") + table._MAGIC
    for content in (data, sealed(data) + sealed(index + b"\0") + footer):
        put("ram://t", content)
        with suppress(tl.errors.DataLossError):
            opened = table.Table(CheckedFile("ram://t"))
            for key, _ in opened.items():
                opened.get(key)


def read_checkpoint(data, open_files):
    shard, *parts = data.split(GAP)
    put("ram://c.data-00000-of-00001", shard)
    put("ram://c.index", table.encode_table(dict(zip(parts[::2], parts[1::2], strict=False))))
    refusals = (tl.errors.DataLossError, tl.errors.UnimplementedError, tl.errors.NotFoundError)
    with suppress(*refusals):
        files = open_files()
        for name in files.names():
            with suppress(*refusals):
                assert files.read(name).shape == files.describe(name)[1]


def joined(shard, entries):
    return GAP.join([shard, *(part for pair in entries.items() for part in pair)])


def seeds():
    bundle.write_bundle("ram://s", {"f": np.ones((2, 2), "f4"), "s": np.array([b"ab", b""], object)})
    entries = dict(table.Table(CheckedFile("ram://s.index")).items())
    shape, extent = {"dim": [{"size": 2}, {"size": 2}]}, {"extent": [{"length": 2}, {}]}
    key = slice_key("p", ((0, 2), (0, -1)))
    entries |= {
        key: entries[b"f"],
        b"p": protos.new("BundleEntry", dtype=1, shape=shape, slices=[extent]).SerializeToString(),
    }
    meta = protos.new(
        "SavedSlices", meta={"tensor": [{"name": "p", "shape": shape, "type": 1, "slice": [extent]}]}
    )
    part = protos.new("SavedSlices", data={"data": {"float_val": [1, 2, 3, 4]}})
    block = table._encode_block(sorted(entries.items()))
    return [
        table.encode_table(entries),
        block + b"\0",
        varint(len(block)) + bytes([60 << 2, len(block) - 1]) + block + b"\1",
        joined(tl.io.gfile.GFile("ram://s.data-00000-of-00001", "rb").read(), entries),
        joined(b"", {b"": meta.SerializeToString(), key: part.SerializeToString()}),
    ]


TARGETS = {
    "table": read_table,
    "bundle": lambda data: read_checkpoint(data, lambda: bundle.Bundle("ram://c")),
    "v1": lambda data: read_checkpoint(data, lambda: v1_checkpoint.V1Checkpoint(["ram://c.index"])),
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(__doc__)
    corpus = tempfile.mkdtemp(prefix="tensorlet-corpus-")
    for number, seed in enumerate(seeds()):
        Path(corpus, str(number)).write_bytes(seed)
    atheris.Setup(
        [sys.argv[0], "-timeout=10", "-malloc_limit_mb=64", *sys.argv[2:], corpus], TARGETS[sys.argv[1]]
    )
    atheris.Fuzz()
