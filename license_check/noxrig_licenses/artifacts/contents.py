"""The licence-related contents of an archive, and tests that classify its paths."""

from __future__ import annotations

import re
from dataclasses import dataclass

MAX_TEXT = 16 << 20

_NOTICE = re.compile(
    r"(^|[-_. ])((un)?licen[cs](es?|ing)|copying\d?(v\d)?|copyright(s|ing)?|notices?|eula|ofl)([-_. ]|$)"
    r"|^[al]?gpl[-v\d.]*(\.txt)?$"
    r"|^(third[-_ ]?party|3rd[-_ ]?party)\w*(licen[cs]e|notice)",
    re.IGNORECASE,
)
_NOT_PROSE = re.compile(
    r"\.(py[icxod]?|pxd|[ch](pp|xx|c)?|cuh?|[cm]?js|ts|map|css|json|ya?ml|toml|xml|xsd|cfg|ini|cmake|sh|bat|go|rs"
    r"|java|class|proto|bzl|bazel|tpl|tmpl|j2|jinja2?|in|po|mo|svg|png|gif|jpe?g|ico|pdf|rtf|docx?|gz|zip|so|dll"
    r"|dylib|a|lib|exe|qml|csv|db|dat|ps1|cs|rb|pl|lua|test|snap|pickle|about|hpi|template)$",
    re.IGNORECASE,
)
_NATIVE = re.compile(r"\.(so(\.\d[\w.]*)?|dylib|dll)$", re.IGNORECASE)
_CODE = re.compile(r"\.(py|[cm]?js|css|[ch](pp|c)?|cuh?|rs)$")
_VENDOR_FOLDER = re.compile(
    r"_*(vendor(ed)?|_?third_?-?party|3rd_?party|extern(als)?|bundled)_*", re.IGNORECASE
)


@dataclass(frozen=True)
class Contents:
    """The metadata, licence files and bundled code found in one wheel or source archive."""

    filename: str
    sha256: str
    metadata: str  # the path, in `texts`, of METADATA or PKG-INFO; empty where there is none
    texts: dict[str, str]  # licence files and metadata, by path
    libraries: tuple[str, ...]  # paths of shared libraries and extension modules
    vendored: tuple[str, ...]  # paths of the packages that lie in a vendor folder
    headers: tuple[tuple[str, str], ...]  # the first lines of main and vendored modules, by path
    top_level: tuple[str, ...]


def decoded(data: bytes) -> str:
    return re.sub(r"\r\n?", "\n", data.decode("utf-8-sig", "replace"))


def is_license_file(path: str) -> bool:
    """Whether a file's name, or its folder's, says that it holds licence terms."""
    folder, _, name = path.rpartition("/")
    if _NOT_PROSE.search(name):
        return False
    in_folder = re.search(r"(^|/)licen[cs]es?$|\.dist-info/licenses/", folder, re.IGNORECASE)
    return bool(in_folder or _NOTICE.search(name))


def is_library(path: str) -> bool:
    return bool(_NATIVE.search(path))


def in_vendor_folder(path: str) -> bool:
    return any(_VENDOR_FOLDER.fullmatch(part) for part in path.split("/")[:-1])


def vendored_package(path: str) -> str | None:
    """Return the vendored package or module that `path` belongs to, or None."""
    if not _CODE.search(path) or ".dist-info/" in path:
        return None
    parts = path.split("/")
    for at in range(len(parts) - 2, -1, -1):
        if _VENDOR_FOLDER.fullmatch(parts[at]):
            member = parts[at + 1]
            is_folder = at + 2 < len(parts)
            is_module = member.endswith(".py") and not member.startswith(("__", "conftest"))
            return "/".join(parts[: at + 2]) if is_module or (is_folder and member != "__pycache__") else None
    return None
