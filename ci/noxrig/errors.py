"""One error class for each exit status."""

import errno
import sys

INTERRUPTED = 130


class RigError(Exception):
    """An error for the user: a message, and an optional hint on how to fix it."""

    status: int

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint

    def for_user(self) -> str:
        return f"error: {self.message}" + (f"\nhint: {self.hint}" if self.hint else "")


class ProjectError(RigError):
    """A verdict against the project: a failed build, a stale or unsatisfiable lock."""

    status = 1


class StaleLock(ProjectError):
    """A lock that another tool writes does not match the project. The message says why."""


class UsageError(RigError):
    """A wrong command line or configuration."""

    status = 2


class MachineError(RigError):
    """The machine could not do it: no interpreter, engine, GPU, index or disk space."""

    status = 3


class Unavailable(MachineError):
    """The machine lacks something that a cell needs in order to start."""


def from_os_error(error: OSError) -> MachineError:
    where = f"{error.filename}: " if error.filename else ""
    return MachineError(f"{where}{error.strerror or error}", _remedy(error))


def _remedy(error: OSError) -> str | None:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "free some space; `noxrig clean` removes noxrig's own state"
    if sys.platform == "win32":
        if isinstance(error, PermissionError):
            return "close any program that has it open, and run this again"
        # Unless long paths are on, a folder's path may have 247 characters, and a file's 259.
        if error.errno == errno.ENAMETOOLONG or len(str(error.filename)) > 247:
            return "move the project to a shorter path, or turn on LongPathsEnabled in Windows' registry"
    return None


def did_you_mean(word: str, known: list[str]) -> str:
    """A hint that names the nearest known word, or all of them where none is near."""
    from difflib import get_close_matches

    nearest = get_close_matches(word.lower(), known, n=1)
    return f"did you mean `{nearest[0]}`?" if nearest else f"choose from: {', '.join(known)}"
