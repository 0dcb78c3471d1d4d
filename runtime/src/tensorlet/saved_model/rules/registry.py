"""The table of rules, and the two ways to declare one.

A rule takes a node's inputs by position and its attributes by keyword. Files leave out attributes that have
their default values, so a rule's defaults must be TensorFlow's.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from tensorlet.core.conversion import host_tensor
from tensorlet.core.devices import NO_FP_WARNINGS
from tensorlet.core.op import Op, lookup
from tensorlet.core.state import thread
from tensorlet.core.tape import record_on_tapes
from tensorlet.core.tensor import Tensor

_Function = TypeVar("_Function", bound=Callable[..., Any])
# The names by which a function's nodes refer to an op's outputs; or, given its attributes, their counts.
Outputs = str | Callable[[Mapping[str, Any]], dict[str, int]]


@dataclass(frozen=True)
class Rule:
    """`run` returns a list for several outputs or none, and otherwise the one value."""

    run: Callable[..., Any]
    attributes: tuple[str, ...]
    outputs: Outputs = ""
    # Whether its first input may be a TF1 variable itself, and not that variable's value.
    takes_reference: bool = False
    # Whether it uses state, draws random numbers or checks something. It is never folded or pruned.
    stateful: bool = False
    # tensorlet's own op, if the rule is nothing more than that.
    op: Op | None = None


RULES: dict[str, Rule] = {}


def _keywords(function: Callable[..., Any]) -> tuple[str, ...]:
    code = function.__code__
    return code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]


def rule(
    names: str, outputs: Outputs = "", takes_reference: bool = False
) -> Callable[[_Function], _Function]:
    """Declare ops in terms of tensorlet's own, which gives them its devices and gradients."""

    def declare(function: _Function) -> _Function:
        RULES.update(
            dict.fromkeys(names.split(), Rule(function, _keywords(function), outputs, takes_reference))
        )
        return function

    return declare


def same_as(name: str, op_type: str | None = None) -> None:
    """Declare an op that tensorlet has, with the same inputs and attributes."""
    op = lookup(op_type or name)
    RULES[name] = Rule(op.apply, tuple(op.attrs), op=op)


def mark_stateful(names: Iterable[str]) -> None:
    RULES.update({name: replace(RULES[name], stateful=True) for name in names})


def _is_half(value: Any) -> bool:
    return isinstance(value, Tensor) and value.dtype.name in ("float16", "bfloat16")


def _on_host(name: str, kernel: Callable[..., Any], widen: bool) -> Callable[..., Any]:
    def no_gradient(*_: Any) -> Any:
        raise LookupError(f"no gradient is defined for op {name}")

    def run(*inputs: Any, **attrs: Any) -> list[Tensor]:
        half = next((x.dtype.as_numpy_dtype for x in inputs if _is_half(x)), None) if widen else None
        arrays = [
            np.asarray(x, "f4" if half and _is_half(x) else None) if isinstance(x, Tensor) else x
            for x in inputs
        ]
        results = NO_FP_WARNINGS.copy().run(kernel, *arrays, **attrs)
        results = [
            np.asarray(y, object if isinstance(y, bytes) else None)
            for y in (results if isinstance(results, list) else [results])
        ]
        outputs = [host_tensor(y.astype(half) if half and y.dtype == "f4" else y) for y in results]
        if thread.state.tapes:
            record_on_tapes(no_gradient, [x for x in inputs if isinstance(x, Tensor)], outputs, {})
        return outputs

    return run


def kernel(names: str, outputs: Outputs = "", widen: bool = True) -> Callable[[_Function], _Function]:
    """Declare ops in NumPy, on the host and with no gradient. 16-bit floats are worked in float32."""

    def declare(function: _Function) -> _Function:
        for name in names.split():
            RULES[name] = Rule(_on_host(name, function, widen), _keywords(function), outputs)
        return function

    return declare


def check_indices(indices: Any, sizes: Any) -> None:
    """Raise ValueError for an index that is negative or too large."""
    if ((indices < 0) | (indices >= np.asarray(sizes))).any():
        raise ValueError(f"an index is outside {np.asarray(sizes).tolist()}")


def each(function: Callable[..., Any], *arrays: Any, dtype: Any = object) -> Any:
    """Apply a Python function to the elements of arrays, which are broadcast."""
    arrays = np.broadcast_arrays(*arrays) if len(arrays) > 1 else arrays
    results = map(function, *(array.flat for array in arrays))
    return np.fromiter(results, dtype, arrays[0].size).reshape(arrays[0].shape)
