"""Decides which file is each job's lock."""

import posixpath
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass

from noxrig.machine.python_versions import Python
from noxrig.system import state
from noxrig.system.checkout import Checkout

# Where locks go that have no input file to lie beside.
FOLDER = "requirements"


@dataclass(frozen=True)
class LockName:
    stem: str  # such as requirements/requirements
    python: Python
    jobs: tuple[str, ...]
    # The project's own lock, such as uv.lock, if the jobs install from that.
    own: str | None = None
    # False for `lock: none`.
    locked: bool = True

    @property
    def path(self) -> str:
        return self.own or f"{self.stem}_lock_{self.python.suffix}.txt"

    @property
    def build_path(self) -> str:
        return f"{self.stem}_build_lock_{self.python.suffix}.txt"


@dataclass(frozen=True)
class Target:
    """One lock file: for a job's requirements, or for its projects' build requirements."""

    name: LockName
    build: bool = False

    @property
    def path(self) -> str:
        return self.name.build_path if self.build else self.name.path

    @property
    def is_own(self) -> bool:
        """Whether another tool writes it."""
        return bool(self.name.own) and not self.build

    @property
    def is_state(self) -> bool:
        """Whether it is kept in noxrig's state, and so is never committed or checked."""
        return (bool(self.name.own) and self.build) or not self.name.locked

    @property
    def is_unlocked(self) -> bool:
        """Whether it is resolved afresh for each run."""
        return not (self.name.locked or self.build)


def usual_stem(files: Sequence[str]) -> str:
    """Returns the default start of a lock's path, taken from the first `.in` file."""
    files = [name for name in files if not name.endswith("tox.ini")]
    first = next(
        (name for name in files if name.endswith(".in")), next(iter(files), f"{FOLDER}/requirements")
    )
    return posixpath.splitext(first)[0]


def assign(
    requests: Mapping[str, tuple[str, Hashable]], python: Python, owners: Callable[[str], Sequence[str]]
) -> dict[str, LockName]:
    """Names each job's lock, given its default stem and its requirements.

    Jobs that ask for the same share a file. `owners` gives the jobs that an existing lock's header
    names; they keep it, so that adding or reordering jobs moves no pins.
    """
    groups: dict[tuple[str, Hashable], list[str]] = {}
    for job, request in requests.items():
        groups.setdefault(request, []).append(job)
    usual = {stem for stem, _ in groups}
    taken: dict[str, list[str]] = {}
    choices = []
    for (stem, _), jobs in groups.items():
        own = [posixpath.join(posixpath.dirname(stem), job) for job in jobs]
        choices.append((jobs, [stem, *(f"{name}_job" if name in usual else name for name in own)]))
    for jobs, stems in choices:
        for stem in stems:
            if stem not in taken and set(jobs) & set(owners(LockName(stem, python, ()).path)):
                taken[stem] = jobs
                break
    for jobs, stems in choices:
        if jobs not in taken.values():
            taken[next(stem for stem in stems if stem not in taken)] = jobs
    return {job: LockName(stem, python, tuple(sorted(jobs))) for stem, jobs in taken.items() for job in jobs}


def build_lock_paths(checkout: Checkout) -> list[str]:
    """Every build lock there is. A job's own cannot be named before its projects' metadata is known."""
    usual = (f"{FOLDER}/{path.name}" for path in checkout.root.glob(f"{FOLDER}/*_build_lock_*.txt"))
    listed = (path for path in checkout.paths() if "_build_lock_" in path and path.endswith(".txt"))
    in_state = (
        f"{state.BUILD_LOCKS}/{path.name}" for path in checkout.root.glob(f"{state.BUILD_LOCKS}/*.txt")
    )
    return sorted({*usual, *listed, *in_state})
