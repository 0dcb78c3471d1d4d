"""Reads a licence file that lists a licence for each path, and has no licence text."""

from __future__ import annotations

import re

from noxrig_licenses import spdx
from noxrig_licenses.evidence.license_names import mentions

_ITEM = re.compile(r"(?m)^[*-] +")
_PATH = re.compile(r"(?<![\w:/.<])([\w.-]+)/[\w./*\\-]*\.(\w+)")
_COMPILED = re.compile(r"(?i)[ch](pp|xx|c)?|cu|f\d*|rs|go|pyx|s|asm")


def per_path_licenses(text: str, top_level: tuple[str, ...]) -> spdx.Expression:
    """Combine the licence of the opening paragraph with those of the listed paths that exist."""
    opening, *items = _ITEM.split(re.sub(r"(?m)^\.\. _.*", "", text[:100_000]))
    listed = [item for item in items if _PATH.search(item.partition("\n")[0][:200])]
    if not listed:
        return spdx.UNKNOWN
    present = [item for item in listed if _is_present(item.partition("\n\n")[0][:3000], top_level)]
    return spdx.join("AND", [_stated(opening, 0), *(_stated(item, -1) for item in present)])


def _is_present(paths: str, top_level: tuple[str, ...]) -> bool:
    # A source file that is absent may still have been compiled in.
    return any(top in top_level or _COMPILED.fullmatch(ending) for top, ending in _PATH.findall(paths))


def _stated(paragraph: str, which: int) -> spdx.Expression:
    """Return the first (0) or last (-1) "under X" of a paragraph. An item may list former licences first."""
    line = " ".join(paragraph.split())
    stated = [m for m in mentions(line) if re.search(r"(?i)\b(under|in the)\b[^.]*$", line[: m.start][-40:])]
    return (stated and spdx.parse(stated[which].claim.id or "")) or spdx.UNKNOWN
