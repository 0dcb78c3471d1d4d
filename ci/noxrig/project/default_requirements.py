"""Chooses a job's requirements where its configuration names none."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from noxrig.config import Job
from noxrig.errors import UsageError
from noxrig.project import hatch, tox_ini, uv_workspace
from noxrig.project.declarations import Metadata, Project
from noxrig.system.text_files import read_toml, table

VARIABLE = "REQUIREMENTS_FILE_NAME"
# What is meant for tests alone comes before what is meant for all development.
NAMES = (("test", "tests", "testing"), ("dev", "develop", "development"))
_PATTERNS = (
    "requirements/{}",
    "requirements-{}",
    "requirements_{}",
    "{}-requirements",
    "{}_requirements",
    "requirements.{}",
    "requirements/requirements-{}",
    "requirements/requirements_{}",
    "{}/requirements",
)


@dataclass(frozen=True)
class RequirementSources:
    """A job's requirement sources: paths from the root, `extra:NAME` and `group:NAME`."""

    sources: tuple[str, ...]
    # Found by noxrig, and so perhaps written for another tool; pytest is added to them.
    guessed: bool = False
    # The project's own lock, such as uv.lock, where they are installed from that.
    lock: str | None = None
    # More requirements, as lines of a file in the root.
    lines: tuple[str, ...] = ()
    # The configuration of tox or Hatch that was followed, and what it names that the project lacks.
    tool_file: str = ""
    absent: tuple[str, ...] = ()
    # For the lock's header: the tool's answer. None where an earlier noxrig made the choice.
    chosen: str | None = None

    @property
    def files(self) -> list[str]:
        return [source for source in self.sources if not source.lower().startswith(("extra:", "group:"))]

    def __str__(self) -> str:
        declared = f"the requirements from {' and '.join(self.sources)}" if self.sources else ""
        if self.lock:
            return f"{' and '.join(self.sources) or 'the dependencies'} from {self.lock}"
        if not self.guessed:
            return declared or "no requirements"
        if not self.tool_file:
            return " and ".join(filter(None, [", ".join(["pytest", *self.lines]), declared]))
        listed = [source for source in self.sources if source != self.tool_file]
        text = f"pytest and the requirements from {' and '.join([self.tool_file, *listed])}"
        return text + (f", but not {' or '.join(self.absent)}, which it lacks" if self.absent else "")


def named(root: Path, job: Job) -> RequirementSources | None:
    """Returns the requirements set by the job, by the variable, or by a `requirements.in` file."""
    if job.requirements is not None:
        return RequirementSources(job.requirements)
    name = os.environ.get(VARIABLE, "").strip()
    for folder in ("requirements", "."):
        path = root / folder / (name or "requirements.in")
        if path.is_file():
            return RequirementSources((posixpath.normpath(Path(os.path.relpath(path, root)).as_posix()),))
    if name:
        raise UsageError(f"{VARIABLE} names `{name}`, which is in neither requirements/ nor the root")
    return None


def guess(
    projects: Sequence[Project], metadata: Callable[[Project], Metadata], for_old_locks: bool = True
) -> RequirementSources:
    """Guesses the test requirements from the first project that declares any.

    Locks with no `chosen` in their header rest on this, so its order must stay.
    """
    for project in projects:
        plain = plain_file(project)
        for names in NAMES:
            for source in by_name(project, names, metadata):
                if not (for_old_locks and source.startswith("group:") and _passed_over(project, source[6:])):
                    return RequirementSources((source, *plain), guessed=True)
        shared = uv_workspace.root_of(project).groups
        for name in (
            name for names in NAMES for name in names if name in shared and name not in project.groups
        ):
            return RequirementSources((f"group:{name}", *plain), guessed=True)
        if _tox_adds_to_pytest(project):
            return RequirementSources((project.file("tox.ini"), *plain), guessed=True)
        if plain:
            return RequirementSources(plain, guessed=True)
    return RequirementSources((), guessed=True)


def plain_file(project: Project) -> tuple[str, ...]:
    """A folder that is no package keeps its own dependencies in requirements.txt."""
    return () if project.buildable else tuple(_files(project, ["requirements"]))[:1]


def by_name(project: Project, names: Sequence[str], metadata: Callable[[Project], Metadata]) -> Iterator[str]:
    yield from (f"group:{name}" for name in names if name in project.groups)
    yield from (f"extra:{name}" for name in names if name in metadata(project).extras)
    yield from _files(project, [pattern.format(name) for name in names for pattern in _PATTERNS])


def _passed_over(project: Project, group: str) -> bool:
    """Whether the project was locked without this group of hatch.toml's. Locks keep their choices."""
    in_file = map(hatch.group_of, table(read_toml(project.folder / "hatch.toml"), "envs"))
    if group not in in_file or group in table(project.pyproject, "dependency-groups"):
        return False
    paths = (path for pattern in ("*_lock_*.txt", "*/*_lock_*.txt") for path in project.root.glob(pattern))
    locks = b"".join(path.read_bytes() for path in paths if "_build_lock_" not in path.name)
    # A group of nothing but the project's extras leaves no trace in a lock.
    would_show = any(re.fullmatch(r"\w[^[]*", text) for text in project.group(group))
    return (
        bool(locks)
        and f"(group {group})".encode() not in locks
        and (would_show or b"# settings:" not in locks)
    )


def _tox_adds_to_pytest(project: Project) -> bool:
    """Whether tox.ini installs more than pytest, not counting coverage that is unused."""
    if not (project.folder / "tox.ini").is_file():
        return False
    usual = "pytest" if project.measures_coverage else "pytest(-cov)?|coverage"
    lines = tox_ini.requirement_lines(project.folder / "tox.ini")
    return any(line and not re.match(rf"({usual})(?![\w-])", line) for line in lines)


def _files(project: Project, stems: Sequence[str]) -> Iterator[str]:
    paths = (project.file(stem + suffix) for stem in stems for suffix in (".in", ".txt", ".pip"))
    return (path for path in paths if (project.root / path).is_file())
