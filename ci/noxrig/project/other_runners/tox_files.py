"""Finds tox's configuration, and tells whether it has changed, without starting tox."""

import re
from collections.abc import Mapping
from typing import Any

from noxrig.project.declarations import Project
from noxrig.system import storage
from noxrig.system.text_files import read_text, read_toml, table

# Each file that tox reads, in its order, with what shows that the file has settings for tox.
_FILES = {
    "tox.ini": r"(?mi)^\s*\[(tox|testenv(:.*)?)\]",
    "setup.cfg": r"(?m)^\[tox:tox\]",
    "pyproject.toml": r"(?m)^\s*\[+\s*tool\.tox\b",
    "tox.toml": r"",
}
_MAY_TEST = re.compile(r"test|nose|trial|green|ward|behave|virtue|\{\[|'ref'")


def find(project: Project) -> str | None:
    """The name of the file that has tox's configuration."""
    present = (name for name in _FILES if (project.folder / name).is_file())
    return next((name for name in present if re.search(_FILES[name], read_text(project.folder / name))), None)


def digest(project: Project, name: str) -> str:
    """Covers what can bear on the tests: not comments, other tools' sections, or environments for linters."""
    if not name.endswith(".toml"):
        return storage.digest(_of_ini(project.text(name)))[:16]
    top = project.tool("tox") if name == "pyproject.toml" else read_toml(project.folder / name)
    if isinstance(text := top.get("legacy_tox_ini"), str):
        return storage.digest(_of_ini(text))[:16]
    has_references = "'ref'" in str(top) or "{[" in str(top)
    envs = {env: own for env, own in table(top, "env").items() if has_references or _may_test(table(own))}
    return storage.digest({**top, "env": envs})[:16]


def _of_ini(text: str) -> object:
    import configparser

    parser = configparser.ConfigParser(interpolation=None, strict=False, empty_lines_in_values=True)
    try:
        parser.read_string(text)
    except configparser.Error:  # tox will say what is wrong
        return text.split()
    return {
        title: {key: list(filter(None, value.splitlines())) for key, value in section.items()}
        for title, section in parser.items()
        if f"[{title}]" in re.findall(r"\{(\[[^\]]*\])", text)
        or re.search(rf"(?m)^base\s*=.*{re.escape(title)}", text)
        or title.lower() in ("tox", "tox:tox", "testenv")
        or (title.startswith(("testenv:", "env_base:")) and _may_test(section))
    }


def _may_test(settings: Mapping[str, Any]) -> bool:
    return "commands" not in settings or bool(_MAY_TEST.search(str(settings["commands"])))
