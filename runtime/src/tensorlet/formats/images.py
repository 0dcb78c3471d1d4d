"""Decodes JPEG, PNG, GIF and BMP files to the pixels that TensorFlow gives. Needs the extra `images`."""

from __future__ import annotations

import io
import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from tensorlet import errors, extras

_SIGNATURES = {b"\xff\xd8\xff": "JPEG", b"\x89PNG\r\n\x1a\n": "PNG", b"GIF8": "GIF", b"BM": "BMP"}
_MARKER, _SCAN, _ADOBE, _END = re.compile(rb"\xff[^\x00\xff]"), 0xDA, 0xEE, b"\xff\xd9"
_LIMIT_VARIABLE = "TENSORLET_MAX_IMAGE_PIXELS"
_DEFAULT_LIMIT = 2**26


def format_of(data: bytes) -> str:
    for start, name in _SIGNATURES.items():
        if data.startswith(start):
            return name
    raise ValueError("the data is not a JPEG, PNG, GIF or BMP image" if data else "the image is empty")


def _check_size(*sizes: int) -> None:
    """Refuse an image by its header, before any pixel is decoded."""
    setting = os.environ.get(_LIMIT_VARIABLE) or str(_DEFAULT_LIMIT)
    if not setting.isdecimal():
        raise errors.InvalidArgumentError(f"{_LIMIT_VARIABLE} must be a number of pixels, not {setting!r}")
    if np.prod(sizes, dtype=float) > int(setting):
        raise errors.InvalidArgumentError(
            f"an image of {' x '.join(map(str, sizes))} pixels is over the limit of {int(setting):,}; "
            f"{_LIMIT_VARIABLE} sets another"
        )


@contextmanager
def _decoding(name: str) -> Iterator[None]:
    """The libraries report a damaged file with many kinds of exception."""
    try:
        yield
    except (errors.OpError, MemoryError):
        raise
    except Exception as error:
        raise ValueError(f"cannot decode the {name} image: {error}") from None


def _jpeg_header(data: bytes) -> tuple[int, int, str]:
    with _decoding("JPEG"):
        height, width, colors, _ = extras.load("images", "simplejpeg").decode_jpeg_header(data, strict=False)
    return height, width, colors.upper()


def jpeg_shape(data: bytes) -> tuple[int, int, int]:
    height, width, colors = _jpeg_header(data)
    return height, width, {"GRAY": 1, "CMYK": 4, "YCCK": 4}.get(colors, 3)


def _jpeg_segments(data: bytes) -> dict[int, int]:
    """Return the position of each kind of marker, up to the first scan."""
    found, position = {}, 2
    while _SCAN not in found and (marker := _MARKER.search(data, position)):
        found[marker[0][1]] = marker.start()
        position = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2], "big")
    return found


def decode_jpeg(
    data: bytes, channels: int, *, ratio: int, fast_dct: bool, fancy_upscaling: bool, recover: bool
) -> Any:
    """Pillow cannot choose the fast DCT, which is TensorFlow's default, so simplejpeg does this."""
    height, width, stored = jpeg_shape(data)
    _check_size(height, width)
    if channels == 4 or (channels, stored) == (1, 4):
        raise ValueError(f"this JPEG image cannot be decoded to {channels} channels")
    channels, segments = channels or min(stored, 3), _jpeg_segments(data)
    if not recover and data.find(_END, segments.get(_SCAN, len(data))) < 0:
        raise ValueError("cannot decode the JPEG image: it is truncated")
    scaling = {"min_height": -(-height // ratio), "min_width": -(-width // ratio)} if ratio > 1 else {}
    colors = "GRAY" if channels == 1 else "CMYK" if stored == 4 else "RGB"
    with _decoding("JPEG"):
        pixels = extras.load("images", "simplejpeg").decode_jpeg(
            data, colors, fast_dct, not fancy_upscaling, strict=False, **scaling
        )
    if colors != "CMYK":
        return pixels
    inks = pixels.astype("u2") if _ADOBE in segments else 255 - pixels.astype("u2")
    return (inks[..., :3] * inks[..., 3:] // 255).astype("u1")


def _open_png(data: bytes, raw_mode: str | None = None) -> Any:
    image = extras.load("images", "PIL.PngImagePlugin").PngImageFile(io.BytesIO(data))
    _check_size(image.height, image.width)
    if raw_mode:
        image.tile = [tile._replace(args=raw_mode) for tile in image.tile]
    return image


def _png_samples(image: Any, data: bytes, depth: int, color_type: int) -> Any:
    """Return the stored channels: gray or RGB, with or without alpha."""
    if image.mode == "P":
        return np.asarray(image.convert("RGBA" if "transparency" in image.info else "RGB"))
    if depth < 16 or color_type == 0:
        return np.atleast_3d(np.asarray(image.convert("L") if image.mode == "1" else image))
    # Pillow holds 8 bits a channel, so the high and low bytes are read as channels of their own.
    if color_type == 4:
        return np.asarray(_open_png(data, "RGBA")).view(">u2").astype("u2")
    return np.asarray(image).astype("u2") << 8 | np.asarray(_open_png(data, f"{image.mode};16L"))


def _to_gray(rgb: Any) -> Any:
    """libpng's fixed-point form of 0.299 R + 0.587 G + 0.114 B, which it rounds only at 16 bits."""
    total = rgb @ np.array([[9797], [19234], [3737]], "u4") + (16384 if rgb.itemsize == 2 else 0)
    return (total >> 15).astype(rgb.dtype)


def decode_png(data: bytes, channels: int, wide: bool) -> Any:
    """Return uint16 pixels if `wide`, and otherwise uint8."""
    with _decoding("PNG"):
        image, (depth, color_type) = _open_png(data), data[24:26]
        transparent = None if image.mode == "P" else image.info.get("transparency")
        samples = _png_samples(image, data, depth, color_type)
    stored, top = samples.shape[-1], np.iinfo(samples.dtype).max
    channels = channels or stored
    color = samples[..., : 1 if stored < 3 else 3]
    if stored % 2 == 0:
        alpha = samples[..., -1:]
    elif transparent is not None:
        key = np.multiply(transparent, 255 // (2**depth - 1) if 1 < depth < 8 else 1)
        alpha = (color != key).any(-1, keepdims=True).astype(samples.dtype) * top
    else:
        alpha = np.broadcast_to(samples.dtype.type(2**depth - 1), (*color.shape[:2], 1))
    if (channels < 3) != (stored < 3):
        color = _to_gray(color) if channels < 3 else color.repeat(3, -1)
    pixels = color if channels % 2 else np.concatenate([color, alpha], -1)
    if wide == (depth == 16):
        return pixels
    return pixels.astype("u2") * 257 if wide else (pixels >> 8).astype("u1")


def decode_gif(data: bytes, first_only: bool) -> Any:
    """Return RGB frames. As in TensorFlow, each is drawn over the last, whatever its disposal method."""
    with _decoding("GIF"):
        image = extras.load("images", "PIL.GifImagePlugin").GifImageFile(io.BytesIO(data))
        _check_size(image.height, image.width)
        count = 1 if first_only else image.n_frames
        _check_size(count, image.height, image.width)
        frames = np.zeros((count, image.height, image.width, 3), "u1")
        for index, frame in enumerate(frames):
            image.dispose = None
            image.seek(index)
            if (image.height, image.width) != frame.shape[:2]:
                raise ValueError("a frame lies outside the image")
            left, top, right, bottom = image.dispose_extent
            drawn = np.asarray(image.convert("RGBA"))[top:bottom, left:right]
            frame[...] = frames[max(index - 1, 0)]
            np.copyto(frame[top:bottom, left:right], drawn[..., :3], where=drawn[..., 3:] > 0)
    return frames


def decode_bmp(data: bytes, channels: int) -> Any:
    """As in TensorFlow, 8-bit values are taken as gray whatever the palette, and a fourth byte as alpha."""
    with _decoding("BMP"):
        offset, _, width, height, _, bits, compression = struct.unpack_from("<IIiiHHI", data, 10)
        if bits not in (8, 24, 32) or compression not in (0, 3) or width <= 0 or not height:
            raise ValueError("it must be uncompressed, with 8, 24 or 32 bits a pixel")
        _check_size(abs(height), width)
        mode, order = {8: ("L", "L"), 24: ("RGB", "BGR"), 32: ("RGBA", "BGRA")}[bits]
        layout = (order, (width * bits + 31) // 32 * 4, -1 if height > 0 else 1)
        library = extras.load("images", "PIL.Image")
        image = library.frombytes(mode, (width, abs(height)), data[offset:], "raw", *layout)
    if channels == 1:
        raise ValueError("a BMP image cannot be decoded to 1 channel")
    return np.atleast_3d(np.asarray(image.convert({0: mode, 3: "RGB", 4: "RGBA"}[channels])))
