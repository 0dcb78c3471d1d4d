"""Image resizing and warping, and space-to-depth and space-to-batch rearrangements."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorlet.saved_model.rules.registry import kernel


def _sources(size: int, new_size: int, align_corners: bool, shift: float) -> Any:
    """Return each output pixel's source coordinate, rounded in float32 as TensorFlow does."""
    corner = align_corners and new_size > 1
    return (np.arange(new_size, dtype="f4") + shift) * (
        np.float32(size - corner) / np.float32(new_size - corner)
    )


@kernel("ResizeNearestNeighbor")
def _nearest(x: Any, size: Any, *, align_corners: bool = False, half_pixel_centers: bool = False) -> Any:
    for axis, new_size in zip((1, 2), size.tolist(), strict=True):
        places = _sources(x.shape[axis], new_size, align_corners, 0.5 * half_pixel_centers)
        x = x.take(np.floor(places + 0.5 * align_corners).astype(int), axis, mode="clip")
    return x


@kernel("ResizeBilinear", widen=False)
def _bilinear(x: Any, size: Any, *, align_corners: bool = False, half_pixel_centers: bool = False) -> Any:
    x, shift = x.astype("f4"), 0.5 * half_pixel_centers
    for axis, new_size in zip((1, 2), size.tolist(), strict=True):
        places = _sources(x.shape[axis], new_size, align_corners, shift) - shift
        low, high = (x.take(side(places).astype(int), axis, mode="clip") for side in (np.floor, np.ceil))
        x = low + (high - low) * (places % 1).reshape(-1, *[1] * (3 - axis))
    return x


def _cubic(distance: Any, a: float) -> Any:
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    return np.where(distance <= 1, near, a * (((distance - 5) * distance + 8) * distance - 4))


@kernel("ResizeBicubic", widen=False)
def _bicubic(x: Any, size: Any, *, align_corners: bool = False, half_pixel_centers: bool = False) -> Any:
    x, shift, taps = x.astype("f4"), 0.5 * half_pixel_centers, np.arange(-1, 3)[:, None]
    for axis, new_size in zip((1, 2), size.tolist(), strict=True):
        places = _sources(x.shape[axis], new_size, align_corners, shift) - shift
        pixels = np.floor(places).astype(int) + taps
        # TensorFlow looks its weights up in a table of 1,024 steps.
        weights = _cubic(abs(np.rint(places % 1 * 1024) / 1024 - taps), -0.5 if shift else -0.75)
        if shift:
            weights *= (pixels >= 0) & (pixels < x.shape[axis])
            weights /= weights.sum(0)
        shares = weights.astype("f4").reshape(4, -1, *[1] * (3 - axis))
        x = sum(x.take(at, axis, mode="clip") * share for at, share in zip(pixels, shares, strict=True))
    return x


def _map_coordinates(places: Any, size: int, mode: str) -> Any:
    """Map out-of-range coordinates into an axis, according to the fill mode."""
    if mode == "REFLECT":
        places = np.fmod(places, 2 * size)
        places = np.where(places < -size, places + 2 * size, np.where(places < 0, -places - 1, places))
        places = np.where(places >= size, 2 * size - places - 1, places)
    elif mode == "WRAP" and size > 1:
        turns = np.trunc(places / (size - 1))
        places = places - size * np.where(places < 0, turns - 1, turns * (places > size - 1))
    return places if mode == "CONSTANT" else places.clip(0, size - 1)


@kernel("ImageProjectiveTransformV2 ImageProjectiveTransformV3")
def _warp(
    x: Any, transforms: Any, size: Any, fill: Any = 0, *, interpolation: str, fill_mode: str = "CONSTANT"
) -> Any:
    (rows, columns), t = np.indices(size, "f4"), transforms.T[..., None, None]
    depth, examples = t[6] * columns + t[7] * rows + 1, np.arange(len(x))[:, None, None]
    down = _map_coordinates((t[3] * columns + t[4] * rows + t[5]) / depth, x.shape[1], fill_mode)
    across = _map_coordinates((t[0] * columns + t[1] * rows + t[2]) / depth, x.shape[2], fill_mode)

    def pixels(i: Any, j: Any) -> Any:
        inside = (i >= 0) & (i < x.shape[1]) & (j >= 0) & (j < x.shape[2])
        found = x[examples, np.where(inside, i, 0).astype(int), np.where(inside, j, 0).astype(int)]
        return np.where(inside[..., None], found, np.asarray(fill).astype(x.dtype))

    def blend(places: Any, read: Callable[[Any], Any]) -> Any:
        low = np.floor(places)
        return (low + 1 - places)[..., None] * read(low) + (places - low)[..., None] * read(low + 1)

    if interpolation == "NEAREST":
        y = pixels(*(np.trunc(places + np.copysign(0.5, places)) for places in (down, across)))
    else:
        y = blend(down, lambda i: blend(across, lambda j: pixels(i, j)))
    return np.where(depth[..., None] == 0, fill, y).astype(x.dtype)


def _require_channels_last(data_format: str) -> None:
    if data_format != "NHWC":
        raise NotImplementedError(f"{data_format} is not supported")


@kernel("DepthToSpace")
def _depth_to_space(x: Any, *, block_size: int, data_format: str = "NHWC") -> Any:
    _require_channels_last(data_format)
    (count, height, width, depth), n = x.shape, block_size
    blocks = x.reshape(count, height, width, n, n, depth // n**2)
    return blocks.swapaxes(2, 3).reshape(count, height * n, width * n, depth // n**2)


@kernel("SpaceToDepth")
def _space_to_depth(x: Any, *, block_size: int, data_format: str = "NHWC") -> Any:
    _require_channels_last(data_format)
    (count, height, width, depth), n = x.shape, block_size
    blocks = x.reshape(count, height // n, n, width // n, n, depth)
    return blocks.swapaxes(2, 3).reshape(count, height // n, width // n, depth * n**2)


def _offsets_first(axes: int, rank: int) -> list[int]:
    """Return the order from (batch, blocks, offset, blocks, offset, ...) to (offsets, batch, blocks)."""
    return [*range(2, 2 * axes + 1, 2), 0, *range(1, 2 * axes, 2), *range(2 * axes + 1, rank)]


@kernel("SpaceToBatchND")
def _space_to_batch(x: Any, block: Any, paddings: Any) -> Any:
    axes, rest = len(block), x.shape[len(block) + 1 :]
    x = np.pad(x, [(0, 0), *paddings, *[(0, 0)] * len(rest)])
    counts = x.shape[1 : axes + 1] // block
    split = x.reshape(len(x), *np.stack([counts, block], 1).ravel(), *rest)
    return split.transpose(_offsets_first(axes, split.ndim)).reshape(len(x) * block.prod(), *counts, *rest)


@kernel("BatchToSpaceND")
def _batch_to_space(x: Any, block: Any, crops: Any) -> Any:
    axes, count = len(block), len(x) // block.prod()
    split, sizes = x.reshape(*block, count, *x.shape[1:]), x.shape[1 : axes + 1] * block
    joined = split.transpose(np.argsort(_offsets_first(axes, split.ndim))).reshape(
        count, *sizes, *x.shape[axes + 1 :]
    )
    return joined[(slice(None), *(slice(a, size - b) for (a, b), size in zip(crops, sizes, strict=True)))]
