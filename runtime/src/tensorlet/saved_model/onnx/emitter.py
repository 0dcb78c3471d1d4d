"""Collects ONNX nodes as plain data, and holds the table of lowerings from TensorFlow's ops."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorlet.saved_model.compiler.ir import Node, Value

# The dtypes for which ONNX Runtime has CPU kernels, by kind of op.
FLOAT32 = frozenset({"float32"})
FLOATS = FLOAT32 | {"float64"}
INTEGERS = frozenset({"int32", "int64"})
NUMBERS = FLOATS | INTEGERS
BOOL = frozenset({"bool"})
COMMON = NUMBERS | BOOL | {"uint8"}
ANY = COMMON | {"int8", "int16", "uint16", "uint32", "uint64", "float16"}
# ONNX's numbers for them.
TYPE_CODES = {"float32": 1, "uint8": 2, "int8": 3, "uint16": 4, "int16": 5, "int32": 6, "int64": 7, "bool": 9}
TYPE_CODES |= {"float16": 10, "float64": 11, "uint32": 12, "uint64": 13}


class Unsupported(Exception):
    """A node has no lowering. The message, if any, says which of its settings is the reason."""


def require(condition: Any, reason: str) -> None:
    if not condition:
        raise Unsupported(reason)


def constant(x: Value, what: str) -> Any:
    require(x.constant is not None, f"{what} that is not constant")
    return x.constant.tolist()


def rank(x: Value) -> int:
    require(x.dims is not None, "an input of unknown rank")
    return len(x.dims)


class OnnxNode(NamedTuple):
    op: str
    inputs: list[str]
    outputs: list[str]
    attrs: dict[str, Any]


class OnnxGraph(NamedTuple):
    nodes: list[OnnxNode]
    # Each name with a value that has its type.
    inputs: list[tuple[str, Value]]
    outputs: list[tuple[str, Value]]


class Emitter:
    """An operand is a `Value`, the name of an earlier result, an array, or Python integers for int64."""

    def __init__(self) -> None:
        self.nodes: list[OnnxNode] = []
        self.names: dict[Value, str] = {}
        self.constants: dict[str, Any] = {}
        # The nodes that use each value of the blocks that have been lowered.
        self.users: dict[Value, list[Any]] = defaultdict(list)
        self.reserved: set[str] = set()
        self._names = (name for n in itertools.count() if (name := f"t{n}") not in self.reserved)

    def fresh(self) -> str:
        return next(self._names)

    def name(self, x: Any) -> str:
        if isinstance(x, str):
            return x
        if not isinstance(x, Value):
            x = Value.of(x if hasattr(x, "dtype") else np.array(x, "i8"))
        if x not in self.names:
            self.names[x] = self.fresh()
            if x.constant is not None:
                self.constants[self.names[x]] = x.constant
        return self.names[x]

    def several(self, op: str, count: int, *inputs: Any, **attrs: Any) -> list[str]:
        outputs = [self.fresh() for _ in range(count)]
        self.nodes.append(OnnxNode(op, list(map(self.name, inputs)), outputs, attrs))
        return list(outputs)

    def __call__(self, op: str, *inputs: Any, **attrs: Any) -> str:
        return self.several(op, 1, *inputs, **attrs)[0]

    def cast(self, x: Any, dtype: Any) -> Any:
        name = getattr(dtype, "name", dtype)
        if isinstance(x, Value) and x.constant is not None:
            return x.constant.astype(name)
        return x if isinstance(x, Value) and x.dtype.name == name else self("Cast", x, to=TYPE_CODES[name])

    def vector(self, x: Value) -> Any:
        """Return sizes or axes as the flat int64 that ONNX wants."""
        wide = self.cast(x, "int64")
        return (
            wide.ravel()
            if isinstance(wide, np.ndarray)
            else wide
            if x.rank == 1
            else self("Reshape", wide, [-1])
        )

    def indices(self, x: Value) -> Any:
        """ONNX counts a negative index from the end, where TensorFlow fails. So one is put out of range."""
        wide = self.cast(x, "int64")
        if x.constant is not None and (x.constant >= 0).all():
            return wide
        return self("Where", self("Less", wide, 0), 2**62, wide)

    def transpose(self, x: Any, order: Sequence[int]) -> Any:
        if isinstance(x, Value) and x.constant is not None:
            return x.constant.transpose(order)
        return x if list(order) == sorted(order) else self("Transpose", x, perm=list(order))


def like(x: Value, number: Any) -> Any:
    return np.array(number, x.dtype.name)


class Lowering(NamedTuple):
    """`lower(emit, node, *inputs)` returns an operand, or a list of them. `types` are those of one input."""

    lower: Callable[..., Any]
    types: frozenset[str]
    typed_input: int


LOWERINGS: dict[str, Lowering] = {}


def lowering(names: str, types: frozenset[str] = FLOAT32, typed_input: int = 0) -> Callable[[Any], Any]:
    def declare(function: Any) -> Any:
        LOWERINGS.update(dict.fromkeys(names.split(), Lowering(function, types, typed_input)))
        return function

    return declare


def check_types(values: Sequence[Value], allowed: frozenset[str] = ANY) -> None:
    for x in values:
        require(x.dtype is not None, "a tensor of unknown dtype")
        require(x.dtype.name in allowed, x.dtype.name)


def same_dtype(node: Node, *values: Value) -> None:
    require(all(x.dtype is values[0].dtype for x in values), f"inputs of {node.op} that differ in dtype")
