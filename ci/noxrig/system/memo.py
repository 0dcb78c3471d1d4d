"""Lets many threads ask one question, and has it answered once."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from noxrig.errors import RigError

T = TypeVar("T")


class Memo:
    def __init__(self) -> None:
        self._locks: dict[Hashable, threading.Lock] = {}
        self._answers: dict[Hashable, Any] = {}

    def __call__(self, key: Hashable, work: Callable[..., T], *arguments: object) -> T:
        """The result of `work` for this key, or its error."""
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._answers:
                try:
                    self._answers[key] = work(*arguments)
                except RigError as error:
                    self._answers[key] = error
        answer: T = self._answers[key]
        if isinstance(answer, RigError):
            raise answer
        return answer
