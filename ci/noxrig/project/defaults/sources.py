"""Chooses the tests' requirements: what tox or Hatch says, or else what the project's names suggest."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from noxrig.project import default_requirements, hatch, pytest_settings
from noxrig.project.declarations import Metadata, Project, normalise
from noxrig.project.default_requirements import NAMES, RequirementSources
from noxrig.project.defaults import offers
from noxrig.project.defaults.answers import Answer, Recipe

# Where a chosen file may lie. Its lock lies beside it, and has to be found before the choice is known.
FOLDERS = ("", "requirements", *(name for names in NAMES for name in names))
_INCLUDE = re.compile(r"(?:-([rc])\s*|--(r|c)(?:equirement|onstraint)[=\s]+)(.+)")
_LINT_PLUG_IN = re.compile(r"pytest-(black|checkdocs|enabler|flake8|isort|mypy|pylint|ruff)")
_ONLY_PYTEST = {"pytest", "pytest-cov", "coverage", "pip", "setuptools"}


def choose(project: Project, metadata: Metadata, answer: Answer, recipe: Recipe | None) -> RequirementSources:
    if recipe is None:
        return _by_names(project, metadata, reads_tox_ini=True)
    told = _from_recipe(project, metadata, answer, recipe)
    if answer.tool == "Hatch":  # its group also brings the environment's sources and workspace
        groups = tuple(_hatch_group(project))
        told = replace(told, sources=tuple(dict.fromkeys([*groups, *told.sources])))
    names = offers.packages(project, metadata, [*told.sources, *told.lines])
    is_whole = bool(recipe.commands) and not (recipe.installs_more or told.absent)
    if is_whole and names - _ONLY_PYTEST:
        more = RequirementSources(default_requirements.plain_file(project))
    else:
        # An environment that runs pytest and does not install it leaves its needs unsaid.
        is_unsaid = not names and "pytest" in str(recipe.commands)
        for_all = is_unsaid or (not is_whole and (bool(recipe.commands) or not names))
        more = _by_names(project, metadata, reads_tox_ini=False, for_all=for_all or recipe.installs_more)
    sources = tuple(dict.fromkeys([*more.sources, *told.sources]))
    return replace(told, sources=sources)


def _from_recipe(project: Project, metadata: Metadata, answer: Answer, recipe: Recipe) -> RequirementSources:
    sources, lines, absent = [], [], []
    for line in recipe.lines:
        included = _INCLUDE.fullmatch(line)
        if not included or "://" in line:
            lines.append(line)
            continue
        path = posixpath.normpath(included[3].strip("'\"").replace("\\", "/"))
        # A compiled file gives the first pins for its input, which fits every Python.
        stated = f"{path.removesuffix('.txt')}.in"
        if not (project.root / path).is_file():
            absent.append(path)
        elif "c" in included.groups() or posixpath.dirname(path) not in FOLDERS:
            lines.append(line)
        else:
            sources.append(stated if (project.root / stated).is_file() else path)
    known = set(offers.declared(project, metadata))
    for source in recipe.sources:
        kind, colon, name = source.partition(":")
        source = f"{kind}:{normalise(name)}" if colon else source
        if colon and source not in known:
            absent.append(source)
        elif not _only_lints(project, metadata, source):
            sources.append(source)
    return RequirementSources(
        tuple(sources), True, lines=tuple(lines), tool_file=answer.file, absent=tuple(absent)
    )


def _only_lints(project: Project, metadata: Metadata, source: str) -> bool:
    """Whether an extra or group is there to make pytest run linters, which the tests do not need."""
    names = offers.packages(project, metadata, [source])
    linters = [found[1] for name in names if (found := _LINT_PLUG_IN.fullmatch(name))]
    if not linters or "test" in source or any("pytest" in n and not _LINT_PLUG_IN.match(n) for n in names):
        return False
    return not any(f"--{name}" in str(pytest_settings.read(project).get("addopts")) for name in linters)


def _hatch_group(project: Project) -> Iterator[str]:
    """The group of the first Hatch environment that is meant for tests."""
    environments = project.hatch_environments
    scripted = (name for name, env in environments.items() if "test" in str(hatch.scripts(env)))
    for name in ("hatch-test", *NAMES[0], *scripted):
        if name in environments and normalise(hatch.group_of(name)) in project.groups:
            yield f"group:{normalise(hatch.group_of(name))}"
            return


def _by_names(
    project: Project, metadata: Metadata, reads_tox_ini: bool, for_all: bool = True
) -> RequirementSources:
    """Without `for_all`, what is meant for all development is passed over."""
    plain = default_requirements.plain_file(project)
    for names in NAMES if for_all else NAMES[:1]:
        for source in default_requirements.by_name(project, names, lambda _: metadata):
            return RequirementSources((source, *plain), guessed=True)
    if not for_all:
        return RequirementSources(plain, guessed=True)
    found = default_requirements.guess([project], lambda _: metadata, for_old_locks=False)
    if found.sources != plain and (reads_tox_ini or "tox.ini" not in found.sources):
        return found
    candidates = [*offers.declared(project, metadata), *_files(project)]
    offered = {source: offers.packages(project, metadata, [source]) for source in candidates}
    having = [source for source, names in offered.items() if any(n.startswith("pytest") for n in names)]
    if having:
        best = min(having, key=lambda source: ("test" not in source, len(offered[source])))
        return RequirementSources(tuple(dict.fromkeys([best, *plain])), guessed=True)
    return RequirementSources(plain, guessed=True)


def _files(project: Project) -> Iterator[str]:
    for folder in FOLDERS:
        for path in sorted(
            (project.folder / folder).glob("*" if folder == "requirements" else "*requirements*")
        ):
            is_compiled = path.suffix == ".txt" and path.with_suffix(".in").is_file()
            is_other = re.search(r"_lock_|constraint|min|lowest|oldest", path.name)
            if path.suffix in (".in", ".txt", ".pip") and not (is_other or is_compiled):
                yield posixpath.join(folder, path.name)
