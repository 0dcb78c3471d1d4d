"""Finds programs, and reads and writes command lines, by this system's rules."""

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

# Of the endings in PATHEXT, the others need a program that opens them.
_STARTABLE = (".com", ".exe", ".bat", ".cmd")


def which(name: str, path: str | Path) -> str | None:
    """Unlike `shutil.which` on Windows, it never looks in the current folder."""
    if sys.platform != "win32":
        import shutil

        return shutil.which(name, path=path)
    endings = [""] if name.lower().endswith(_STARTABLE) else _STARTABLE
    folders = [""] if os.path.dirname(name) else filter(None, str(path).replace('"', "").split(os.pathsep))
    places = (os.path.join(folder, name + ending) for folder in folders for ending in endings)
    return next(filter(os.path.isfile, places), None)


def user_shell() -> str:
    if sys.platform == "win32":
        usual = os.path.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32", "cmd.exe")
        return os.environ.get("COMSPEC") or usual
    return os.environ.get("SHELL", "/bin/sh")


def prompt_variables(name: str) -> dict[str, str]:
    """The variables that put a name in the shell's prompt."""
    return {"PROMPT": f"({name}) $P$G"} if sys.platform == "win32" else {"PS1": f"({name}) $ "}


def diff(before: str, after: str) -> str:
    """A command that compares two files. Windows has no `diff`."""
    program = ["git", "diff", "--no-index"] if sys.platform == "win32" else ["diff", "-uN"]
    return join([*program, before, after])


def quote(word: str) -> str:
    """For a command to paste. On Windows, double quotes serve both cmd.exe and PowerShell."""
    if sys.platform != "win32":
        import shlex

        return shlex.quote(word)
    if re.fullmatch(r"[\w.:/\\=+-]+", word):
        return word
    return '"{}"'.format(re.sub(r'(\\*)("|$)', lambda found: found[1] * 2 + (found[2] and '\\"'), word))


def join(words: Iterable[str]) -> str:
    return " ".join(map(quote, words))


def with_first_on_path(folder: str, command: str) -> str:
    if sys.platform == "win32":
        return f'set "PATH={folder};%PATH%" && {command}'
    return f'PATH={quote(folder)}:"$PATH" {command}'


def split(text: str) -> list[str]:
    """Splits a variable such as CC. Raises ValueError for a quote that is not closed."""
    import shlex

    if sys.platform != "win32":
        return shlex.split(text)
    return [text] if os.path.isfile(text) else [word.strip('"') for word in shlex.split(text, posix=False)]
