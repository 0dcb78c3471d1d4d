"""Reads a checkpoint's tensors by name."""

from __future__ import annotations

from typing import Any

from tensorlet import errors
from tensorlet.io import paths
from tensorlet.io.filesystem import file_error
from tensorlet.train.discovery import open_checkpoint


class CheckpointReader:
    """A V1 or V2 checkpoint. Listing reads only its index, and threads may share it."""

    def __init__(self, path: paths.PathLike) -> None:
        self._files = open_checkpoint(paths.text(path))

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        return {name: list(self._files.describe(name)[1]) for name in self._files.names()}

    def get_variable_to_dtype_map(self) -> dict[str, Any]:
        return {name: self._files.describe(name)[0] for name in self._files.names()}

    def has_tensor(self, name: str) -> bool:
        return paths.text(name) in self._files

    def get_tensor(self, name: str) -> Any:
        """Return a new NumPy array, or a scalar at rank 0. Strings are bytes."""
        array = self._array(paths.text(name))
        return array if array.ndim else array[()]

    def _array(self, name: str) -> Any:
        if name not in self._files:
            import difflib

            near = difflib.get_close_matches(name[:200], self._files.names(), 1, 0.4)
            hint = f"; the nearest is {near[0]!r}" if near else ""
            raise file_error(errors.NotFoundError, self._files.path, f"no tensor is named {name!r}{hint}")
        return self._files.read(name)

    def close(self) -> None:
        """Close the checkpoint's files."""
        self._files.close()

    def __enter__(self) -> CheckpointReader:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def load_checkpoint(ckpt_dir_or_file: paths.PathLike) -> CheckpointReader:
    """Open a checkpoint, given its prefix, one of its files, its folder or a SavedModel.

    A folder needs a `checkpoint` file unless it holds just one checkpoint, and over HTTP it always needs one.
    A V1 path may be a pattern, such as `model-?????-of-00004`. Shards, partitioned variables and Snappy
    blocks are read. Quantized tensors come as plain integers, and variants are listed but cannot be read.
    Only the requested tensor's bytes (in V1, its blocks) are read, and their CRC32C is checked.

    >>> prefix = tl.train.Checkpoint(w=tl.Variable([1, 2])).write("ram://example/model")
    >>> tl.train.load_checkpoint(prefix).get_tensor("w/.ATTRIBUTES/VARIABLE_VALUE")
    array([1, 2], dtype=int32)
    """
    return CheckpointReader(ckpt_dir_or_file)


def list_variables(ckpt_dir_or_file: paths.PathLike) -> list[tuple[str, list[int]]]:
    """Return each tensor's name and shape, sorted."""
    with load_checkpoint(ckpt_dir_or_file) as reader:
        return sorted(reader.get_variable_to_shape_map().items())


def load_variable(ckpt_dir_or_file: paths.PathLike, name: str) -> Any:
    """Return one tensor."""
    with load_checkpoint(ckpt_dir_or_file) as reader:
        return reader.get_tensor(name.removesuffix(":0"))
