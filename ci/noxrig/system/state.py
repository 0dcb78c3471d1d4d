"""Names every path under a project's `.noxrig/`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from noxrig.system import file_status, storage

NAME = ".noxrig"
# The results of whole commands, at the top.
RUN, PLAN, CHECK, LICENSES, REPORT = "run.json", "plan.json", "check.json", "licenses.json", "report.html"
# The files in a cell's folder of results.
RESULT, LAST_PASS, LOG, JUNIT, DUMP = "result.json", "pass.json", "log.txt", "junit.xml", "env.json"
DURATIONS = "durations.json"  # of one share of a split job
RESULTS, CELLS = "results", "cells"
# In a cell's working folder: the records for `--affected`, its scripts' notes, and part of pytest's cache.
RECORDS, NOTES, PYTEST_MEMORY = "records", "notes", "pytest-memory"
# From the root: the build locks of jobs that install from the project's own lock.
BUILD_LOCKS = f"{NAME}/locks"


def folder(root: Path) -> Path:
    """Creates it, with a `.gitignore` that hides it from git."""
    if not (root / NAME / ".gitignore").is_file():
        storage.write_atomically(root / NAME / ".gitignore", b"*\n")
    return root / NAME


@dataclass(frozen=True)
class _Subfolder:
    name: str

    def __call__(self, root: Path, item: str = "") -> Path:
        return folder(root) / self.name / item


# Each takes the root and, for one item, its name.
results = _Subfolder(RESULTS)  # by cell id
partial = _Subfolder("partial")  # the results of partial runs, by cell id
outputs = _Subfolder("out")  # by cell id
examples = _Subfolder("examples")  # Hypothesis's, by cell id
cell_lock = _Subfolder("turns")  # guards a cell's folder, results and outputs
running = _Subfolder("running")  # a marker for each cell folder that has processes
mounted = _Subfolder("mounted")  # files that containers get read-only
cache = _Subfolder("cache")
hashes = _Subfolder("hashes")  # of the checkout's files
manifests = _Subfolder("manifests")  # by digest
kept = _Subfolder("kept")  # what a last pass needs and git lacks: files by entry, locks by digest
metadata = _Subfolder("projects")  # what build backends said
exports = _Subfolder("exports")  # the pins that a job takes from the project's own lock
splits = _Subfolder("splits")  # which share each test is in, by the id of the whole cell
licenses = _Subfolder("licenses")


def cell_folder(root: Path, name: str = "") -> Path:
    """A cell's working folder, with links resolved, as the cell's own programs see it."""
    return (folder(root) / CELLS / name).resolve()


def relock_lock(root: Path) -> Path:
    """Guards the writing of the project's locks."""
    return folder(root) / "turns" / ".locks"


def wheel_locks(root: Path) -> Path:
    return folder(root) / "turns" / ".wheels"


def containers(root: Path) -> Path:
    """Has a marker for each container that may exist, so that other runs need not ask the engine."""
    return root / NAME / "containers"


def remove(root: Path, release_locks: Callable[[], object]) -> None:
    """Removes the state. If it is a link, only noxrig's own files behind it go, and the link stays."""
    top, is_link = root / NAME, file_status.is_link(root / NAME)
    subfolders = [item.name for item in globals().values() if isinstance(item, _Subfolder)]
    for name in (*subfolders, CELLS, "containers", "locks", RUN, PLAN, CHECK, LICENSES, REPORT, JUNIT):
        if name != cell_lock.name and top.is_dir():
            storage.remove(top / name)
    release_locks()  # Windows deletes no file that is open
    storage.remove(top / cell_lock.name if is_link else top)
