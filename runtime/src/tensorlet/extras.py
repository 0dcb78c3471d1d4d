"""Imports the optional libraries, and names the extra to install when one is missing."""

from __future__ import annotations

import importlib
import importlib.util
from typing import Any

from tensorlet import errors

_MODULES = {"images": ("PIL", "simplejpeg"), "onnx": ("onnx", "onnxruntime")}
_PURPOSES = {"images": "decoding images", "onnx": "ONNX"}


def is_installed(extra: str) -> bool:
    return all(map(importlib.util.find_spec, _MODULES[extra]))


def load(extra: str, module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise errors.FailedPreconditionError(
            f"{_PURPOSES[extra]} needs the extra `{extra}` ({error}); run `pip install 'tensorlet[{extra}]'`"
        ) from None
