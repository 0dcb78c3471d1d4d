"""Takes a job's pins from a lock that uv, Poetry or PDM keeps, or from a pylock.toml."""

from pathlib import Path

from noxrig.config import Job
from noxrig.errors import StaleLock
from noxrig.locks import lockfile
from noxrig.locks.lockfile import Lock
from noxrig.locks.spec import LockSpec
from noxrig.project import own_lock, uv_workspace
from noxrig.project.declarations import Project, normalise
from noxrig.project.projects import Projects
from noxrig.system import state, storage
from noxrig.system.version import code_digest


def check(projects: Projects, job: Job, path: str, wanted: LockSpec) -> tuple[Lock, None] | tuple[None, str]:
    """The job's pins, which are cached while their inputs stay, or else why the lock is stale."""
    key = _digest_of_inputs(projects, job, path, wanted)
    cached = state.exports(projects.root, f"{job.name}-{wanted.python}.json")
    if (record := storage.read_record(cached)) and record["key"] == key:
        return lockfile.parse(record["pins"], path), None
    try:
        lock = read(projects, job, path, projects.root / path, wanted, verify=True)
    except StaleLock as stale:
        return None, stale.message
    storage.write_record(cached, {"key": key, "pins": lock.render()})
    return lockfile.parse(lock.render(), path), None


def _digest_of_inputs(projects: Projects, job: Job, path: str, wanted: LockSpec) -> str:
    root, owner = projects.root, _owner(projects, path)
    folders = sorted({*wanted.projects, owner.path, *uv_workspace.member_paths(owner)})
    files = [root / folder / name for folder in folders for name in ("pyproject.toml", "uv.toml")]
    contents = [storage.file_digest(file) if file.is_file() else None for file in (root / path, *files)]
    asked = projects.requirements(job), job.project_paths, list(map(str, wanted.requirements))
    return storage.digest(code_digest(), files, contents, *asked)


def _owner(projects: Projects, path: str) -> Project:
    return projects.at(Path(path).parent.as_posix())


def read(projects: Projects, job: Job, path: str, file: Path, wanted: LockSpec, verify: bool = False) -> Lock:
    """Reads the lock at `path` from `file`, which may be an old version of it."""
    named = [source.lower().partition(":") for source in projects.requirements(job).sources]
    extras = frozenset(normalise(name.strip()) for kind, _, name in named if kind == "extra")
    groups = frozenset(normalise(name.strip()) for kind, _, name in named if kind == "group")
    owner, kind = _owner(projects, path), own_lock.kind_of(path)
    if kind == "uv.lock":
        from noxrig.locks.own_locks import uv_lock

        if verify:
            uv_lock.verify(owner, projects.interpreters)
        return Lock(uv_lock.pins(owner, file, projects.of(job), extras, groups, wanted), str(wanted.python))

    from noxrig.locks import staleness
    from noxrig.locks.own_locks import drift, graph, pdm_lock, poetry_lock, pylock

    try:
        if kind == "poetry.lock":
            entries = list(poetry_lock.entries(owner, file))
            pins, causes = graph.pins(entries, wanted, extras, kind), [*drift.of_indexes(entries, wanted)]
        elif kind == "pdm.lock":
            entries = pdm_lock.entries(owner, file, wanted)
            pins, causes = graph.pins(entries, wanted, extras, kind), [*drift.of_extras(entries, wanted)]
        else:
            entries = list(pylock.entries(owner, file, extras, groups, wanted))
            pins, causes = [entry.pin for entry in entries], []
        causes += [*staleness.unmet(pins, wanted), *drift.of_git(entries, wanted)]
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise StaleLock(f"it is damaged, or in a format that noxrig does not know ({error!r:.80})") from None
    if verify and causes:
        raise StaleLock(causes[0])
    return Lock(tuple(pins), str(wanted.python))
