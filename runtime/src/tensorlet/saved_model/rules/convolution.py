"""Convolutions and pooling, in any number of dimensions."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tensorlet.saved_model import buffers
from tensorlet.saved_model.rules.registry import kernel
from tensorlet.saved_model.windows import Ints, Window, convolve, convolve_depthwise, multiply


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
    x = _channels_last(x, data_format)
    where = Window(
        x.shape[1:-1], filters.shape[:-2], data_format, strides, dilations, padding, explicit_paddings
    )
    return _restore_layout(convolve(x, filters, where), data_format)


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
    where = Window(
        x.shape[1:-1], filters.shape[:2], data_format, strides, dilations, padding, explicit_paddings
    )
    return _restore_layout(convolve_depthwise(x, filters, where), data_format)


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
    where = Window(
        x.shape[1:-1], filters.shape[:-2], data_format, strides, dilations, padding, explicit_paddings
    )
    padded = where.pad(x)
    if y.shape != (len(x), *where.output, filters.shape[-1]):
        raise ValueError(f"an input of shape {list(y.shape)} does not fit an output of {list(x.shape)}")
    for tap, view in where.taps(padded):
        view += multiply(y, filters[tap].T)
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
    where = Window(x.shape[1:-1], window, data_format, *geometry)
    y = buffers.empty((len(x), *where.output, x.shape[-1]), x.dtype)
    y[...] = start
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
    where = Window(x.shape[1:-1], ksizes[1:-1], "NHWC", strides, rates, padding, ())
    return np.concatenate([view for _, view in where.taps(where.pad(x))], -1)


@kernel("LRN")
def _local_response(
    x: Any, *, depth_radius: int = 5, bias: float = 1.0, alpha: float = 1.0, beta: float = 0.5
) -> Any:
    squares = np.pad(x * x, [(0, 0)] * 3 + [(depth_radius, depth_radius)])
    near = sliding_window_view(squares, 2 * depth_radius + 1, -1).sum(-1)
    return x / (bias + alpha * near) ** beta
