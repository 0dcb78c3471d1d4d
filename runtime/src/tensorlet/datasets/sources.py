"""The datasets that a pipeline starts from."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np

from tensorlet import dtypes, errors, nest, ragged
from tensorlet.core.conversion import convert, host_tensor
from tensorlet.core.shapes import TensorSpec
from tensorlet.core.tensor import Tensor
from tensorlet.datasets import structure
from tensorlet.datasets.pipeline import INFINITE_CARDINALITY, UNKNOWN_CARDINALITY, Elements, Pipeline
from tensorlet.ragged import RaggedTensor, RaggedTensorSpec
from tensorlet.sparse import SparseTensor, SparseTensorSpec


class Range(Pipeline):
    def __init__(self, numbers: range, dtype: dtypes.DType) -> None:
        self._numbers, self._dtype = numbers, dtype

    def _elements(self) -> Elements:
        scalar = self._dtype.as_numpy_dtype
        for number in self._numbers:
            yield host_tensor(scalar(number))

    def _describe(self) -> Any:
        return TensorSpec((), self._dtype)

    def _length(self) -> int:
        return len(self._numbers)


class Single(Pipeline):
    def __init__(self, element: Any) -> None:
        self._element = element

    def _elements(self) -> Elements:
        yield self._element

    def _describe(self) -> Any:
        return structure.each(structure.spec_of, self._element)

    def _length(self) -> int:
        return 1


def _row(whole: Any, index: int) -> Any:
    if isinstance(whole, np.ndarray):
        return host_tensor(whole[index])
    if isinstance(whole, RaggedTensor):
        return whole[index]
    indices, values, sizes = whole.parts
    start, stop = np.searchsorted(indices[:, 0], [index, index + 1])
    return SparseTensor(indices[start:stop, 1:], values[start:stop], sizes[1:])


class _SortedRows:
    """A sparse tensor in which a row can be found by bisection."""

    def __init__(self, whole: SparseTensor) -> None:
        order = np.argsort(whole.indices.numpy()[:, 0], kind="stable")
        self.parts = whole.indices.numpy()[order], whole.values.numpy()[order], whole.dense_shape.numpy()


def _indexable(leaf: Any) -> Any:
    if isinstance(leaf, SparseTensor):
        return _SortedRows(leaf)
    return np.asarray(leaf) if isinstance(leaf, Tensor) else leaf


class Slices(Pipeline):
    def __init__(self, tensors: Any) -> None:
        shapes = [leaf.shape for leaf in nest.flatten(tensors) if leaf is not None]
        if not shapes or not all(shape.rank for shape in shapes) or len({s[0] for s in shapes}) != 1:
            shown = ", ".join(map(str, shapes)) or "none"
            raise ValueError(f"the tensors to slice must share a first axis, but their shapes are {shown}")
        self._tensors, self._rows = tensors, int(shapes[0][0])

    def _elements(self) -> Elements:
        partitioned = structure.each(_indexable, self._tensors)
        for index in range(self._rows):
            yield structure.each(lambda whole, index=index: _row(whole, index), partitioned)

    def _describe(self) -> Any:
        def of_row(leaf: Any) -> Any:
            return structure.reshaped(structure.spec_of(leaf), leaf.shape[1:], -1)

        return structure.each(of_row, self._tensors)

    def _length(self) -> int:
        return self._rows

    def _has_ragged_rows(self) -> bool:
        return any(map(structure.is_ragged_row, nest.flatten(self.element_spec)))


def signature_from(signature: Any, types: Any, shapes: Any) -> Any:
    """Return a generator's specs, from `output_signature` or from types and shapes."""
    if (signature is None) == (types is None) or (signature is not None and shapes is not None):
        raise TypeError(
            "from_generator needs either output_signature, or output_types and maybe output_shapes"
        )
    if signature is None:
        if shapes is None:
            return structure.each(lambda dtype: TensorSpec(None, dtype), types)
        return structure.each(lambda dtype, shape: TensorSpec(shape, dtype), types, shapes)
    signature = tuple(signature) if isinstance(signature, list) else signature
    for spec in nest.flatten(signature):
        if not isinstance(spec, TensorSpec | RaggedTensorSpec | SparseTensorSpec):
            raise TypeError(f"output_signature must hold specs, such as tl.TensorSpec, not {spec!r}")
    return signature


def _conform(spec: Any, value: Any) -> Any:
    spec = structure.as_dense(spec)
    if isinstance(spec, TensorSpec):
        value = convert(value, spec.dtype)
    elif isinstance(spec, RaggedTensorSpec) and isinstance(value, list):
        value = ragged.constant(value, spec.dtype)
    found = structure.spec_of(structure.normalize(value))
    if (
        type(found) is not type(spec)
        or found.dtype != spec.dtype
        or not spec.shape.is_compatible_with(found.shape)
    ):
        raise TypeError(f"expected {spec}, not {found}")
    return value


class Generated(Pipeline):
    def __init__(self, generator: Callable[..., Any], args: tuple[Tensor, ...], signature: Any) -> None:
        self._generator, self._args, self._signature = generator, args, signature

    def _elements(self) -> Elements:
        items = iter(self._generator(*[arg.numpy() for arg in self._args]))
        with ExitStack() as stack:
            stack.callback(getattr(items, "close", lambda: None))
            for position, item in enumerate(items):
                try:
                    element = structure.each(_conform, self._signature, item)
                except (TypeError, ValueError) as error:
                    raise errors.InvalidArgumentError(
                        f"the generator's element {position}: {error}"
                    ) from None
                yield element

    def _describe(self) -> Any:
        return self._signature


class Zip(Pipeline):
    def __init__(self, datasets: Any) -> None:
        self._datasets = tuple(datasets) if isinstance(datasets, list) else datasets

    def _elements(self) -> Elements:
        with ExitStack() as stack:
            streams = [stack.enter_context(part._stream()) for part in nest.flatten(self._datasets)]
            for items in zip(*streams, strict=False):
                yield nest.rebuild(self._datasets, iter(items))

    def _describe(self) -> Any:
        return structure.each(lambda part: part.element_spec, self._datasets)

    def _has_ragged_rows(self) -> bool:
        return any(part._has_ragged_rows() for part in nest.flatten(self._datasets))

    def _length(self) -> int:
        lengths = {part._length() for part in nest.flatten(self._datasets)}
        if UNKNOWN_CARDINALITY in lengths:
            return UNKNOWN_CARDINALITY
        return int(min(lengths - {INFINITE_CARDINALITY}, default=INFINITE_CARDINALITY))
