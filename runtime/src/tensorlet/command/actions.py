"""`tensorlet export` and `tensorlet run`, with the NumPy files that they read and write."""

from __future__ import annotations

import io
import sys
import warnings
import zipfile
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from math import prod
from tokenize import TokenError
from typing import Any

import numpy as np

from tensorlet import dtypes, errors, extras
from tensorlet.command.listing import open_weights, printable
from tensorlet.core import shapes
from tensorlet.formats.binary import read_whole
from tensorlet.io import gfile, paths
from tensorlet.io.atomic import atomic_file, atomic_path
from tensorlet.io.filesystem import file_error
from tensorlet.saved_model import Signature, metagraph
from tensorlet.saved_model.compiler.ir import Value
from tensorlet.saved_model.loading import load_graph
from tensorlet.train.object_graph import GRAPH_KEY


def _note(text: str) -> None:
    print(f"note: {printable(text)}", file=sys.stderr)


def _portable(name: str, array: Any) -> Any:
    """Return an array that `np.load` reads with no pickle and no other package, or None."""
    if array.dtype.hasobject:
        if any(item.endswith(b"\0") for item in array.flat):
            _note(f"{name} is left out: .npz would drop the zero bytes that end its strings")
            return None
        return array.astype(bytes)
    if array.dtype.type.__module__ != "numpy":
        wider = "int8" if "int" in array.dtype.name else "float32"
        _note(f"{name} is written as {wider}, which holds {array.dtype.name} exactly")
        return array.astype(wider)
    return array


def _write_npz(path: str, arrays: Iterable[tuple[str, Any]]) -> None:
    """Write one array at a time, so that a checkpoint need not fit in memory."""
    if not path.lower().endswith(".npz"):
        raise file_error(errors.InvalidArgumentError, path, "the file to write must be named *.npz")
    with (
        atomic_path(path) as temporary,
        gfile.GFile(temporary, "wb") as file,
        zipfile.ZipFile(file, "w") as archive,
    ):
        for name, array in arrays:
            if (stored := _portable(name, np.asarray(array))) is not None:
                with archive.open(f"{printable(name)}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, stored, allow_pickle=False)
        count = len(archive.namelist())
    print(f"wrote {count} array{'' if count == 1 else 's'} to {paths.redact(path)}")


def export(path: str, output: str, patterns: Sequence[str]) -> None:
    if not output.lower().endswith(".npz"):
        raise file_error(
            errors.InvalidArgumentError, output, "the file to write must be named *.npz or *.onnx"
        )
    with open_weights(path) as reader:
        kinds = reader.get_variable_to_dtype_map()
        for pattern in patterns:
            if not any(fnmatchcase(name, pattern) for name in kinds):
                raise file_error(errors.NotFoundError, path, f"no tensor's name matches {pattern!r}")

        def arrays() -> Iterator[tuple[str, Any]]:
            for name, dtype in kinds.items():
                if name == GRAPH_KEY or not any(fnmatchcase(name, pattern) for pattern in patterns):
                    continue
                if dtype.name in dtypes.OPAQUE:
                    _note(f"{name} is left out: a {dtype.name} has no array")
                else:
                    yield name, reader._array(name)

        _write_npz(output, arrays())


def _read_npy(path: str) -> Any:
    data, form = read_whole(path), np.lib.format
    file = io.BytesIO(data)
    try:
        header = form.read_array_header_1_0 if form.read_magic(file) == (1, 0) else form.read_array_header_2_0
        sizes, _, kind = header(file)
        if prod(sizes) * max(kind.itemsize, 1) > len(data) and not kind.hasobject:
            raise ValueError("it is cut short")
        array = form.read_array(io.BytesIO(data), allow_pickle=False)
        dtypes.as_dtype(array.dtype.newbyteorder("="))
    except (ValueError, TypeError, SyntaxError, TokenError) as error:
        raise file_error(
            errors.InvalidArgumentError, path, f"not a .npy file of numbers or strings: {error}"
        ) from None
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _feeds(inputs: Sequence[str], names: Sequence[str]) -> dict[str, Any]:
    feeds = {}
    for one in inputs:
        name, equals, file = one.partition("=")
        if len(names) == 1 and (not equals or (name != names[0] and gfile.exists(one))):
            name, file = names[0], one
        if name not in names or name in feeds or not file:
            raise errors.InvalidArgumentError(
                f"cannot use {paths.redact(one)!r}: give NAME=FILE.npy once for each of {list(names)}"
            )
        feeds[name] = _read_npy(file)
    return feeds


def _load_signature(options: Namespace, engine: str) -> Signature:
    graphs, file = metagraph.read_graphs(options.path, options.feed, options.fetch)
    graph = metagraph.choose(graphs, options.tags and [tag.strip() for tag in options.tags.split(",")], file)
    names, name = metagraph.signature_names(graph), options.signature
    if not name and "serving_default" not in names and len(names) != 1:
        raise file_error(
            errors.InvalidArgumentError,
            options.path,
            f"choose one of the signatures {names} with --signature",
        )
    name = name or ("serving_default" if "serving_default" in names else names[0])
    return load_graph(graph, file, name, engine).signatures[name]


def export_onnx(options: Namespace) -> None:
    from tensorlet.saved_model.onnx.export import drop_checks, to_onnx

    extras.load("onnx", "onnx")
    signature = _load_signature(options, "numpy")
    block, _ = signature._runner.graph()
    dropped = drop_checks(block)
    outputs = [(key, Value(spec.dtype, spec._dims)) for key, spec in signature.structured_outputs.items()]
    data = to_onnx(block, signature.name, list(signature.structured_input_signature[1]), outputs)
    with atomic_file(options.output) as file:
        file.append(data)
    if dropped:
        _note(f"ONNX has no assertions, so the model's {dropped} {'is' if dropped == 1 else 'are'} left out")
    print(f"wrote {printable(signature.name)} to {paths.redact(options.output)}")


def run(options: Namespace) -> None:
    signature, inputs, output = _load_signature(options, options.engine), options.inputs, options.output
    feeds = _feeds(inputs, list(signature.structured_input_signature[1]))
    try:
        with warnings.catch_warnings(record=True) as notes:
            results = {key: y for key, y in signature(**feeds).items() if y is not None}
    except TypeError as error:
        raise errors.InvalidArgumentError(str(error)) from None
    for note in notes:
        _note(str(note.message))
    if output:
        _write_npz(output, results.items())
        return
    for key, y in results.items():
        print(f"{printable(key)}  {shapes.describe(y)}\n{y.numpy()}")
