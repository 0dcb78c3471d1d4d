"""Records which versions each pinned release allows of its dependencies, to check a bump with no index."""

import re
from collections.abc import Iterator, Mapping, Sequence

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from noxrig.locks import markers
from noxrig.locks.lockfile import Pin
from noxrig.machine.python_versions import Python

# No output of uv's has the bounds, so they are read from its log. If that changes, none is recorded.
LOG = {"RUST_LOG": "uv_resolver=debug"}
_DEPENDENCY = re.compile(
    r"(?m)^DEBUG Adding transitive dependency for (\S+)==(\S+): ([\w.-]+)(?:\[\S*\])?(?:\{(.*)\})?([<>=].*)$"
)


def from_log(log: str, pins: Sequence[Pin], python: Python) -> dict[str, tuple[str, ...]]:
    """By `NAME VERSION`, texts such as `pluggy >=1.5 <2`, with `|` between alternatives."""
    releases, versions = {f"{pin.name} {pin.version}" for pin in pins}, {p.name: p.version for p in pins}
    found: dict[str, set[str]] = {}
    for parent, version, name, marker, allowed in _DEPENDENCY.findall(log):
        # `1.0+` stands just above 1.0 and its local versions.
        allowed = re.sub(r">=([^\s,]+)\+", r">\1", re.sub(r"<=?([^\s,]+)\+", r"<=\1", allowed))
        allowed = allowed.replace(",", "")
        pinned = f"{parent} {version}" in releases and name != parent and versions.get(name)
        if pinned and markers.simplify(marker, python) is not None and _allows(allowed, pinned):
            found.setdefault(f"{parent} {version}", set()).add(f"{name} {allowed}")
    return {release: tuple(sorted(texts)) for release, texts in found.items()}


def violations(pin: Pin, bounds: Sequence[str], pins: Mapping[str, Sequence[Pin]]) -> Iterator[str]:
    """Describes each dependency that was moved, as by an update bot, to a version that `pin` rules out."""
    for text in bounds:
        name, _, allowed = text.partition(" ")
        if len(found := pins.get(name, ())) == 1 and _allows(allowed, found[0].version) is False:
            yield f"{pin.name} {pin.version} needs {name} {allowed}, but {found[0].version} is pinned"


def _allows(allowed: str, version: str) -> bool | None:
    """None where either cannot be parsed."""
    try:
        ranges = [SpecifierSet(",".join(part.split())) for part in allowed.split("|")]
        return any(each.contains(Version(version).public, prereleases=True) for each in ranges)
    except ValueError:
        return None
