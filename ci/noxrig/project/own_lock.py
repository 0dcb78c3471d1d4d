"""Decides whether a job installs from the project's own lock, such as uv.lock, and with which groups."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from noxrig.config import Job, Resolution
from noxrig.project import default_requirements, uv_workspace
from noxrig.project.declarations import Metadata, Project
from noxrig.project.default_requirements import RequirementSources
from noxrig.system.text_files import table

# Each lock, in order of preference, with the command that writes it.
COMMANDS = {
    "uv.lock": "`uv lock`",
    "poetry.lock": "`poetry lock`",
    "pdm.lock": "`pdm lock`",
    "pylock.toml": "the command that wrote it, such as `uv export -o pylock.toml`",
}


def kind_of(path: str) -> str:
    name = posixpath.basename(path)
    return name if name in COMMANDS else "pylock.toml"


def present(project: Project) -> list[str]:
    """The paths of the locks that other tools keep for this project."""
    root = uv_workspace.root_of(project)
    shared = {f"{tool}.lock" for tool in ("uv", "pdm") if "workspace" in root.tool(tool)}
    paths = ((root if name in shared else project).file(name) for name in COMMANDS)
    return [path for path in paths if (project.root / path).is_file()]


def named(
    job: Job, lock: str, projects: Sequence[Project], metadata: Callable[[Project], Metadata]
) -> RequirementSources:
    """The requirements of a job whose `lock` key names the lock."""
    if job.requirements is not None:
        return RequirementSources(job.requirements, lock=lock)
    found = list(_for_tests(lock, projects[0], metadata)) if projects else []
    chosen = next((source for source, has_pytest in found if has_pytest), found[0][0] if found else "")
    return RequirementSources((chosen,) if chosen else (), lock=lock)


def covering(
    job: Job, projects: Sequence[Project], metadata: Callable[[Project], Metadata]
) -> RequirementSources | None:
    """The project's own lock with what to take from it, if it holds all that the job needs."""
    if not projects or job.resolution is Resolution.LOWEST:
        return None
    given = default_requirements.named(projects[0].root, job)
    for lock in present(projects[0]) if not (given and given.files) else ():
        if not all(lock in present(project) for project in projects[1:]):
            continue
        if given:
            groups = [name[6:].strip() for name in given.sources if name.lower().startswith("group:")]
            if kind_of(lock) != "pylock.toml" and all(locks_group(lock, projects[0], g) for g in groups):
                return RequirementSources(given.sources, lock=lock)
        elif re.search(rb'(?m)^name = "pytest"', (projects[0].root / lock).read_bytes()):
            for source, has_pytest in _for_tests(lock, projects[0], metadata):
                if has_pytest:
                    return RequirementSources((source,) if source else (), lock=lock)
    return None


def _for_tests(
    lock: str, project: Project, metadata: Callable[[Project], Metadata]
) -> Iterator[tuple[str, bool]]:
    """Yields each group or extra that is meant for tests and is in the lock, and whether it has pytest."""

    def has_pytest(texts: Sequence[str]) -> bool:
        return any(re.match(r"(?i)pytest\b", text) for text in texts)

    requires = metadata(project).requires

    def added_by(*extras: str) -> list[str]:
        return [text for text in requires if _extra_of(text) in extras]

    for names in default_requirements.NAMES:
        for owner in dict.fromkeys([project, uv_workspace.root_of(project)]):
            for name in names:
                if name in owner.groups and locks_group(lock, owner, name):
                    texts = owner.group(name)
                    # A group may get pytest through one of the project's extras.
                    extras = re.findall(r"[\w-]+", "".join(re.findall(r"\[.*?\]", " ".join(texts))))
                    yield f"group:{name}", has_pytest([*texts, *added_by(*extras)])
        for name in names:
            if name in metadata(project).extras and locks_group(lock, project, name, extra=True):
                yield f"extra:{name}", has_pytest(added_by(name))
    yield "", has_pytest(added_by("")) or kind_of(lock) == "pylock.toml"


def _extra_of(requirement: str) -> str:
    found = re.search(r"""\bextra\s*==\s*["']([^"']*)""", requirement)
    return found[1] if found else ""


def locks_group(lock: str, project: Project, name: str, extra: bool = False) -> bool:
    """Whether the lock's tool covers this group or extra. Hatch's environments are in no lock."""
    if kind_of(lock) == "pdm.lock":  # it holds only the groups that were asked for
        listed = re.search(
            r"(?m)^groups = \[([^\]]*)", Path(project.root, lock).read_text("utf-8", "replace")
        )
        return not listed or f'"{name}"' in listed[1].replace("_", "-")
    declared = []
    for owner in (project, uv_workspace.root_of(project)):
        declared += [*table(owner.pyproject, "dependency-groups"), *owner.tool("poetry", "group")]
        declared += (
            ["dev"] if any("dev-dependencies" in owner.tool(tool) for tool in ("uv", "poetry")) else []
        )
    return extra or name.lower().replace("_", "-") in (each.lower().replace("_", "-") for each in declared)
