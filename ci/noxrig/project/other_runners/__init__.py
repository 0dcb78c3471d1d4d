"""The environments that a project declares for tox or Hatch, as those tools resolve them."""

import itertools
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from noxrig.config.job import unmarked
from noxrig.errors import UsageError
from noxrig.machine.python_versions import Python

Words = tuple[str, ...]
# What a bare `pypy` or `pypy3` stands for.
USUAL_PYPY = "pypy3.11"
_PYTHON = re.compile(r"(?:(pypy)|py|python|cpython|(?=\d\.))-?(?:(\d)\.?(\d*)(?:\.\d+)?(t?))?")
_TEST_PROGRAM = re.compile(
    r"py\.?test|unittest|nose(tests|2)?|trial|stestr|green|ward|behave|zope[-.]testrunner|virtue"
    r"|run_?-?tests?(\.py|\.sh)?|tests?\.(py|sh)"
    r"|(all_?tests|test_\w+)\.py|[\w.]+\.tests?"
)


class Untranslatable(Exception):
    """Why an environment cannot become a job that does the same."""


@dataclass(frozen=True)
class Environment:
    name: str
    # The parts of its name that are no Python.
    factors: Words
    python: Python | None  # None where the tool would use the one that runs it
    # False where it runs only when it is named.
    is_default: bool = True
    description: str = ""
    # Lines as in a requirements file in the root, and `extra:NAME` and `group:NAME`.
    deps: Words = ()
    sources: Words = ()
    lock: str | None = None
    lowest: bool = False
    builds: bool = True
    # Paths in these lead from `cwd`, and `{args}` stands for the user's arguments.
    commands: tuple[Words, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict, hash=False)
    cwd: str = ""
    pass_env: Words = ()
    platforms: Words = ()
    depends: Words = ()  # names or globs of environments
    allow_failure: bool = False
    retries: int = 0
    # The variables and options that steer its installer, and that no line of `deps` stands for.
    installer_settings: Words = ()

    @property
    def runs_tests(self) -> bool:
        if any(map(is_test_command, self.commands)):
            return True
        return not self.factors or bool({"test", "tests", "unit"} & set(self.factors))


@dataclass
class Declared:
    tool: str
    path: str
    environments: list[Environment] = field(default_factory=list)
    # Whether the tool passes over an environment whose Python is missing.
    skips_missing: bool = False
    # The names of the environments that each cause leaves out or changes.
    left_out: dict[str, list[str]] = field(default_factory=dict)
    changed: dict[str, list[str]] = field(default_factory=dict)


def is_test_command(words: Sequence[str]) -> bool:
    if not (words := unmarked(words)):
        return False
    if words[0].startswith("{args:"):  # the whole command is the default
        words = [*words[0][6:].rstrip("}").split(), *words[1:]] or words
    program, *rest = map(os.path.basename, words)
    if program in ("make", "django-admin") or {"manage.py", "setup.py", "django"} & {program, *rest[:2]}:
        return "test" in rest
    if program in ("sh", "bash") and "-c" in rest[:1]:
        lines = (re.findall(r"[\w./=-]+", line) for line in re.split(r"[;&|\n]", " ".join(words[2:])))
        commands = (list(itertools.dropwhile(lambda word: "=" in word, line)) for line in lines)
        return any(is_test_command(command) for command in commands if command)
    if not re.fullmatch(r"python[\d.]*|coverage|sh|bash|xvfb-run|uv|poetry|pdm|pipenv", program):
        return bool(_TEST_PROGRAM.fullmatch(program))
    return any(_TEST_PROGRAM.fullmatch(part) for word in rest for part in word.split()[:1])


def names_python(factor: str) -> bool:
    return bool(_PYTHON.fullmatch(factor))


def python_of(text: str) -> Python | None:
    """Reads `py312`, `python3.12`, `3.13t` and the like. Returns None for `py`, `python3` or a path."""
    if not (match := _PYTHON.fullmatch(re.sub(r"(?i)-(32|64)$", "", text))):
        return None
    pypy, major, minor, threaded = match.groups()
    if not minor and major != "2":
        return Python.parse(USUAL_PYPY) if pypy else None
    try:
        return Python.parse(f"{pypy or ''}{major}.{minor}{threaded}")
    except UsageError:
        raise Untranslatable("noxrig runs no Python older than 3.8") from None


def tool_variables() -> dict[str, str]:
    """Few enough that a `{env:NAME}` gets its default, and never a secret of the caller's."""
    kept = ("PATH", "SYSTEMROOT", "LD_LIBRARY_PATH", "TMPDIR", "TEMP")
    return {name: value for name, value in os.environ.items() if name.upper() in kept}
