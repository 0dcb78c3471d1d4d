"""Turns the `pip install` commands that start an environment into its requirements."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from noxrig.config.job import unmarked
from noxrig.project.declarations import normalise
from noxrig.project.other_runners import Environment, Untranslatable, Words

_INSTALL = re.compile(r"(?:python[\d.]* (?:-\w+ )*?-\w*m ?|uv )?pip[\d.]* install(?: |$)")
_NEEDLESS = re.compile(
    r"-[Uqv]+|--(upgrade|quiet|verbose|force-reinstall|no-cache-dir|disable-pip-version-check)"
)
_WITH_VALUE = (
    "-r",
    "-c",
    "-e",
    "--requirement",
    "--constraint",
    "--editable",
    "--only-binary",
    "--no-binary",
)
_OWN = re.compile(r"(?:(?:-e|--editable)[ =]?)?\./?(?:\[(.*)\])?")


def as_requirements(environment: Environment) -> Environment:
    """Also reads `.` and `.[EXTRA]` among the requirements as the project itself."""
    deps, commands = list(environment.deps), list[Words]()
    for words in environment.commands:
        if not (install := _INSTALL.match(" ".join(words))):
            commands.append(words)
            continue
        lines = [line for line in _lines(words[len(install[0].split()) :]) if _name(line) != "pip"]
        if lines and not all(map(_only_prints, commands)):
            raise Untranslatable("a command installs packages after another has run, which no lock can hold")
        # A later install replaces the version that an earlier one chose.
        replaced = {_name(line) for line in lines if line.lower() != _name(line)} - {None}
        deps = [*(line for line in deps if _name(line) not in replaced), *lines]
    own = [match for line in deps if (match := _OWN.fullmatch(line))]
    extras = [f"extra:{name}" for match in own for name in re.findall(r"[\w.-]+", match[1] or "")]
    # tox's environments come with these programs.
    tools = [tool for tool in ("pip", "uv") if any(_starts(tool, unmarked(words)) for words in commands)]
    return replace(
        environment,
        deps=tuple(dict.fromkeys([*(line for line in deps if not _OWN.fullmatch(line)), *tools])),
        sources=tuple(dict.fromkeys([*environment.sources, *extras])),
        builds=environment.builds or bool(own),
        commands=tuple(commands),
    )


def _lines(words: Sequence[str]) -> Iterator[str]:
    rest = iter(words)
    for word in rest:
        if word in _WITH_VALUE:
            yield f"{word} {next(rest, '')}"
        elif word.startswith("-") and not _NEEDLESS.fullmatch(word):
            if not re.match(r"--pre$|-[rce]\S|--(only|no)-binary=", word):
                raise Untranslatable(f"a command runs `pip install {word.partition('=')[0]}`")
            yield word
        elif not word.startswith("-"):
            yield word


def _name(line: str) -> str | None:
    found = re.match(r"\w[\w.-]*(?![\w.:/+-])", line)
    return normalise(found[0]) if found else None


def _starts(tool: str, words: Sequence[str]) -> bool:
    return words[0] == tool or (words[0].startswith("python") and tool in words[1:4])


def _only_prints(words: Words) -> bool:
    return words[-1] in ("--version", "-V", "freeze", "list", "erase") or words[0] == "echo"
