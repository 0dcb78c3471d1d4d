"""Refuses the wheel's own imports of test modules and helpers that the wheel does not ship.

Tests may import those. Once one has, Python answers from `sys.modules` and asks no finder, so the
import functions themselves have to be watched.
"""

from __future__ import annotations

import builtins
import importlib
import os
import sys

from . import real_files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection
    from typing import Any

# Modules that import on behalf of their caller.
_GO_BETWEENS = ("importlib", "_frozen_importlib", "pkgutil", "pydoc", "runpy", __package__)
_TEXT_FILES = (".py", ".json", ".toml", ".yaml", ".yml", ".ini", ".cfg")
# The modules of an import statement, the names of a relative one, and a literal given to `__import__`.
_IMPORTS = rb"(?:\bimport|\bfrom) +\(?([\w., ]+)|__import__\(.([\w.]+)"


def left_out(name: str, path: str) -> str:
    return f"No module named {name!r}: {path} is in the project but not in its wheel"


class Unshipped:
    def __init__(self, tree: str, installed: Collection[str]) -> None:
        """`installed` has the paths of the wheel's top-level packages and modules."""
        self._tree = tree
        self._installed = tuple(path if path.endswith(".py") else path + os.sep for path in installed)
        self._paths: dict[str, str] = {}
        self._helpers: set[str] = set()
        self._texts: dict[str, bytes] | None = None
        self._imported: set[str] = set()
        self._watching_statements = False

    def add(self, name: str, path: str, helper: bool) -> None:
        """Notes a module that is being taken from the snapshot, and raises if the wheel is the importer."""
        self._paths[name] = real_files.relative(path, self._tree)
        self._helpers.update([name] if helper else [])
        self._check(name, None)
        self._read_wheel()
        if name in self._imported or ("." in name and f".{name.rpartition('.')[2]}" in self._imported):
            self._watch_statements()

    def wheel_frame(self) -> Any:
        """The frame that asked for the import in progress, if it is running the wheel's code."""
        frame: Any = sys._getframe(1)
        while frame and str(frame.f_globals.get("__name__")).startswith(_GO_BETWEENS):
            frame = frame.f_back
        return frame if frame and frame.f_code.co_filename.startswith(self._installed) else None

    def watch_import_module(self) -> None:
        bootstrap = vars(importlib)["_bootstrap"]  # `import_module` looks its function up here at each call
        original = bootstrap._gcd_import

        def _gcd_import(name: str, package: Any = None, level: int = 0) -> Any:
            module = original(name, package, level)
            if sys._getframe(1).f_code.co_name != "_call_with_frames_removed":  # as for a module's parent
                full = bootstrap._resolve_name(name, package, level) if level else name
                self._check_with_parents(full, name)
            return module

        bootstrap._gcd_import = _as_importlib(_gcd_import)

    def _watch_statements(self) -> None:
        """Done only if the wheel may import such a module: some tools notice the frame that this adds."""
        if self._watching_statements:
            return
        self._watching_statements, original = True, builtins.__import__

        def __import__(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            module = original(name, globals, locals, fromlist, level)
            if sys._getframe().f_back and sys._getframe(1).f_code.co_filename.startswith(self._installed):
                full = getattr(module, "__name__", name) if level else name
                for imported in [f"{full}.{item}" for item in fromlist] if fromlist else [full]:
                    self._check_with_parents(imported, None)
            return module

        vars(builtins)["__import__"] = _as_importlib(__import__)

    def _check_with_parents(self, name: str, argument: str | None) -> None:
        while name:
            if name in self._paths and name in sys.modules:
                self._check(name, argument)
            name = name.rpartition(".")[0]

    def _check(self, name: str, argument: str | None) -> None:
        """A loader in the wheel may import what a test names. It must not be the wheel that names it."""
        frame = self.wheel_frame()
        if (frame and _names(frame, name, argument)) or (
            name in self._helpers and self._is_named_by_wheel(name)
        ):
            raise ModuleNotFoundError(left_out(name, self._paths[name]), name=name)

    def _is_named_by_wheel(self, name: str) -> bool:
        """Whether the wheel, and no test, led to this import, and has the name in a string somewhere."""
        import re

        frame: Any = sys._getframe(1)
        while frame and not frame.f_code.co_filename.startswith((*self._installed, self._tree + os.sep)):
            frame = frame.f_back
        if not frame or not frame.f_code.co_filename.startswith(self._installed):
            return False
        texts = self._read_wheel()
        # The string may as well mean a module of the wheel's own that has the same name.
        if any(_has_part(path, name) for path in texts):
            return False
        quoted = re.compile(rf"""(['"]){re.escape(name)}([.:][\w.:{{}}%]*(?<!\.py))?\1""".encode())
        return any(map(quoted.search, texts.values()))

    def _read_wheel(self) -> dict[str, bytes]:
        """Returns the wheel's text files by relative path, and notes the modules that they import."""
        if self._texts is None:
            import re

            self._texts = {}
            for top in self._installed:
                site = os.path.dirname(top.rstrip(os.sep))
                for path in (top, *real_files.files_under(top)):
                    if path.endswith(_TEXT_FILES):
                        self._texts[real_files.relative(path, site)] = real_files.read(path)
            for line in map(b"".join, re.findall(_IMPORTS, b"\n".join(self._texts.values()))):
                modules, _, names = line.decode().partition(" import ")
                self._imported.update(word.partition(".")[0] for word in modules.replace(",", " ").split())
                self._imported.update(f".{word}" for word in re.findall(r"\w+", f"{modules} {names}"))
        return self._texts


def _has_part(path: str, name: str) -> bool:
    return name in os.path.splitext(path)[0].split(os.sep)


def _as_importlib(function: Any) -> Any:
    """Warnings skip importlib's frames when they look for the importer, and know them by this file name."""
    function.__code__ = function.__code__.replace(co_filename="<frozen importlib._bootstrap>")
    return function


def _names(frame: Any, name: str, argument: str | None) -> bool:
    """Whether the frame's own code spells the import. `argument` is the name given to `import_module`."""
    import opcode

    code = frame.f_code
    texts = [text for text in code.co_consts if isinstance(text, str)]
    if argument is not None:
        return any(text.lstrip(".") == argument or text.startswith(f"{name}.") for text in texts)
    called = "__import__" in code.co_names and any(f"{text}.".startswith(f"{name}.") for text in texts)
    return called or code.co_code[frame.f_lasti] == opcode.opmap["IMPORT_NAME"]
