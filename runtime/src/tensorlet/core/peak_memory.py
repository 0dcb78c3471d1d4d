"""Estimates the peak memory of a compiled function from its static shapes."""

from __future__ import annotations

from collections import Counter

from tensorlet import dtypes
from tensorlet.core import shapes
from tensorlet.core.function_def import FunctionDef, Ref

# Ops whose outputs are views of their first input.
_VIEWS = {
    "ExpandDims",
    "Imag",
    "ReadVariableOp",
    "Real",
    "Reshape",
    "SplitV",
    "Squeeze",
    "StridedSlice",
    "Transpose",
    "Unpack",
}


def peak_bytes(function: FunctionDef) -> int:
    """Return the peak in bytes, leaving out inputs, constants, scalars and results of unknown size."""
    owner: dict[Ref, Ref] = {}
    last_use: dict[Ref, int] = {}
    for index, node in enumerate(function.nodes):
        for ref in node.inputs:
            last_use[owner[ref]] = index
        for output in range(len(node.outputs)):
            owner[index, output] = owner[node.inputs[0]] if node.type in _VIEWS else (index, output)
    last_use |= {owner[ref]: len(function.nodes) for ref in function.outputs}
    freed: Counter[int] = Counter()
    held = peak = 0
    for index, node in enumerate(function.nodes):
        if node.type not in _VIEWS and node.type not in ("Placeholder", "Const"):
            for output, spec in enumerate(node.outputs):
                counted = spec._dims and spec.dtype.name in dtypes.DATA
                size = (shapes.count(spec._dims) or 0) * spec.dtype.size if counted else 0
                held += size
                freed[last_use.get((index, output), len(function.nodes))] += size
        peak = max(peak, held)
        held -= freed[index]
    return peak
