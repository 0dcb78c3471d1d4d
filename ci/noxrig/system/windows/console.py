"""Has a Windows console obey the escape codes for colour, as other terminals do."""

import ctypes
import msvcrt
import sys
from contextlib import suppress
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPDWORD

from noxrig.system.windows.kernel import function

assert sys.platform == "win32"

_VIRTUAL_TERMINAL = 0x4
_get_mode = function("GetConsoleMode", BOOL, HANDLE, LPDWORD)
_set_mode = function("SetConsoleMode", BOOL, HANDLE, DWORD)


def enable_escape_codes(descriptor: int) -> None:
    with suppress(OSError):  # NUL passes for a terminal
        handle, mode = msvcrt.get_osfhandle(descriptor), DWORD()
        _get_mode(handle, ctypes.byref(mode))
        _set_mode(handle, mode.value | _VIRTUAL_TERMINAL)
