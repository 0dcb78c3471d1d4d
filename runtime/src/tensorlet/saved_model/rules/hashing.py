"""The hashes by which models put strings into buckets."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from tensorlet.saved_model.rules.registry import kernel

_MASK = 2**64 - 1
_MURMUR_FACTOR, _MURMUR_SEED = 0xC6A4A7935BD1E995, 0xDECAFCAFFE


@cache
def _farmhash() -> Callable[[bytes], int]:
    try:
        from farmhash import Fingerprint64  # type: ignore[import-not-found, import-untyped, unused-ignore]
    except ImportError:
        from tensorlet.formats.farmhash import fingerprint

        return fingerprint
    return Fingerprint64  # type: ignore[no-any-return, unused-ignore]


def _hash_each(function: Callable[[bytes], int], x: Any) -> Any:
    return np.fromiter(map(function, x.ravel().tolist()), "u8", x.size).reshape(x.shape)


def fingerprints(x: Any) -> Any:
    """Return FarmHash's Fingerprint64 of each string."""
    return _hash_each(_farmhash(), x)


def salted_hashes(x: Any, key: Sequence[int]) -> Any:
    """Return SipHash-2-4 of each string, under a key of two 64-bit numbers."""
    from siphashc import siphash  # type: ignore[import-not-found, import-untyped, unused-ignore]

    if len(key) != 2:
        raise ValueError(f"the key must hold 2 numbers, not {len(key)}")
    return _hash_each(partial(siphash, struct.pack("<2Q", *(int(part) & _MASK for part in key))), x)


def _mix(x: Any) -> Any:
    return x ^ x >> 47


def combine_hashes(first: Any, second: Any) -> Any:
    """TensorFlow's FingerprintCat64, on arrays of uint64."""
    factor = np.uint64(_MURMUR_FACTOR)
    return _mix(_mix((first ^ factor ^ _mix(second * factor) * factor) * factor) * factor)


def _murmur(data: bytes) -> int:
    """MurmurHash64A, which only the oldest op uses."""
    whole, state = len(data) // 8, _MURMUR_SEED ^ len(data) * _MURMUR_FACTOR & _MASK
    for word in struct.unpack_from(f"<{whole}Q", data):
        state = (state ^ _mix(word * _MURMUR_FACTOR & _MASK) * _MURMUR_FACTOR) * _MURMUR_FACTOR & _MASK
    if tail := data[8 * whole :]:
        state = (state ^ int.from_bytes(tail, "little")) * _MURMUR_FACTOR & _MASK
    return int(_mix(_mix(state) * _MURMUR_FACTOR & _MASK))


def _buckets(hashes: Any, count: int) -> Any:
    if count < 1:
        raise ValueError(f"num_buckets must be 1 or more, not {count}")
    return (hashes % np.uint64(count)).astype("i8")


kernel("StringToHashBucketFast")(lambda x, *, num_buckets: _buckets(fingerprints(x), num_buckets))
kernel("StringToHashBucketStrong")(
    lambda x, *, num_buckets, key: _buckets(salted_hashes(x, key), num_buckets)
)
kernel("StringToHashBucket")(lambda x, *, num_buckets: _buckets(_hash_each(_murmur, x), num_buckets))


@kernel("Fingerprint", widen=False)
def _fingerprint_rows(x: Any, method: Any) -> Any:
    if method.item() != b"farmhash64" or not x.ndim:
        raise ValueError("the method must be farmhash64, and the data must have rank 1 or more")
    rows = x.reshape(len(x), x.size // max(len(x), 1))
    rows = fingerprints(rows) if x.dtype.hasobject else rows
    if not (x.dtype.hasobject and rows.shape[1] == 1):
        rows = fingerprints(np.fromiter((row.tobytes() for row in rows), object, len(x)))
    return rows.astype("<u8").view("u1").reshape(len(x), 8)
