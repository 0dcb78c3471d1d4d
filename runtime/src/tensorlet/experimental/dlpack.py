"""Exchange through bare DLPack capsules, for libraries that do not use `__dlpack__`."""

from __future__ import annotations

from typing import Any

from tensorlet import errors
from tensorlet.core import dlpack
from tensorlet.core.tensor import EagerTensor, Tensor
from tensorlet.execution import shared_memory

__all__ = ["from_dlpack", "to_dlpack"]


def to_dlpack(tf_tensor: Tensor) -> Any:
    """Return a capsule that shares a tensor's memory. Read-only memory, which it cannot mark, is copied.

    >>> capsule = tl.experimental.dlpack.to_dlpack(tl.constant([1, 2]))
    >>> tl.experimental.dlpack.from_dlpack(capsule).numpy().tolist()
    [1, 2]
    """
    if not isinstance(tf_tensor, EagerTensor):
        raise errors.InvalidArgumentError(f"to_dlpack: {tf_tensor!r} is not an eager tensor of this process")
    array = tf_tensor._exported()
    return dlpack.export(array if getattr(array.flags, "writeable", True) else array.copy())


def from_dlpack(dlcapsule: Any) -> Tensor:
    """Return a tensor over a capsule's memory. A capsule can be used once.

    >>> tl.experimental.dlpack.from_dlpack(np.arange(2).__dlpack__()).numpy().tolist()
    [0, 1]
    """
    return shared_memory.from_dlpack(
        dlcapsule if hasattr(dlcapsule, "__dlpack__") else dlpack.Capsule(dlcapsule)
    )
