"""Lists the packages in each of a project's extras, groups and requirements files."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from noxrig.errors import UsageError
from noxrig.project.declarations import Metadata, Project, normalise

# The modules whose package has quite another name.
_PACKAGES = {
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "bson": "pymongo",
    "dns": "dnspython",
    "pil": "pillow",
    "rest-framework": "djangorestframework",
    "sklearn": "scikit-learn",
}


def name_of(requirement: str) -> str:
    return normalise(re.split(r"[^\w.-]", requirement.strip())[0])


def provides(package: str, module: str) -> bool:
    """A guess from the names alone, such as PyYAML for `yaml`."""
    short = re.sub(r"^(python-|py-?)|-(python|py|binary)$", "", package)
    return normalise(module) in (package, short) or _PACKAGES.get(normalise(module)) == package


def of_extra(metadata: Metadata, extra: str) -> list[str]:
    """With an empty name, the project's own dependencies."""
    found = ((text, re.search(r"""\bextra\s*==\s*["']([^"']*)""", text)) for text in metadata.requires)
    return [text for text, marker in found if (normalise(marker[1]) if marker else "") == extra]


def declared(project: Project, metadata: Metadata) -> Iterator[str]:
    yield from (f"extra:{name}" for name in metadata.extras)
    yield from (f"group:{name}" for name in project.groups)


def packages(project: Project, metadata: Metadata, sources: Iterable[str]) -> set[str]:
    """The names in these sources or lines, and in the extras and files that they include."""
    waiting, found = list(sources), set[str]()
    for item in waiting:  # grows
        kind, _, name = item.partition(":")
        more: list[str] = []
        if kind == "extra":
            more = of_extra(metadata, normalise(name))
        elif kind == "group":
            with suppress(UsageError):  # a fault in a group counts only once a job uses it
                more = project.group(name)
        elif included := re.fullmatch(r"(?:-r\s*)?([^\s<>=@;]+\.(?:txt|in|pip))", item):
            path = posixpath.normpath(included[1])
            lines = (line.partition(" #")[0].strip() for line in project.text(path).splitlines())
            more = [
                posixpath.normpath(posixpath.join(posixpath.dirname(path), line[2:].strip()))
                if line.startswith("-r")
                else line
                for line in lines
            ]
        elif name_of(item) in (metadata.name, "", "-", "-e"):
            extras = re.findall(r"[\w.-]+", "".join(re.findall(r"^[^#;]*?\[(.*?)\]", item)))
            more = [f"extra:{extra}" for extra in extras]
        elif item[0].isalnum():
            found.add(name_of(item))
        waiting += [each for each in dict.fromkeys(more) if each and each not in waiting]
    return found
