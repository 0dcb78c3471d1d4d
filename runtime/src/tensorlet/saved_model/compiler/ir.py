"""The graph that the compiler works on: nodes in blocks, and values with what is known of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tensorlet import dtypes
from tensorlet.core.shapes import Dims
from tensorlet.saved_model.rules import RULES

# A dtype, or None where it is unknown, and a shape.
Type = tuple[Any, Dims]
UNKNOWN: Type = (None, None)
# What a node with the wrong inputs or attributes can raise while it is compiled. It is then left as it is,
# and its rule reports the error if the node comes to run.
MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


@dataclass(eq=False, slots=True)
class Value:
    """A tensor, a handle, or a TensorList, whose `dims` are those of its elements."""

    dtype: Any = None
    dims: Any = None
    constant: Any = None
    # For integers that derive from shapes: an array of objects, with None for each that is unknown.
    sizes: Any = None
    node: Any = field(default=None, repr=False)

    @classmethod
    def of(cls, array: Any) -> Value:
        array = np.asarray(array)
        return cls(dtypes.as_dtype(array.dtype), array.shape, array)

    @property
    def rank(self) -> Any:
        return None if self.dims is None else len(self.dims)

    @property
    def op(self) -> str:
        return self.node.op if self.node else ""

    def integers(self) -> Any:
        """Return the value as Python numbers, with None for what is unknown."""
        known = self.sizes if self.constant is None else self.constant
        if known is not None:
            return known.tolist()
        return [None] * self.dims[0] if self.rank == 1 and self.dims[0] in range(65) else None


@dataclass(eq=False, slots=True)
class Node:
    op: str
    name: str
    inputs: list[Value]
    attrs: dict[str, Any]
    # The model's ops that this node does the work of.
    origin: tuple[str, ...]
    outputs: list[Value] = field(default_factory=list)
    # A loop's condition and body, or the branches of an If or a Case. They may use values from outside.
    blocks: list[Block] = field(default_factory=list)
    # Set on a node that brings its own function from arrays to a list of arrays.
    run: Any = None
    # Elementwise steps that a convolution or a product applies to its output as it goes.
    finish: Any = None

    def set_outputs(self, values: Sequence[Value]) -> Node:
        self.outputs = list(values)
        for value in values:
            value.node = self
        return self

    def uses(self) -> list[Value]:
        return [*self.inputs, *(value for block in self.blocks for value in block.captures())]

    def has_effects(self) -> bool:
        if self.blocks:
            return any(node.has_effects() for block in self.blocks for node in block.nodes)
        return self.op == "Interpreted" or (self.op in RULES and RULES[self.op].stateful)


@dataclass(eq=False, slots=True)
class Block:
    parameters: list[Value]
    nodes: list[Node] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)

    def captures(self) -> list[Value]:
        """Return the values from outside that the block uses, other than constants."""
        own = {*self.parameters, *(value for node in self.nodes for value in node.outputs)}
        used = [*(value for node in self.nodes for value in node.uses()), *self.results]
        return list(dict.fromkeys(x for x in used if x not in own and x.constant is None))

    def users(self) -> dict[Value, list[Any]]:
        """Return the nodes that use each value, with None for a use as a result."""
        found: dict[Value, list[Any]] = defaultdict(list)
        for node in self.nodes:
            for value in node.uses():
                found[value].append(node)
        for value in self.results:
            found[value].append(None)
        return found

    def walk(self) -> Iterator[Node]:
        for node in self.nodes:
            yield node
            for block in node.blocks:
                yield from block.walk()

    def prune(self) -> None:
        """Remove the nodes, and the results of branches, that nothing needs."""
        live, kept = set(self.results), []
        for node in reversed(self.nodes):
            if live.isdisjoint(node.outputs) and not node.has_effects():
                continue
            if node.op in ("If", "Case"):
                used = [i for i, value in enumerate(node.outputs) if value in live]
                node.outputs = [node.outputs[i] for i in used]
                for block in node.blocks:
                    block.results = [block.results[i] for i in used]
            for block in node.blocks:
                block.prune()
            live.update(node.uses())
            kept.append(node)
        self.nodes = kept[::-1]
