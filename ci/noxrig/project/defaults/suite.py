"""Finds a project's test files, and what they import, without running them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from noxrig.project import pytest_settings
from noxrig.project.declarations import Project
from noxrig.system import state, storage

UNITTEST_NAME = re.compile(r"test.*\.py|.*_tests?\.py")
_PYTEST_NAME = re.compile(r"test_.*\.py|.*_test\.py")
_TEST_FOLDER = re.compile(r"(?i)(^|/)(\w+_|unit)?test(s|ing|suite)?(/|$)")
_NOT_ENTERED = re.compile(r"[._].*(?<!_tests)|.*\.egg(-info)?|build|dist|node_modules|venv")
_BESIDE_TESTS = re.compile(r"(?i)(^|/)(docs?|examples?|samples?|bench\w*|fuzz\w*|\w*data|fixtures)/")
# What shows that a test uses one of pytest's plug-ins, with the module of that plug-in.
_PLUG_INS = {
    r"def test\w*\([^)]*\bmocker\b": "pytest_mock",
    r"\bmark\.asyncio\b": "pytest_asyncio",
    r"\bmark\.timeout\b": "pytest_timeout",
}


def is_archive(project: Project) -> bool:
    """Whether the project is an unpacked source archive."""
    return (project.folder / "PKG-INFO").is_file()


def files(project: Project) -> Iterator[str]:
    """The modules that may be tests or their helpers. Folders named for tests come first."""
    for folder, folders, names in os.walk(project.folder):
        entered = [] if "pyvenv.cfg" in names else [f for f in folders if not _NOT_ENTERED.fullmatch(f)]
        folders[:] = sorted(entered, key=lambda name: ("test" not in name, name))
        start = Path(folder).relative_to(project.folder).as_posix()
        is_for_tests = _TEST_FOLDER.search(start)
        for name in sorted(name for name in names if name.endswith(".py")):
            if is_for_tests or UNITTEST_NAME.fullmatch(name) or name == "conftest.py":
                yield f"{start}/{name}".removeprefix("./")


def has_tests(path: Path) -> bool:
    return bool(re.search(rb"\bdef test|\bclass Test|TestCase\b", _read(path)))


def _read(path: Path) -> bytes:
    with suppress(OSError):
        return path.read_bytes() if path.is_file() else b""
    return b""


def pytest_finds_tests(project: Project) -> bool:
    named = (path for path in files(project) if _PYTEST_NAME.fullmatch(path.rpartition("/")[2]))
    if any(has_tests(project.folder / path) for path in named):
        return True
    settings = pytest_settings.read(project)
    is_steered = any(key.startswith("python_") for key in settings)
    return is_steered or bool(re.search("doctest|pyargs", str(settings.get("addopts"))))


def folders_beside_tests(project: Project) -> list[str]:
    """The top folders of benchmarks or examples that pytest would collect beside the real tests."""
    named = (path for path in files(project) if _PYTEST_NAME.fullmatch(path.rpartition("/")[2]))
    tops = {path.partition("/")[0] for path in named}
    beside = sorted(top for top in tops if _BESIDE_TESTS.match(f"{top}/") and "test" not in top)
    return beside if any(map(_TEST_FOLDER.match, tops)) else []


def imports_from_root(project: Project) -> bool:
    """Whether the tests import a folder of tests that pytest alone would not put on the path."""
    tops = {name.partition(".")[0] for name in imports(project)} & {"test", "tests", "testing"}
    return any(
        (top := project.folder / name).is_dir() and not (top / "__init__.py").exists() for name in tops
    )


def imports(project: Project) -> list[str]:
    """The modules that the tests cannot do without. They are read again only once a file has changed."""
    paths = [project.folder / path for path in files(project) if not _BESIDE_TESTS.search(path)]
    stamps = [
        (str(path), (stat := path.stat()).st_size, stat.st_mtime_ns) for path in paths if path.is_file()
    ]
    key, place = storage.digest(stamps), state.metadata(project.root, "imports.json")
    if (record := storage.read_record(place)) and record.get("key") == key:
        return list(record["modules"])
    modules = sorted({name for path in paths for name in _imports_in(_read(path))})
    storage.write_record(place, {"key": key, "modules": modules})
    return modules


def _imports_in(source: bytes) -> Iterator[str]:
    """Passes over what is imported under `try` or `if`, after `importorskip`, or in a test that may skip."""
    import ast
    import warnings

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            waiting = list(ast.parse(source).body)
    except (SyntaxError, ValueError, RecursionError):
        return
    text = source.decode(errors="replace")
    optional = re.findall(r"importorskip\(\s*.(\w+)", text)
    yield from (module for sign, module in _PLUG_INS.items() if re.search(sign, text))
    for node in waiting:  # grows
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names = [f"{node.module}.{alias.name}" for alias in node.names if alias.name.islower()]
            names.append(node.module)
        elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            waiting += [] if "skip" in "".join(map(ast.unparse, node.decorator_list)) else node.body
        yield from (name for name in names if name.partition(".")[0] not in optional)
