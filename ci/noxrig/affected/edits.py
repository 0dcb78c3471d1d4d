"""Compares two versions of a module, to find what part of it an edit is confined to."""

import ast
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from noxrig.affected import Unattributed

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
# These leave a function's body to Python. Any other decorator might compile or read it.
_PLAIN_DECORATOR = re.compile(
    r"(\w+\.)*(property|[sg]etter|deleter|(static|class|abstract)method|overload|override|final|wraps"
    r"|cache|lru_cache|cached_property|(async)?contextmanager|dataclass|fixture)|(pytest\.)?mark\..+"
)
_COMPILING_DECORATOR = re.compile(r"(?i)jit|vectorize|cfunc|kernel|script|compile|tf\.function")
_HARMLESS_CALL = re.compile(
    r"pytest\..+|range|list|tuple|dict|set|frozenset|sorted|object|float|str|re\.compile"
)
_warnings_lock = threading.Lock()


@dataclass(frozen=True)
class Function:
    """A function whose body changed, with its lines in the old version."""

    name: str
    lines: range
    decorated: bool  # in a way that may use its body without calling it


@dataclass(frozen=True)
class Edit:
    functions: Sequence[Function] = ()
    # In a test module: the names of tests that were added, removed, or given other marks or parameters,
    tests: frozenset[str] = frozenset()
    # or whether its definitions changed in some other way.
    whole_module: bool = False


def compare(path: str, old: bytes, new: bytes, holds_tests: bool) -> Edit:
    """Raises `Unattributed` where the edit changes what importing the module does."""
    after, new_warnings = _parse(path, new)
    before, old_warnings = _parse(path, old, check=bool(new_warnings))
    if new_warnings > old_warnings:
        raise Unattributed(f"compiling {path} gives a new warning")
    changed: list[Any] = []
    if _same(before, after, changed):
        return Edit([_function(path, node) for node in changed])
    if holds_tests:
        only_defines = _only_defines(before.body) and _only_defines(after.body)
        old_tests, new_tests = _take_tests(before), _take_tests(after)
        if _same(before, after, changed := []):
            names = set()
            for name in {*old_tests, *new_tests}:
                if not _same(old_tests.get(name), new_tests.get(name), changed):
                    names.add(name[-1])
                    changed += old_tests.get(name, [])
            return Edit([_function(path, node) for node in changed], frozenset(names))
        if only_defines:
            return Edit(whole_module=True)
    raise Unattributed(f"{path} changed outside the bodies of its functions")


def only_defines(path: str, source: bytes) -> bool:
    """Whether importing this test module does no more than import others and bind its own names."""
    return _only_defines(_parse(path, source)[0].body)


def _parse(path: str, source: bytes, check: bool = True) -> tuple[ast.Module, int]:
    """The tree, and how many warnings compiling it gives."""
    with _warnings_lock, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            tree = ast.parse(source)
            if check:
                compile(tree, path, "exec", dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError):
            raise Unattributed(f"noxrig's own Python cannot parse {path}") from None
    return tree, len(caught)


def _same(old: Any, new: Any, changed: list[Any]) -> bool:
    """Whether two trees differ only inside functions. Those are added to `changed`."""
    if type(old) is not type(new):
        return False
    if isinstance(old, list):
        return len(old) == len(new) and all(_same(a, b, changed) for a, b in zip(old, new, strict=True))
    if not isinstance(old, ast.AST):
        return bool(old == new)
    is_function = isinstance(old, _FUNCTIONS)
    for name in old._fields:
        if not (is_function and name == "body") and not _same(
            getattr(old, name), getattr(new, name), changed
        ):
            return False
    if isinstance(old, _FUNCTIONS) and not _same(old.body, new.body, changed):
        changed.append(old)
        # Both can be seen without running the body.
        return (ast.get_docstring(old, False), _yields(old)) == (ast.get_docstring(new, False), _yields(new))
    return True


def _yields(node: ast.AST) -> bool:
    own = (child for child in ast.iter_child_nodes(node) if not isinstance(child, (*_FUNCTIONS, ast.Lambda)))
    return any(isinstance(child, (ast.Yield, ast.YieldFrom)) or _yields(child) for child in own)


def _decorators(node: Any) -> list[str]:
    return [ast.unparse(getattr(each, "func", each)) for each in node.decorator_list]


def _function(path: str, node: Any) -> Function:
    decorators = [] if _is_test(node) else _decorators(node)
    if any(map(_COMPILING_DECORATOR.search, decorators)):
        raise Unattributed(f"a decorator may compile `{node.name}` in {path}")
    first = min(each.lineno for each in (node, *node.decorator_list))
    return Function(
        node.name, range(first, node.end_lineno + 1), not all(map(_PLAIN_DECORATOR.fullmatch, decorators))
    )


def _is_test(node: ast.AST) -> bool:
    return (
        isinstance(node, _FUNCTIONS)
        and node.name.startswith("test")
        and not any("fixture" in text for text in _decorators(node))
    )


def _take_tests(scope: Any, path: tuple[str, ...] = ()) -> dict[tuple[str, ...], list[Any]]:
    """Removes the test functions from a module and its classes, and returns them by their full names."""
    found: dict[tuple[str, ...], list[Any]] = {}
    for node in scope.body:
        if _is_test(node):
            found.setdefault((*path, node.name), []).append(node)
        elif isinstance(node, ast.ClassDef):
            for name, nodes in _take_tests(node, (*path, node.name)).items():
                found.setdefault(name, []).extend(nodes)
    scope.body = [node for node in scope.body if not _is_test(node)]
    return found


def _only_defines(body: Sequence[ast.stmt]) -> bool:
    return all(all(_harmless_parts(node)) for node in body)


def _harmless_parts(node: Any) -> Iterator[bool]:
    if _is_test(node):
        return
    if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
        yield all(map(_PLAIN_DECORATOR.fullmatch, _decorators(node)))
        yield not re.search("session|package", " ".join(map(ast.unparse, node.decorator_list)))
        yield not isinstance(node, ast.ClassDef) or _only_defines(node.body)
    elif isinstance(node, (ast.Assign, ast.AnnAssign, ast.Expr)):
        for part in ast.walk(node):
            yield not isinstance(part, ast.Call) or bool(_HARMLESS_CALL.fullmatch(ast.unparse(part.func)))
            if isinstance(getattr(part, "ctx", None), ast.Store):
                yield not isinstance(part, (ast.Attribute, ast.Subscript))
                yield getattr(part, "id", "") != "pytest_plugins"
    else:
        yield isinstance(node, (ast.Import, ast.ImportFrom, ast.Pass))
