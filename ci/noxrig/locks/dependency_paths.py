"""Finds dependency paths through a lock's `# via` comments."""

from collections import deque
from collections.abc import Iterable

from noxrig.locks.lockfile import Lock


def shortest(lock: Lock, starts: Iterable[tuple[str, str]]) -> dict[str, tuple[str, ...]]:
    """Returns the shortest path to each package. A start is a requirer and the package it requires."""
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
