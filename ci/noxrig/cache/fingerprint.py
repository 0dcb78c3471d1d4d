"""A cell's fingerprint: everything that can change its result, which is also its cache key."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from noxrig.config import Cell
from noxrig.locks.lockfile import Lock
from noxrig.system import storage

# When a job runs, and whether it may be skipped, change no result. Its variables are a part of their own.
_NOT_OF_THE_RESULT = "python tier optional platforms runs_on cache env pass_env volatile_env".split()
_NOT_OF_THE_RESULT += "args allow_failure description matrix excluded declared_as declared_needs".split()
_NOT_OF_THE_RESULT += ["with_line", "split", "names_command"]
# Left out while unset, so that a dump from before they existed compares as equal.
_ONLY_IF_SET = ("junit", "lock", "with_", "in_place", "cwd")


@dataclass(frozen=True)
class Fingerprint:
    """The inputs of one run. It holds no secret or checkout path, so it is safe to store and show."""

    noxrig: str  # its version, and a digest of its code
    files: str  # the digest of the snapshot's manifest
    packages: Mapping[str, str]
    lock: str  # a digest of the pins, with their hashes
    build_packages: Mapping[str, str]
    build_lock: str
    job: Mapping[str, str]  # a digest for each key
    arguments: str
    needs: Mapping[str, str]  # a digest of the outputs of each cell
    interpreter: Mapping[str, str]
    variables: Mapping[str, str]
    images: Mapping[str, str]
    programs: Mapping[str, str]  # the machine's own that the commands start, such as make
    compilers: Mapping[str, str]
    git_version: str | None
    gpu: str | None
    # A digest of each project outside the root that the cell builds, by its relative path.
    outside: Mapping[str, str] = field(default_factory=dict)
    # The host's distribution and its release, which stand for the system libraries. None in a container.
    distribution: str | None = None

    @cached_property
    def digest(self) -> str:
        return storage.digest([getattr(self, part.name) for part in fields(self)])

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Fingerprint | None:
        names, record = [part.name for part in fields(cls)], {"outside": {}, "distribution": None, **record}
        return (
            cls(**{name: record[name] for name in names}) if all(name in record for name in names) else None
        )


def of_job(cell: Cell, assignment: Mapping[str, int]) -> dict[str, str]:
    """`assignment` has the share of each test that was placed by its duration."""
    settings = {name: value for name, value in vars(cell.job).items() if name not in _NOT_OF_THE_RESULT}
    if cell.share:
        settings["split"] = cell.share, cell.job.split, assignment
    return {
        name.rstrip("_"): storage.digest(value)[:16]
        for name, value in settings.items()
        if value or name not in _ONLY_IF_SET
    }


def of_packages(lock: Lock) -> dict[str, str]:
    return {f"{pin.name} ; {pin.marker}" if pin.marker else pin.name: pin.release for pin in lock.pins}


def of_lock(lock: Lock) -> str:
    return storage.digest(
        [(pin.requirement, pin.hashes, *filter(None, [pin.index])) for pin in lock.pins], lock.terms
    )


def changed_keys(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    return sorted(key for key in {*old, *new} if old.get(key) != new.get(key))


def miss(old: Fingerprint, new: Fingerprint, paths: Sequence[str]) -> str | None:
    """Describes why the cache missed, or returns None. `paths` are the files that changed."""
    found = differences(old, new, paths)
    return f"{found} changed" if found else None


def differences(old: Fingerprint, new: Fingerprint, paths: Sequence[str] = ()) -> str:
    """Names the first parts that differ."""
    packages = [name.partition(" ")[0] for name in changed_keys(old.packages, new.packages)]
    keys = [key for key in changed_keys(old.job, new.job) if key != "image" or old.images == new.images]
    moved = old.job.get("executor") != new.job.get("executor")
    phrases = {
        "the executor": moved,
        "noxrig's version": old.noxrig != new.noxrig,
        "the interpreter": old.interpreter != new.interpreter,
        "the operating system": old.distribution != new.distribution,
        "the image": old.images != new.images,
        "the GPU": old.gpu != new.gpu,
        "the compiler": old.compilers != new.compilers,
        f"the job's {some(keys)}": bool(keys),
        f"the pin of {some(packages)}" if packages else "the lock": old.lock != new.lock,
        "the build lock": old.build_lock != new.build_lock,
        f"the variable {some(changed_keys(old.variables, new.variables))}": old.variables != new.variables,
        f"the program {some(changed_keys(old.programs, new.programs))}": old.programs != new.programs,
        "the arguments": old.arguments != new.arguments,
        f"the outputs of {some(changed_keys(old.needs, new.needs))}": old.needs != new.needs,
        some(paths) or "files": old.files != new.files,
        some(changed_keys(old.outside, new.outside)): old.outside != new.outside,
        "the version from git": old.git_version != new.git_version,
    }
    found = [phrase for phrase, differs in phrases.items() if differs]
    return " and ".join(found[: 1 if moved else 2])


def some(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) < 3 else f"{names[0]} and {len(names) - 1} more"
