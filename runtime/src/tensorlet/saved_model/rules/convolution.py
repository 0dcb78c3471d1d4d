"""Convolutions and pooling, in any number of dimensions."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tensorlet.saved_model.rules.registry import kernel

Ints = Sequence[int]


class _Window:
    """The padding, strides and output size of a sliding window over a channels-last input."""

    def __init__(
        self,
        sizes: Ints,
        window: Ints,
        data_format: str,
        strides: Ints,
        dilations: Ints,
        padding: str,
        explicit: Ints,
    ) -> None:
        spatial = slice(2, None) if data_format.startswith("NC") else slice(1, -1)
        self.window, self.strides = tuple(window), strides[spatial]
        self.dilations = dilations[spatial] or [1] * len(window)
        given = list(zip(explicit[::2], explicit[1::2], strict=True))[spatial]
        self.pads, self.output = [], []
        for axis, (size, stride) in enumerate(zip(sizes, self.strides, strict=True)):
            span = (window[axis] - 1) * self.dilations[axis] + 1
            lacking = max((size - 1) // stride * stride + span - size, 0) if padding == "SAME" else 0
            self.pads.append(given[axis] if padding == "EXPLICIT" else (lacking // 2, lacking - lacking // 2))
            self.output.append((size + sum(self.pads[axis]) - span) // stride + 1)
        if min(self.output) < 0:
            raise ValueError(f"a window of {list(window)} does not fit {list(sizes)}")

    def pad(self, x: Any, value: Any = 0) -> Any:
        return np.pad(x, [(0, 0), *self.pads, (0, 0)], constant_values=value) if np.any(self.pads) else x

    def taps(self, padded: Any) -> Iterator[tuple[tuple[int, ...], Any]]:
        """Yield each window offset, with a view of the input at that offset for every output."""
        for tap in np.ndindex(self.window):
            axes = zip(tap, self.dilations, self.strides, self.output, strict=True)
            yield tap, padded[(slice(None), *(slice(t * d, t * d + n * s, s) for t, d, s, n in axes))]

    def patches(self, x: Any) -> Any:
        """Return a view whose axes are the examples, the outputs, the window and the channels."""
        spans = [(size - 1) * step + 1 for size, step in zip(self.window, self.dilations, strict=True)]
        views = sliding_window_view(self.pad(x), spans, tuple(range(1, x.ndim - 1)))
        steps = (1, *self.strides, 1, *self.dilations)
        return np.moveaxis(views[tuple(slice(None, None, step) for step in steps)], x.ndim - 1, -1)


def _channels_last(x: Any, data_format: str) -> Any:
    return np.moveaxis(x, 1, -1) if data_format.startswith("NC") else x


def _restore_layout(y: Any, data_format: str) -> Any:
    return np.moveaxis(y, -1, 1) if data_format.startswith("NC") else y


@kernel("Conv2D Conv3D")
def _convolve(
    x: Any,
    filters: Any,
    *,
    strides: Ints,
    padding: str,
    data_format: str = "NHWC",
    dilations: Ints = (),
    explicit_paddings: Ints = (),
) -> Any:
    x, (*window, depth, count) = _channels_last(x, data_format), filters.shape
    groups, rest = divmod(x.shape[-1], depth)
    if rest or not groups or count % groups:
        raise ValueError(f"filters of shape {filters.shape} do not fit {x.shape[-1]} channels")
    where = _Window(x.shape[1:-1], window, data_format, strides, dilations, padding, explicit_paddings)
    y = np.empty((len(x), *where.output, count), x.dtype)
    grouped = filters.reshape(-1, groups, count // groups).swapaxes(0, 1)
    # Patches make it one matrix product; a few examples at a time bound their memory.
    step = max(1, (1 << 22) // max(1, math.prod([*where.output, *window, x.shape[-1]])))
    for start in range(0, len(x) if y.size else 0, step):
        patches = where.patches(x[start : start + step]).reshape(-1, math.prod(window), groups, depth)
        patches = np.moveaxis(patches, 2, 0).reshape(groups, -1, grouped.shape[1])
        part = y[start : start + step]
        part[...] = (patches @ grouped).swapaxes(0, 1).reshape(part.shape)
    return _restore_layout(y, data_format)


@kernel("DepthwiseConv2dNative")
def _depthwise(
    x: Any,
    filters: Any,
    *,
    strides: Ints,
    padding: str,
    data_format: str = "NHWC",
    dilations: Ints = (),
    explicit_paddings: Ints = (),
) -> Any:
    x = _channels_last(x, data_format)
    if x.shape[-1] != filters.shape[2]:
        raise ValueError(f"filters of shape {filters.shape} do not fit {x.shape[-1]} channels")
    where = _Window(
        x.shape[1:-1], filters.shape[:2], data_format, strides, dilations, padding, explicit_paddings
    )
    y = np.zeros((len(x), *where.output, *filters.shape[2:]), x.dtype)
    for tap, view in where.taps(where.pad(x)):
        y += view[..., None] * filters[tap]
    return _restore_layout(y.reshape(*y.shape[:3], filters[0, 0].size), data_format)


@kernel("Conv2DBackpropInput Conv3DBackpropInputV2")
def _convolve_transposed(
    sizes: Any,
    filters: Any,
    y: Any,
    *,
    strides: Ints,
    padding: str,
    data_format: str = "NHWC",
    dilations: Ints = (),
    explicit_paddings: Ints = (),
) -> Any:
    y, x = _channels_last(y, data_format), _channels_last(np.zeros(sizes, y.dtype), data_format)
    where = _Window(
        x.shape[1:-1], filters.shape[:-2], data_format, strides, dilations, padding, explicit_paddings
    )
    padded = where.pad(x)
    for tap, view in where.taps(padded):
        view += (y @ filters[tap].T).reshape(view.shape)
    inside = (
        slice(before, before + size) for (before, _), size in zip(where.pads, x.shape[1:-1], strict=True)
    )
    return _restore_layout(padded[(slice(None), *inside)], data_format)


def _pool(x: Any, step: Any, start: Any, ksize: Ints, data_format: str, *geometry: Any) -> Any:
    x, (examples, *window, channels) = _channels_last(x, data_format), ksize
    if data_format.startswith("NC"):
        channels, window = window[0], [*window[1:], channels]
    if (examples, channels) != (1, 1):
        raise NotImplementedError("pooling over examples or channels is not supported")
    where = _Window(x.shape[1:-1], window, data_format, *geometry)
    y = np.full((len(x), *where.output, x.shape[-1]), start, x.dtype)
    for _, view in where.taps(where.pad(x, start)):
        step(y, view, out=y)
    return _restore_layout(y, data_format)


@kernel("MaxPool MaxPool3D")
def _max_pool(
    x: Any,
    *,
    ksize: Ints,
    strides: Ints,
    padding: str,
    data_format: str = "NHWC",
    explicit_paddings: Ints = (),
) -> Any:
    least = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    return _pool(x, np.maximum, least, ksize, data_format, strides, (), padding, explicit_paddings)


@kernel("MaxPoolV2")
def _max_pool_v2(x: Any, ksize: Any, strides: Any, *, padding: str, data_format: str = "NHWC") -> Any:
    return _max_pool(
        x, ksize=ksize.tolist(), strides=strides.tolist(), padding=padding, data_format=data_format
    )


@kernel("AvgPool AvgPool3D")
def _average_pool(x: Any, *, ksize: Ints, strides: Ints, padding: str, data_format: str = "NHWC") -> Any:
    total, count = (
        _pool(v, np.add, 0, ksize, data_format, strides, (), padding, ()) for v in (x, np.ones_like(x[:1]))
    )
    return total / count


@kernel("ExtractImagePatches")
def _patches(x: Any, *, ksizes: Ints, strides: Ints, rates: Ints, padding: str) -> Any:
    where = _Window(x.shape[1:-1], ksizes[1:-1], "NHWC", strides, rates, padding, ())
    return np.concatenate([view for _, view in where.taps(where.pad(x))], -1)


@kernel("LRN")
def _local_response(
    x: Any, *, depth_radius: int = 5, bias: float = 1.0, alpha: float = 1.0, beta: float = 0.5
) -> Any:
    squares = np.pad(x * x, [(0, 0)] * 3 + [(depth_radius, depth_radius)])
    near = sliding_window_view(squares, 2 * depth_radius + 1, -1).sum(-1)
    return x / (bias + alpha * near) ** beta
