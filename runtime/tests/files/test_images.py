"""Image decoding: pixels, limits, damaged files and the missing extra."""

import io
import struct
import sys

import numpy as np
import pytest
from PIL import Image

import tensorlet as tl
from tensorlet import errors
from tensorlet.command import main

PIXELS = np.uint8([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [9, 9, 9]]]).repeat(8, 0).repeat(8, 1)


def saved(kind, pixels=PIXELS, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind, **options)
    return file.getvalue()


@pytest.fixture
def decode(graph):
    def run(op, data, *inputs, **attrs):
        name = getattr(graph, op)(graph.input("x", [], tl.string), *inputs, **attrs)
        return graph.load(outputs=name)(data)[name].numpy()

    return run


@pytest.mark.parametrize("any_format", [False, True])
@pytest.mark.parametrize("kind", ["Jpeg", "Png", "Gif", "Bmp"])
def test_each_format_gives_its_pixels(decode, kind, any_format):
    data = saved(kind.upper(), **({"quality": 100, "subsampling": 0} if kind == "Jpeg" else {}))
    pixels = decode("DecodeImage" if any_format else f"Decode{kind}", data)
    assert (pixels.dtype, pixels.ndim) == (np.uint8, 4 if kind == "Gif" else 3)
    np.testing.assert_allclose(pixels.reshape(PIXELS.shape) * 1.0, PIXELS, atol=3 if kind == "Jpeg" else 0)


def test_channels_depth_frames_and_windows_are_as_asked(decode):
    assert decode("DecodePng", saved("PNG"), channels=1)[::8, ::8, 0].tolist() == [[76, 149], [29, 9]]
    assert decode("DecodePng", saved("PNG"), channels=4, dtype=tl.uint16)[0, 0].tolist() == [
        65535,
        0,
        0,
        65535,
    ]
    assert decode("DecodePng", saved("PNG", np.uint16([[258]])), dtype=tl.uint16).tolist() == [[[258]]]
    assert decode("DecodeImage", saved("BMP"), dtype=tl.float32)[0, 0].tolist() == [1, 0, 0]
    animation = saved("GIF", save_all=True, append_images=[Image.fromarray(PIXELS[::-1])])
    np.testing.assert_array_equal(decode("DecodeGif", animation), [PIXELS, PIXELS[::-1]])
    np.testing.assert_array_equal(decode("DecodeImage", animation, expand_animations=False), PIXELS)
    assert decode("DecodeJpeg", saved("JPEG"), ratio=4).shape == (4, 4, 3)
    assert decode("DecodeAndCropJpeg", saved("JPEG"), [1, 2, 3, 4]).shape == (3, 4, 3)
    assert decode("ExtractJpegShape", saved("JPEG")).tolist() == [16, 16, 3]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "BMP"])
def test_an_image_over_the_limit_or_cut_short_is_refused(decode, monkeypatch, kind):
    with pytest.raises(errors.InvalidArgumentError, match=f"cannot decode the {kind} image"):
        decode("DecodeImage", saved(kind)[:-30])
    monkeypatch.setenv("TENSORLET_MAX_IMAGE_PIXELS", "255")
    with pytest.raises(errors.InvalidArgumentError, match="16 x 16 pixels is over the limit of 255"):
        decode("DecodeImage", saved(kind))


def test_the_limit_counts_frames_and_trusts_no_header(decode, monkeypatch):
    data = saved("JPEG")
    at = data.index(b"\xff\xc0") + 5
    with pytest.raises(
        errors.InvalidArgumentError, match="60000 x 60000 pixels is over the limit of 67,108,864"
    ):
        decode("DecodeJpeg", data[:at] + struct.pack(">2H", 60000, 60000) + data[at + 4 :])
    monkeypatch.setenv("TENSORLET_MAX_IMAGE_PIXELS", "300")
    with pytest.raises(errors.InvalidArgumentError, match="2 x 16 x 16 pixels"):
        decode("DecodeGif", saved("GIF", save_all=True, append_images=[Image.fromarray(PIXELS[::-1])]))


def test_no_other_format_reaches_the_library(decode):
    with pytest.raises(errors.InvalidArgumentError, match="not a JPEG, PNG, GIF or BMP"):
        decode("DecodeImage", saved("TIFF"))


def test_without_the_extra_the_model_is_refused_at_load_and_marked(graph, monkeypatch, capsys):
    graph.DecodePng(graph.input("x", [], tl.string))
    monkeypatch.setitem(sys.modules, "simplejpeg", None)
    with pytest.raises(errors.UnimplementedError, match=r"pip install 'tensorlet\[images\]'"):
        graph.load()
    assert main(["list", str(graph.path)]) == 0
    assert "cannot run: it needs DecodePng without the extra `images`" in capsys.readouterr().out
