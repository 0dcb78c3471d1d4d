"""Stateless random ops, which reproduce TensorFlow's Philox streams exactly."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorlet import dtypes
from tensorlet.ops.variables import ASSIGN
from tensorlet.saved_model.rules.registry import kernel, mark_stateful, rule
from tensorlet.saved_model.rules.variables import Reference

_WORD = 0xFFFFFFFF
_PHILOX, _AUTOMATIC = 1, 3


def _words(number: Any) -> list[Any]:
    return [number & _WORD, number >> 32]


def _philox(key: int, low: Any, high: Any) -> Any:
    """Return Philox4x32-10's four words for each 128-bit counter (Salmon and others, 2011)."""
    (k0, k1), (a, b, c, d) = _words(key), _words(low) + _words(high)
    for _ in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = (second >> 32) ^ b ^ k0, second & _WORD, (first >> 32) ^ d ^ k1, first & _WORD
        k0, k1 = (k0 + 0x9E3779B9) & _WORD, (k1 + 0xBB67AE85) & _WORD
    return np.stack([a, b, c, d], -1).ravel()


@kernel("StatelessRandomGetKeyCounter", "key counter")
def _key_and_counter(seed: Any) -> list[Any]:
    mixed = _philox(0x02461E293EC8F720, *seed.astype("i8").view("u8").reshape(2, 1))
    key, high = mixed[::2] | mixed[1::2] << 32
    return [np.array([key]), np.array([0, high], "u8")]


def _require_philox(algorithm: Any) -> None:
    if int(algorithm) not in (_PHILOX, _AUTOMATIC):
        raise NotImplementedError("only numbers from Philox are supported")


@rule("RngReadAndSkip")
def _read_and_skip(handle: Any, algorithm: Any, count: Any) -> Any:
    """Return a generator's state (a 128-bit counter and a key), and advance it 256 steps a number."""
    _require_philox(algorithm)
    state = Reference(handle).read()
    data = state.numpy().astype("<i8").tobytes()
    counter = (int.from_bytes(data[:16], "little") + 256 * int(count)) % 2**128
    ASSIGN.apply(handle, np.frombuffer(counter.to_bytes(16, "little") + data[16:], "<i8"))
    return state


mark_stateful(["RngReadAndSkip"])


def _bits(count: int, key: Any, counter: Any, algorithm: Any) -> Any:
    _require_philox(algorithm)
    low = counter[0] + np.arange(-(-count // 4), dtype="u8")
    return _philox(int(key[0]), low, counter[1] + (low < counter[0]).astype("u8"))[:count]


def _uniform(count: int, key: Any, counter: Any, algorithm: Any, dtype: dtypes.DType) -> Any:
    if dtype is not dtypes.float32:
        raise NotImplementedError(f"{dtype.name} numbers are not supported")
    return (_bits(count, key, counter, algorithm) & 0x7FFFFF).astype("f4") / 2**23


@kernel("StatelessRandomUniformIntV2")
def _stateless_integers(sizes: Any, key: Any, counter: Any, algorithm: Any, low: Any, high: Any) -> Any:
    if low >= high:
        raise ValueError(f"the range from {low} to {high} is empty")
    words = _bits(int(sizes.prod()) * low.itemsize // 4, key, counter, algorithm).astype("<u4")
    return low + (words.view(f"<u{low.itemsize}") % (int(high) - int(low))).astype(low.dtype).reshape(sizes)


@kernel("StatelessRandomUniformV2")
def _stateless_uniform(
    sizes: Any, key: Any, counter: Any, algorithm: Any, *, dtype: Any = dtypes.float32
) -> Any:
    return _uniform(int(sizes.prod()), key, counter, algorithm, dtype).reshape(sizes)


@kernel("StatelessRandomNormalV2")
def _stateless_normal(
    sizes: Any, key: Any, counter: Any, algorithm: Any, *, dtype: Any = dtypes.float32
) -> Any:
    """The Box-Muller transform."""
    count = int(sizes.prod())
    first, second = _uniform(count + count % 2, key, counter, algorithm, dtype).reshape(-1, 2).T
    radius, angle = np.sqrt(-2 * np.log(np.maximum(first, 1e-7))), 2 * np.pi * second
    return np.stack([radius * np.sin(angle), radius * np.cos(angle)], -1).ravel()[:count].reshape(sizes)
