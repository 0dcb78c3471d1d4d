"""Tells by their names which licence files are a package's own, and which belong to bundled code."""

from __future__ import annotations

import posixpath
import re

from noxrig_licenses import spdx
from noxrig_licenses.evidence.license_names import mentions

_GENERIC = re.compile(
    r"(?i)(un)?licen[cs](e|ing)|copy(ing|right)v?\d?|\.(txt|md|rst|html?)$|header|lesser|\blib\b"
)
_CREDITS = re.compile(r"(?i)authors|contributors|credits|thanks|changes|readme|METADATA$|PKG-INFO$")


def is_credits(path: str) -> bool:
    return bool(_CREDITS.match(posixpath.basename(path)))


def qualifier(path: str) -> str:
    """Return the distinctive part of a licence file's name: GEOS for LICENSE_GEOS.txt."""
    name = posixpath.basename(path)
    return re.sub(r"(?i)^s$", "others", _GENERIC.sub("", name).strip("-_. "))


def names_a_license(path: str) -> bool:
    """True for LICENSE-MIT and LICENSE.APACHE2, and not for LICENSE.zlib, which is likelier a library's."""
    word = qualifier(path).replace("_", "-")
    if word.lower() in ("", "zlib", "expat", "openssl", "curl", "libtiff", "libpng", "qhull", "icu"):
        return False
    return spdx.parse(word) is not None or any(
        m.start == 0 and m.end >= len(word) - 2 for m in mentions(word)
    )


def is_general(path: str) -> bool:
    """Whether the file's name mentions no project, as in LICENSE or LICENSE-MIT."""
    return not qualifier(path) or names_a_license(path)


def own_files(paths: list[str], home: str) -> list[str]:
    """List the package's own licence files in or below `home`, a plain LICENSE first."""
    general = [path for path in paths if is_general(path) and not is_credits(path)]
    licenses = posixpath.join(home, "licenses")
    for folder in ("", "LICENSES", "LICENSE", "license_files"):
        folders = {posixpath.join(parent, folder).rstrip("/") for parent in (home, licenses)}
        if found := [path for path in general if posixpath.dirname(path) in folders]:
            return sorted(found, key=lambda path: (bool(qualifier(path)), "LICEN" not in path.upper(), path))
    return []
