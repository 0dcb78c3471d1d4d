"""Drafts a new noxfile, or adds the `noxrig.register()` call to an existing one."""

import ast
import codecs
import re

from noxrig import config
from noxrig.adoption.draft import Draft
from noxrig.project import pytest_settings
from noxrig.project.declarations import Project

PATH = "noxfile.py"
_NEW = '''\
"""Each cell of ci/rig.yaml is a nox session. `nox --list` prints them."""

import noxrig

noxrig.register()
'''
_CALL = "# Each cell of ci/rig.yaml is a session too.\nnoxrig.register()\n"


def draft_noxfile(draft: Draft) -> None:
    if not draft.exists(PATH):
        if _pytest_imports_everything(draft):
            draft.notes.append(f"No {PATH} was written: pytest's --doctest-modules would import it.")
        else:
            draft.add(PATH, _NEW)
        return
    data = (draft.root / PATH).read_bytes()
    try:
        tree = ast.parse(data)
    except (SyntaxError, ValueError, RecursionError):
        draft.notes.append(f"{PATH} is not valid Python. Add `import noxrig` and `noxrig.register()` to it.")
        return
    if not _registers(tree):
        draft.files[PATH] = _extended(data, tree)
        draft.notes.append(f"{PATH} now imports noxrig, so start nox from where noxrig is installed.")


def _registers(tree: ast.Module) -> bool:
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    calls = {
        ast.unparse(node.func).rpartition(".")[2] for node in ast.walk(tree) if isinstance(node, ast.Call)
    }
    return "register" in calls and any(re.search(r"\bnoxrig\b", ast.unparse(node)) for node in imports)


def _extended(data: bytes, tree: ast.Module) -> bytes:
    """Returns the noxfile with the import and the call added, and no existing byte changed."""
    newline = b"\r\n" if b"\r\n" in data else b"\n"
    if data.removeprefix(codecs.BOM_UTF8) and not data.endswith((b"\n", b"\r")):
        data += newline
    lines = data.splitlines(keepends=True)
    imports = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    after = next(
        (node for node in imports if ast.unparse(node) == "import nox"), imports[-1] if imports else None
    )
    ending = _CALL if after else f"import noxrig\n\n{_CALL}"
    if after:
        lines.insert(after.end_lineno or after.lineno, b"import noxrig" + newline)
    gap = (
        2 if tree.body and isinstance(tree.body[-1], ast.FunctionDef | ast.ClassDef) else int(bool(tree.body))
    )
    return b"".join(lines) + ("\n" * gap + ending).encode().replace(b"\n", newline)


def _pytest_imports_everything(draft: Draft) -> bool:
    settings = pytest_settings.read(Project(draft.root, "."))
    file = draft.root / config.PATH
    jobs = file.read_bytes() if file.is_file() else draft.files.get(config.PATH, b"")
    asked = "--doctest-modules" in str(settings.get("addopts")) or b"--doctest-modules" in jobs
    places = re.findall(r"[\w./*-]+", str(settings.get("testpaths", "")))
    return asked and (not places or bool({".", "./"} & set(places)))
