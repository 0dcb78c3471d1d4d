"""Ranks a release's files as an installer on this machine would, for a given Python."""

from __future__ import annotations

import re
from functools import cache

from packaging import tags

FOREIGN = 1_000_000  # every file that ranks below this installs here as it is


@cache
def _ranks(python: str) -> dict[tags.Tag, int]:
    major, minor = (int(number) for number in re.findall(r"\d+", python)[:2])
    short, platforms = f"{major}{minor}", list(tags.platform_tags())
    if python.startswith("pypy"):
        interpreter = f"pp{short}"
        own = tags.generic_tags(interpreter, [f"pypy{short}_pp73"], platforms)
    else:
        interpreter = f"cp{short}"
        own = tags.cpython_tags((major, minor), [interpreter + "t" * python.endswith("t")], platforms)
    ordered = [*own, *tags.compatible_tags((major, minor), interpreter, platforms)]
    return {tag: place for place, tag in enumerate(dict.fromkeys(ordered))}


def rank(filename: str, python: str) -> tuple[int, str]:
    """Lower is better. Another platform's wheel beats the source: it shows what a build bundles."""
    if not filename.endswith(".whl"):
        return FOREIGN + 3, filename
    offered = tags.parse_tag("-".join(filename.removesuffix(".whl").split("-")[-3:]))
    ranks = _ranks(python)
    if places := [ranks[tag] for tag in offered if tag in ranks]:
        return min(places), filename
    same_python = any(tag.interpreter == next(iter(ranks)).interpreter for tag in offered)
    return FOREIGN + (0 if same_python else 1) + (0 if re.search("64", filename[-12:]) else 1), filename
