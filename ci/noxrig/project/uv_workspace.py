"""Finds the workspace that a project belongs to, and its members. PDM declares one as uv does."""

import glob
import os
from collections.abc import Iterable, Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from noxrig.project.declarations import Project, normalise
from noxrig.system.memo import once
from noxrig.system.text_files import table


def _settings(project: Project) -> Mapping[str, Any] | None:
    tools = (tool for tool in ("uv", "pdm") if "workspace" in project.tool(tool))
    return next((project.tool(tool, "workspace") for tool in tools), None)


@once
def root_of(project: Project) -> Project:
    """The root of the project's workspace, which may lie above noxrig's root, or else the project itself."""
    folder = (project.root / project.path).resolve()
    if _settings(project) is not None:
        return project
    for above in folder.parents:
        if (above / "pyproject.toml").is_file():
            parent = Project(project.root, project.near(above))
            return parent if project.path in member_paths(parent) else project
    return project


@once
def member_paths(root: Project) -> list[str]:
    settings, folder = _settings(root) or {}, (root.root / root.path).resolve()
    patterns = map(str, settings.get("members", ()))
    found = (
        Path(os.path.normpath(folder / path))
        for pattern in patterns
        for path in sorted(glob.glob(pattern, root_dir=folder, recursive=True))
    )
    excluded = [str(folder / str(pattern)) for pattern in settings.get("exclude", ())]
    return [
        root.near(path)
        for path in dict.fromkeys(found)
        if path != folder
        and (path / "pyproject.toml").is_file()
        and not any(fnmatch(str(path), pattern) for pattern in excluded)
    ]


def implied_members(project: Project) -> list[str]:
    """The members that a root depends on without saying so: all, for PDM or where it is no project."""
    is_implied = "project" not in project.pyproject or "workspace" in project.tool("pdm")
    return member_paths(project) if is_implied else []


@once
def members(root: Project) -> dict[str, str]:
    """The path of each member, the root among them, by name. It is empty where there is no workspace."""
    return {} if _settings(root) is None else by_name(root.root, [root.path, *member_paths(root)])


def by_name(root: Path, paths: Iterable[str]) -> dict[str, str]:
    named = ((table(Project(root, path).pyproject, "project").get("name"), path) for path in paths)
    return {normalise(str(name)): path for name, path in named if name}
