"""Converts tox's or Hatch's environments to jobs' settings, and merges those that differ only by Python."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from noxrig.config.job import NO_LOCK, unmarked
from noxrig.errors import UsageError
from noxrig.locks import requirements_file
from noxrig.machine.python_versions import Python
from noxrig.project.other_runners import (
    Declared,
    Environment,
    Untranslatable,
    Words,
    is_test_command,
    pip_commands,
)
from noxrig.project.other_runners.tox_paths import SCRATCH

# By key of ci/rig.yaml. Each command is under `command N`, and each variable under `env NAME`.
Settings = Mapping[str, Words]
_NEEDS_GIT = {
    "git",
    "pre-commit",
    "pre_commit",
    "prek",
    "check-manifest",
    "check_manifest",
    "towncrier",
    "diff-cover",
}
_FORMATTERS = {"black", "isort", "autopep8", "yapf", "pyupgrade", "format", "--fix"}
_ONLY_CHECKS = {"--check", "--check-only", "-c", "--diff"}
_IN_SCRATCH = re.compile(rf"(?<![\w./-])(\.\./)*{re.escape(SCRATCH)}(?![\w.-])")
_MAKES_FOLDERS = re.compile(
    rf"--basetemp[= ][./]*{re.escape(SCRATCH)}(?!\S)|--junit-?xml|sphinx|\b(build|bdist_wheel|sdist)\b"
    r"|coverage (xml|html)"
)
_INCLUDE = re.compile(r"(?:-([rc])\s*|--(r|c)(?:equirement|onstraint)[=\s]+)(.+)")


@dataclass(frozen=True)
class JobDraft:
    factors: Words
    pythons: tuple[Python, ...]
    settings: Settings
    environments: tuple[Environment, ...]
    # The names of its axes, and for each the texts of its values by name.
    matrix: Mapping[str, Mapping[str, Words]] | None = None
    exclude: Sequence[Mapping[str, Words]] = ()


def from_environments(
    root: Path, declared: Declared, usual: Python, every: Sequence[Python]
) -> list[JobDraft]:
    """An environment with no Python gets `usual`, or `every` if it is plain `py`. Adds to `left_out`."""
    drafts: list[JobDraft] = []
    for environment in declared.environments:
        try:
            environment = pip_commands.as_requirements(environment)
            settings = _settings(root, environment)
        except Untranslatable as cause:
            declared.left_out.setdefault(str(cause), []).append(environment.name)
            continue
        if environment.lock and settings.get("lock") != (environment.lock,):
            change = f"the versions are not those of {environment.lock}, as more is installed than it holds"
            declared.changed.setdefault(change, []).append(environment.name)
        pythons = [environment.python] if environment.python else [usual] if environment.factors else every
        drafts.append(JobDraft(environment.factors, tuple(pythons), settings, (environment,)))
    alike: dict[object, list[JobDraft]] = {}
    for draft in drafts:
        options = tuple(line for line in draft.settings["with"] if not _takes_marker(line))
        rest = sorted((key, words) for key, words in draft.settings.items() if key != "with")
        alike.setdefault((draft.factors, options, *rest), []).append(draft)
    return list(map(_merged, alike.values()))


def in_order(pythons: Sequence[Python] | set[Python]) -> tuple[Python, ...]:
    return tuple(sorted(set(pythons), key=lambda python: (python.pypy, python)))


def needs_git(environment: Environment) -> bool:
    return any(_NEEDS_GIT & _start(words) for words in environment.commands)


def _settings(root: Path, environment: Environment) -> Settings:
    if not environment.commands:
        raise Untranslatable("it has no commands")
    files, inline = _requirements(root, environment.deps)
    # What a branch or an archive's address holds today is not what it will hold.
    moving = any(
        "://" in line and not re.match(r"[^:]+@.*[@/=][0-9a-f]{40}|.*\.whl\b", line) for line in inline
    )
    own_lock = environment.lock if not (files or inline or environment.lowest) else None
    is_task = not environment.runs_tests and (not environment.is_default or _edits_files(environment))
    in_place = is_task or needs_git(environment)
    # uv installs a project's dependencies even where it skips the project.
    builds = environment.builds or bool(environment.lock and (environment.runs_tests or not in_place))
    builds = builds or any(source.startswith("extra:") for source in environment.sources)
    commands = [*_scratch_folder(environment), *_commands(environment)]
    single = {
        "lock": NO_LOCK if moving else own_lock,
        "resolution": environment.lowest and "lowest",
        "project": not builds and "null",
        "cwd": environment.cwd,
        "tier": not environment.is_default and "manual",
        "in_place": in_place and "true",
        "args": not environment.runs_tests and "false",
        "allow_failure": environment.allow_failure and "true",
        "retries": environment.retries,
    }
    lists = {"pass_env": environment.pass_env, "platforms": environment.platforms}
    lists["outputs"] = () if in_place else tuple(_built_docs(environment))
    return {
        "requirements": (*files, *environment.sources),
        "with": tuple(inline),
        **{f"command {number}": words for number, words in enumerate(commands)},
        **{f"env {name}": (text,) for name, text in _variables(environment).items()},
        **{key: (str(value),) for key, value in single.items() if value},
        **{key: words for key, words in lists.items() if words},
    }


def _variables(environment: Environment) -> dict[str, str]:
    """Each cell has its own files, so coverage data needs no name of its own."""
    return {name: text for name, text in environment.env.items() if name != "COVERAGE_FILE"}


def _requirements(root: Path, lines: Sequence[str]) -> tuple[list[str], list[str]]:
    """Sorts the lines into the files for `requirements` and the items for `with`."""
    files, inline = [], []
    for line in lines:
        if included := _INCLUDE.fullmatch(line):
            path = posixpath.normpath(included[3].strip("'\"").replace("\\", "/"))
            if not (root / path).is_file() or path.startswith(("..", "/")):
                raise Untranslatable(f"`{path}` is not a file of the project")
            files += [path] if "r" in included.groups() else []
            inline += [] if "r" in included.groups() else [f"-c {path}"]
        elif line.startswith("-") and not re.match(r"-e|--(editable|pre|(no|only|prefer)-binary)\b", line):
            raise Untranslatable(
                f"it installs with `{re.split('[ =]', line)[0]}`; set an index as you would for pip"
            )
        else:
            inline.append(_checked(root, line))
    return files, inline


def _checked(root: Path, line: str) -> str:
    """Checks that a requirement can be locked."""
    try:
        if not line.startswith("--") or line.startswith("--editable"):
            requirements_file.check_hashable(
                requirements_file.parse(line, root, [root], "", "a requirement", needs_name=False)
            )
    except UsageError as error:
        raise Untranslatable(error.message) from None
    return line


def _commands(environment: Environment) -> list[Words]:
    *first, last = environment.commands
    placeholders = [word for words in environment.commands for word in words if "{args" in word]
    if placeholders == ["{args}"] == list(last[-1:]) and len(last) > 1:  # where they go anyway
        return [*first, last[:-1]]
    tests = [at for at, words in enumerate(first) if is_test_command(words) and words[1:2] != ("-c",)]
    if tests and not placeholders and not is_test_command(last):  # or a later report would get them
        first[tests[-1]] += ("{args}",)
    return [*first, last]


def _scratch_folder(environment: Environment) -> Iterator[Words]:
    """tox makes its temporary folder. A cell must, unless the first command that uses it does so."""
    texts = [*_variables(environment).values(), *map(" ".join, environment.commands)]
    first = next(filter(None, map(_IN_SCRATCH.search, texts)), None)
    if first and not _MAKES_FOLDERS.search(first.string):
        yield "python", "-c", f"import os; os.makedirs('{first[0]}', exist_ok=True)"


def _start(words: Words) -> set[str]:
    """The words that may name a command's program."""
    return {part for word in unmarked(words)[:3] for part in word.removeprefix("{args:").split()[:1]}


def _edits_files(environment: Environment) -> bool:
    return any(
        (_FORMATTERS & _start(words) or "--fix" in words) and not _ONLY_CHECKS & set(words)
        for words in environment.commands
    )


def _built_docs(environment: Environment) -> Iterator[str]:
    for words in environment.commands:
        last = next((word for word in reversed(words) if word != "{args}"), "")
        is_output = re.fullmatch(r"(?=.*(build|_docs|html))\w[\w./-]*", last)
        if is_output and {"sphinx-build", "sphinx"} & _start(words):
            yield posixpath.normpath(posixpath.join(environment.cwd, last))


def _takes_marker(line: str) -> bool:
    return not line.startswith(("-", ".")) and "://" not in line


def _merged(drafts: Sequence[JobDraft]) -> JobDraft:
    """One job for them all, with a marker on each requirement that only some of the Pythons have."""
    pythons = in_order([python for draft in drafts for python in draft.pythons])
    lines = []
    for line in dict.fromkeys(line for draft in drafts for line in draft.settings["with"]):
        some = in_order([python for d in drafts if line in d.settings["with"] for python in d.pythons])
        if some != pythons:
            start, _, marker = line.partition(";")
            either = " or ".join(dict.fromkeys(_marker(python, pythons) for python in some))
            line = f"{start.strip()} ; " + (f"({marker.strip()}) and ({either})" if marker else either)
        lines.append(line)
    environments = tuple(each for draft in drafts for each in draft.environments)
    settings = {**drafts[0].settings, "with": tuple(lines)}
    return replace(drafts[0], pythons=pythons, settings=settings, environments=environments)


def _marker(python: Python, among: Sequence[Python]) -> str:
    version = f"python_version == '{python.version}'"
    if not any(other.minor == python.minor and other.pypy != python.pypy for other in among):
        return version
    return f"{version} and implementation_name == '{'pypy' if python.pypy else 'cpython'}'"
