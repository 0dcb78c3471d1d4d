"""A dataset's elements: tuples and dictionaries of tensors, in which a list is one tensor."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from tensorlet import nest
from tensorlet.core.conversion import convert
from tensorlet.core.shapes import TensorSpec
from tensorlet.core.tensor import Tensor
from tensorlet.ragged import RaggedTensor, RaggedTensorSpec
from tensorlet.sparse import SparseTensor, SparseTensorSpec


def normalize(value: Any) -> Any:
    """Return a value with tensors for its leaves."""
    if value is None or isinstance(value, Tensor | RaggedTensor | SparseTensor):
        return value
    if isinstance(value, Mapping):
        return {key: normalize(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return _same_kind(value, [normalize(item) for item in value])
    return convert(value)


def _same_kind(model: tuple[Any, ...], items: list[Any]) -> Any:
    return type(model)(*items) if hasattr(model, "_fields") else tuple(items)


def each(function: Callable[..., Any], model: Any, *others: Any) -> Any:
    """Apply `function` to each leaf of `model`, and to whatever lies in its place in the others."""
    if isinstance(model, dict):
        _require(model, others, lambda other: isinstance(other, Mapping) and other.keys() == model.keys())
        return {key: each(function, item, *[other[key] for other in others]) for key, item in model.items()}
    if isinstance(model, tuple):
        _require(model, others, lambda other: isinstance(other, tuple | list) and len(other) == len(model))
        return _same_kind(model, [each(function, *items) for items in zip(model, *others, strict=True)])
    return None if model is None else function(model, *others)


def _require(model: Any, others: tuple[Any, ...], fits: Callable[[Any], bool]) -> None:
    for other in others:
        if not fits(other):
            outline = str(nest.map_structure(lambda _: ..., model)).replace("Ellipsis", "_")
            raise TypeError(f"expected the structure {outline}, not {other!r}")


def spec_of(leaf: Any) -> Any:
    if isinstance(leaf, RaggedTensor):
        return RaggedTensorSpec(leaf.shape, leaf.dtype, leaf.ragged_rank, leaf.row_splits.dtype)
    return (SparseTensorSpec if isinstance(leaf, SparseTensor) else TensorSpec)(leaf.shape, leaf.dtype)


def is_ragged_row(spec: Any) -> bool:
    """Return whether a spec is of a ragged tensor's innermost row: a dense tensor that batches as ragged."""
    return isinstance(spec, RaggedTensorSpec) and not spec.ragged_rank


def as_dense(specs: Any) -> Any:
    """Replace the specs of ragged rows with dense specs."""
    return each(lambda spec: TensorSpec(spec.shape, spec.dtype) if is_ragged_row(spec) else spec, specs)


def reshaped(spec: Any, shape: Any, axes_added: int = 0) -> Any:
    """Return a spec of the same kind with another shape, which has gained or lost leading axes."""
    if isinstance(spec, RaggedTensorSpec):
        return RaggedTensorSpec(shape, spec.dtype, spec.ragged_rank + axes_added, spec.row_splits_dtype)
    return type(spec)(shape, spec.dtype)


def arguments(element: Any) -> tuple[Any, ...]:
    """Return an element as call arguments. A plain tuple is unpacked."""
    return element if type(element) is tuple else (element,)
