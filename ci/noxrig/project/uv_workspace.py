"""Finds the uv workspace that a project belongs to, and its members."""

from fnmatch import fnmatch

from noxrig.project.declarations import Project, normalise
from noxrig.system.memo import once
from noxrig.system.text_files import table


@once
def root_of(project: Project) -> Project:
    """The root of the project's workspace, which may lie above noxrig's root, or else the project itself."""
    folder = (project.root / project.path).resolve()
    if "workspace" in project.tool("uv"):
        return project
    for above in folder.parents:
        if (above / "pyproject.toml").is_file():
            parent = Project(project.root, project.near(above))
            return parent if project.path in member_paths(parent) else project
    return project


@once
def member_paths(root: Project) -> list[str]:
    settings, folder = root.tool("uv", "workspace"), (root.root / root.path).resolve()
    globs = (str(glob).removeprefix("./").rstrip("/") for glob in settings.get("members", ()))
    found = (path for glob in globs if glob not in ("", ".") for path in sorted(folder.glob(glob)))
    excluded = [str(folder / str(glob)) for glob in settings.get("exclude", ())]
    return [
        root.near(path)
        for path in found
        if (path / "pyproject.toml").is_file() and not any(fnmatch(str(path), glob) for glob in excluded)
    ]


@once
def members(root: Project) -> dict[str, str]:
    """The path of each member, the root among them, by name. It is empty where there is no workspace."""
    if "workspace" not in root.tool("uv"):
        return {}
    projects = [root, *(Project(root.root, path) for path in member_paths(root))]
    named = ((table(project.pyproject, "project").get("name"), project.path) for project in projects)
    return {normalise(str(name)): path for name, path in named if name}
