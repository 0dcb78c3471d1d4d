"""Follows a lock's `via` notes, from what was asked for to what that pulls in."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable

from noxrig.locks.lockfile import Lock


def shortest(lock: Lock, starts: Iterable[tuple[str, str]]) -> dict[str, tuple[str, ...]]:
    """A path to each package that is reached. A start is an asker and the package that it asks for."""
    children: dict[str, list[str]] = {}
    for pin in lock.pins:
        for parent in pin.via:
            children.setdefault(parent, []).append(pin.name)
    paths: dict[str, tuple[str, ...]] = {}
    waiting: deque[tuple[str, ...]] = deque(starts)
    while waiting:
        path = waiting.popleft()
        if paths.setdefault(path[-1], path) is path:
            waiting.extend((*path, child) for child in children.get(path[-1], ()))
    return paths
