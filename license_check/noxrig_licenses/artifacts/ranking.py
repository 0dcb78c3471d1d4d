"""Ranks a release's files as an installer on this machine would, for a given Python."""

from __future__ import annotations

import re
from functools import cache

from packaging import tags

INCOMPATIBLE = 1_000_000  # every file that ranks below this installs here as it is


@cache
def _ranks(python: str) -> dict[tags.Tag, int]:
    major, minor = (int(number) for number in re.findall(r"\d+", python)[:2])
    short, platforms = f"{major}{minor}", list(tags.platform_tags())
    if python.startswith("pypy"):
        interpreter = f"pp{short}"
        own = tags.generic_tags(interpreter, [f"pypy{short}_pp73"], platforms)
    else:
        interpreter = f"cp{short}"
        abi = f"{interpreter}t" if python.endswith("t") else interpreter
        own = tags.cpython_tags((major, minor), [abi], platforms)
    ordered = [*own, *tags.compatible_tags((major, minor), interpreter, platforms)]
    return {tag: place for place, tag in enumerate(dict.fromkeys(ordered))}


def rank(filename: str, python: str) -> tuple[int, str]:
    """Return a sort key, best first. Any wheel beats the source archive: it shows what a build bundles."""
    if not filename.endswith(".whl"):
        return INCOMPATIBLE + 3, filename
    offered = tags.parse_tag("-".join(filename.removesuffix(".whl").split("-")[-3:]))
    ranks = _ranks(python)
    if places := [ranks[tag] for tag in offered if tag in ranks]:
        return min(places), filename
    same_python = any(tag.interpreter == next(iter(ranks)).interpreter for tag in offered)
    return INCOMPATIBLE + (0 if same_python else 1) + (0 if re.search("64", filename[-12:]) else 1), filename
