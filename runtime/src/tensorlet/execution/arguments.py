"""Cache keys and signature checks for the arguments of a traced function."""

from __future__ import annotations

import inspect
import weakref
from collections.abc import Sequence
from typing import Any

from tensorlet import nest
from tensorlet.core import shapes
from tensorlet.core.conversion import convert
from tensorlet.core.shapes import TensorSpec
from tensorlet.core.tensor import Reference, Tensor

# A call's positional and keyword arguments.
Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def bind(signature: inspect.Signature, args: Sequence[Any], kwargs: dict[str, Any]) -> Arguments:
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    return bound.args, bound.kwargs


class WeakArgument(weakref.ref[Any]):
    """A weak reference to an argument that is part of a trace's cache key."""


def is_weakly_held(leaf: Any) -> bool:
    kind: Any = type(leaf)
    by_identity = kind.__hash__ in (None, object.__hash__) and not isinstance(leaf, set | Tensor)
    return by_identity and bool(kind.__weakrefoffset__)


def key_of(leaf: Any) -> Any:
    """Return an argument's part of the trace cache key."""
    if isinstance(leaf, Tensor | TensorSpec):
        return leaf.dtype.name, leaf._dims
    if isinstance(leaf, float):
        return float, repr(leaf)  # Tells 0.0 from -0.0, and lets nan match itself.
    if isinstance(leaf, set):
        return set, frozenset(leaf)
    if is_weakly_held(leaf):
        return WeakArgument, id(leaf)
    try:
        hash(leaf)
    except TypeError:
        return Reference(leaf)
    return type(leaf), leaf


def fit(spec: TensorSpec, value: Any) -> Any:
    """Return an argument as a tensor that fits `spec`, or raise TypeError."""
    try:
        fitted = value if isinstance(value, TensorSpec) else convert(value, spec.dtype)
    except ValueError as error:
        raise TypeError(f"an argument does not fit {spec}: {error}") from None
    if fitted.dtype is not spec.dtype or not shapes.compatible(fitted._dims, spec._dims):
        raise TypeError(f"an argument of {shapes.describe(fitted)} does not fit {spec}")
    return fitted


def flatten_up_to(template: Any, value: Any) -> list[Any]:
    """Flatten `value` only as deep as `template` goes, so that a list can stand for a tensor."""
    if not nest.is_nested(template):
        return [value]
    if isinstance(template, dict) and isinstance(value, dict) and template.keys() == value.keys():
        return [leaf for key in sorted(template) for leaf in flatten_up_to(template[key], value[key])]
    if isinstance(template, dict) or not isinstance(value, list | tuple) or len(template) != len(value):
        raise TypeError(f"the arguments {value!r} do not have the structure of {template!r}")
    return [leaf for pair in zip(template, value, strict=True) for leaf in flatten_up_to(*pair)]
