"""Ops that decode images, base64 and raw bytes."""

from __future__ import annotations

import base64
import re
from typing import Any

import numpy as np

from tensorlet import dtypes
from tensorlet.formats import images
from tensorlet.saved_model.rules.registry import each, kernel

IMAGE_OPS = frozenset(
    "DecodeImage DecodeJpeg DecodeAndCropJpeg DecodePng DecodeGif DecodeBmp ExtractJpegShape".split()
)


def _contents(x: Any) -> bytes:
    if x.ndim or not x.dtype.hasobject:
        raise ValueError(f"the image must be one string, not an array of shape {list(x.shape)}")
    return bytes(x.item())


def _decode(
    data: bytes, channels: int, dtype: Any = dtypes.uint8, first_only: bool = False, **jpeg: Any
) -> Any:
    """Decode by the file's contents. A GIF has an axis of frames."""
    if channels not in (0, 1, 3, 4):
        raise ValueError(f"channels must be 0, 1, 3 or 4, not {channels}")
    name = images.format_of(data)
    if name == "PNG":
        pixels = images.decode_png(data, channels, dtype is not dtypes.uint8)
    elif name == "JPEG":
        defaults: dict[str, Any] = {"ratio": 1, "fast_dct": True, "fancy_upscaling": True, "recover": False}
        pixels = images.decode_jpeg(data, channels, **defaults | jpeg)
    elif name == "BMP":
        pixels = images.decode_bmp(data, channels)
    elif channels in (0, 3):
        pixels = images.decode_gif(data, first_only)
    else:
        raise ValueError(f"a GIF image has 3 channels, not {channels}")
    if dtype is dtypes.float32:
        return pixels.astype("f4") * np.float32(1 / np.iinfo(pixels.dtype).max)
    return pixels.astype("u2") << 8 if dtype is dtypes.uint16 and pixels.itemsize == 1 else pixels


def _not_bmp(contents: Any) -> bytes:
    data = _contents(contents)
    if images.format_of(data) == "BMP":
        raise ValueError("the image is a BMP, which only DecodeBmp and DecodeImage read")
    return data


def _still(pixels: Any) -> Any:
    if pixels.ndim == 4 and len(pixels) > 1:
        raise ValueError(f"the image has {len(pixels)} frames, which only DecodeGif and DecodeImage read")
    return pixels[0] if pixels.ndim == 4 else pixels


@kernel("DecodeImage")
def _any_image(
    contents: Any, *, channels: int = 0, dtype: Any = dtypes.uint8, expand_animations: bool = True
) -> Any:
    pixels = _decode(_contents(contents), channels, dtype, first_only=not expand_animations)
    return pixels if expand_animations else _still(pixels)


@kernel("DecodeJpeg DecodeAndCropJpeg")
def _jpeg(
    contents: Any,
    window: Any = None,
    *,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    dct_method: str = "",
) -> Any:
    if ratio not in (1, 2, 4, 8) or dct_method not in ("", "INTEGER_FAST", "INTEGER_ACCURATE"):
        raise ValueError(f"the ratio {ratio} or the DCT method {dct_method!r} is not valid")
    data, fast = _not_bmp(contents), dct_method != "INTEGER_ACCURATE"
    options = {"fancy_upscaling": fancy_upscaling, "recover": try_recover_truncated}
    pixels = _still(_decode(data, channels, dtypes.uint8, False, ratio=ratio, fast_dct=fast, **options))
    if window is None:
        return pixels
    if images.format_of(data) != "JPEG":
        raise ValueError("only a JPEG image can be cropped as it is decoded")
    top, left, height, width = window.tolist()
    if not (0 <= top < top + height <= pixels.shape[0] and 0 <= left < left + width <= pixels.shape[1]):
        raise ValueError(f"the window {window.tolist()} is outside an image of {list(pixels.shape[:2])}")
    return pixels[top : top + height, left : left + width]


@kernel("DecodePng")
def _png(contents: Any, *, channels: int = 0, dtype: Any = dtypes.uint8) -> Any:
    return _still(_decode(_not_bmp(contents), channels, dtype))


@kernel("DecodeGif")
def _gif(contents: Any) -> Any:
    pixels = _decode(_not_bmp(contents), 3)
    return pixels if pixels.ndim == 4 else pixels[None]


@kernel("DecodeBmp")
def _bmp(contents: Any, *, channels: int = 0) -> Any:
    data = _contents(contents)
    if (name := images.format_of(data)) != "BMP":
        raise ValueError(f"the image is a {name}, not a BMP")
    return _decode(data, channels)


@kernel("ExtractJpegShape")
def _jpeg_shape(contents: Any, *, output_type: Any = dtypes.int32) -> Any:
    return np.array(images.jpeg_shape(_contents(contents)), output_type.as_numpy_dtype)


def _from_base64(text: bytes) -> bytes:
    text = text if len(text) % 4 else re.sub(rb"={1,2}\Z", b"", text)
    if not re.fullmatch(rb"[\w-]*", text):
        raise ValueError("the text is not web-safe base64")
    return base64.urlsafe_b64decode(text + b"=" * (-len(text) % 4))


kernel("DecodeBase64")(lambda x: each(_from_base64, x))


@kernel("DecodeRaw")
def _raw(x: Any, *, out_type: Any, little_endian: bool = True) -> Any:
    if len({len(item) for item in x.flat}) > 1:
        raise ValueError("the strings must have one length")
    values = np.frombuffer(b"".join(x.flat), out_type.as_numpy_dtype)
    return (values if little_endian else values.byteswap()).reshape(*x.shape, values.size // max(x.size, 1))
