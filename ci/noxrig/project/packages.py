"""Finds a project's importable packages from the paths of its files alone, at any commit."""

import posixpath
import re
from collections.abc import Sequence

from noxrig.config import PROJECT_FILES
from noxrig.project.declarations import Project, normalise

_NOT_SHIPPED = re.compile(
    r"\..*|tests?|testing|test_.*|.*_tests?|docs?|examples?|samples?|demos?|benchmarks?|scripts|tools|build"
    r"|third_party|vendor",
    re.IGNORECASE,
)
_TOOLS = ("setup", "conftest", "noxfile", "tasks", "manage", "versioneer", "hatch_build")


def find(project: Project, name: str, paths: Sequence[str]) -> dict[str, str]:
    """Each top package's dotted name, with the folder from which it is imported."""
    start = project.file("x")[:-1]
    own = [path.removeprefix(start) for path in paths if path.startswith(start)]
    nested = tuple(
        f"{folder}/" for folder, file in map(posixpath.split, own) if folder and file in PROJECT_FILES[:2]
    )
    packages = {posixpath.dirname(path) for path in own if re.search(r"/__init__\.pyi?$", path)}
    nested = tuple(folder for folder in nested if folder[:-1] not in packages)
    sources = [path.removesuffix(".py") for path in own if path.endswith(".py")]
    # In src/, or named for the project, a module or a folder of them is meant to be imported.
    shown = {p for p in sources if re.fullmatch(r"src/\w+", p) or normalise(p) == name}
    shown |= {
        f for f in map(posixpath.dirname, sources) if re.fullmatch(r"src/\w+", f) or normalise(f) == name
    }
    loose = {path for path in sources if "/" not in path and path not in _TOOLS}
    found = _tops(project, name, packages | shown, nested)
    return found or _tops(project, name, loose, nested)


def _tops(project: Project, name: str, packages: set[str], nested: tuple[str, ...]) -> dict[str, str]:
    found: dict[str, str] = {}
    for path in sorted(packages):
        parts = path.split("/")
        inner = any("/".join(parts[:count]) in packages - {"src"} for count in range(1, len(parts)))
        aside = any(_NOT_SHIPPED.fullmatch(part) and normalise(part) != name for part in parts)
        if not (inner or aside or path == "src" or f"{path}/".startswith(nested)):
            # Folders between src/ and a package are a namespace.
            cut = 1 if parts[0] == "src" else len(parts) - 1
            found.setdefault(".".join(parts[cut:]), project.file("/".join(parts[:cut]) or "."))
    return {dotted: folder for dotted, folder in found.items() if _is_public(dotted)}


def _is_public(dotted: str) -> bool:
    return all(part.isidentifier() and not part.startswith("_") for part in dotted.split("."))
