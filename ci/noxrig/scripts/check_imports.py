"""Imports a wheel's top-level modules, loads its commands, and reads what its other modules import."""

from __future__ import annotations

import ast
import json
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module, metadata, util
from pathlib import Path


def describe(what: str, error: BaseException) -> dict[str, object]:
    site = Path(sysconfig.get_path("purelib"))
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    places += [(error.filename or "", error.lineno)] if isinstance(error, SyntaxError) else []
    inside = [(Path(f).relative_to(site).as_posix(), line) for f, line in places if site in Path(f).parents]
    own = [place for place in inside if place[0].partition("/")[0] == inside[0][0].partition("/")[0]]
    file, line = own[-1] if own else ("", 1)
    return {
        "what": what,
        "error": f"{type(error).__name__}: {error}"[:2000],
        "missing": error.name if isinstance(error, ModuleNotFoundError) else None,
        "file": file,
        "line": line or 1,
    }


def imported(name: str, member: str) -> Iterator[tuple[str, int, str, bool]]:
    """Each name that is always imported: where, and whether its top-level package is there."""
    file = Path(sysconfig.get_path("purelib"), member)
    package = name if file.stem == "__init__" else name.rpartition(".")[0]
    for node in ast.parse(file.read_bytes(), str(file)).body:
        names = [alias.name for alias in node.names] if isinstance(node, (ast.Import, ast.ImportFrom)) else []
        if isinstance(node, ast.ImportFrom):
            start = util.resolve_name("." * node.level + (node.module or ""), package)
            names = [start, *(f"{start}.{each}" for each in names)]
        for each in names:
            top = each.partition(".")[0]
            known = top in sys.modules or top in getattr(sys, "stdlib_module_names", ())
            yield member, node.lineno, each, known or util.find_spec(top) is not None


def main(folder: Path) -> None:
    request = json.loads((folder / "request.json").read_bytes())
    steps: list[tuple[str, Callable[[], object]]] = []
    steps += [(f"`import {name}`", partial(import_module, name)) for name in request["modules"]]
    for entry in metadata.distribution(request["project"].replace("-", "_")).entry_points:
        if entry.group in ("console_scripts", "gui_scripts") and "[" not in entry.value:
            steps.append((f"the command `{entry.name}`", partial(entry.load)))
    imports: list[object] = []
    for name, member in request["inner"].items():
        steps.append((f"`import {name}`", partial(imports.extend, imported(name, member))))
    faults: dict[str, object] = {}
    for what, step in steps:
        (folder / "at").write_text(what)
        try:
            step()
        except BaseException as error:
            faults.setdefault(repr(error), describe(what, error))
    (folder / "answer.json").write_text(json.dumps({"faults": list(faults.values()), "imports": imports}))


if __name__ == "__main__":
    main(Path(sys.argv.pop()))
