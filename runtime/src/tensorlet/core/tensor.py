"""`Tensor`, the eager tensor that holds an array, and the base class shared with variables."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np

from tensorlet import dtypes, errors
from tensorlet.core import dlpack
from tensorlet.core.device_base import CLOSED, Device
from tensorlet.core.shapes import Dims, TensorShape, TensorSpec, handle_spec
from tensorlet.core.state import executing_eagerly
from tensorlet.dtypes import DType

_Self = TypeVar("_Self", bound="Tensor")
_Binary = Callable[[Any, Any], "Tensor"]


class Operand:
    """The base of tensors and variables: shapes, conversions and Python's operators."""

    __slots__ = ()
    # Makes `array + tensor` call the tensor's reflected operator.
    __array_priority__ = 100
    dtype: DType

    # These run ops, so `ops.operators` implements them.
    __neg__: ClassVar[Callable[[Any], Tensor]]
    __abs__: ClassVar[Callable[[Any], Tensor]]
    __invert__: ClassVar[Callable[[Any], Tensor]]
    __getitem__: ClassVar[_Binary]
    __add__: ClassVar[_Binary]
    __radd__: ClassVar[_Binary]
    __sub__: ClassVar[_Binary]
    __rsub__: ClassVar[_Binary]
    __mul__: ClassVar[_Binary]
    __rmul__: ClassVar[_Binary]
    __truediv__: ClassVar[_Binary]
    __rtruediv__: ClassVar[_Binary]
    __floordiv__: ClassVar[_Binary]
    __rfloordiv__: ClassVar[_Binary]
    __mod__: ClassVar[_Binary]
    __rmod__: ClassVar[_Binary]
    __pow__: ClassVar[_Binary]
    __rpow__: ClassVar[_Binary]
    __matmul__: ClassVar[_Binary]
    __rmatmul__: ClassVar[_Binary]
    __and__: ClassVar[_Binary]
    __rand__: ClassVar[_Binary]
    __or__: ClassVar[_Binary]
    __ror__: ClassVar[_Binary]
    __xor__: ClassVar[_Binary]
    __rxor__: ClassVar[_Binary]
    __lt__: ClassVar[_Binary]
    __le__: ClassVar[_Binary]
    __gt__: ClassVar[_Binary]
    __ge__: ClassVar[_Binary]
    __eq__: ClassVar[Callable[[Any, object], Any]]
    __ne__: ClassVar[Callable[[Any, object], Any]]
    _stack: Callable[[Sequence[Any]], Tensor]
    __hash__ = None  # type: ignore[assignment]

    @property
    def _dims(self) -> Dims:
        raise NotImplementedError

    def _tensor(self) -> Tensor:
        raise NotImplementedError

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self._dims)

    @property
    def ndim(self) -> int | None:
        return self.shape.rank

    def get_shape(self) -> TensorShape:
        return self.shape

    def numpy(self) -> Any:
        """Return the value as a read-only array, or as a scalar at rank 0. Only a GPU's is copied."""
        array = self._tensor()._host()
        return array if array.ndim else array[()]

    def ref(self) -> Reference:
        """Return a hashable reference, for use as a dictionary key."""
        return Reference(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self._tensor()._host(), dtype=dtype, copy=copy)

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def _item(self) -> Any:
        array = self._tensor()._host()
        if array.size != 1:
            raise TypeError(f"a tensor of shape {self.shape} is not a Python scalar")
        return array.item()

    def __int__(self) -> int:
        return int(self._item())

    def __float__(self) -> float:
        return float(self._item())

    def __complex__(self) -> complex:
        return complex(self._item())

    def __index__(self) -> int:
        return operator.index(self.numpy())

    def __format__(self, spec: str) -> str:
        has_value = executing_eagerly() and not hasattr(self, "graph")
        return format(self.numpy(), spec) if spec or has_value else repr(self)

    def __len__(self) -> int:
        dims = self._dims
        if not dims or dims[0] is None:
            raise TypeError(f"a tensor of shape {self.shape} has no len(); use tl.shape(x)")
        return int(dims[0])

    def __iter__(self) -> Iterator[Tensor]:
        tensor = self._tensor()
        return (tensor[index] for index in range(len(self)))


class Reference:
    """A tensor or variable, hashed and compared by identity."""

    def __init__(self, target: Operand) -> None:
        self._target = target

    def deref(self) -> Operand:
        return self._target

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reference) and other._target is self._target

    def __hash__(self) -> int:
        return id(self._target)


class Tensor(Operand):
    """An immutable array on a device, or a symbolic value in a graph.

    >>> x = tl.constant([[1.0, 2.0], [3.0, 4.0]])
    >>> (x @ x + 1)[0].numpy()
    array([ 8., 11.], dtype=float32)
    >>> x.shape, x.dtype
    (TensorShape([2, 2]), tl.float32)
    """

    __slots__ = ("__weakref__", "_place", "assign", "dtype")
    _place: Device
    # Only a slice of a variable has this.
    assign: Callable[[Any], Any]
    cpu: ClassVar[Callable[[Any], Tensor]]
    gpu: ClassVar[Callable[..., Tensor]]

    @property
    def _spec(self) -> TensorSpec:
        return TensorSpec(self._dims, self.dtype)

    @property
    def device(self) -> str:
        """The full name of the device that holds the tensor."""
        return self._place.name

    @property
    def backing_device(self) -> str:
        return self.device

    @property
    def device_id(self) -> int:
        """The device's index among those of its type."""
        return self._place.index

    def _tensor(self) -> Tensor:
        return self

    def _host(self) -> Any:
        if self.dtype.name in dtypes.OPAQUE:
            raise errors.InvalidArgumentError(f"a {self.dtype.name} tensor has no NumPy value")
        view = np.asarray(self._place.fetch(self)).view()
        view.flags.writeable = False
        return view

    def close(self) -> None:
        """Release this tensor's reference to its memory. Later use is a `FailedPreconditionError`."""
        self._place = CLOSED

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<tl.Tensor: shape={self.shape}, dtype={self.dtype.name}, device={self.device}>"


class EagerTensor(Tensor):
    """A tensor in this process: an array, a NumPy scalar, or the object behind a resource or variant."""

    __slots__ = ("_value",)

    def __init__(self, value: Any, dtype: dtypes.DType, place: Device) -> None:
        self._value = value
        self.dtype = dtype
        self._place = place

    @property
    def _dims(self) -> Dims:
        return self._value.shape  # type: ignore[no-any-return]

    @property
    def _spec(self) -> TensorSpec:
        if self.dtype is dtypes.resource:
            return handle_spec(self._place.fetch(self).spec)
        return TensorSpec(self._value.shape, self.dtype)

    def close(self) -> None:
        super().close()
        self._value = np.broadcast_to(False, self._value.shape)

    def __dlpack__(self, **options: Any) -> Any:
        return dlpack.export(self._exported(), **options)

    def __dlpack_device__(self) -> Any:
        return self._exported().__dlpack_device__()

    def _exported(self) -> Any:
        if self.dtype.name not in dtypes.NUMBER | dtypes.BOOL:
            raise errors.InvalidArgumentError(f"DLPack cannot carry {self.dtype.name} tensors")
        return self._value if self._place.kind == "GPU" else np.asarray(self._place.fetch(self))

    def __repr__(self) -> str:
        if self.dtype.name in dtypes.OPAQUE or self._place is CLOSED:
            return super().__repr__()
        value = self.numpy()
        shown = repr(value) if self._dims else str(value)
        gap = "\n" if "\n" in shown else ""
        return f"<tl.Tensor: shape={self.shape}, dtype={self.dtype.name}, numpy={gap}{shown}>"

    def __str__(self) -> str:
        if self.dtype.name in dtypes.OPAQUE or self._place is CLOSED:
            return repr(self)
        shown = str(self.numpy())
        gap = "\n" if "\n" in shown else ""
        return f"tl.Tensor({gap}{shown}, shape={self.shape}, dtype={self.dtype.name})"
