"""The geometry of sliding windows, and the loops that convolve with them through BLAS and einsum."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tensorlet.saved_model import buffers

Ints = Sequence[int]
# Changes a finished, contiguous part of a result in place, while it is still in the cache.
Finish = Callable[[Any], None] | None

# BLAS repacks the weights for each product, so a product should have at least this many rows.
_MIN_ROWS = 512


class Window:
    """The padding, strides and output size of a sliding window over a channels-last input."""

    def __init__(
        self,
        sizes: Sequence[Any],
        window: Ints,
        data_format: str,
        strides: Ints,
        dilations: Ints,
        padding: str,
        explicit: Ints,
    ) -> None:
        """A size of None, which shape inference may give, makes that axis's output and padding None."""
        spatial = slice(2, None) if data_format.startswith("NC") else slice(1, -1)
        self.window, self.strides = tuple(window), tuple(strides[spatial])
        if not len(sizes) == len(window) == len(self.strides):
            raise ValueError(f"the input must have rank {len(window) + 2}, with the batch axis first")
        self.dilations = tuple(dilations[spatial]) or (1,) * len(window)
        if min(*self.window, *self.strides, *self.dilations) < 1 or min(explicit, default=0) < 0:
            raise ValueError("the window, strides and dilations must be positive, and no padding negative")
        given = list(zip(explicit[::2], explicit[1::2], strict=True))[spatial]
        self.pads: list[Any] = []
        self.output: list[Any] = []
        for axis, (size, stride) in enumerate(zip(sizes, self.strides, strict=True)):
            span = (window[axis] - 1) * self.dilations[axis] + 1
            pads: Any = given[axis] if padding == "EXPLICIT" else (0, 0)
            if padding == "SAME" and size is None and stride > 1:
                pads = None
            elif padding == "SAME":
                lacking = max(span - 1 - ((size or 0) - 1) % stride, 0)
                pads = (lacking // 2, lacking - lacking // 2)
            self.pads.append(pads)
            self.output.append(None if size is None else (size + sum(pads) - span) // stride + 1)
        if any(size is not None and size < 0 for size in self.output):
            raise ValueError(f"a window of {list(window)} does not fit {list(sizes)}")

    def pad(self, x: Any, value: Any = 0) -> Any:
        if not any(map(any, self.pads)):
            return x
        axes = list(zip(self.pads, x.shape[1:-1], strict=True))
        padded = buffers.empty((len(x), *(sum(pads) + size for pads, size in axes), x.shape[-1]), x.dtype)
        inside = [slice(None)]
        for (before, _), size in axes:
            padded[(*inside, slice(before))] = padded[(*inside, slice(before + size, None))] = value
            inside.append(slice(before, before + size))
        padded[tuple(inside)] = x
        return padded

    def taps(self, padded: Any) -> Iterator[tuple[tuple[int, ...], Any]]:
        """Yield each window offset, with a view of the input at that offset for every output."""
        for tap in np.ndindex(self.window):
            axes = zip(tap, self.dilations, self.strides, self.output, strict=True)
            yield tap, padded[(slice(None), *(slice(t * d, t * d + n * s, s) for t, d, s, n in axes))]

    def patches(self, padded: Any) -> Any:
        """Return a view whose axes are the examples, the outputs, the window and the channels."""
        first, *spatial, last = padded.strides
        steps = [a * b for a, b in zip(spatial * 2, self.strides + self.dilations, strict=True)]
        shape = (len(padded), *self.output, *self.window, padded.shape[-1])
        return as_strided(padded, shape, (first, *steps, last), writeable=False)

    def pieces(self, x: Any, y: Any, positions: int) -> Iterator[tuple[Any, Any]]:
        """Yield the patches for about `positions` outputs at a time, with their contiguous part of `y`."""
        each = prod(self.output)
        examples = max(1, positions // each)
        rows = -(-self.output[0] // -(-each // max(positions, 1)))
        for start in range(0, len(x), examples):
            patches, part = self.patches(self.pad(x[start : start + examples])), y[start : start + examples]
            for top in range(0, self.output[0], rows):
                yield patches[:, top : top + rows], part[:, top : top + rows]


def _rows_at_once(inner: int, outer: int) -> int:
    return max(4 * buffers.CHUNK // max(inner + outer, 1), _MIN_ROWS if inner * outer < 1 << 16 else 1024)


def multiply(x: Any, weights: Any, finish: Finish = None) -> Any:
    """Multiply the last axis of `x` by a matrix."""
    inner, outer = weights.shape
    rows = x.reshape(prod(x.shape[:-1]), x.shape[-1])
    y = buffers.empty((len(rows), outer), x.dtype)
    step = -(-len(rows) // max(1, len(rows) // _rows_at_once(inner, outer))) if finish else len(rows)
    for start in range(0, len(rows), max(step, 1)):
        part = np.matmul(rows[start : start + step], weights, out=y[start : start + step])
        if finish:
            finish(part)
    return y.reshape(*x.shape[:-1], outer)


def convolve(x: Any, filters: Any, where: Window, finish: Finish = None) -> Any:
    depth, count = filters.shape[-2:]
    groups, rest = divmod(x.shape[-1], depth)
    if rest or not groups or count % groups:
        raise ValueError(f"filters of shape {filters.shape} do not fit {x.shape[-1]} channels")
    if depth == 1 and groups == count and x.ndim == 4:
        return convolve_depthwise(x, filters.swapaxes(2, 3), where, finish)
    if groups == prod(where.window) == 1 and not any(map(any, where.pads)):
        return multiply(next(where.taps(x))[1], filters.reshape(depth, count), finish)
    y, inner = buffers.empty((len(x), *where.output, count), x.dtype), prod(where.window) * depth
    grouped = filters.reshape(inner, groups, count // groups).swapaxes(0, 1)
    for patches, part in where.pieces(x, y, _rows_at_once(inner * groups, count)) if y.size else ():
        by_group = np.moveaxis(patches.reshape(*patches.shape[:-1], groups, depth), -2, 0)
        matrix = buffers.empty(by_group.shape, x.dtype)
        matrix[...] = by_group
        products = part.reshape(-1, groups, count // groups).swapaxes(0, 1)
        np.matmul(matrix.reshape(groups, -1, inner), grouped, out=products)
        if finish:
            finish(part)
    return y


def convolve_depthwise(x: Any, filters: Any, where: Window, finish: Finish = None) -> Any:
    if (x.ndim, filters.ndim) != (4, 4) or x.shape[-1] != filters.shape[2]:
        raise ValueError(f"filters of shape {filters.shape} do not fit {x.shape[-1]} channels")
    x = np.ascontiguousarray(x.repeat(filters.shape[3], -1) if filters.shape[3] != 1 else x)
    weights = filters.reshape(*where.window, x.shape[-1])
    y = buffers.empty((len(x), *where.output, x.shape[-1]), x.dtype)
    # At stride 1 a row of pixels is one run of memory, and einsum is quickest on long runs.
    whole_rows = where.strides[1] == 1
    weights = np.tile(weights, where.output[1]) if whole_rows else weights
    for patches, part in where.pieces(x, y, 2 * buffers.CHUNK // x.shape[-1]) if y.size else ():
        if whole_rows:
            shape, steps = (*part.shape[:2], *weights.shape), patches.strides
            runs = as_strided(patches, shape, (*steps[:2], *steps[3:5], x.itemsize), writeable=False)
            np.einsum("nhijc,ijc->nhc", runs, weights, out=part.reshape(*part.shape[:2], -1))
        else:
            np.einsum("nhwijc,ijc->nhwc", patches, weights, out=part)
        if finish:
            finish(part)
    return y
