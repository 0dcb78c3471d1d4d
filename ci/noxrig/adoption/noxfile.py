"""Drafts a new noxfile, or adds the `noxrig.register()` call to an existing one."""

import ast
import codecs
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from noxrig import config
from noxrig.adoption.draft import Draft
from noxrig.config import Cell
from noxrig.project import pytest_settings
from noxrig.project.declarations import Project

PATH = "noxfile.py"
_NEW = '''\
"""Each cell of ci/rig.yaml is a nox session. `nox --list` prints them."""

import nox

try:
    import noxrig
except ModuleNotFoundError:

    @nox.session(venv_backend="none")
    def test(session):
        """Run the tests, which needs noxrig."""
        session.error("install noxrig beside nox, or run `noxrig test`")

else:
    noxrig.register()
'''
_CALL = """\
# Where noxrig is installed, each cell of ci/rig.yaml is a session too.
try:
    import noxrig
except ModuleNotFoundError:
    pass
else:
    noxrig.register()
"""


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


def clashes(path: Path, cells: Sequence[Cell]) -> list[str]:
    """Describes each of the noxfile's own sessions that has the name of a cell."""
    try:
        tree = ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError):
        return []
    found = []
    for name, has_pythons in _sessions(tree):
        # nox calls such a session `NAME-3.12`, and so on.
        if same := [cell for cell in cells if name in (cell.id, has_pythons and cell.job.name)]:
            found.append(
                f"warning: {path.name} has a session `{name}`, and nox cannot tell it from the cell "
                f"{same[0].id}. Rename it, or the job `{same[0].job.declared_name}` in {config.PATH}."
            )
    return found


def _sessions(tree: ast.Module) -> Iterator[tuple[str, bool]]:
    """Yields each session's name, and whether it is given Pythons."""
    for function in (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)):
        for decorator in function.decorator_list:
            call = decorator if isinstance(decorator, ast.Call) else ast.Call(decorator, [], [])
            if ast.unparse(call.func).rpartition(".")[2] == "session":
                options = {each.arg: each.value for each in call.keywords}
                name = getattr(options.get("name"), "value", function.name)
                python = options.get("python") or options.get("py")
                yield str(name), python is not None and ast.unparse(python) not in ("False", "None")


def _registers(tree: ast.Module) -> bool:
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    calls = {
        ast.unparse(node.func).rpartition(".")[2] for node in ast.walk(tree) if isinstance(node, ast.Call)
    }
    return "register" in calls and any(re.search(r"\bnoxrig\b", ast.unparse(node)) for node in imports)


def _extended(data: bytes, tree: ast.Module) -> bytes:
    """Returns the noxfile with the call added, and no existing byte changed."""
    newline = b"\r\n" if b"\r\n" in data else b"\n"
    if data.removeprefix(codecs.BOM_UTF8) and not data.endswith((b"\n", b"\r")):
        data += newline
    gap = (
        2 if tree.body and isinstance(tree.body[-1], ast.FunctionDef | ast.ClassDef) else int(bool(tree.body))
    )
    return data + ("\n" * gap + _CALL).encode().replace(b"\n", newline)


def _pytest_imports_everything(draft: Draft) -> bool:
    settings = pytest_settings.read(Project(draft.root, "."))
    file = draft.root / config.PATH
    jobs = file.read_bytes() if file.is_file() else draft.files.get(config.PATH, b"")
    asked = "--doctest-modules" in str(settings.get("addopts")) or b"--doctest-modules" in jobs
    places = re.findall(r"[\w./*-]+", str(settings.get("testpaths", "")))
    return asked and (not places or bool({".", "./"} & set(places)))
