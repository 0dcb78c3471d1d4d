"""A manifest lists files with a digest of each. A scope selects the paths that a job sees."""

import hashlib
import marshal
import re
import stat
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import translate
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any

from noxrig.system import file_status, storage

# An entry is one of these letters, then the SHA-256 of the bytes or the target of the link.
PLAIN, EXECUTABLE, LINK = "f", "x", "l"
_COMPILED = (".c", ".cc", ".cpp", ".cxx", ".pyx", ".f", ".f90", ".F90", ".m", ".mm", ".cu", ".rs")


@dataclass(frozen=True)
class Manifest:
    """Lists files in order of path. Each one's entry gives its kind, then its digest or a link's target."""

    entries: Mapping[str, str]

    @cached_property
    def digest(self) -> str:
        text = "\0".join(self.entries) + "\0\0" + "\0".join(self.entries.values())
        return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()

    @cached_property
    def has_compiled_sources(self) -> bool:
        return any(path.endswith(_COMPILED) for path in self.entries)


@dataclass(frozen=True)
class Scope:
    """Which files a job sees: all of them, or its `inputs` and the top-level files of its projects."""

    inputs: tuple[str, ...] = ()
    projects: tuple[str, ...] = ()

    def select(self, paths: Sequence[str]) -> list[str]:
        if not self.inputs or "." in self.inputs:
            return list(paths)
        globs = (translate(glob.replace("**/", "*") + end) for glob in self.inputs for end in ("", "/*"))
        tops = (("" if path == "." else re.escape(f"{path}/")) + r"[^/]+\Z" for path in self.projects)
        literal = (re.escape(path) + r"(/|\Z)" for path in self.inputs)
        return list(filter(re.compile("|".join([*globs, *tops, *literal])).match, paths))


# Of a status from `file_status`. It changes with every write: no program can set a file's change time back.
stamp = attrgetter("st_size", "st_mtime_ns", "st_ctime_ns", "st_ino", "st_mode")


def entry(mode: int, digest: str) -> str:
    """Returns the manifest entry of a regular file with this mode and digest."""
    return (EXECUTABLE if mode & stat.S_IXUSR and file_status.HAS_EXECUTABLE_BIT else PLAIN) + digest


def load_stat_cache(path: Path) -> dict[str, Any]:
    try:
        return dict(marshal.loads(storage.patiently(path.read_bytes)))
    except FileNotFoundError:
        return {}
    except (EOFError, ValueError, TypeError):
        storage.discard_damaged(path)
        return {}
