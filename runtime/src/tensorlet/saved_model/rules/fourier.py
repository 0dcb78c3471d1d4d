"""The fast Fourier transforms, over the last one, two or three axes or over chosen ones."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorlet.saved_model.rules.registry import kernel


def _transform(kind: str, x: Any, lengths: list[int], axes: list[int]) -> Any:
    """Crop `x` to the lengths and transform it. Unlike NumPy, TensorFlow pads nothing."""
    if len(lengths) != len(axes) or min(lengths) < 0:
        raise ValueError(f"fft_length must hold {len(axes)} sizes of 0 or more, not {lengths}")
    halved = [*lengths[:-1], lengths[-1] // 2 + 1 if lengths[-1] else 0]
    needed, produced = {"RFFT": (lengths, halved), "IRFFT": (halved, lengths)}.get(kind, (lengths, lengths))
    shape = list(x.shape)
    for axis, least, size in zip(axes, needed, produced, strict=True):
        if 0 < x.shape[axis] < least:
            raise ValueError(f"axis {axis} has size {x.shape[axis]}, but fft_length needs {least}")
        shape[axis] = size
    dtype = x.real.dtype if kind == "IRFFT" else np.result_type(x, np.complex64)
    if not x.size or 0 in shape:
        return np.zeros(shape, dtype)
    return getattr(np.fft, f"{kind.lower()}n")(x, lengths, axes).astype(dtype, copy=False)


def _declare(kind: str, suffix: str, rank: int) -> None:
    @kernel(f"{kind}{suffix}")
    def last_axes(x: Any, lengths: Any = None) -> Any:
        if x.ndim < rank:
            raise ValueError(f"the input must have rank {rank} or more, not {x.ndim}")
        sizes = list(x.shape[-rank:]) if lengths is None else lengths.tolist()
        return _transform(kind, x, sizes, list(range(-rank, 0)))


for _kind in ("FFT", "IFFT", "RFFT", "IRFFT"):
    for _rank, _suffix in enumerate(("", "2D", "3D"), 1):
        _declare(_kind, _suffix, _rank)
    kernel(f"{_kind}ND")(
        lambda x, lengths, axes, kind=_kind: _transform(kind, x, lengths.tolist(), axes.tolist())
    )
