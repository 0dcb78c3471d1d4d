"""Chooses the command for a job that names none: pytest, unless that would not find or run the tests."""

import os
import posixpath
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from noxrig.project import pytest_settings
from noxrig.project.declarations import Project
from noxrig.project.defaults import pytest_arguments, suite
from noxrig.project.defaults.answers import Recipe
from noxrig.project.other_runners import Words, is_test_command
from noxrig.project.other_runners.tox_paths import SCRATCH, UNKNOWN

_PYTEST = ("pytest",)
_AS_MODULE = ("python", "-m", "pytest")
# Django's runner, or a script of the project's, sets the tests up and selects them as pytest would not.
_OWN_RUNNER = re.compile(r"(\bdjango(-admin)?|manage\.py) test\b|\b(run_?|all_?)?tests?\.py")
# These no longer work on any Python that noxrig runs by default.
_OBSOLETE = re.compile(r"setup\.py .*test|\bnosetests\b|-m nose\b")


def choose(project: Project, recipe: Recipe | None) -> Recipe:
    """Returns a recipe of which only the commands, the variables and the folder count."""
    recipe = recipe or Recipe()
    tests = [words for words in recipe.commands if is_test_command(words)]
    text = "\n".join(map(" ".join, recipe.commands))
    is_usable = bool(tests) and UNKNOWN not in text and not _OBSOLETE.search(text)
    is_usable = is_usable and not recipe.installs_more and all(_has_script(project, recipe, w) for w in tests)
    parsed = list(filter(None, map(pytest_arguments.parse, tests)))
    is_found = suite.pytest_finds_tests(project)
    if is_usable and (not is_found or (not parsed and _OWN_RUNNER.search(text))):
        return replace(recipe, commands=_own(recipe.commands))
    if is_found and parsed:
        return _with_arguments(project, recipe, parsed)
    words = _django_runner(project) or (_plain(project) if is_found else _wider(project))
    words += _without_examples(project) if is_found and words[-1] == "pytest" else ()
    return Recipe(commands=(words,), env={} if recipe.cwd else recipe.env)


def _has_script(project: Project, recipe: Recipe, words: Words) -> bool:
    """A source archive may leave out the script that runs the tests."""
    scripts = (word for word in words if re.fullmatch(r"[\w./-]*(tests?|manage)\.(py|sh)", word))
    return all((project.folder / recipe.cwd / name).is_file() for name in scripts)


def _own(commands: Sequence[Words]) -> tuple[Words, ...]:
    used = (re.search(rf"(\.\./)*{re.escape(SCRATCH)}\b", word) for words in commands for word in words)
    folder = next(filter(None, used), None)
    first = [("python", "-c", f"import os; os.makedirs('{folder[0]}', exist_ok=True)")] if folder else []
    return *first, *commands


def _with_arguments(project: Project, recipe: Recipe, parsed: Sequence[pytest_arguments.Arguments]) -> Recipe:
    """Reports and coverage are left out. A selection is kept only if it is all that the project runs."""
    own, is_whole = parsed[0], len(parsed) == 1 and not recipe.is_part
    start = _AS_MODULE if own.as_module else _plain(project)
    if (recipe.cwd and not is_whole) or re.search(f"{UNKNOWN}|{SCRATCH}", " ".join(own.settings)):
        return Recipe(commands=(start,))
    words = (*start, *own.settings, *(own.selecting if is_whole else ()))
    folder = project.folder / recipe.cwd
    paths = [*own.paths, *(word for word in own.unclear if (folder / word).exists())]
    if is_whole and paths and "." not in paths and all((folder / path).exists() for path in paths):
        # As `testpaths`, they give way to a path that the user names, but not to an option.
        listed = shlex.join(dict.fromkeys(paths))
        words += (f"{{args:{listed}}}",) if recipe.cwd else ("-o", f"testpaths={listed}")
    return replace(recipe, commands=(words,))


def _plain(project: Project) -> Words:
    return _AS_MODULE if suite.is_archive(project) and suite.imports_from_root(project) else _PYTEST


def _without_examples(project: Project) -> Words:
    """Nobody could tell pytest to pass over an archive's benchmarks and examples, as its makers do."""
    if not suite.is_archive(project) or "testpaths" in pytest_settings.read(project):
        return ()
    return tuple(f"--ignore={folder}" for folder in suite.folders_beside_tests(project))


def _django_runner(project: Project) -> Words | None:
    for name in ("runtests.py", "run_tests.py", "tests/runtests.py"):
        text = project.text(name)
        if "django" in text and "pytest" not in text and not pytest_settings.read(project):
            return "python", name
    return None


def _wider(project: Project) -> Words:
    """Looks for tests in files that have other names than pytest expects."""
    files = [path for path in suite.files(project) if suite.has_tests(project.folder / path)]
    if any(suite.UNITTEST_NAME.fullmatch(posixpath.basename(path)) for path in files):
        return *_plain(project), "-o", "python_files=test*.py *_test.py *_tests.py"
    for folder in sorted({posixpath.dirname(path) for path in files}):
        if "unittest" in project.text(f"{folder}/__main__.py"):
            return "python", "-m", folder.removeprefix("src/").replace("/", ".")
    if folders := sorted({os.path.dirname(path) for path in files} - {""}):
        return *_plain(project), "-o", "python_files=*.py", "-o", f"testpaths={shlex.join(folders)}"
    return _PYTEST
