"""Collects what one lock must satisfy on one Python: the job's requirements and its projects'."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from noxrig.config import Resolution
from noxrig.errors import UsageError, did_you_mean
from noxrig.locks import markers, requirements_file
from noxrig.locks.requirements_file import Dependency, RequirementsFiles
from noxrig.machine.indexes import Indexes
from noxrig.machine.python_versions import Python
from noxrig.project.declarations import Metadata, Project, normalise
from noxrig.project.default_requirements import RequirementSources

# Who asks for a build requirement that only shows when the backend runs.
BACKEND = "the build backend"


@dataclass(frozen=True)
class LockSpec:
    python: Python
    requirements: tuple[Dependency, ...]
    constraints: tuple[Dependency, ...] = ()
    # The job's own projects, which are built and never fetched.
    local: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    lowest: bool = False
    indexes: Indexes = field(default_factory=Indexes)
    # Names that are asked for on other Pythons only.
    elsewhere: frozenset[str] = frozenset()

    @property
    def terms(self) -> tuple[str, ...]:
        """The extras, bounds and options that affect a lock but do not show in its pins."""
        found = {f"{item.name}[{extra}]" for item in self.requirements for extra in item.extras}
        found.update(self.options)
        if self.lowest:
            found.add("lowest")
            found.update(item.name + bound for item in self.requirements for bound in lower_bounds(item))
        return tuple(sorted(found))


def lower_bounds(item: Dependency) -> list[str]:
    return [part for part in item.specifier.split(",") if part.startswith((">", "~=", "=="))]


def for_tests(
    root: Path,
    choice: RequirementSources,
    projects: Mapping[Project, Metadata],
    python: Python,
    resolution: Resolution,
) -> LockSpec:
    read = RequirementsFiles(
        root, own=[project.folder.resolve() for project in projects] if choice.guessed else ()
    )
    for name in choice.files:
        read.read(root / name)
    asked = list(read.requirements)
    if choice.guessed:
        asked.append(requirements_file.wanted("pytest", "the default command", "the default command"))
    extras = {normalise(extra) for extra in read.own_extras}
    for source in choice.sources:
        kind, _, name = source.lower().partition(":")
        if kind == "group":
            asked += _group(normalise(name.strip()), list(projects) or [Project(root, ".")])
        elif kind == "extra":
            extras.add(_extra(normalise(name.strip()), projects.values()))
    local = {metadata.name: metadata for metadata in projects.values()}
    requirements = _third_party(asked, local, extras, python)
    return LockSpec(
        python,
        tuple(requirements),
        tuple(applying(read.constraints, python)),
        tuple(sorted(filter(None, local))),
        tuple(read.options),
        resolution is Resolution.LOWEST,
        read.indexes,
        frozenset(item.name for item in asked) - {item.name for item in requirements},
    )


def for_build(projects: Sequence[Project], python: Python, indexes: Indexes) -> LockSpec:
    asked = [
        requirements_file.wanted(
            text, f"{project.file('pyproject.toml')} (build-system)", project.file("pyproject.toml")
        )
        for project in projects
        for text in project.build_requires
    ]
    return LockSpec(python, tuple(applying(asked, python)), indexes=indexes)


def applying(
    items: Iterable[Dependency], python: Python, extras: frozenset[str] = frozenset()
) -> list[Dependency]:
    found = []
    for item in items:
        if (marker := markers.simplify(item.marker, python, extras)) is not None:
            found.append(replace(item, marker=marker))
    return found


def _group(name: str, projects: Sequence[Project]) -> list[Dependency]:
    having = [project for project in projects if name in project.groups] or projects[:1]
    return [
        requirements_file.wanted(
            text, f"{project.file('pyproject.toml')} (group {name})", f"the dependency group `{name}`"
        )
        for project in having
        for text in project.group(name)
    ]


def _extra(name: str, projects: Iterable[Metadata]) -> str:
    known = [extra for metadata in projects for extra in metadata.extras]
    if name not in known:
        raise UsageError(
            f"the job's projects have no extra `{name}`", did_you_mean(name, known) if known else None
        )
    return name


def _third_party(
    asked: list[Dependency], local: Mapping[str, Metadata], extras: set[str], python: Python
) -> list[Dependency]:
    """Replaces each of the job's own projects, wherever it is named, by what it requires."""
    found: list[Dependency] = []
    waiting = applying(asked, python) + [
        Dependency(name, frozenset(extras), "", None, "", "", "") for name in local
    ]
    expanded = set()
    while waiting:
        item = waiting.pop(0)
        if item.name not in local:
            requirements_file.check_hashable(item)
            found.append(item)
        elif (key := (item.name, item.extras, item.marker)) not in expanded:
            expanded.add(key)
            via, where = f"{item.name} (project)", f"the project {item.name}"
            requires = [requirements_file.wanted(text, via, where) for text in local[item.name].requires]
            for inner in applying(requires, python, item.extras):
                both = [marker for marker in (item.marker, inner.marker) if marker]
                if inner.marker and inner.marker in item.marker:
                    both = [item.marker] if inner.name in local else both  # extras that name each other
                waiting.append(
                    replace(inner, marker=" and ".join(f"({m})" for m in both) if both[1:] else "".join(both))
                )
    return list(dict.fromkeys(found))
