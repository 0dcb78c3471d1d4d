"""Converts tox's or Hatch's environments to jobs' settings, and merges those that differ only by Python."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from noxrig.config.job import NO_LOCK
from noxrig.errors import UsageError
from noxrig.locks import requirements_file
from noxrig.machine.python_versions import Python
from noxrig.project.other_runners import Declared, Environment, Untranslatable, Words, pip_commands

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


def _settings(root: Path, environment: Environment) -> Settings:
    if not environment.commands:
        raise Untranslatable("it has no commands")
    files, inline = _requirements(root, environment.deps)
    # What a branch or an archive's address holds today is not what it will hold.
    moving = any(
        "://" in line and not re.match(r"[^:]+@.*[@/=][0-9a-f]{40}|.*\.whl\b", line) for line in inline
    )
    own_lock = environment.lock if not (files or inline or environment.lowest) else None
    in_place = not environment.runs_tests and (not environment.is_default or _needs_checkout(environment))
    # uv installs a project's dependencies even where it skips the project.
    builds = environment.builds or bool(environment.lock and not in_place)
    builds = builds or any(source.startswith("extra:") for source in environment.sources)
    commands, takes_arguments = _commands(environment)
    single = {
        "lock": NO_LOCK if moving else own_lock,
        "resolution": environment.lowest and "lowest",
        "project": not builds and "null",
        "cwd": environment.cwd,
        "tier": not environment.is_default and "manual",
        "in_place": in_place and "true",
        "args": not takes_arguments and "false",
        "allow_failure": environment.allow_failure and "true",
        "retries": environment.retries,
    }
    lists = {"pass_env": environment.pass_env, "platforms": environment.platforms}
    lists["outputs"] = () if in_place else tuple(_built_docs(environment))
    return {
        "requirements": (*files, *environment.sources),
        "with": tuple(inline),
        **{f"command {number}": words for number, words in enumerate(commands)},
        # Each cell has its own files, so coverage data needs no name of its own.
        **{f"env {name}": (text,) for name, text in environment.env.items() if name != "COVERAGE_FILE"},
        **{key: (str(value),) for key, value in single.items() if value},
        **{key: words for key, words in lists.items() if words},
    }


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


def _commands(environment: Environment) -> tuple[list[Words], bool]:
    """The commands, and whether the arguments after `--` should reach them unless the job is named."""
    *first, last = environment.commands
    placeholders = [word for words in environment.commands for word in words if "{args" in word]
    if placeholders == ["{args}"] == list(last[-1:]) and len(last) > 1:  # where they go anyway
        return [*first, last[:-1]], environment.runs_tests
    return [*first, last], environment.runs_tests


def _needs_checkout(environment: Environment) -> bool:
    """Whether a command needs git, or is there to edit files."""
    for words in environment.commands:
        start = {part for word in words[:3] for part in word.split()[:1]}
        edits = (_FORMATTERS & start or "--fix" in words) and not _ONLY_CHECKS & set(words)
        if edits or _NEEDS_GIT & start:
            return True
    return False


def _built_docs(environment: Environment) -> Iterator[str]:
    for words in environment.commands:
        is_output = re.fullmatch(r"(?=.*(build|_docs|html))\w[\w./-]*", words[-1])
        if is_output and {"sphinx-build", "sphinx"} & set(words[:3]):
            yield posixpath.normpath(posixpath.join(environment.cwd, words[-1]))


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
