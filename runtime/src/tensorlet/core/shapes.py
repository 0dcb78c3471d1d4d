"""Static shapes and tensor specs, and the arithmetic on them that shape rules share."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from math import prod
from typing import Any

from tensorlet import dtypes

# A shape as the internals pass it: None for an unknown size, or for an unknown rank.
Dims = tuple[Any, ...] | None


def is_known(dims: Sequence[Any] | None) -> bool:
    return dims is not None and None not in dims


def count(dims: Sequence[Any] | None) -> int | None:
    return None if dims is None or None in dims else prod(dims)


def show(dims: Sequence[Any] | None) -> str:
    return "[...]" if dims is None else "[" + ",".join("?" if d is None else str(d) for d in dims) + "]"


def compatible(a: Dims, b: Dims) -> bool:
    if a == b or a is None or b is None:
        return True
    return len(a) == len(b) and all(m == n or m is None or n is None for m, n in zip(a, b, strict=True))


def merge(a: Dims, b: Dims) -> Dims:
    """Return the most specific shape that is compatible with both `a` and `b`."""
    if not compatible(a, b):
        raise ValueError(f"shapes {show(a)} and {show(b)} must be equal")
    if a is None or b is None:
        return b if a is None else a
    return tuple(n if m is None else m for m, n in zip(a, b, strict=True))


def relax(a: Dims, b: Dims) -> Dims:
    """Return the most specific shape that covers both `a` and `b`."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(m if m == n else None for m, n in zip(a, b, strict=True))


def broadcast(a: Dims, b: Dims) -> Dims:
    if a is None or b is None:
        return None
    if a == b or not a:
        return b
    sizes = []
    for m, n in zip_longest(reversed(a), reversed(b), fillvalue=1):
        if m != n and m not in (1, None) and n not in (1, None):
            raise ValueError(f"incompatible shapes {show(a)} and {show(b)}")
        sizes.append(n if m == 1 or (m is None and n != 1) else m)
    return tuple(reversed(sizes))


def axis_in(axis: Any, rank: int) -> int:
    """Check an axis, and return it as a non-negative number."""
    if not isinstance(axis, int):
        raise ValueError(f"the axis must be a scalar, not {axis}")
    if not -rank <= axis < rank:
        raise ValueError(f"axis {axis} is not in [{-rank}, {rank})")
    return axis % rank


def from_sizes(sizes: Any) -> Dims:
    """Convert the value of a shape tensor to dims."""
    if sizes is None:
        return None
    dims = tuple(sizes) if isinstance(sizes, list) else (sizes,)
    for size in dims:
        if size is not None and (type(size) is list or size < 0):
            raise ValueError(f"a shape must be a vector of sizes of 0 or more, not {sizes}")
    return dims


def as_dims(shape: Any) -> Dims:
    if shape is None or isinstance(shape, TensorShape):
        return None if shape is None else shape._dims
    sizes = [shape] if isinstance(shape, int) else shape
    return from_sizes([None if size is None else operator.index(size) for size in sizes])


class TensorShape:
    """A static shape, in which a size or the rank may be unknown.

    >>> shape = tl.TensorShape([None, 3])
    >>> shape.rank, shape[1], shape.is_compatible_with([8, 3])
    (2, 3, True)
    """

    __slots__ = ("_dims",)

    def __init__(self, dims: Any) -> None:
        self._dims = as_dims(dims)

    @property
    def rank(self) -> int | None:
        return None if self._dims is None else len(self._dims)

    ndims = rank

    def as_list(self) -> list[Any]:
        if self._dims is None:
            raise ValueError("the shape's rank is unknown")
        return list(self._dims)

    def num_elements(self) -> int | None:
        return count(self._dims)

    def is_fully_defined(self) -> bool:
        return is_known(self._dims)

    def is_compatible_with(self, other: Any) -> bool:
        return compatible(self._dims, as_dims(other))

    def merge_with(self, other: Any) -> TensorShape:
        return TensorShape(merge(self._dims, as_dims(other)))

    def with_rank(self, rank: int) -> TensorShape:
        return self.merge_with([None] * rank)

    def assert_is_compatible_with(self, other: Any) -> None:
        self.merge_with(other)

    def concatenate(self, other: Any) -> TensorShape:
        tail = as_dims(other)
        return TensorShape(None if self._dims is None or tail is None else self._dims + tail)

    __add__ = concatenate

    def __radd__(self, other: Any) -> TensorShape:
        return TensorShape(other) + self

    def __len__(self) -> int:
        return len(self.as_list())

    def __bool__(self) -> bool:
        return self._dims is not None

    def __iter__(self) -> Iterator[Any]:
        return iter(self.as_list())

    def __getitem__(self, key: int | slice) -> Any:
        found = None if self._dims is None else self._dims[key]
        return TensorShape(found) if isinstance(key, slice) else found

    def __eq__(self, other: object) -> bool:
        try:
            return self._dims == as_dims(other)
        except (TypeError, ValueError):
            return False

    def __hash__(self) -> int:
        return hash(self._dims)

    def __repr__(self) -> str:
        return f"TensorShape({None if self._dims is None else list(self._dims)})"

    def __str__(self) -> str:
        return "<unknown>" if self._dims is None else str(self._dims)


class TensorSpec:
    """A tensor's dtype and static shape.

    >>> tl.TensorSpec([None, 2], tl.int32).is_compatible_with(tl.constant([[1, 2]]))
    True
    """

    __slots__ = ("_dims", "_value_spec", "dtype", "name")

    def __init__(self, shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> None:
        self._dims = as_dims(shape)
        self.dtype = dtypes.as_dtype(dtype)
        self.name = name
        # For a variable's handle, the spec of the variable's value.
        self._value_spec: TensorSpec | None = None

    @classmethod
    def from_tensor(cls, tensor: Any, name: str | None = None) -> TensorSpec:
        return cls(tensor.shape, tensor.dtype, name)

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self._dims)

    def is_compatible_with(self, other: Any) -> bool:
        return self.dtype == other.dtype and compatible(self._dims, as_dims(other.shape))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TensorSpec):
            return False
        return (self._dims, self.dtype, self.name) == (other._dims, other.dtype, other.name)

    def __hash__(self) -> int:
        return hash((self._dims, self.dtype))

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self.shape}, dtype={self.dtype!r}, name={self.name!r})"


def handle_spec(held: TensorSpec) -> TensorSpec:
    spec = TensorSpec((), dtypes.resource)
    spec._value_spec = held
    return spec


def describe(*tensors: Any) -> str:
    """Return `float32[2,3], int32[]` for tensors or specs."""
    return ", ".join(tensor.dtype.name + show(tensor._dims) for tensor in tensors)
