"""`FunctionDef`: an immutable, picklable graph function."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from tensorlet import dtypes
from tensorlet.core.op import lookup
from tensorlet.core.shapes import TensorSpec, describe

# A node's position in its graph, and one of its outputs.
Ref = tuple[int, int]


class Node(NamedTuple):
    type: str
    name: str
    inputs: tuple[Ref, ...]
    attrs: Mapping[str, Any]
    device: str
    outputs: tuple[TensorSpec, ...]

    def has_effects(self) -> bool:
        op = lookup(self.type)
        if op.control is None:
            return op.effects
        return any(isinstance(f, str) or f.has_effects for f in functions_in(self.attrs))


def functions_in(attrs: Mapping[str, Any]) -> Iterator[FunctionDef | str]:
    """Yield the functions that a control op runs, or the names of registered ones."""
    for key, value in attrs.items():
        if isinstance(value, FunctionDef) or key == "f":
            yield value
        elif isinstance(value, dict):
            yield from functions_in(value)


class Dependencies(NamedTuple):
    """The callees, devices and use of strings in a function and its nested functions."""

    callees: frozenset[str]
    devices: frozenset[str]
    strings: bool


class FunctionDef:
    """A function's nodes, in the order that they run. The first `arity` are its parameters.

    >>> double = tl.function(lambda x: x * (tl.constant(1) + 1))
    >>> definition = double.get_concrete_function(tl.TensorSpec([], tl.int32)).function_def
    >>> [node.type for node in definition.nodes]
    ['Placeholder', 'Const', 'Mul']
    """

    def __init__(self, name: str, nodes: Sequence[Node], arity: int, outputs: Sequence[Ref]) -> None:
        self.name, self.nodes, self.arity, self.outputs = name, tuple(nodes), arity, tuple(outputs)
        self.input_specs = tuple(node.outputs[0] for node in self.nodes[:arity])
        self.output_specs = tuple(self.spec_of(ref) for ref in self.outputs)
        self.output_dtypes = tuple(spec.dtype for spec in self.output_specs)
        self._cache: dict[Any, Any] = {}

    def spec_of(self, ref: Ref) -> TensorSpec:
        return self.nodes[ref[0]].outputs[ref[1]]

    @cached_property
    def has_effects(self) -> bool:
        return any(node.has_effects() for node in self.nodes)

    @cached_property
    def dependencies(self) -> Dependencies:
        callees: set[str] = set()
        devices = {node.device for node in self.nodes if node.device}
        strings = any(spec.dtype is dtypes.string for node in self.nodes for spec in node.outputs)
        for node in self.nodes:
            for inner in functions_in(node.attrs) if lookup(node.type).control else ():
                if isinstance(inner, str):
                    callees.add(inner)
                else:
                    callees |= inner.dependencies.callees
                    devices |= inner.dependencies.devices
                    strings |= inner.dependencies.strings
        return Dependencies(frozenset(callees), frozenset(devices), strings)

    def cached(self, make: Callable[..., Any], *args: Any) -> Any:
        """Return `make(self, *args)`, cached on this function."""
        key = (make, *args)
        found = self._cache.get(key)
        return self._cache.setdefault(key, make(self, *args)) if found is None else found

    def __reduce__(self) -> tuple[Any, ...]:
        return FunctionDef, (self.name, self.nodes, self.arity, self.outputs)

    def __repr__(self) -> str:
        return f"<FunctionDef {self.name}({describe(*self.input_specs)}) -> ({describe(*self.output_specs)})>"
