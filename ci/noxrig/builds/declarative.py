"""Decides which files cannot affect a wheel. That is known only where the build runs no project code."""

import hashlib
import json
import posixpath
import re
import zipfile
from pathlib import Path

from noxrig.project.declarations import Project, normalise
from noxrig.system.manifests import LINK, Manifest
from noxrig.system.text_files import table

# Each backend that only copies the files which its settings name, and the packages that may come with it.
_BACKENDS = {
    "flit_core.buildapi": {"flit-core"},
    "hatchling.build": {"hatchling"},
    "pdm.backend": {"pdm-backend"},
    "poetry.core.masonry.api": {"poetry-core"},
    "setuptools.build_meta": {"setuptools", "wheel"},
    "setuptools.build_meta:__legacy__": {"setuptools", "wheel"},
    "uv_build": {"uv-build"},
}
_BUILD_SCRIPTS = ("setup.py", "hatch_build.py", "pdm_build.py")
# The settings by which a backend imports a module, runs a script or starts a compiler.
_RUNS_CODE = {
    "hatch": r'"hooks"|"custom"|"source": "(?!regex")',
    "pdm": r'"custom-hook"|"run-setuptools"|"source": "(?!file")',
    "poetry": r'"build": (?!\{"(optional|dependencies)")',
    "setuptools": r'"attr"|"cmdclass"|"ext-modules"',
}
_RUNS_CODE_IN_SETUP_CFG = r"(?i)attr\s*:|cmdclass|setup.requires"


def is_declarative(project: Project) -> bool:
    """Whether the build is known to run no code of the project's or of a plug-in's."""
    required = {normalise(re.split(r"[^\w.-]", text.strip())[0]) for text in project.build_requires}
    if project.backend_path or not required or not required <= _BACKENDS.get(project.backend, set()):
        return False
    if any((project.folder / name).exists() for name in _BUILD_SCRIPTS):
        return False
    if project.backend.startswith("flit"):  # it imports the package for what it cannot parse
        declared = table(project.pyproject, "project")
        return bool(declared) and not declared.get("dynamic")
    tool = re.split(r"ling|\.", project.backend)[0]
    settings = json.dumps(table(project.pyproject, "tool", tool), default=str)
    if tool in _RUNS_CODE and re.search(_RUNS_CODE[tool], settings):
        return False
    in_own_file = tool == "hatch" and re.search("hooks|custom|source", project.text("hatch.toml"))
    in_setup_cfg = tool == "setuptools" and re.search(_RUNS_CODE_IN_SETUP_CFG, project.text("setup.cfg"))
    return not (in_own_file or in_setup_cfg)


def unused_files(project: Project, manifest: Manifest, wheel: Path) -> list[str]:
    """The modules, such as tests, that a declarative build neither ships nor names in its settings."""
    if any(entry.startswith(LINK) for entry in manifest.entries.values()):
        return []
    with zipfile.ZipFile(wheel) as archive:
        names = {posixpath.basename(name) for name in archive.namelist()}
        digests = {hashlib.sha256(archive.read(name)).hexdigest() for name in archive.namelist()}
    settings = _settings(project)
    return [
        path
        for path, entry in manifest.entries.items()
        if (name := posixpath.basename(path)).endswith(".py")
        and name not in names
        and entry[1:] not in digests
        and name not in settings
    ]


def settings_name(project: Project, path: str) -> bool:
    """Whether the settings may name this file, so that the backend could read more from it than its bytes."""
    return posixpath.basename(path) in _settings(project)


def _settings(project: Project) -> str:
    text = json.dumps(project.pyproject, ensure_ascii=False, default=str)
    return text + project.text("setup.cfg") + project.text("hatch.toml")
