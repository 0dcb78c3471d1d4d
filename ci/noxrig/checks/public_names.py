"""Reads the public API of packages from their source, without importing them."""

import ast
import logging
import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path, PurePosixPath
from typing import Any

import griffe

SOURCES = (".py", ".pyi")
_TESTS = re.compile(r".*/(tests/.*|conftest\.py|tests\.py)|.*/test/test_.*")
_SCRIPT = re.compile(r"__name__ == '__main__'|'__main__' == __name__")
_TYPE_VARIABLE = re.compile(r"(\w+\.)?(TypeVar|TypeVarTuple|ParamSpec)\(")


@dataclass(frozen=True)
class Unparsed:
    path: str
    line: int
    cause: str


@dataclass(frozen=True)
class PublicApi:
    # griffe's module for each package, by its dotted name.
    packages: Mapping[str, Any]
    # By the module's dotted name. Each is empty in `packages`.
    unparsed: Mapping[str, Unparsed]


def module_of(path: str, found: Mapping[str, str]) -> str | None:
    """The dotted name of a source file of these packages, unless it is one of their tests."""
    for name, folder in found.items() if path.endswith(SOURCES) else ():
        if PurePosixPath(path).is_relative_to(folder):
            inner = PurePosixPath(path).relative_to(folder)
            dotted = ".".join(inner.with_suffix("").parts).removesuffix(".__init__")
            if f"{dotted}.".startswith(f"{name}.") and not _TESTS.fullmatch(str(inner)):
                return dotted
    return None


def read(files: Mapping[str, bytes], found: Mapping[str, str], top: Path) -> PublicApi:
    """Loads the packages with griffe, from a UTF-8 copy in `top`, and notes modules that do not parse."""
    unparsed = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the project's own invalid escapes
        for path, data in files.items():
            try:
                ast.parse(text := decode_source(data))
            except (SyntaxError, ValueError, RecursionError) as error:
                line, cause = getattr(error, "lineno", None) or 1, getattr(error, "msg", str(error))
                unparsed[str(module_of(path, found))], text = Unparsed(path, line, cause), ""
            (top / path).parent.mkdir(parents=True, exist_ok=True)
            (top / path).write_text(text, "utf-8")
        for folder in {folder for path in files for folder in PurePosixPath(path).parents}:
            # Python imports from a folder with no `__init__.py` too.
            if module_of(f"{folder}/__init__.py", found) and not any((top / folder).glob("__init__.py*")):
                (top / folder / "__init__.py").touch()
        return PublicApi(_load(top, found), unparsed)


def _load(top: Path, found: Mapping[str, str]) -> dict[str, Any]:
    logging.getLogger("griffe").setLevel(logging.CRITICAL)
    loader = griffe.GriffeLoader(
        search_paths=[top / path for path in found.values()],
        allow_inspection=False,
        extensions=griffe.load_extensions(_HideTemporaryNames()),
    )
    packages = {}
    for name in found:
        try:
            packages[name] = loader.load(name, try_relative_path=False)
        except (griffe.LoadingError, ImportError, KeyError):
            continue
    loader.resolve_aliases(implicit=True, external=False)
    for module in (module for package in packages.values() for module in modules(package)):
        _mark_reexports(module)
        for alias in filter(_is_cyclic, module.members.values()):
            alias.target_path = "unknown"  # griffe's comparison passes over this, but raises for a cycle
    return packages


def _is_cyclic(member: Any) -> bool:
    try:
        return member.is_alias and member.final_target is None
    except griffe.GriffeError as error:
        return isinstance(error, griffe.CyclicAliasError)


def modules(package: Any) -> Iterator[Any]:
    yield package
    for member in package.members.values():
        if not member.is_alias and member.is_module:
            yield from modules(member)


def _mark_reexports(module: Any) -> None:
    """Marks as public what an `__init__.py` with no `__all__` imports from its own package."""
    for name, member in module.members.items() if module.is_init_module and module.exports is None else ():
        if member.is_alias and member.public is None and not name.startswith("_"):
            member.public = member.target_path.startswith(f"{module.path}.")


class _HideTemporaryNames(griffe.Extension):
    """Marks as private the names that are deleted, for type checking only, or set by a script."""

    def on_module_members(self, *, node: Any, mod: Any, **_: Any) -> None:
        scripts = [s for s in node.body if isinstance(s, ast.If) and _SCRIPT.fullmatch(ast.unparse(s.test))]
        deletions = (s for s in node.body if isinstance(s, ast.Delete))
        deleted = {ast.unparse(target): s.lineno for s in deletions for target in s.targets}
        for name, member in mod.members.items():
            line = (member.alias_lineno if member.is_alias else member.lineno) or 0
            in_script = any(s.lineno <= line <= (s.body[-1].end_lineno or 0) for s in scripts)
            value = str(member.value) if not member.is_alias and member.is_attribute else ""
            for_types = not member.runtime or _TYPE_VARIABLE.match(value)
            if name not in (mod.exports or ()) and (in_script or for_types or line < deleted.get(name, 0)):
                member.public = False
