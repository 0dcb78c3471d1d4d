"""Appends nodes to a block, and folds them to constants where their inputs allow."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from tensorlet import dtypes, errors
from tensorlet.core import shapes
from tensorlet.core.devices import CPU
from tensorlet.core.tensor import EagerTensor
from tensorlet.saved_model.compiler.ir import MALFORMED, Node, Value
from tensorlet.saved_model.compiler.type_rules import infer
from tensorlet.saved_model.rules import RULES

_VIEWS = frozenset("Reshape Squeeze ExpandDims Transpose StridedSlice Slice Split SplitV Unpack".split())
# These only move their first input's elements, or for the last two all their inputs', so sizes pass through.
_MOVERS = _VIEWS - {"Split"} | {"GatherV2", "Pack", "ConcatV2"}
_SMALL_BYTES = 1 << 16
_MAX_SIZES = 256


def as_tensor(value: Any) -> Any:
    """Wrap an array for a rule. Handles, tables and lists pass as they are."""
    if isinstance(value, np.ndarray | np.generic):
        return EagerTensor(value, dtypes.as_dtype(value.dtype), CPU)
    return value


def as_array(value: Any) -> Any:
    return value._value if type(value) is EagerTensor and value.dtype.name in dtypes.DATA else value


def run_rule(op: str, attrs: dict[str, Any], arrays: Sequence[Any]) -> list[Any]:
    """Run an op as the interpreter does, with all of its checks."""
    result = RULES[op].run(*map(as_tensor, arrays), **attrs)
    return list(map(as_array, result)) if isinstance(result, list) else [as_array(result)]


class Folder:
    """`budget` bounds the bytes of large folded results, which would otherwise double a model's memory."""

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self.nodes: list[Node] = []
        # The name and op of the model's node that is being added.
        self.source = ("", "")

    def add(self, op: str, inputs: Sequence[Any], **attrs: Any) -> list[Value]:
        """Return the outputs that are known to exist. An input may be an array."""
        values = [x if isinstance(x, Value) else Value.of(x) for x in inputs]
        outputs = [Value(*one) for one in infer(op, values, attrs)]
        folded = self._fold(op, values, attrs, outputs)
        if folded is not None:
            return folded
        with suppress(errors.OpError, *MALFORMED):
            _follow_sizes(op, values, attrs, outputs)
        node = Node(op, self.source[0], values, attrs, self.source[1:]).set_outputs(outputs)
        self.nodes.append(node)
        if any(y.sizes is not None and None not in y.sizes.ravel().tolist() for y in outputs):
            return [_settled(y) for y in outputs]
        return node.outputs

    def _fold(
        self, op: str, inputs: list[Value], attrs: dict[str, Any], outputs: list[Value]
    ) -> list[Value] | None:
        if op not in RULES or RULES[op].stateful or any(x.constant is None for x in inputs):
            return None
        expected = sum(shapes.count(y.dims) or 0 for y in outputs)
        if op not in _VIEWS and expected > max(self._budget, _SMALL_BYTES):
            return None
        try:
            results = run_rule(op, attrs, [x.constant for x in inputs])
        except Exception:
            return None  # It is an error only if the op comes to run.
        if not all(isinstance(y, np.ndarray | np.generic) for y in results):
            return None
        size = 0 if op in _VIEWS else sum(y.nbytes for y in results)
        if size > _SMALL_BYTES:
            if size > self._budget:
                return None
            self._budget -= size
        return list(map(Value.of, results))


def _settled(y: Value) -> Value:
    whole = y.sizes is not None and None not in y.sizes.ravel().tolist()
    return Value.of(y.sizes.astype(y.dtype.as_numpy_dtype)) if whole else y


def _follow_sizes(op: str, inputs: list[Value], attrs: dict[str, Any], outputs: list[Value]) -> None:
    """Track integers that derive from shapes, so that the shapes which are built from them are known."""
    if not outputs or any(
        y.dtype.name not in dtypes.INDEX or shapes.count(y.dims) not in range(_MAX_SIZES) for y in outputs
    ):
        return
    known = [x.sizes if x.constant is None else x.constant for x in inputs]
    results: Any = [np.full(y.dims, None) for y in outputs]
    if op in ("Shape", "Size", "Rank"):
        dims = inputs[0].dims
        results = [dims if op == "Shape" else shapes.count(dims) if op == "Size" else inputs[0].rank]
    elif any(one is None for one in known) or op not in RULES or RULES[op].stateful:
        return
    elif op == "Cast" and outputs[0].dtype.size >= inputs[0].dtype.size:
        results = known
    elif op in _MOVERS:
        moved = len(inputs) if op == "Pack" else len(inputs) - 1 if op == "ConcatV2" else 1
        if all(x.constant is not None for x in inputs[moved:]):
            # Run the op on positions in one table of all the elements.
            table = np.array([item for one in known[:moved] for item in one.ravel().tolist()], object)
            ends = np.cumsum([one.size for one in known[:moved]])
            places = [
                np.arange(end - x.size, end).reshape(x.shape) for x, end in zip(known, ends, strict=False)
            ]
            results = [table[at] for at in run_rule(op, attrs, places + known[moved:])]
    for y, result in zip(outputs, results, strict=True):
        y.sizes = np.array(result, object)
