"""Finds the functions of a module that may store a value where later calls find it, as a cache does.

It needs Python 3.12, as does the tracer that asks.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import Any

_CACHING = re.compile(r"(?i)cache|memo(?!ry)|once|lazy|singleton|reify")
_MUTATORS = frozenset(
    "add append appendleft extend insert put register set setdefault store update __setitem__".split()
)
_CONTAINERS = (ast.Dict, ast.List, ast.Set, ast.Call)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
# Stands for a store that outlives the call whatever the arguments are.
ALWAYS = ""


def find(source: bytes, holds_tests: bool) -> dict[str, Any]:
    """Maps a function's first line to where it stores: `[global names, parameters, enclosing lines]`.

    A store into a parameter lasts if the argument does. One into a variable of an enclosing function
    lasts if that function ran at import, as a decorator does. Tests are taken not to rely on each other.
    """
    tree = ast.parse(source)
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef)]
    class_attributes = {
        target.id
        for node in (statement for each in classes for statement in each.body)
        if isinstance(node, (ast.Assign, ast.AnnAssign)) and isinstance(node.value, _CONTAINERS)
        for target in _targets(node)
        if isinstance(target, ast.Name)
    }
    found: dict[str, Any] = {}

    def visit(nodes: list[Any], enclosing: list[int], outer_names: frozenset[str]) -> None:
        for node in nodes:
            if isinstance(node, ast.ClassDef):
                visit(list(_own_nodes(node)), enclosing, outer_names)
            elif isinstance(node, _FUNCTIONS) and not (holds_tests and node.name.startswith("test")):
                own, line = list(_own_nodes(node)), min(n.lineno for n in (node, *node.decorator_list))
                local = _local_names(node, own)
                lasting, parameters, free = _stores(node, own, local, outer_names, class_attributes)
                if lasting or parameters or free:
                    found[str(line)] = [sorted(lasting), sorted(parameters), enclosing if free else []]
                visit(own, [*enclosing, line], outer_names | local)

    visit(list(_own_nodes(tree)), [], frozenset())
    return found


def _own_nodes(scope: Any) -> Iterator[ast.AST]:
    """All nodes of a body, without entering the functions and classes that it defines."""
    waiting = list(scope.body)
    while waiting:
        node = waiting.pop()
        yield node
        if not isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
            waiting.extend(ast.iter_child_nodes(node))


def _targets(node: Any) -> list[Any]:
    return list(node.targets) if isinstance(node, ast.Assign) else [node.target]


def _parameters(function: Any) -> list[str]:
    spec = function.args
    return [each.arg for each in (*spec.posonlyargs, *spec.args, *spec.kwonlyargs)]


def _local_names(function: Any, own: list[Any]) -> frozenset[str]:
    bound = {node.id for node in own if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    bound.update(node.name for node in own if isinstance(node, (*_FUNCTIONS, ast.ClassDef)))
    bound.update(node.name for node in own if isinstance(node, ast.ExceptHandler) and node.name)
    bound.update(node.arg for node in own if isinstance(node, ast.arg))  # of a lambda
    bound.update(each.arg for each in (function.args.vararg, function.args.kwarg) if each)
    declared = (name for node in own if isinstance(node, (ast.Global, ast.Nonlocal)) for name in node.names)
    return frozenset(bound.union(_parameters(function)).difference(declared))


def _stores(
    function: Any, own: list[Any], local: frozenset[str], outer: frozenset[str], class_attributes: set[str]
) -> tuple[set[str], set[str], bool]:
    """The global names and the parameters that it stores into, and whether into an enclosing variable."""
    parameters, spec = _parameters(function), function.args
    positional = [*spec.posonlyargs, *spec.args]
    defaults = [*zip(positional[::-1], spec.defaults[::-1]), *zip(spec.kwonlyargs, spec.kw_defaults)]  # noqa: B905
    with_default = {each.arg for each, default in defaults if isinstance(default, _CONTAINERS)}
    roots = {root for node in own for root in _written(node, local, class_attributes)}
    # As in `entries = self._cache`, followed by `entries[key] = value`.
    for node in (each for each in own if isinstance(each, (ast.Assign, ast.AnnAssign, ast.NamedExpr))):
        if any(isinstance(target, ast.Name) and target.id in roots & local for target in _targets(node)):
            roots.update(_root(node.value, class_attributes))
    decorators = " ".join(ast.unparse(getattr(each, "func", each)) for each in function.decorator_list)
    if _CACHING.search(decorators):
        on_instance = parameters[:1] == ["self"] and re.search("(?i)prop|attr|reify", decorators)
        roots.add("self" if on_instance else ALWAYS)
    if function.name in ("__init__", "__post_init__"):
        roots.difference_update(parameters[:1])
    lasting = (roots - local - outer - {"os", "sys"}) | (roots & with_default)
    return lasting, roots.intersection(parameters), bool((roots & outer) - local)


def _written(node: Any, local: frozenset[str], class_attributes: set[str]) -> list[str]:
    """The name through which this node stores a value, if it does."""
    if isinstance(getattr(node, "ctx", None), ast.Store):
        if isinstance(node, ast.Name):
            return [] if node.id in local else [node.id]
        if isinstance(node, (ast.Attribute, ast.Subscript)):
            return _root(node.value, class_attributes)
    elif isinstance(node, ast.Call):
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
        if name in ("setattr", "__setattr__") and node.args:
            return _root(node.args[0], class_attributes)
        if name in _MUTATORS and isinstance(node.func, ast.Attribute):
            return _root(node.func.value, class_attributes)
    return []


def _root(node: Any, class_attributes: set[str]) -> list[str]:
    """The name at the start of an expression such as `self.items[key]`."""
    while not isinstance(node, ast.Name):
        called = node.func if isinstance(node, ast.Call) else None
        if getattr(called, "id", None) in ("type", "globals"):
            return [ALWAYS]
        if isinstance(node, ast.Attribute) and (node.attr == "__class__" or node.attr in class_attributes):
            return [ALWAYS]
        if getattr(called, "id", None) in ("vars", "getattr") and node.args:
            node = node.args[0]
        elif isinstance(called, ast.Attribute) and called.attr in ("get", "setdefault"):
            node = called.value
        elif isinstance(node, (ast.Attribute, ast.Subscript)):
            node = node.value
        else:
            return []
    return [node.id]
