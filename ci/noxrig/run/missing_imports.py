"""Tells the user which of the project's extras or groups has a module that the tests could not import."""

import re
from collections.abc import Iterator, Sequence

from noxrig import config
from noxrig.config import Cell
from noxrig.errors import RigError
from noxrig.project.declarations import normalise
from noxrig.project.projects import Projects
from noxrig.results import Failure


def hint(projects: Projects, cell: Cell, failures: Sequence[Failure]) -> str | None:
    messages = "\n".join(failure.message for failure in failures)
    missing = list(dict.fromkeys(re.findall(r"No module named '(\w+)", messages)))
    if not missing:
        return None
    choice = projects.requirements(cell.job)
    try:
        offered = {
            source: names for source, names in _declared(projects, cell) if source not in choice.sources
        }
    except RigError:  # a fault in a group that the job does not use
        return None
    found: dict[str, str] = {}
    for module in missing:
        having = [
            source for source, names in offered.items() if any(_provides(name, module) for name in names)
        ]
        if having:  # one that is already chosen, or else the smallest
            found[module] = min(having, key=lambda each: (each not in found.values(), len(offered[each])))
    if not found:
        return None
    places = ", ".join(f"{module} is in {source}" for module, source in found.items())
    line = f"`requirements: [{', '.join(dict.fromkeys([*choice.sources, *found.values()]))}]`"
    has_pytest = any("pytest" in offered[source] for source in found.values())
    line += " and `with: pytest`" if choice.guessed and not (choice.sources or has_pytest) else ""
    return f"{places}. Add {line} to {config.PATH}"


def _declared(projects: Projects, cell: Cell) -> Iterator[tuple[str, list[str]]]:
    """Yields each extra and group, with the names of its packages."""
    for project in projects.of(cell.job):
        metadata = projects.metadata(project, cell.python)
        for extra in metadata.extras:
            marker = re.compile(rf"""\bextra\s*==\s*["']{re.escape(extra)}["']""")
            yield f"extra:{extra}", _names([text for text in metadata.requires if marker.search(text)])
        yield from ((f"group:{name}", _names(project.group(name))) for name in project.groups)


def _names(requirements: Sequence[str]) -> list[str]:
    return [normalise(re.split(r"[^\w.-]", text.strip())[0]) for text in requirements]


def _provides(package: str, module: str) -> bool:
    """A guess from the names alone, such as PyYAML for `yaml`."""
    return normalise(module) in (package, re.sub(r"^(python-|py-?)|-(python|py|binary)$", "", package))
