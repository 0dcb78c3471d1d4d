"""One entry of a poetry.lock, a pdm.lock or a pylock.toml, in a form that is the same for all three."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from noxrig.locks.lockfile import Pin


@dataclass(frozen=True, eq=False)
class Entry:
    pin: Pin  # its marker says where this release is the one to use
    version: str  # which a pin from git or a URL lacks
    is_folder: bool = False
    # Its requirements, by the extra that adds them; under "" are those that it always has.
    requires: dict[str, list[str]] = field(default_factory=dict)
    # The tag, branch or commit that was asked of git; empty for none, and None if the lock does not say.
    revision: str | None = None


def file_hashes(files: Iterable[Mapping[str, Any]]) -> tuple[str, ...]:
    return tuple(sorted({each["hash"] for each in files if each.get("hash", "").startswith("sha")}))
