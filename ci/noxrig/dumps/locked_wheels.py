"""Finds the wheels in a project's locks that need a newer CUDA than the driver supports."""

import platform
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from noxrig import config
from noxrig.dumps import package_faults
from noxrig.errors import RigError, UsageError
from noxrig.locks import lockfile, markers
from noxrig.machine.python_versions import Python
from noxrig.project.declarations import normalise
from noxrig.system.checkout import Checkout
from noxrig.system.text_files import read_text

_OURS = re.compile(r"(?<!_build)_lock_(?P<python>(pypy)?3_\d+t?)\.txt$")
_THEIRS = re.compile(r"(^|/)((uv|poetry|pdm)\.lock|pylock(\.[^./]+)?\.toml)$")


def too_new(start: Path, driver: str) -> list[str]:
    """A warning for each set of such wheels, with the locks that pin it. Outside a project there is none."""
    root = config.find_root(start)
    locks: dict[str, list[str]] = {}
    with suppress(RigError, OSError):
        paths = Checkout(root).paths() if _is_project(root) else []
        for path in (path for path in paths if _OURS.search(path) or _THEIRS.search(path)):
            with suppress(RigError, OSError):  # `noxrig lock --check` reports a damaged lock
                for fault in package_faults.too_new(_pins(root, path), driver):
                    locks.setdefault(fault, []).append(path)
    return [
        f"in {paths[0]}{f' and {len(paths) - 1} more' if paths[1:] else ''}, {fault}"
        for fault, paths in locks.items()
    ]


def _is_project(root: Path) -> bool:
    marks = (config.PATH, *config.PROJECT_FILES, ".git")
    return any((root / mark).exists() for mark in marks) or any(root.glob("*_lock_*.txt"))


def _pins(root: Path, path: str) -> Iterator[tuple[str, str]]:
    """Each name and version. Those that a lock of noxrig's keeps for other platforms are left out."""
    text = read_text(root / path, UsageError)
    if ours := _OURS.search(path):
        python = Python.parse(ours["python"].replace("_", "."))
        for pin in lockfile.parse(text, path, strict=False).pins:
            places = {place[:2] for place in markers.matching_platforms(pin.marker, python)}
            if not pin.marker or (sys.platform, platform.machine()) in places:
                yield pin.name, pin.version
    else:
        for name, version in re.findall(r'(?m)^name = "(.+)"\r?\nversion = "(.+)"', text):
            yield normalise(name), version
