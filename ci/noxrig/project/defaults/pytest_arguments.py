"""Picks from a project's own pytest command the arguments that say which tests to run, and how."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from noxrig.config import Job
from noxrig.project.other_runners import Words, is_test_command

_SELECTING = ("-m", "-k", "--ignore", "--ignore-glob", "--deselect")
_SETTING = ("-p", "-c", "-o", "--asyncio-mode", "--ds", "--dc", "--import-mode", "--rootdir")
# Other options whose value may look like a path of tests.
_VALUED = re.compile(r"--(cov(-config|-report)?|basetemp|junit-?xml|html|confcutdir|log-file)")
_FLAGS = re.compile(r"-[vqxsl]+|-r\w+|--(verbose|quiet|strict.*|doctest-modules|showlocals)")


@dataclass(frozen=True)
class Arguments:
    as_module: bool  # `python -m pytest` also imports from the folder in which it starts
    settings: Words
    selecting: Words
    paths: Words
    # Words that follow an unknown option, and so are either its value or paths.
    unclear: Words


def without_placeholders(words: Words) -> list[str]:
    return next(iter(Job("", command=((*words, "{args}"),)).commands()), [])


def parse(command: Words) -> Arguments | None:
    """Returns None for a command that does not start pytest itself."""
    words = without_placeholders(command)
    start = next((at for at, w in enumerate(words) if os.path.basename(w) in ("pytest", "py.test")), None)
    if start is None or not is_test_command(words):
        return None
    found: dict[str, list[str]] = {"settings": [], "selecting": [], "paths": [], "unclear": []}
    rest, previous = iter(words[start + 1 :]), ""
    for word in rest:
        option, equals, _ = word.partition("=")
        if option in (*_SELECTING, *_SETTING):
            own = [word] if equals else [word, next(rest, "")]
            found["selecting" if option in _SELECTING else "settings"] += own
            word = ""
        elif not word.startswith("-") and not _VALUED.fullmatch(previous):
            is_open = previous.startswith("-") and "=" not in previous and not _FLAGS.fullmatch(previous)
            found["unclear" if is_open else "paths"].append(os.path.normpath(word).replace(os.sep, "/"))
        previous = word
    if "--pyargs" in words:
        found["paths"], found["unclear"] = [], []
    return Arguments(start > 0 and words[start - 1].startswith("-"), *map(tuple, found.values()))


def selection(commands: Sequence[Words], cwd: str) -> object:
    """A value that is equal for two environments that run the same tests."""
    parsed = (parse(words) for words in commands if is_test_command(words))
    return cwd, tuple(each and (each.selecting, frozenset(each.paths)) for each in parsed)
