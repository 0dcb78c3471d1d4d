"""Reads a file's kind and times in the same way on every system."""

import os
import sys
from pathlib import Path

__all__ = ["HAS_EXECUTABLE_BIT", "KEEPS_LINKS", "Status", "is_folder", "is_link", "lstat", "stat"]

# Windows guesses that bit from the name, and lets only some users make a symbolic link.
HAS_EXECUTABLE_BIT = KEEPS_LINKS = sys.platform != "win32"

if sys.platform == "win32":
    from stat import IO_REPARSE_TAG_MOUNT_POINT, IO_REPARSE_TAG_SYMLINK

    from noxrig.system.windows.file_status import Status, lstat, stat

    _LINKS = (IO_REPARSE_TAG_SYMLINK, IO_REPARSE_TAG_MOUNT_POINT)

    def is_link(path: str | Path) -> bool:
        """A junction counts too, though Python takes it for a folder."""
        try:
            return os.lstat(path).st_reparse_tag in _LINKS
        except OSError:
            return False

    def is_folder(item: os.DirEntry[str]) -> bool:
        """Whether it is a folder itself, and no link to one."""
        return item.is_dir() and item.stat(follow_symlinks=False).st_reparse_tag not in _LINKS

else:
    from os import lstat, stat
    from os import stat_result as Status
    from os.path import islink as is_link

    def is_folder(item: os.DirEntry[str]) -> bool:
        return item.is_dir(follow_symlinks=False)
