"""Patches a module as soon as something imports it, so that start-up need not import it."""

from __future__ import annotations

import sys
from importlib import machinery

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class _Patcher:
    def __init__(self, name: str, patch: Callable[[Any], None]) -> None:
        self._name, self._patch = name, patch

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = machinery.PathFinder.find_spec(fullname, path) if fullname == self._name else None
        if spec:
            execute = spec.loader.exec_module

            def exec_module(module: Any) -> None:
                execute(module)
                self._patch(module)

            spec.loader.exec_module = exec_module
        return spec


def after_import(name: str, patch: Callable[[Any], None]) -> None:
    if name in sys.modules:
        patch(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Patcher(name, patch))
