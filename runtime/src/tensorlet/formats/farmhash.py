"""FarmHash's 64-bit fingerprint, for the Pythons that have no wheel of the compiled `cityhash`."""

from __future__ import annotations

import struct

_MASK = 2**64 - 1
_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F


def _words(data: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(data) // 8}Q", data)


def _rotate(x: int, bits: int) -> int:
    x &= _MASK
    return x >> bits | x << 64 - bits


def _fold(x: int) -> int:
    x &= _MASK
    return x ^ x >> 47


def _pair(u: int, v: int, factor: int) -> int:
    return _fold((v ^ _fold((u ^ v) * factor)) * factor) * factor


def _short(data: bytes, factor: int) -> int:
    size = len(data)
    if size >= 8:
        first, last = _words(data[:8] + data[-8:])
        first += _K2
        return _pair(_rotate(last, 37) * factor + first, (_rotate(first, 25) + last) * factor, factor)
    if size >= 4:
        first, last = struct.unpack("<2I", data[:4] + data[-4:])
        return _pair(size + (first << 3), last, factor)
    if not size:
        return _K2
    return _fold((data[0] + (data[size // 2] << 8)) * _K2 ^ (size + (data[-1] << 2)) * _K0) * _K2


def _medium(data: bytes, factor: int) -> int:
    a, b, d, c = _words(data[:16] + data[-16:])
    a, c = a * (_K1 if len(data) <= 32 else _K2), c * factor
    y = _rotate(a + b, 43) + _rotate(c, 30) + d * _K2
    z = _pair(y, a + _rotate(b + _K2, 18) + c, factor)
    if len(data) <= 32:
        return z
    e, f, g, h = _words(data[16:32] + data[-32:-16])
    e, g, h = e * factor, (y + g) * factor, (z + h) * factor
    return _pair(_rotate(e + f, 43) + _rotate(g, 30) + h, e + _rotate(f + a, 18) + g, factor)


def _absorb(words: tuple[int, ...], a: int, b: int) -> tuple[int, int]:
    start, total = a + words[0], a + sum(words[:3])
    return total + words[3], _rotate(b + start + words[3], 21) + _rotate(total, 44) + start


def _round(state: list[int], block: bytes, factor: int, weight: int) -> list[int]:
    (x, y, z, v0, v1, w0, w1), words = state, _words(block)
    x = _rotate(x + y + v0 + words[1], 37) * factor ^ w1 * weight
    y = _rotate(y + v1 + words[6], 42) * factor + v0 * weight + words[5]
    z = _rotate(z + w0, 33) * factor
    halves = (*_absorb(words[:4], v1 * factor, x + w0), *_absorb(words[4:], z + w1, y + words[2]))
    return [one & _MASK for one in (z, y, x, *halves)]


def _long(data: bytes) -> int:
    y = 81 * _K1 + 113
    state = [81 * _K2 + _words(data[:8])[0], y, _fold(y * _K2 + 113) * _K2, 0, 0, 0, 0]
    for start in range(0, len(data) - 64, 64):
        state = _round(state, data[start : start + 64], _K1, 1)
    factor = _K1 + 2 * (state[2] & 0xFF)
    state[5] += (len(data) - 1) % 64
    state[3] += state[5]
    state[5] += state[3]
    x, y, z, v0, v1, w0, w1 = _round(state, data[-64:], factor, 9)
    return _pair(_pair(v0, w0, factor) + _fold(y) * _K0 + z, _pair(v1, w1, factor) + x, factor)


def fingerprint(data: bytes) -> int:
    if len(data) > 64:
        return _long(data) & _MASK
    return (_short if len(data) <= 16 else _medium)(data, _K2 + 2 * len(data)) & _MASK
