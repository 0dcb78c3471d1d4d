"""Finds the dependency path to each pin of a lock, and whether the pin ships or only serves tests."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from noxrig_licenses.findings import Scope
from noxrig_licenses.pins import Lock

_REQUIREMENT = re.compile(r"\s*([\w.-]+)\s*(?:\[([^\]]*)\])?[^;]*;?(.*)", re.DOTALL)
_EXTRA = re.compile(r"""extra\s*==\s*["']([^"']*)["']|["']([^"']*)["']\s*==\s*extra""")

Path = tuple[str, ...]
_Node = tuple[str, str]  # a package, and one of its extras or ""


@dataclass(frozen=True)
class Route:
    via: Path
    scope: Scope
    requires: tuple[str, ...]


def find_routes(project: str, lock: Lock, requires: Mapping[str, tuple[str, ...] | None]) -> dict[str, Route]:
    """Return each pin's route. `requires` has its requirements, or None to use the lock's `via` lines."""
    noted: dict[str, list[_Node]] = {name: [] for name in requires}
    for pin in lock.pins:
        for parent in noted.keys() & set(pin.via):
            noted[parent].append((pin.name, ""))
    declared: dict[_Node, list[_Node]] = {}
    for name, lines in requires.items():
        if lines is None:
            # Nothing says which extra a note came from, so count them all.
            declared[name, ""] = list(noted[name])
        for extra, target in _edges(lines or ()):
            if target[0] in requires:
                declared.setdefault((name, extra), []).append(target)
    wanted = [(node, (root.name,)) for root in lock.roots or () for _, node in _edges(root.requires)]
    shipped = _shortest_paths([(node, path) for node, path in wanted if node[0] in requires], declared)

    every = {(name, ""): declared.get((name, ""), []) + noted[name] for name in requires}
    needed = {child for (name, _), children in every.items() for child, _ in children if child != name}
    tops = [pin.name for pin in lock.pins if pin.direct or pin.name not in needed]
    others = _shortest_paths([((name, ""), (project,)) for name in tops], {**declared, **every})
    return {
        name: Route(
            via=shipped.get(name) or others.get(name) or (project, name),
            scope=Scope.SHIPS if lock.roots is None or name in shipped else Scope.TESTS,
            requires=tuple(sorted({child for child, _ in every[name, ""]} - {name})),
        )
        for name in requires
    }


def _edges(lines: Iterable[str]) -> Iterator[tuple[str, _Node]]:
    """Yield each requirement with the extra that enables it. Other markers count as true."""
    for line in lines:
        if parts := _REQUIREMENT.match(line):
            extras = [
                "",
                *(canonicalize_name(extra.strip()) for extra in (parts[2] or "").split(",") if extra),
            ]
            for gate in _enabling_extras(parts[3]):
                yield from ((gate, (canonicalize_name(parts[1]), extra)) for extra in extras)


def _enabling_extras(marker: str) -> list[str]:
    gates: list[str] = [canonicalize_name(left or right) for left, right in _EXTRA.findall(marker)]
    outer = re.sub(r"\([^()]*\)", lambda group: " extra " if "extra" in group[0] else "", marker)
    return gates if gates and all("extra" in choice for choice in outer.split(" or ")) else ["", *gates]


def _shortest_paths(starts: list[tuple[_Node, Path]], edges: Mapping[_Node, list[_Node]]) -> dict[str, Path]:
    """Return a shortest path to each reachable package."""
    paths: dict[str, Path] = {}
    seen: set[_Node] = set()
    queue = deque(starts)
    while queue:
        node, before = queue.popleft()
        if node not in seen:
            seen.add(node)
            path = before if before[-1] == node[0] and len(before) > 1 else (*before, node[0])
            paths.setdefault(node[0], path)
            queue.extend((child, path) for child in sorted(edges.get(node, ())))
    return paths
