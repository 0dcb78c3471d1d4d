"""Caches a method's results so that threads which ask at the same time share one call."""

import functools
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

from noxrig.errors import RigError

F = TypeVar("F", bound=Callable[..., object])


def once(method: F) -> F:
    """Caches the result, or the `RigError`, by object and positional arguments. Keywords do not count."""

    @functools.wraps(method)
    def cached(self: object, *arguments: object, **options: object) -> object:
        calls: dict[object, Any] = vars(self).setdefault("_once", {})
        lock, outcome = calls.setdefault((method, arguments), (threading.Lock(), []))
        with lock:
            if not outcome:
                try:
                    outcome.append(method(self, *arguments, **options))
                except RigError as error:
                    outcome.append(error)
        if isinstance(outcome[0], RigError):
            raise outcome[0]
        return outcome[0]

    return cast(F, cached)


def forget(owner: object) -> None:
    vars(owner).pop("_once", None)
