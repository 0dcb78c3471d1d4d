"""Asks Hatch for its environments, with their matrices and overrides resolved."""

import json
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from noxrig.config import shell_words
from noxrig.config.job import IGNORE_STATUS
from noxrig.errors import UsageError
from noxrig.machine import pinned_tools, uv
from noxrig.machine.host import Machine
from noxrig.project import other_runners
from noxrig.project.declarations import Project
from noxrig.project.other_runners import Declared, Environment, Untranslatable, Words
from noxrig.system import processes
from noxrig.system.text_files import read_text, read_toml, table

PINS = {"hatch": "1.18.2"}
TIMEOUT = 120
# The script that runs an environment's tests, in order of preference.
_TEST_SCRIPTS = ("test", "tests", "run", "unit", "no-cov", "cov")
_BUILT_IN = "hatch-test"
_NEEDS_SHELL = re.compile(r"[&|;<>$`*\n]|^\w+=|^(cd|pushd|export|unset|set|source|umask|exit|!|\.)(\s|$)")


def find(project: Project) -> str | None:
    """The name of the file that gives Hatch a matrix or scripts. Dependencies alone need no asking."""
    if not any({"matrix", "scripts"} & table(env).keys() for env in project.hatch_environments.values()):
        return None
    return "hatch.toml" if table(read_toml(project.folder / "hatch.toml"), "envs") else "pyproject.toml"


def read(project: Project, name: str, machine: Machine) -> Declared:
    found, tables = Declared("Hatch", project.file(name)), project.hatch_environments
    defaults = re.findall(r"\{args:([^{}]+)\}", read_text(project.folder / name))
    defaults.sort(key=len, reverse=True)  # `src tests` also ends with `tests`
    has_matrix = any("matrix" in table(env) for env in tables.values())
    for env, settings in _ask(project, name, machine).items():
        # The environments that inherit a script have it too. It becomes a job only where it was written.
        parent = max(
            (each for each in (*tables, "default") if f"{env}.".startswith(f"{each}.")), key=len, default=""
        )
        own = table(tables, parent or "default")
        if not parent and (env.startswith("hatch-") or "matrix" not in own):
            continue
        try:
            base = _environment(project, env, parent, settings, own.get("matrix", ()))
            scripts = {
                script: tuple(words for line in lines for words in _commands(project, line, defaults))
                for script, lines in settings.get("scripts", {}).items()
            }
            tests = _test_script(scripts) if "matrix" in own or not has_matrix else None
            if tests and ("matrix" in own or tests in table(own, "scripts")):
                more = _test_arguments(settings) if parent == _BUILT_IN else ()
                found.environments.append(replace(base, commands=_with_options(scripts[tests], more)))
            others = [script for script in table(own, "scripts") if script != tests and script in scripts]
            found.environments += _tasks(
                found, base, parent or "default", {key: scripts[key] for key in others}
            )
        except Untranslatable as cause:
            found.left_out.setdefault(str(cause), []).append(env)
    if variables := sorted(set(re.findall(r"\{env:(\w+)", str(tables)))):
        found.changed[f"`{{env:NAME}}` became its default, for {', '.join(variables)}"] = []
    return found


def _ask(project: Project, name: str, machine: Machine) -> dict[str, Any]:
    python = pinned_tools.python_with(machine, PINS, oldest=10)
    with uv.scratch() as scratch:
        env = other_runners.tool_variables() | dict.fromkeys(("HOME", "USERPROFILE"), str(scratch))
        argv = [python, "-I", "-X", "utf8", "-m", "hatch", "env", "show", "--json"]
        status, said = processes.capture(argv, project.folder, env, TIMEOUT)
    last = said.strip().rpartition("\n")[2]
    if status or not last.startswith("{"):
        raise UsageError(f"Hatch cannot read {project.file(name)}: {last[:500]}", "mend it")
    return dict(json.loads(last))


def _environment(
    project: Project, name: str, parent: str, settings: Mapping[str, Any], matrices: Sequence[Any]
) -> Environment:
    if settings.get("type", "virtual") != "virtual":
        raise Untranslatable(f"it is of the type `{settings['type']}`")
    if settings.get("pre-install-commands") or settings.get("post-install-commands"):
        raise Untranslatable("it installs with commands of its own")
    values = name.removeprefix(parent).lstrip(".").split("-")
    variables = {
        str(value): key for each in matrices for key, listed in table(each).items() for value in listed
    }
    values = [value for value in values if value and not re.fullmatch(r"(py|pypy)3\.?\d+t?", value)]
    values = [variables.get(value, "") + value if value[0].isdigit() else value for value in values]
    own = [] if parent in ("", "default", _BUILT_IN) else [parent]
    return Environment(
        name,
        (*own, *values),
        other_runners.python_of(settings.get("python", "")),
        description=settings.get("description", ""),
        deps=tuple(
            _from_root(project, line)
            for key in ("dependencies", "extra-dependencies")
            for line in settings.get(key, ())
        ),
        sources=(
            *(f"extra:{each}" for each in settings.get("features", ())),
            *(f"group:{each}" for each in settings.get("dependency-groups", ())),
        ),
        builds=not settings.get("skip-install"),
        env={key: _from_root(project, text) for key, text in settings.get("env-vars", {}).items()},
        platforms=tuple(settings.get("platforms", ())),
    )


def _test_script(scripts: Mapping[str, Sequence[Words]]) -> str | None:
    testing = [
        name for name, commands in scripts.items() if any(map(other_runners.is_test_command, commands))
    ]
    return next((name for name in (*_TEST_SCRIPTS, *testing) if name in testing), None)


def _tasks(
    found: Declared, base: Environment, parent: str, scripts: Mapping[str, tuple[Words, ...]]
) -> Iterator[Environment]:
    """Each script that is not for the tests runs when named, in the first environment of its matrix."""
    for script, commands in scripts.items():
        name = script if parent == "default" else f"{parent}-{script}"
        if all(each.name != name for each in found.environments):
            yield replace(base, name=name, factors=(name,), is_default=False, commands=commands)


def _with_options(commands: Sequence[Words], options: Iterable[str]) -> tuple[Words, ...]:
    """The options go to the last command that runs tests, and not to a report that follows it."""
    last = max(at for at, words in enumerate(commands) if other_runners.is_test_command(words))
    return *commands[:last], (*commands[last], *options), *commands[last + 1 :]


def _test_arguments(settings: Mapping[str, Any]) -> Iterator[str]:
    """What `hatch test` adds to its script. Its environment has pytest-randomly, which it turns off."""
    if not settings.get("randomize"):
        yield from ("-p", "no:randomly")
    if settings.get("parallel"):
        yield from ("-n", "logical")
    for key, option in (("retries", "--reruns"), ("retry-delay", "--reruns-delay")):
        if key in settings:
            yield from (option, str(settings[key]))
    yield from settings.get("extra-args", ())
    if default := settings.get("default-args", ["tests"]):
        yield f"{{args:{shlex.join(default)}}}"


def _from_root(project: Project, text: str) -> str:
    return text.replace(project.folder.as_uri(), ".").replace(str(project.folder), ".")


def _commands(project: Project, line: str, defaults: Sequence[str]) -> list[Words]:
    """Hatch runs a line in a shell, and has put its default in place of `{args}`."""
    line = _from_root(project, line).strip()
    if default := next((text for text in defaults if line.endswith(f" {text}")), None):
        line = f"{line.removesuffix(default)}{{args:{default}}}"
    if line.startswith("- "):
        return [(IGNORE_STATUS, *_words(line[2:].strip()))]
    # A list stops at the first failure, as `&&` does, and needs no shell.
    parts = [part.strip() for part in line.split("&&")]
    if all(part and not _NEEDS_SHELL.search(part) and not re.search(r"""['"\\(#]""", part) for part in parts):
        return list(map(_words, parts))
    return [_words(line)]


def _words(line: str) -> Words:
    if _NEEDS_SHELL.search(line):
        return "sh", "-c", line
    try:
        return tuple(shell_words.split(line))
    except ValueError:
        raise Untranslatable(f"`{line}` has an unclosed quote") from None
