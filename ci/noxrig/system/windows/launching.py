"""Starts a program on Windows as a shell would: from the command's own folder, batch files included."""

import errno
import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from noxrig.errors import ProjectError
from noxrig.system import command_lines

assert sys.platform == "win32"

# Whatever the setting for long paths, no process can start in a folder with a longer name.
_LONGEST_FOLDER = 258
_TOO_LONG = 206  # ERROR_FILENAME_EXCED_RANGE


def launch(argv: Sequence[str], cwd: Path, env: Mapping[str, str], **options: Any) -> subprocess.Popen[bytes]:
    """As on other systems, an OSError about the program has `argv[0]` for its file name."""
    if len(str(cwd)) > _LONGEST_FOLDER:
        raise OSError(errno.ENAMETOOLONG, "Windows cannot start a program in so long a path", str(cwd))
    # Windows itself would look in noxrig's folder and on noxrig's PATH, and only for an .exe.
    name = os.path.normpath(cwd / argv[0]) if os.path.dirname(argv[0]) else argv[0]
    words = [command_lines.which(name, env.get("PATH", "")) or name, *argv[1:]]
    is_batch = words[0].lower().endswith((".bat", ".cmd")) and os.path.isfile(words[0])
    try:
        return subprocess.Popen(_through_cmd(words) if is_batch else words, cwd=cwd, env=env, **options)
    except OSError as error:
        if error.winerror == _TOO_LONG:
            raise OSError(errno.E2BIG, "the command is too long", argv[0]) from None
        raise OSError(error.errno, str(error.strerror).replace("%1", "it"), argv[0]) from None


def _through_cmd(words: Sequence[str]) -> str:
    """cmd.exe reads the arguments by its own rules, in which a bare `&` would start another command."""
    line = " ".join(
        word if re.fullmatch(r"[\w.:/\\@+*?#$-]+", word) else '"{}"'.format(word.replace('"', '""'))
        for word in words
    )
    if unsafe := re.search(r"[\r\n]|%.*%", line):
        what = "text between two `%`" if "%" in unsafe[0] else "a line break"
        raise ProjectError(
            f"cannot start {os.path.basename(words[0])}: cmd.exe would alter an argument that has {what}",
            "pass the text in a variable or a file",
        )
    return f'"{command_lines.user_shell()}" /d /s /v:off /c "{line}"'
