"""Saves and restores the variables of Python objects."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorlet import dtypes
from tensorlet.core import shapes
from tensorlet.core.conversion import host_tensor
from tensorlet.core.state import scoped
from tensorlet.core.tensor import Operand
from tensorlet.formats import protos
from tensorlet.formats.binary import corrupt
from tensorlet.formats.bundle import write_bundle
from tensorlet.io import paths
from tensorlet.ops.variables import Variable
from tensorlet.train.discovery import record_latest
from tensorlet.train.object_graph import GRAPH_KEY, VALUE, TrackedObject, encode_graph, track
from tensorlet.train.reader import CheckpointReader

_COUNTER = "save_counter"


@dataclass(frozen=True)
class RestoreStatus:
    """The result of a restore: the keys used and unused, and the variables left without a value."""

    restored: tuple[str, ...]
    unused: tuple[str, ...]
    unmatched: tuple[str, ...]

    def assert_existing_objects_matched(self) -> RestoreStatus:
        if self.unmatched:
            raise AssertionError(f"the checkpoint has no value for {', '.join(self.unmatched)}")
        return self

    def assert_consumed(self) -> RestoreStatus:
        if self.unused:
            raise AssertionError(f"no variable took {', '.join(self.unused)}")
        return self.assert_existing_objects_matched()

    def assert_nontrivial_match(self) -> RestoreStatus:
        if all(key.startswith(f"{_COUNTER}/") for key in self.restored):
            raise AssertionError("no variable was restored")
        return self

    def expect_partial(self) -> RestoreStatus:
        return self


def _keys_by_structure(objects: list[TrackedObject], reader: CheckpointReader) -> dict[int, str]:
    """Match objects to the saved object graph. Return each variable's key, by its position."""
    path, stored = reader._files.path, reader.get_tensor(GRAPH_KEY)
    if not isinstance(stored, bytes):
        raise corrupt(path, "its object graph is not a string")
    nodes = protos.parse("ObjectGraph", stored, path).nodes
    keys, seen, pairs = {}, {0}, [(0, 0)]
    for ours, theirs in pairs:
        if not 0 <= theirs < len(nodes):
            raise corrupt(path, "its object graph names an object that it lacks")
        for attribute in nodes[theirs].attributes:
            if attribute.name == VALUE and isinstance(objects[ours].value, Variable):
                keys[ours] = attribute.checkpoint_key
        for child in nodes[theirs].children:
            position = objects[ours].children.get(child.local_name, 0)
            if position not in seen:
                seen.add(position)
                pairs.append((position, child.node_id))
    return keys


def _keys_by_name(objects: list[TrackedObject], reader: CheckpointReader) -> dict[int, str]:
    names = {i: one.value._name for i, one in enumerate(objects) if isinstance(one.value, Variable)}
    return {position: name for position, name in names.items() if reader.has_tensor(name)}


def _checked_value(variable: Variable, reader: CheckpointReader, key: str) -> Any:
    array = reader._array(key)
    name = reader._files.describe(key)[0].name
    if name != variable.dtype.name or not shapes.compatible(array.shape, variable._dims):
        raise ValueError(
            f"{key} is {name}{shapes.show(array.shape)}, but its variable is {shapes.describe(variable)}"
        )
    return host_tensor(array)


class Checkpoint:
    """Saves and restores the variables that can be reached from its keyword arguments.

    Variables are found through attributes, lists, tuples and dictionaries, and stored under TensorFlow's
    keys. A checkpoint with no object graph, as from TF1, is matched by the variables' names. To stay atomic,
    writing over an existing prefix writes the data twice.

    >>> step = tl.Variable(7)
    >>> checkpoint = tl.train.Checkpoint(step=step)
    >>> prefix = checkpoint.save("ram://run/ckpt")
    >>> _ = step.assign(0)
    >>> _ = checkpoint.restore(tl.train.latest_checkpoint("ram://run")).assert_consumed()
    >>> prefix, int(step)
    ('ram://run/ckpt-1', 7)
    """

    def __init__(self, root: Any = None, **kwargs: Any) -> None:
        if isinstance(root, Variable):
            root, kwargs = None, {"root": root, **kwargs}
        self._tracked_root = root
        for name, value in kwargs.items():
            container = isinstance(value, list | tuple | dict | Variable)
            if (
                not container
                and (isinstance(value, Operand) or not hasattr(value, "__dict__"))
                and len(track(value)) == 1
            ):
                raise ValueError(
                    f"{name} is a {type(value).__name__}, which cannot be restored; use a tl.Variable"
                )
        vars(self).update(sorted(kwargs.items()))

    @property
    def save_counter(self) -> Variable:
        """How many times `save` has run. It is saved too."""
        if _COUNTER not in vars(self):
            with scoped(graph=None, device=None):
                vars(self)[_COUNTER] = Variable(0, False, name=_COUNTER, dtype=dtypes.int64)
        return vars(self)[_COUNTER]  # type: ignore[no-any-return]

    def write(self, file_prefix: paths.PathLike) -> str:
        """Write a checkpoint at exactly this prefix, atomically, and return the prefix."""
        objects = track(self)
        with scoped(tapes=(), device=None):
            arrays = {one.key: np.asarray(one.value) for one in objects if isinstance(one.value, Variable)}
        write_bundle(paths.text(file_prefix), arrays | {GRAPH_KEY: np.array(encode_graph(objects), object)})
        return paths.text(file_prefix)

    def save(self, file_prefix: paths.PathLike) -> str:
        """Write `PREFIX-N` for the next N, record it as its folder's latest, and return it."""
        number = int(self.save_counter.assign_add(1))
        try:
            prefix = self.write(f"{paths.text(file_prefix)}-{number}")
        except BaseException:
            self.save_counter.assign_sub(1)
            raise
        record_latest(prefix)
        return prefix

    def read(self, save_path: paths.PathLike | None) -> RestoreStatus:
        """Restore the variables that the checkpoint has. After an error, none has changed."""
        objects, keys, saved, values = track(self), {}, [], []
        if save_path is not None:
            with CheckpointReader(save_path) as reader:
                keys = (_keys_by_structure if reader.has_tensor(GRAPH_KEY) else _keys_by_name)(
                    objects, reader
                )
                values = [_checked_value(objects[i].value, reader, key) for i, key in keys.items()]
                saved = reader._files.names()
        for position, value in zip(keys, values, strict=True):
            objects[position].value.assign(value)
        variables = [(i, one.path) for i, one in enumerate(objects) if isinstance(one.value, Variable)]
        return RestoreStatus(
            restored=tuple(keys.values()),
            unused=tuple(sorted(set(saved) - {GRAPH_KEY, *keys.values()})),
            unmatched=tuple(path for i, path in variables if i not in keys and path != _COUNTER),
        )

    def restore(self, save_path: paths.PathLike | None) -> RestoreStatus:
        """Like `read`, and restore `save_counter` too. A path of None restores nothing."""
        _ = self.save_counter
        return self.read(save_path)
