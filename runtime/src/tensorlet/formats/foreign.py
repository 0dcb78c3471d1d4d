"""Recognizes model files that tensorlet does not read, and says how to convert or run them."""

from __future__ import annotations

from contextlib import closing, suppress

from tensorlet import errors
from tensorlet.formats.binary import CheckedFile
from tensorlet.io import gfile, paths
from tensorlet.io.filesystem import file_error

_EXPORT = "Where Keras and TensorFlow are installed, convert it to a SavedModel with"
_CONVERT = f'{_EXPORT} `keras.models.load_model(PATH, compile=False).export("model")`'
_WEIGHTS = f'{_EXPORT} `model.load_weights(PATH); model.export("model")`, after building the model'
_KERAS = f"a Keras model (.keras), which tensorlet does not read. {_CONVERT}"
_HDF5 = b"\x89HDF\r\n\x1a\n"


def _describe_file(path: str) -> str | None:
    with closing(CheckedFile(path)) as file:
        head, name = file.read(0, min(file.size, 1 << 16)), paths.split(path)[1].partition("?")[0].lower()
        if head.startswith(b"PK\3\4"):
            names = head + file.read(max(file.size - (1 << 16), 0), len(head))
            if b"config.json" in names and b"metadata.json" in names:
                return _KERAS
            if b"data.pkl" in names:
                return "a PyTorch file, which tensorlet does not read. Open it with `torch.load`"
            if b".npy" in names:
                return "a NumPy archive (.npz), which holds no model. Open it with `numpy.load`"
            return "a zip archive. Unpack it, and give the folder"
    if head.startswith(_HDF5):
        if name.endswith(".weights.h5"):
            return f"Keras weights in HDF5 (.weights.h5), with no model. {_WEIGHTS}"
        return f"an HDF5 file, such as a Keras .h5 model, which tensorlet does not read. {_CONVERT}"
    if head.startswith(b"\x93NUMPY"):
        return "a NumPy array (.npy), which holds no model. Open it with `numpy.load`"
    if head[4:8] == b"TFL3":
        return (
            "a TensorFlow Lite model (.tflite), which tensorlet does not read. Run it with LiteRT "
            "(`pip install ai-edge-litert`), or give tensorlet the SavedModel that it was converted from"
        )
    if name.endswith(".onnx") and head.startswith(b"\x08"):
        return "an ONNX model, which tensorlet writes but does not read. Run it with `onnxruntime`"
    if head.startswith(b"\x1f\x8b\x08") or head[257:262] == b"ustar":
        return "a gzip or tar archive. Unpack it, and give the folder"
    if head.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer, not the file itself. Run `git lfs pull`"
    return None


def refuse_foreign(path: str) -> None:
    """Raise if a path that failed to load is a healthy file of another format."""
    description = None
    with suppress(errors.OpError):
        if not gfile.isdir(path):
            description = _describe_file(path)
        elif all(gfile.exists(paths.join(path, name)) for name in ("config.json", "model.weights.h5")):
            description = _KERAS
    if description:
        raise file_error(errors.UnimplementedError, path, f"it is {description}") from None
