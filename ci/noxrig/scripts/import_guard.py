"""Makes a cell's Python import the installed wheel, wherever the snapshot's sources lie on `sys.path`.

It is loaded by a `.pth` file, so it holds for child processes too. It works on path entries, below
pytest's own import hook, which would pass over a meta path finder.
"""

from __future__ import annotations

import os
import sys
from importlib import machinery

from . import real_files
from .patching import after_import
from .unshipped_imports import Unshipped, left_out

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

# Filled in for each cell: its snapshot; the top-level names of the wheels, of the projects and of what
# they require; the folders in which projects keep top-level modules; and each source's installed copy.
TREE = ""
SHIPPED: set[str] = set()
OWN: set[str] = set()
REQUIRED: set[str] = set()
ROOTS: set[str] = set()
INSTALLED: dict[str, str] = {}

# What projects keep beside their package with no thought of shipping it, as words of its name, less any `s`.
_UNSHIPPED = (
    "doc documentation example sample demo script tool util utilitie helper common support fixture mock fake "
    "dummy dummyserver bench benchmark ci bin build dev task setup manage setting noxfile run versioneer "
    "conftest unittest doctest factory factorie stub strategie"
)
_refused: dict[str, str] = {}
_allowed: set[str] = set()
_unshipped = Unshipped(TREE, ())


def _is_test_file(name: str) -> bool:
    named = name.startswith("test_") or name.endswith("_test.py") or name in ("conftest.py", "tests.py")
    return named and name.endswith(".py")


def _is_test(path: str) -> bool:
    if not real_files.is_folder(path):
        return _is_test_file(os.path.basename(path))
    words = os.path.basename(path).lower().replace("-", "_").split("_")
    shipped = real_files.exists(swap(path, INSTALLED.items()) or "")
    if words[-1] in ("test", "tests", "unittests", "testsuite"):
        # unittest's names, such as testcases.py, count only where they cannot be the public interface.
        start = "test" if words == ["tests"] and not shipped else "test_"
        files = (os.path.basename(file) for file in real_files.files_under(path) if file.endswith(".py"))
        return any(_is_test_file(file) or file.startswith(start) for file in files)
    # A name such as `testing` may as well be the project's public interface.
    return not shipped and any(word.startswith("test") for word in words) and _has_test_file(path)


def _has_test_file(folder: str) -> bool:
    return any(map(_is_test_file, real_files.names_in(folder)))


def _imports_pytest(path: str) -> bool:
    """Whether the module always imports pytest or a plug-in, which only code for tests does."""
    lines = real_files.read(path).splitlines() if real_files.is_file(path) else []
    return any(line.startswith((b"import pytest", b"from pytest")) for line in lines)


def _holds_tests(folder: str, name: str) -> bool:
    path = os.path.join(folder, name)
    if real_files.is_folder(path):
        return _is_test(path)
    return real_files.is_file(path + ".py") and _is_test(path + ".py")


def swap(path: str, pairs: Any) -> str | None:
    """The path with the first of a pair, where it starts so, replaced by the second."""
    for old, new in pairs:
        if path == old or path.startswith(old + os.sep):
            return str(new + path[len(old) :])
    return None


def source_of(path: str) -> str | None:
    return swap(path, ((installed, source) for source, installed in INSTALLED.items()))


class _Finder(machinery.FileFinder):
    def __init__(self, path: str) -> None:
        super().__init__(
            path,
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
            (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
        )


class _InRoot(_Finder):
    """A folder of top-level sources: it yields tests and their helpers, and nothing that a wheel should."""

    def find_spec(self, fullname: str, target: ModuleType | None = None) -> machinery.ModuleSpec | None:
        spec = super().find_spec(fullname, target)
        name = fullname.rpartition(".")[2]  # pytest's importlib mode asks for `src.pkg`
        if spec is None:
            return None
        path = real_files.relative(os.path.join(self.path, name), TREE)
        is_test = name.lower() not in OWN and _holds_tests(self.path, name)
        if name in SHIPPED:
            return spec if is_test else None
        by_wheel = _unshipped.wheel_frame() and self.path not in _allowed
        if not is_test and (by_wheel or not self._is_for_tests(name)):
            _refused[fullname] = path
            return None
        if not self._is_elsewhere(fullname, spec):
            _unshipped.add(fullname, os.path.join(TREE, path), helper=not is_test)
        return spec

    def _is_elsewhere(self, fullname: str, spec: machinery.ModuleSpec) -> bool:
        """A plain folder gives way to a real module of its name, wherever that is on the path."""
        if spec.loader or "." in fullname:
            return False
        others = [entry for entry in sys.path if real_files.absolute(entry) not in ROOTS]
        return machinery.PathFinder.find_spec(fullname, others) is not None

    def _is_for_tests(self, name: str) -> bool:
        if name.lower() in OWN:
            return False
        words = {word.rstrip("s") for word in name.lower().split("_")}
        usual = any(word.startswith("test") or word in _UNSHIPPED.split() for word in words)
        if os.path.basename(self.path) == "src":  # meant for the wheel, unless tests lie there too
            return usual and (self.path in _allowed or ("test" in words and _has_test_file(self.path)))
        if usual or name == "src" or self.path in _allowed:
            return True
        path = os.path.join(self.path, name)
        # A plug-in of the project's own is named for pytest, and is meant for the wheel.
        return _has_test_file(path) or ("pytest" not in name + "".join(OWN) and _imports_pytest(path + ".py"))


class _Elsewhere(_Finder):
    """Any other folder of the snapshot, such as `tests/`, which pytest puts on `sys.path`."""

    def find_spec(self, fullname: str, target: ModuleType | None = None) -> machinery.ModuleSpec | None:
        spec = super().find_spec(fullname, target)
        # Tests may stand in for one of the wheel's optional dependencies.
        if spec and spec.origin and "." not in fullname and fullname.lower() not in {*REQUIRED, *SHIPPED}:
            _unshipped.add(fullname, spec.origin, helper=False)
        return spec


class _InPackage(_Finder):
    """A package's folder: its tests come from the snapshot, and all else from the wheel."""

    def __init__(self, source: str, installed: str) -> None:
        super().__init__(installed)
        self._source = _Finder(source)

    def find_spec(self, fullname: str, target: ModuleType | None = None) -> machinery.ModuleSpec | None:
        if _holds_tests(self._source.path, fullname.rpartition(".")[2]):
            found = self._source.find_spec(fullname, target)
            if found and not super().find_spec(fullname, target):
                _unshipped.add(fullname, found.origin or self._source.path, helper=False)
            return found
        spec = super().find_spec(fullname, target)
        if spec is None and (found := self._source.find_spec(fullname, target)):
            if found.loader is None:  # a plain folder, which may lead to tests
                return found
            _refused[fullname] = real_files.relative(found.origin or "", TREE)
        return spec

    def invalidate_caches(self) -> None:
        super().invalidate_caches()
        self._source.invalidate_caches()


def _installed_path(source: str) -> str | None:
    """Where the wheel has, or should have, this file or folder of the snapshot. Tests have none."""
    installed = swap(source, INSTALLED.items())
    while installed and source not in INSTALLED:
        if _is_test(source):
            return None
        source = os.path.dirname(source)
    return None if os.path.basename(source) == "tests" else installed


def _finder_for(entry: str) -> _Finder:
    path = real_files.absolute(entry)
    if path in ROOTS:
        return _InRoot(path)
    source = source_of(path) or path
    installed = _installed_path(source)
    if installed and real_files.is_folder(source):
        return _InPackage(source, installed)
    if path.startswith(TREE + os.sep) and path not in _allowed and real_files.is_folder(path):
        return _Elsewhere(path)
    raise ImportError("left to the usual finder")


class _Last:
    """Asked after every other finder, it says why a module that the snapshot has was not found."""

    @staticmethod
    def find_spec(fullname: str, path: Any = None, target: Any = None) -> None:
        if fullname in _refused:
            why = left_out(fullname, _refused[fullname])
            in_src = os.path.basename(os.path.dirname(_refused[fullname])) == "src"
            if "." not in fullname and fullname.lower() not in OWN and not in_src:
                why += "; if only tests use it, put its parent folder on PYTHONPATH in the job's `env`"
            raise ModuleNotFoundError(why, name=fullname)


def _patch_coverage(files: Any) -> None:
    """Has coverage count the wheel's files as their sources, so that `--cov=pkg` and `--cov=src` work."""
    original = files.abs_file

    def abs_file(name: str) -> Any:
        found = original(name)
        source = source_of(found)
        return source if source and real_files.exists(source) else found

    files.abs_file = abs_file


def _is_top_level(name: str, file: str) -> bool:
    """Whether this is the file of a module or package that a project keeps beside its own."""
    ends = (f"{name}.py", os.path.join(name, "__init__.py"))
    return name not in SHIPPED and any(file == os.path.join(root, end) for root in ROOTS for end in ends)


def _patch_pytest(paths: Any) -> None:
    """pytest loads what it collects, and its parents, by their files, and checks that it got those files."""
    import importlib.util

    same, by_file = getattr(paths, "_is_same", os.path.samefile), importlib.util.spec_from_file_location

    def spec_from_file_location(name: str, location: Any = None, **more: Any) -> Any:
        path = location and real_files.absolute(location)
        copy = path and _installed_path(path)
        if copy and not real_files.exists(copy):
            raise ModuleNotFoundError(left_out(name, real_files.relative(path, TREE)), name=name)
        if path and not copy and _is_top_level(name, path):
            _unshipped.add(name, path, helper=False)
        return by_file(name, copy or location, **more)

    paths._is_same = lambda wanted, found: source_of(found) == wanted or same(wanted, found)
    matches = getattr(paths, "spec_matches_module_path", lambda spec, path: False)
    paths.spec_matches_module_path = lambda spec, path: (
        matches(spec, path) or bool(spec and source_of(spec.origin or "") == str(path))
    )
    vars(importlib.util)["spec_from_file_location"] = spec_from_file_location


def install() -> None:
    global _unshipped
    _unshipped = Unshipped(TREE, INSTALLED.values())
    _unshipped.watch_import_module()
    # A folder that the job itself puts on PYTHONPATH may supply what the wheel does not.
    _allowed.update(
        map(real_files.absolute, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    )
    sys.path_hooks.insert(0, _finder_for)
    sys.meta_path.append(_Last)
    after_import("coverage.files", _patch_coverage)
    after_import("_pytest.pathlib", _patch_pytest)
    for entry in list(sys.path_importer_cache):
        if real_files.absolute(entry).startswith(TREE):
            del sys.path_importer_cache[entry]
