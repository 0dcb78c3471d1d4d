"""Random tensors. A seed gives the same numbers on every device, though not TensorFlow's numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorlet import dtypes, ops
from tensorlet.core import shapes
from tensorlet.core.conversion import convert
from tensorlet.core.op import Op
from tensorlet.core.state import thread
from tensorlet.core.tensor import Tensor

__all__ = ["normal", "set_seed", "uniform"]


class _Streams:
    """One generator for each op seed, all derived from the global seed."""

    def __init__(self, seed: int | None) -> None:
        self._seed = seed
        self._generators: dict[int | None, Any] = {}

    def get(self, seed: int | None) -> Any:
        if seed not in self._generators:
            words = [0 if part is None else part % 2**64 + 1 for part in (self._seed, seed)]
            self._generators.setdefault(seed, np.random.default_rng(words if any(words) else None))
        return self._generators[seed]


_streams = _Streams(None)


def set_seed(seed: int | None) -> None:
    """Restart every random stream from a seed.

    >>> tl.random.set_seed(1)
    >>> first = float(tl.random.normal([]))
    >>> tl.random.set_seed(1)
    >>> first == float(tl.random.normal([]))
    True
    """
    global _streams
    _streams = _Streams(seed)


def _generator(seed: int | None) -> Any:
    """Return the generator for a seed. Remote clients and parallel components have their own."""
    run = thread.state.run
    return (run.streams if run and run.streams else _streams).get(seed)


def _declare(op_type: str, signature: str, kernel: Any, **options: Any) -> Op:
    def shape(sizes: Any, *_: Any, **__: Any) -> shapes.Dims:
        return shapes.from_sizes(sizes)

    return Op(op_type, signature, kernel, shape, None, stateful=True, **options)


def _normal(xp: Any, sizes: Any, dtype: dtypes.DType, seed: int | None) -> Any:
    return xp.asarray(_generator(seed).standard_normal(sizes).astype(dtype.as_numpy_dtype))


def _uniform(xp: Any, sizes: Any, dtype: dtypes.DType, seed: int | None) -> Any:
    # Multiples of the dtype's precision, so that rounding cannot reach 1.
    steps = 2 ** {"bfloat16": 8, "float16": 11, "float32": 24, "float64": 53}[dtype.name]
    return xp.asarray((_generator(seed).integers(steps, size=sizes) / steps).astype(dtype.as_numpy_dtype))


def _integers(xp: Any, sizes: Any, low: Any, high: Any, seed: int | None) -> Any:
    return xp.asarray(_generator(seed).integers(low.item(), high.item(), sizes, low.dtype))


_FLOAT_ATTRS = {"dtype": dtypes.float32, "seed": None}
NORMAL = _declare("RandomStandardNormal", "s", _normal, dtype="dtype", attrs=_FLOAT_ATTRS)
UNIFORM = _declare("RandomUniform", "s", _uniform, dtype="dtype", attrs=_FLOAT_ATTRS)
UNIFORM_INT = _declare("RandomUniformInt", "sTT", _integers, types=dtypes.INDEX, attrs={"seed": None})


def _floating(dtype: Any) -> dtypes.DType:
    found = dtypes.as_dtype(dtype)
    if not found.is_floating:
        raise ValueError(f"cannot draw random numbers of dtype {found.name}")
    return found


def normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Draw from a normal distribution.

    >>> tl.random.normal([2, 3], stddev=0.1).shape
    TensorShape([2, 3])
    """
    return ops.add(NORMAL(shape, dtype=_floating(dtype), seed=seed) * stddev, mean, name)


def uniform(
    shape: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Draw evenly from `[minval, maxval)`. For floats, `maxval` is 1 by default.

    >>> tl.random.uniform([2], 5, 6, tl.int32).numpy().tolist()
    [5, 5]
    """
    dtype = dtypes.as_dtype(dtype)
    if dtype.is_integer and maxval is None:
        raise ValueError("random integers need a maxval")
    low, high = convert(minval, dtype), convert(1 if maxval is None else maxval, dtype)
    if dtype.is_integer:
        return UNIFORM_INT(shape, low, high, seed=seed, name=name)
    return ops.add(UNIFORM(shape, dtype=_floating(dtype), seed=seed) * (high - low), low, name)
