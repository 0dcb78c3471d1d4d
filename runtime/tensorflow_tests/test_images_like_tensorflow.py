"""Decoded pixels must be TensorFlow's, bit for bit."""

import io
import struct
import zlib

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

RANDOM = np.random.default_rng(0)
PHOTO = Image.fromarray(RANDOM.integers(0, 256, (9, 11, 4), "u1")).resize((53, 37), Image.Resampling.BICUBIC)


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def png(color_type, depth, **chunks):
    """Any of the format's sample layouts, many of which no library writes."""
    channels = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[color_type]
    rows = RANDOM.integers(0, 256, (5, depth * channels), "u1")
    rows[0] = 0
    if color_type == 3:
        chunks = {"PLTE": RANDOM.bytes(3 * 2**depth), **chunks}
    parts = {"IHDR": struct.pack(">IIBBxxx", 8, 5, depth, color_type), **chunks}
    parts |= {"IDAT": zlib.compress(np.pad(rows, [(0, 0), (1, 0)]).tobytes()), "IEND": b""}
    body = [name.encode() + data for name, data in parts.items()]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(one) - 4) + one + struct.pack(">I", zlib.crc32(one)) for one in body
    )


def gif(count, **options):
    frames = [PHOTO.convert("RGB").quantize(16) for _ in range(count)]
    for index, frame in enumerate(frames):
        frame.paste(index + 1, (4 * index, 3, 4 * index + 9, 20))
    return saved(frames[0], "GIF", save_all=True, append_images=frames[1:], **options)


RGB = PHOTO.convert("RGB")
JPEG = saved(RGB, "JPEG")
FILES = {
    "jpeg": JPEG,
    "jpeg 4:4:4": saved(RGB, "JPEG", subsampling=0, quality=95),
    "jpeg 4:2:2": saved(RGB, "JPEG", subsampling=1),
    "jpeg progressive": saved(RGB, "JPEG", progressive=True),
    "jpeg gray": saved(PHOTO.convert("L"), "JPEG"),
    "jpeg cmyk": saved(Image.frombytes("CMYK", PHOTO.size, PHOTO.tobytes()), "JPEG"),
    "jpeg rotated by exif": saved(
        RGB, "JPEG", exif=b"Exif\0\0II*\0\x08\0\0\0\1\0\x12\1\3\0\1\0\0\0\6\0\0\0\0\0\0\0"
    ),
    "jpeg with a trailer": JPEG + b"\0\xff\xda more",
    "jpeg cut": JPEG[:-200],
    "jpeg with no end marker": JPEG[:-2],
    "jpeg header only": JPEG[:100],
    **{f"png gray {depth}": png(0, depth) for depth in (1, 2, 4, 8, 16)},
    **{f"png palette {depth}": png(3, depth) for depth in (1, 4, 8)},
    **{f"png type {kind} {depth}": png(kind, depth) for kind in (2, 4, 6) for depth in (8, 16)},
    **{f"png gray key {depth}": png(0, depth, tRNS=bytes([0, 1])) for depth in (1, 2, 8, 16)},
    **{f"png rgb key {depth}": png(2, depth, tRNS=bytes(6)) for depth in (8, 16)},
    "png palette alpha": png(3, 4, tRNS=bytes([0, 128, 7])),
    "png cut": png(2, 8)[:-40],
    "gif": gif(1),
    "gif interlaced": gif(1, interlace=True),
    "gif transparent": gif(1, transparency=1),
    "gif animated": gif(3),
    "gif restored to background": gif(3, disposal=2, transparency=2),
    "gif restored to previous": gif(3, disposal=3, transparency=3),
    "gif cut": gif(1)[:-300],
    **{f"bmp {mode}": saved(PHOTO.convert(mode), "BMP") for mode in ("1", "L", "P", "RGB", "RGBA")},
    "bmp cut": saved(RGB, "BMP")[:-50],
    "empty": b"",
    "text": b"not an image",
}


@pytest.mark.parametrize("channels", [0, 1, 3, 4])
@pytest.mark.parametrize("name", FILES)
def test_any_image_decodes_alike(compare, name, channels):
    kinds = (tf.uint8, tf.uint16, tf.float32)
    compare(lambda x: [tf.io.decode_image(x, channels, kind) for kind in kinds], FILES[name], tolerance=1e-7)


@pytest.mark.parametrize("name", ["jpeg", "png type 6 8", "gif", "gif animated", "bmp RGB"])
@pytest.mark.parametrize("op", ["jpeg", "png", "gif", "bmp", "image"])
def test_each_op_takes_the_formats_that_it_takes_in_tensorflow(compare, op, name):
    options = {"expand_animations": False} if op == "image" else {}
    compare(lambda x: getattr(tf.io, f"decode_{op}")(x, **options), FILES[name])


@pytest.mark.parametrize(
    "options",
    [
        {"ratio": 2},
        {"ratio": 4},
        {"ratio": 8},
        {"fancy_upscaling": False},
        {"dct_method": "INTEGER_ACCURATE"},
    ],
    ids=str,
)
def test_jpeg_options_give_the_same_pixels(compare, options):
    compare(lambda x: [tf.io.decode_jpeg(x, **options), tf.io.extract_jpeg_shape(x)], JPEG)


@pytest.mark.parametrize(
    "window", [[3, 5, 20, 30], [0, 0, 37, 53], [30, 0, 8, 5], [0, -1, 2, 2], [0, 0, 0, 2]]
)
def test_a_jpeg_is_cropped_alike(compare, window):
    compare(tf.io.decode_and_crop_jpeg, FILES["jpeg 4:4:4"], window)


def test_a_batch_of_encoded_images_is_prepared_alike(compare):
    def prepare(x):
        return tf.image.resize(tf.io.decode_image(tf.io.decode_base64(x), 3, expand_animations=False), (8, 8))

    files = tf.io.encode_base64([JPEG, FILES["png palette 8"], FILES["gif animated"]])
    compare(lambda x: tf.map_fn(prepare, x, fn_output_signature=tf.float32), files, tolerance=1e-3)
