"""Asks tox or Hatch for its environments, and picks for each Python the one that runs the usual tests."""

import re
import sys
from collections.abc import Sequence
from dataclasses import replace

from noxrig import config
from noxrig.errors import MachineError, UsageError
from noxrig.machine.host import Machine
from noxrig.project import tox_ini
from noxrig.project.declarations import Project
from noxrig.project.defaults import offers, pytest_arguments
from noxrig.project.defaults.answers import Answer, Recipe
from noxrig.project.other_runners import (
    Declared,
    Environment,
    Untranslatable,
    hatch,
    is_test_command,
    pip_commands,
    tox,
)
from noxrig.project.other_runners.tox_paths import SCRATCH, UNKNOWN
from noxrig.system import state, storage
from noxrig_bot import mask_secrets

_OLDEST = 8
_PLAIN = {"test", "tests", "unit", "unittest", "unittests", "pytest", "default"}
_UNUSUAL = re.compile(
    r"min|lowe|old|pinned|no[-_a-z]|without|.*(dev|main|master|nightly|upstream|tip|head|pre)$"
    r"|lint|mypy|typ|doc|bench|perf|stress|fuzz|integ|e2e|functional"
)
_INSTALLS = re.compile(
    r"(poetry|pdm|pipenv|flit|uv|rye) (install|sync|run)|pip-sync|uv pip sync|make(?!.* test$)\b"
)
_INSTALLERS = ("poetry", "pdm", "pipenv", "flit", "uv", "pip-tools")
_NAMES_INDEX = re.compile(r"-[if](?![a-z]{2}\b)|--(.*index.*|find-links)|(PIP|UV)_(.*INDEX|FIND_LINKS)")
# These name places on one machine, or steer only coverage's files or the install.
_NOT_FOR_TESTS = re.compile(r"PATH|LD_LIBRARY_PATH|TMPDIR|TEMP|HOME|(COVERAGE|COV|PIP|UV|VIRTUALENV)_.*")
_WAY_OUT = f"give the job `requirements` in {config.PATH}, or run `noxrig init`"


def obtain(project: Project, wanted: Answer, machine: Machine) -> Answer:
    """Asks the tool, unless the project's state has its answer, as it may for a job with `lock: none`."""
    path = state.metadata(project.root, f"{wanted.tool.lower()}.json")
    kept = Answer.from_text((storage.read_record(path) or {}).get("answer", ""))
    if kept and kept.digest == wanted.digest:
        return kept
    try:
        if wanted.tool == "tox":
            declared = tox.read(project, wanted.file, machine, for_tests=True)
        else:
            declared = hatch.read(project, wanted.file, machine)
    except (MachineError, UsageError) as error:
        _warn(wanted.file, error.message.partition("\n")[0])
        return wanted
    found = replace(wanted, recipes=_recipes(project, declared))
    storage.write_record(path, {"answer": found.to_text()})
    return found


def _warn(what: str, cause: str) -> None:
    print(mask_secrets(f"warning: {what} is not followed: {cause}\nhint: {_WAY_OUT}"), file=sys.stderr)


def _recipes(project: Project, declared: Declared) -> tuple[Recipe, ...]:
    candidates = [each for each in declared.environments if any(map(is_test_command, each.commands))]
    # What every environment installs still serves, whatever the commands are.
    candidates = candidates or [each for each in declared.environments if not each.factors]
    if not candidates:
        for cause, names in declared.left_out.items():
            _warn(f"{names[0]} of {declared.path}", cause)
        return ()
    newest = max([_OLDEST, *(each.python.minor for each in candidates if each.python)])
    by_name: dict[str, Recipe] = {}
    found: list[Recipe] = []
    for minor in range(_OLDEST, newest + 1):
        best = min(candidates, key=lambda each: _rank(each, minor))
        if best.name not in by_name:
            by_name[best.name] = _recipe(project, declared.path, best, candidates)
        if not found or replace(found[-1], since=0) != by_name[best.name]:
            found.append(replace(by_name[best.name], since=minor if found else 0))
    return tuple(found)


def _rank(environment: Environment, minor: int) -> tuple[object, ...]:
    """The plainest environment for the nearest Python comes first, then that with the newest framework."""
    python, others = environment.python, [each for each in environment.factors if each not in _PLAIN]
    is_unusual = (
        environment.lowest
        or environment.allow_failure
        or any(_UNUSUAL.match(factor.lower()) for factor in others)
        or any(re.match(r"(?!-).*://", line) for line in environment.deps if others)
        or (bool(environment.platforms) and "linux" not in environment.platforms)
        or bool(python and (python.pypy or str(python).endswith("t")))
    )
    distance = abs(python.minor - minor) if python else 100 if others else 0.5
    versions = [-int(digit) for digit in re.findall(r"\d", "".join(others))]
    return is_unusual, not environment.is_default, distance, len(others), [*versions, 1] if versions else []


def _recipe(project: Project, path: str, environment: Environment, others: Sequence[Environment]) -> Recipe:
    what = f"{environment.name} of {path}"
    installs_more = any(_INSTALLS.match(" ".join(words)) for words in environment.commands)
    selections = {
        pytest_arguments.selection(each.commands, each.cwd)
        for each in others
        if each is environment or (each.is_default and each.python in (None, environment.python))
    }
    try:
        environment = pip_commands.as_requirements(environment)
    except Untranslatable as cause:
        _refuse_indexes(what, re.findall(r"pip install (-[\w-]+)", str(cause)))
        _warn(f"a command in {what}", str(cause))
        environment, installs_more = replace(environment, commands=()), True
    lines, sources = environment.deps, environment.sources
    if installs_more:  # noxrig does that tool's work
        lines = tuple(line for line in lines if offers.name_of(line) not in _INSTALLERS)
    if private := [line for line in lines if _NAMES_INDEX.match(line)]:
        # No index's address may reach a lock, so these have to be read from the file at each run.
        stated = tox_ini.requirement_lines(project.folder / path) if path == "tox.ini" else []
        _refuse_indexes(what, [re.split("[ =]", line)[0][:20] for line in private if line not in stated])
        lines, sources = tuple(line for line in lines if line not in private), (path, *sources)
    _refuse_indexes(what, environment.installer_settings)
    if any(re.match(r"(-[rc]|--requirement|--constraint)[=\s]*\w+://", line) for line in lines):
        raise UsageError(
            f"{what} includes a file on the web, which can change", f"commit a copy, or {_WAY_OUT}"
        )
    if environment.installer_settings:
        _warn(
            f"{', '.join(environment.installer_settings)} in {what}", "noxrig installs with uv, from a lock"
        )
    if environment.lock and any(source.startswith("group:test") for source in sources):
        sources = tuple(source for source in sources if source != "group:dev")  # uv adds it unasked
    env = {
        name: text
        for name, text in environment.env.items()
        if not (_NOT_FOR_TESTS.fullmatch(name) or SCRATCH in text or UNKNOWN in text)
    }
    tests = [at for at, words in enumerate(environment.commands, 1) if is_test_command(words)]
    commands = environment.commands[: max(tests, default=0)]  # what follows only reports
    # A runner that noxrig does not know counts too, as long as it says `test`.
    runners = [
        w for w in environment.commands if is_test_command(w) or re.search(r"test|discover", " ".join(w[:3]))
    ]
    is_part = len(selections) > 1 or len(runners) > 1
    return Recipe(0, sources, lines, commands, env, environment.cwd, is_part, installs_more)


def _refuse_indexes(what: str, settings: Sequence[str]) -> None:
    for name in filter(_NAMES_INDEX.match, settings):
        hint = f"name the index in a requirements.in, or {_WAY_OUT}"
        raise UsageError(f"{what} installs with `{name}`, which noxrig cannot take from there", hint)
