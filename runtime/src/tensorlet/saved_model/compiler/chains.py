"""Fuses runs of elementwise ops on one float32 tensor, to run them in place on cache-sized pieces."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from math import gcd, prod
from typing import Any

import numpy as np

from tensorlet import dtypes
from tensorlet.saved_model import buffers
from tensorlet.saved_model.compiler.fusion import channel_vector, ends_in_channels
from tensorlet.saved_model.compiler.ir import Block, Node, Value
from tensorlet.saved_model.rules import error_function

_ZERO, _ONE, _SIX = np.float32(0), np.float32(1), np.float32(6)
# NumPy's loops are quick on rows of about this length, so each channel's constant is repeated to it.
_ROW, _MAX_CHANNELS = 2048, 8192


@lru_cache(16)
def _filled(item: bytes) -> Any:
    """Return a long row of one number, which chains share."""
    return np.frombuffer(item * _MAX_CHANNELS, "f4")


def _sigmoid(x: Any, out: Any) -> None:
    np.exp(np.negative(x, out=out), out=out)
    np.divide(_ONE, np.add(out, _ONE, out=out), out=out)


# Each takes its operands and `out`, which may be one of them.
_STEPS: dict[str, Callable[..., Any]] = {
    "AddV2": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "RealDiv": np.divide,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "Relu": np.maximum,
    "Relu6": lambda x, out: x.clip(_ZERO, _SIX, out=out),
    "Neg": np.negative,
    "Square": np.square,
    "Sqrt": np.sqrt,
    "Abs": np.abs,
    "Exp": np.exp,
    "Log": np.log,
    "Tanh": np.tanh,
    "Sigmoid": _sigmoid,
    "Erf": error_function.erf,
    "Erfc": error_function.erfc,
    "Gelu": error_function.gelu,
}


class Chain:
    """Applies some nodes, in place, to a contiguous array that holds whole rows of channels."""

    def __init__(self, x: Value, nodes: list[Node]) -> None:
        varies = any(y.constant is not None and y.constant.size > 1 for node in nodes for y in node.inputs)
        self._channels = x.dims[-1] if varies else 1
        self._repeats = 1 << max(_ROW // self._channels, 1).bit_length() - 1
        last_use = {value: node for node in nodes for value in node.inputs}
        # A register is a scratch array. Number 0 is the array itself, where the last step writes.
        registers, free, self._scratch = {x: 0}, list[int](), 0
        self._steps: list[tuple[Callable[..., Any], list[Any], int]] = []
        for node in nodes:
            operands = [registers[y] if y in registers else self._constant(node, y, x) for y in node.inputs]
            if node.op == "Relu":
                operands.append(self._constant(node, Value.of(_ZERO), x))
            free += {registers[y] for y in node.inputs if y in registers and last_use[y] is node}
            if not free:
                self._scratch += 1
                free.append(self._scratch)
            registers[node.outputs[0]] = target = 0 if node is nodes[-1] else free.pop()
            self._steps.append((_STEPS[node.op], operands, target))

    def _constant(self, node: Node, value: Value, x: Value) -> Any:
        vector = channel_vector(value, x)
        # NumPy's maximum and minimum are four times as slow with a scalar.
        if not vector.ndim and node.op not in ("Relu", "Maximum", "Minimum"):
            return vector[()]
        if not vector.ndim:
            return _filled(vector.tobytes())[: self._channels * self._repeats]
        return np.tile(vector, self._repeats)

    def __call__(self, array: Any, source: Any = None) -> None:
        """With a `source`, its values are copied in first."""
        rows = array.reshape(-1, self._channels)
        step = max(buffers.CHUNK // (self._channels * self._repeats), 1) * self._repeats
        scratch = [np.empty(min(step, len(rows)) * self._channels, "f4") for _ in range(self._scratch)]
        source = source if source is None else source.reshape(rows.shape)
        for start in range(0, len(rows), step):
            piece = rows[start : start + step]
            if source is not None:
                piece[...] = source[start : start + step]
            width = self._channels * gcd(len(piece), self._repeats)
            registers = [piece.reshape(-1, width), *(one[: piece.size].reshape(-1, width) for one in scratch)]
            for function, operands, target in self._steps:
                values = [registers[x] if type(x) is int else x[:width] if x.ndim else x for x in operands]
                function(*values, out=registers[target])

    def copied(self, x: Any) -> list[Any]:
        y = buffers.empty(x.shape, x.dtype)
        self(y, x)
        return [y]


def _longest_run(x: Value, users: dict[Value, list[Any]], order: dict[Node, int]) -> list[Node]:
    """Return nodes that depend only on `x` and constants, of which only the last is used by others."""
    inside, nodes, best = {x}, list[Node](), 0
    waiting = set(users[x])

    def fits(node: Any) -> bool:
        if node not in order or node.op not in _STEPS or [y.dtype for y in node.outputs] != [x.dtype]:
            return False
        vectors = [channel_vector(y, x) for y in node.inputs if y not in inside]
        return all(vector is not None and vector.size <= _MAX_CHANNELS for vector in vectors)

    while ready := list(filter(fits, waiting)):
        nodes.append(min(ready, key=order.__getitem__))
        waiting.remove(nodes[-1])
        best = best if waiting else len(nodes)
        inside.add(nodes[-1].outputs[0])
        waiting.update(users[nodes[-1].outputs[0]])
    return nodes[:best]


def _is_large(x: Value) -> bool:
    """On a few hundred elements, as in a recurrent cell, plain calls are quicker."""
    return bool(x.dims) and (None in x.dims[1:] or prod(size or 1 for size in x.dims) >= _ROW)


def fuse_chains(block: Block) -> None:
    """A chain that follows a convolution or a product runs inside it, as that node's `finish`."""
    users, order = block.users(), {node: position for position, node in enumerate(block.nodes)}
    removed: set[Node] = set()
    for x in [*block.parameters, *(y for node in block.nodes for y in node.outputs)]:
        nodes = _longest_run(x, users, order) if x.dtype is dtypes.float32 and _is_large(x) else []
        if not nodes:
            continue
        chain, origin = Chain(x, nodes), tuple(op for node in nodes for op in node.origin)
        for node in nodes:
            del order[node]
        producer = x.node
        if (
            producer
            and not producer.finish
            and ends_in_channels(producer)
            and all(y.dtype is x.dtype for y in producer.inputs)
        ):
            producer.finish, producer.origin = chain, producer.origin + origin
            producer.set_outputs(nodes[-1].outputs)
            removed.update(nodes)
        else:
            last = nodes.pop()
            last.op, last.inputs, last.origin, last.run = "Chain", [x], origin, chain.copied
            removed.update(nodes)
    block.nodes = [node for node in block.nodes if node not in removed]
