"""Declares functions of Windows' own libraries to ctypes."""

import ctypes
from ctypes import wintypes
from typing import Any

_INVALID_HANDLE = wintypes.HANDLE(-1).value
_ctypes: Any = ctypes  # mypy knows its parts for Windows only when it checks for Windows
_kernel = _ctypes.WinDLL("kernel32", use_last_error=True)


def function(name: str, result: Any, *arguments: Any) -> Any:
    """A function of kernel32 that raises OSError where it fails."""
    found = _kernel[name]
    found.restype, found.argtypes, found.errcheck = result, arguments, _checked
    return found


def _checked(result: Any, *_: object) -> Any:
    if not result or result == _INVALID_HANDLE:
        raise _ctypes.WinError(_ctypes.get_last_error())
    return result


close_handle = function("CloseHandle", wintypes.BOOL, wintypes.HANDLE)
