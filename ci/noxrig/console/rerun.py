"""Writes the command that runs a failed test again."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from noxrig.results import Result
from noxrig.run.narrowing import pytest_narrows
from noxrig.system import command_lines
from noxrig_bot import mask_secrets

# unittest's command line, and Django's.
_TAKES_PATTERNS = re.compile(r"-m unittest|(django|django-admin|manage\.py) test")


class Typed(NamedTuple):
    """The parts of the command line that the summary needs."""

    names: Sequence[str] = ()
    options: Sequence[str] = ()  # those that a rerun has to repeat
    arguments: Sequence[str] = ()


def command(verb: str, result: Result, typed: Typed, arguments: Sequence[str], *options: str) -> str:
    rest = ["--", *arguments] if arguments else []
    cell = result.cell.whole  # by then, a test may be in another share
    return mask_secrets(command_lines.join(["noxrig", verb, cell.id, *typed.options, *options, *rest]))


def for_failure(root: Path, result: Result, typed: Typed) -> str:
    """Names the first failed test where arguments can, and else asks for `--failed`."""
    from noxrig.results.verdicts import runs_pytest

    job = result.cell.job
    was_named = bool({result.cell.id, job.name, job.declared_name}.intersection(typed.names))
    arguments = [word for word in typed.arguments if (job.args or was_named) and not pytest_narrows([word])]
    if not result.failures:
        return command("test", result, typed, arguments)
    test = result.failures[0].test
    # The one command that would get the test's name, less any default that the name replaces.
    takers = [[word for word in argv if word != test] for argv in job.commands([test]) if test in argv]
    last = takers[0] if len(takers) == 1 and takers[0] else [""]
    if not result.by_pytest:
        method = re.match(r"(?!unittest\.)[\w.]+\.\w+", test)  # not a class's set-up, or a failed import
        named = ["-k", method[0]] if method and _TAKES_PATTERNS.search(" ".join(last)) else []
        return command("test", result, typed, [*arguments, *named])
    path, _, inside = test.partition("::")
    name, _, parameters = inside.partition("[")
    if not runs_pytest(last) or not os.path.exists(root / path):
        return command("test", result, typed, arguments, "--failed")
    if "::" in parameters or "***" in parameters or not parameters.isprintable() or len(parameters) > 80:
        test = f"{path}::{name}"
    if not _paths(root, last[1:]):
        paths = _paths(root, arguments)
        return command("test", result, typed, [*(word for word in arguments if word not in paths), test])
    # pytest would run the command's own paths as well as the test.
    return command(
        "test", result, typed, [*arguments, "-k", name.rpartition("::")[2] or os.path.basename(path)]
    )


def _paths(root: Path, words: Sequence[str]) -> list[str]:
    """The words that name tests to pytest."""
    with_value = ("-k", "-m", "-c", "-p", "--cov", "--ignore", "--deselect", "--rootdir", "--source")
    return [
        word
        for before, word in zip(["", *words], words, strict=False)
        if before not in with_value
        and (path := word.partition("::")[0])
        and (os.path.exists(root / path) or os.path.exists(path))
    ]
