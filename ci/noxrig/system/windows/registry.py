"""Lists the Pythons in Windows' registry (PEP 514), which is where the `py` launcher finds them."""

import os
import re
import sys
import winreg
from collections.abc import Iterator
from contextlib import suppress

assert sys.platform == "win32"

_PLACES = (
    (winreg.HKEY_CURRENT_USER, 0),
    (winreg.HKEY_LOCAL_MACHINE, winreg.KEY_WOW64_64KEY),
    (winreg.HKEY_LOCAL_MACHINE, winreg.KEY_WOW64_32KEY),
)


def pythons() -> list[tuple[int | None, str]]:
    """Each program, with its minor version where the registry states it. 32-bit builds come last."""
    found = []
    for hive, view in _PLACES:
        for company in _children(hive, r"Software\Python", view):
            for tag in _children(hive, company, view):
                folder = _value(hive, rf"{tag}\InstallPath", "", view)
                program = _value(hive, rf"{tag}\InstallPath", "ExecutablePath", view)
                version = re.match(r"(\d)\.(\d+)", _value(hive, tag, "SysVersion", view))
                if (program or folder) and (version is None or version[1] == "3"):
                    narrow = tag.endswith("-32") or _value(hive, tag, "SysArchitecture", view) == "32bit"
                    minor = int(version[2]) if version else None
                    found.append((narrow, minor, program or os.path.join(folder, "python.exe")))
    return [(minor, program) for _, minor, program in sorted(found, key=lambda each: each[0])]


def _children(hive: int, path: str, view: int) -> Iterator[str]:
    with suppress(OSError), winreg.OpenKey(hive, path, 0, winreg.KEY_READ | view) as key:
        for number in range(winreg.QueryInfoKey(key)[0]):
            yield rf"{path}\{winreg.EnumKey(key, number)}"


def _value(hive: int, path: str, name: str, view: int) -> str:
    with suppress(OSError), winreg.OpenKey(hive, path, 0, winreg.KEY_READ | view) as key:
        return str(winreg.QueryValueEx(key, name)[0] or "")
    return ""
