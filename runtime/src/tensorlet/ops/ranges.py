"""Sequences of evenly spaced numbers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tensorlet import dtypes
from tensorlet.core.conversion import convert
from tensorlet.core.device_base import Attrs
from tensorlet.core.graph_tensor import known_integers
from tensorlet.core.op import Op
from tensorlet.core.shapes import TensorSpec
from tensorlet.core.tensor import Tensor
from tensorlet.ops.shaping import cast, convert_to_tensor


def _steps(start: Any, limit: Any, delta: Any) -> int:
    if delta == 0 or (limit < start if delta > 0 else limit > start):
        raise ValueError(f"steps of {delta} do not lead from {start} to {limit}")
    return int(-((start - limit) // delta) if isinstance(delta, int) else math.ceil((limit - start) / delta))


def _range(xp: Any, start: Any, limit: Any, delta: Any) -> Any:
    if start.shape or limit.shape or delta.shape:
        raise ValueError("start, limit and delta must be scalars")
    # A float's count is worked out in its own precision, as TensorFlow does.
    ends = [x.item() if x.dtype.kind == "i" else x.dtype.type(x.item()) for x in (start, limit, delta)]
    return start + xp.arange(_steps(*ends)).astype(start.dtype) * delta


def _range_specs(inputs: Sequence[Tensor], attrs: Attrs) -> list[TensorSpec]:
    ends = [known_integers(x) for x in inputs]
    return [
        TensorSpec([_steps(*ends) if all(isinstance(end, int) for end in ends) else None], inputs[0].dtype)
    ]


RANGE = Op("Range", "TTT", _range, None, None, types=dtypes.INDEX | dtypes.FLOAT, specs=_range_specs)


def range(
    start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: str | None = None
) -> Tensor:
    """Return evenly spaced numbers, in the widest of the arguments' dtypes unless one is given.

    >>> tl.range(1, 7, 2).numpy().tolist()
    [1, 3, 5]
    """
    ends = (0, start, delta) if limit is None else (start, limit, delta)
    if dtype is None:
        dtype = max((convert(end).dtype for end in ends), key=lambda found: (found.is_floating, found.size))
    return RANGE(*(cast(convert_to_tensor(end, dtype_hint=dtype), dtype) for end in ends), name=name)
