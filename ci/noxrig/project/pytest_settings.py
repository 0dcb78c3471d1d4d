"""Reads a project's settings for pytest."""

import configparser
from collections.abc import Mapping

from noxrig.errors import UsageError
from noxrig.project.declarations import Project
from noxrig.system.text_files import read_text, read_toml, table

# pytest takes the first that has its section.
_OWN_FILES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini")
SETTINGS_FILES = (*_OWN_FILES, "pyproject.toml", "tox.ini", "setup.cfg")


def read(project: Project) -> Mapping[str, object]:
    found = (_section(project, name) for name in SETTINGS_FILES if (project.folder / name).is_file())
    return next(filter(None, found), {})


def _section(project: Project, name: str) -> Mapping[str, object]:
    if name == "pyproject.toml":
        own = table(project.pyproject, "tool", "pytest")
        return table(own, "ini_options") or own
    if name.endswith(".toml"):
        return table(read_toml(project.folder / name), "pytest")
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(read_text(project.folder / name), project.file(name))
    except configparser.Error as error:
        raise UsageError(f"{project.file(name)} cannot be read: {error}") from None
    title = "tool:pytest" if name == "setup.cfg" else "pytest"
    return dict(parser[title]) if title in parser else {}
