"""Knows which objects outlive a test: those that modules, caches and shared fixtures hold."""

from __future__ import annotations

import gc
import types
import weakref
from collections.abc import Iterable
from typing import Any

_DEPTH, _BREADTH = 6, 5000
_CONTAINERS = (dict, list, tuple, set, frozenset)
# What these refer to is code, or everything.
_NOT_ENTERED = (types.ModuleType, types.FunctionType, types.CodeType, types.FrameType)


class LastingObjects:
    def __init__(self) -> None:
        self.modules: set[str] = set()  # the project's, by name
        self.classes: set[int] = set()  # the ids of the classes of lasting objects
        self._known: dict[int, Any] = {}

    def __contains__(self, value: object) -> bool:
        # A weak reference tells an object from a later one at the same address.
        reference = self._known.get(id(value), False)
        return reference is None or (reference is not False and reference() is value)

    def add(self, values: Iterable[object], breadth: int = _BREADTH) -> None:
        """Adds the values and what they hold, without running any of their code."""
        level = list(values)
        for depth in range(_DEPTH):
            tracked = list(filter(gc.is_tracked, level))[-breadth:]
            level = gc.get_referents(*(value for value in tracked if self._enter(value) or not depth))
            level = [value for value in level if type(value) not in _NOT_ENTERED]

    def _enter(self, value: object) -> bool:
        kind = type(value)
        if kind in _CONTAINERS:
            return True
        if issubclass(kind, _NOT_ENTERED) or value in self:
            return False
        if issubclass(kind, type):
            module = type.__dict__["__dict__"].__get__(value).get("__module__")
            if type(module) is not str or module not in self.modules:
                return False
        self._known[id(value)] = weakref.ref(value) if kind.__weakrefoffset__ else None
        self.classes.add(id(kind))
        return True
