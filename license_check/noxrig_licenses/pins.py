"""The inputs of a check of Python packages: pins, locks and package sources."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Pin:
    """One release. Without hashes, any file of that release may be read."""

    name: str  # normalised
    version: str
    hashes: tuple[str, ...] = ()  # each as `sha256:HEX`
    via: tuple[str, ...] = ()  # the packages that the lock says need it
    direct: bool = False  # whether the lock says that an input file or a project names it
    url: str | None = field(default=None, repr=False)  # set, in place of a version, for `name @ URL`

    def __str__(self) -> str:
        return f"{self.name}=={self.version}" if self.version else self.name


@dataclass(frozen=True)
class Root:
    """A project whose requirements ship."""

    name: str
    requires: tuple[str, ...]


@dataclass(frozen=True)
class Lock:
    """Pins that are installed together. With `roots` of None, every one of them ships."""

    pins: tuple[Pin, ...]
    python: str  # 3.12, 3.13t or pypy3.11
    roots: tuple[Root, ...] | None = None


@dataclass(frozen=True)
class Sources:
    """Where to look for files, `find_links` before `indexes`, and how to verify TLS."""

    indexes: tuple[str, ...] = field(default=(), repr=False)
    find_links: tuple[str, ...] = field(default=(), repr=False)
    ca_bundle: str | None = None
    trusted_hosts: tuple[str, ...] = ()
