"""Tells the user which of the project's extras or groups has a module that the tests could not import."""

import json
import re
from collections.abc import Iterator, Sequence

from noxrig import config
from noxrig.config import Cell
from noxrig.errors import RigError
from noxrig.project.defaults import offers
from noxrig.project.projects import Projects
from noxrig.results import Failure


def hint(projects: Projects, cell: Cell, failures: Sequence[Failure]) -> str | None:
    messages = "\n".join(failure.message for failure in failures)
    missing = list(dict.fromkeys(re.findall(r"No module named '(\w+)", messages)))
    if not missing:
        return None
    choice = projects.requirements(cell.job, cell.python)
    try:
        offered = {
            source: names for source, names in _declared(projects, cell) if source not in choice.sources
        }
    except RigError:  # a fault in a group that the job does not use
        return None
    found: dict[str, str] = {}
    for module in missing:
        having = [
            source
            for source, names in offered.items()
            if any(offers.provides(name, module) for name in names)
        ]
        if having:  # one that is already chosen, or else the smallest
            found[module] = min(having, key=lambda each: (each not in found.values(), len(offered[each])))
    if not found:
        return None
    places = ", ".join(f"{module} is in {source}" for module, source in found.items())
    line = f"`requirements: [{', '.join(dict.fromkeys([*choice.sources, *found.values()]))}]`"
    has_pytest = any("pytest" in offered[source] for source in found.values())
    if choice.lines:  # `requirements` replaces all that noxrig chose
        line += f" and `with: {json.dumps(list(dict.fromkeys(['pytest', *choice.lines])))}`"
    elif choice.guessed and not (choice.sources or has_pytest):
        line += " and `with: pytest`"
    return f"{places}. Add {line} to {config.PATH}"


def _declared(projects: Projects, cell: Cell) -> Iterator[tuple[str, set[str]]]:
    """Yields each extra and group, with the names of its packages."""
    for project in projects.of(cell.job):
        metadata = projects.metadata(project, cell.python)
        for source in offers.declared(project, metadata):
            yield source, offers.packages(project, metadata, [source])
