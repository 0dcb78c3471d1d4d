"""Refuses the wheel's own imports of test modules and helpers that the wheel does not ship.

Tests may import those. Once one has, Python answers from `sys.modules` and asks no finder, so the
import functions themselves have to be watched.
"""

from __future__ import annotations

import builtins
import importlib
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterator
    from typing import Any

# Modules that import on behalf of their caller.
_GO_BETWEENS = ("importlib", "_frozen_importlib", "pkgutil", "pydoc", "runpy", __package__)


def left_out(name: str, path: str) -> str:
    return f"No module named {name!r}: {path} is in the project but not in its wheel"


class Unshipped:
    def __init__(self, installed: Collection[str]) -> None:
        """`installed` has the paths of the wheel's top-level packages and modules."""
        self._installed = tuple(path if path.endswith(".py") else path + os.sep for path in installed)
        self._paths: dict[str, str] = {}
        self._helpers: set[str] = set()
        self._quoted: dict[str, bool] = {}

    def add(self, name: str, path: str, helper: bool) -> None:
        """Notes a module that is being taken from the snapshot, and raises if the wheel is the importer."""
        if not self._paths:
            self._watch_imports()
        self._paths[name] = path
        self._helpers.update([name] if helper else [])
        self._check(name)

    def wheel_frame(self) -> Any:
        """The frame that asked for the import in progress, if it is running the wheel's code."""
        frame: Any = sys._getframe(1)
        while frame and str(frame.f_globals.get("__name__")).startswith(_GO_BETWEENS):
            frame = frame.f_back
        return frame if frame and frame.f_code.co_filename.startswith(self._installed) else None

    def _check(self, name: str) -> None:
        """A loader in the wheel may import what a test names. It must not be the wheel that names it."""
        frame = self.wheel_frame()
        if frame and (_names(frame, name) or (name in self._helpers and self._is_quoted(name))):
            raise ModuleNotFoundError(left_out(name, self._paths[name]), name=name)

    def _is_quoted(self, name: str) -> bool:
        if name not in self._quoted:
            import re

            quoted = re.compile(rf"""(['"]){re.escape(name)}([.:][\w.:{{}}%]*(?<!\.py))?\1""".encode())
            self._quoted[name] = any(map(quoted.search, self._sources()))
        return self._quoted[name]

    def _sources(self) -> Iterator[bytes]:
        paths = [path for path in self._installed if path.endswith(".py")]
        for top in self._installed:
            paths += [os.path.join(folder, name) for folder, _, names in os.walk(top) for name in names]
        for path in paths:
            if path.endswith(".py"):
                with open(path, "rb") as file:
                    yield file.read()

    def _check_with_parents(self, name: str) -> None:
        while name:
            if name in self._paths and name in sys.modules:
                self._check(name)
            name = name.rpartition(".")[0]

    def _watch_imports(self) -> None:
        bootstrap = vars(importlib)["_bootstrap"]  # `import_module` looks its function up here at each call
        statement, by_name = builtins.__import__, bootstrap._gcd_import

        def __import__(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            module = statement(name, globals, locals, fromlist, level)
            if sys._getframe().f_back and sys._getframe(1).f_code.co_filename.startswith(self._installed):
                full = getattr(module, "__name__", name) if level else name
                for imported in [f"{full}.{item}" for item in fromlist] if fromlist else [full]:
                    self._check_with_parents(imported)
            return module

        def _gcd_import(name: str, package: Any = None, level: int = 0) -> Any:
            module = by_name(name, package, level)
            self._check_with_parents(bootstrap._resolve_name(name, package, level) if level else name)
            return module

        # Warnings skip importlib's frames when they look for the importer, and know them by this name.
        for function in (__import__, _gcd_import):
            function.__code__ = function.__code__.replace(co_filename="<frozen importlib._bootstrap>")
        vars(builtins)["__import__"], bootstrap._gcd_import = __import__, _gcd_import


def _names(frame: Any, name: str) -> bool:
    """Whether the frame is at an import statement, or has the module's name in a string constant."""
    import opcode

    code, last = frame.f_code, name.rpartition(".")[2]
    if code.co_code[frame.f_lasti] == opcode.opmap["IMPORT_NAME"]:
        return True
    texts = (text for text in code.co_consts if isinstance(text, str) and not text.endswith(".py"))
    return any(f"{text}.".startswith((f"{name}.", f".{last}.")) for text in texts)
