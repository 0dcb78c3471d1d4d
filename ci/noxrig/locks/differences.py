"""Tells a project that has both kinds of lock where noxrig's pins differ from those of its own lock."""

import re
from collections.abc import Iterator, Mapping

from noxrig.config import Resolution
from noxrig.locks.lock_set import LockSet
from noxrig.locks.lockfile import Lock
from noxrig.locks.naming import Target
from noxrig.project import own_lock
from noxrig.project.declarations import normalise

# All four formats start an entry so. Parsing a large one as TOML would slow every cached run.
_RELEASE = re.compile(r'(?m)^name = "([^"]+)"\r?\nversion = "([^"]+)"')


def warnings(lock_set: LockSet, locks: Mapping[Target, Lock]) -> Iterator[str]:
    ours: dict[str, set[tuple[str, str]]] = {}
    for target, lock in locks.items():
        job = lock_set.job_of(target)
        if not (target.build or target.is_own or job.resolution is Resolution.LOWEST):
            # A job that asks for a version of its own means to differ.
            meant = {
                item.name
                for item in lock_set.spec(target).requirements
                if item.specifier and item.via.startswith(("-r ", "ci/"))
            }
            for path in (
                path for project in lock_set.projects.of(job)[:1] for path in own_lock.present(project)[:1]
            ):
                ours.setdefault(path, set()).update(
                    (p.name, p.version) for p in lock.pins if p.version and p.name not in meant
                )
    for path, pins in ours.items():
        theirs: dict[str, list[str]] = {}
        for name, version in _RELEASE.findall((lock_set.root / path).read_text("utf-8-sig", "replace")):
            theirs.setdefault(normalise(name), []).append(version)
        moved = [
            f"{name} {version} (not {theirs[name][-1]})"
            for name, version in sorted(pins)
            if version not in theirs.get(name, [version])
        ]
        if moved:
            more = f" and {len(moved) - 3} more" if len(moved) > 3 else ""
            yield f"warning: noxrig's locks differ from {path}: they pin {', '.join(moved[:3])}{more}"
            yield f"hint: set `lock: {path}` to use its pins, or run `noxrig lock --upgrade-package`"
