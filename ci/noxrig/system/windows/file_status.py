"""Reads a file's status with its change time, for which Python gives the time of creation on Windows."""

import ctypes
import errno
import os
import sys
from ctypes import c_int, c_int64, c_void_p
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR
from pathlib import Path
from stat import FILE_ATTRIBUTE_DIRECTORY, FILE_ATTRIBUTE_REPARSE_POINT, S_IFDIR, S_IFLNK, S_IFREG
from typing import NamedTuple

from noxrig.system.windows.kernel import close_handle, function

assert sys.platform == "win32"

_READ_ATTRIBUTES, _SHARE_ALL, _OPEN_EXISTING = 0x80, 0x7, 3
_ANY_KIND, _NOT_FOLLOWED = 0x0200_0000, 0x0020_0000
_BASIC_INFO = 0
# Windows counts in steps of 100 ns from the year 1601.
_EPOCH = 116_444_736_000_000_000


class Status(NamedTuple):
    st_mode: int  # only the kind of file
    st_ino: int
    st_size: int
    st_mtime_ns: int
    st_ctime_ns: int  # 0 where the file system keeps none, as FAT does not


class _Times(ctypes.Structure):
    """FILE_BASIC_INFO."""

    _fields_ = (
        ("created", c_int64),
        ("read", c_int64),
        ("written", c_int64),
        ("changed", c_int64),
        ("attributes", DWORD),
    )


class _Identity(ctypes.Structure):
    """BY_HANDLE_FILE_INFORMATION. Each pair has the high half first."""

    _fields_ = (("unused", DWORD * 8), ("size", DWORD * 2), ("links", DWORD), ("index", DWORD * 2))


_open = function("CreateFileW", HANDLE, LPCWSTR, DWORD, DWORD, c_void_p, DWORD, DWORD, HANDLE)
_read_times = function("GetFileInformationByHandleEx", BOOL, HANDLE, c_int, c_void_p, DWORD)
_read_identity = function("GetFileInformationByHandle", BOOL, HANDLE, c_void_p)


def lstat(path: str | Path) -> Status:
    return _status(os.fspath(path), _NOT_FOLLOWED)


def stat(path: str | Path) -> Status:
    return _status(os.fspath(path), 0)


def _status(path: str, flags: int) -> Status:
    times, identity = _Times(), _Identity()
    try:
        handle = _open(path, _READ_ATTRIBUTES, _SHARE_ALL, None, _OPEN_EXISTING, _ANY_KIND | flags, None)
    except OSError as error:
        if len(path) >= 260 and os.path.lexists(_unlimited(path)):  # it must not pass for a deleted file
            raise OSError(errno.ENAMETOOLONG, "the path is too long", path) from None
        raise OSError(error.errno, error.strerror, path, error.winerror) from None
    try:
        _read_times(handle, _BASIC_INFO, ctypes.byref(times), ctypes.sizeof(times))
        _read_identity(handle, ctypes.byref(identity))
    finally:
        close_handle(handle)
    kind = S_IFDIR if times.attributes & FILE_ATTRIBUTE_DIRECTORY else S_IFREG
    # A file that OneDrive holds is a reparse point too.
    is_link = flags and times.attributes & FILE_ATTRIBUTE_REPARSE_POINT and os.path.islink(path)
    return Status(
        S_IFLNK if is_link else kind,
        identity.index[0] << 32 | identity.index[1],
        identity.size[0] << 32 | identity.size[1],
        (times.written - _EPOCH) * 100,
        max(0, times.changed - _EPOCH) * 100,
    )


def _unlimited(path: str) -> str:
    """The form of a path to which the limit on length does not apply."""
    full = os.path.abspath(path)
    return f"\\\\?\\UNC{full[1:]}" if full.startswith("\\\\") else f"\\\\?\\{full}"
