"""Takes a job's pins from a lock that uv, Poetry or PDM keeps, or from a pylock.toml."""

from pathlib import Path

from noxrig.config import Job
from noxrig.errors import StaleLock
from noxrig.locks import lockfile
from noxrig.locks.lockfile import Lock
from noxrig.locks.spec import LockSpec
from noxrig.project import own_lock, uv_workspace
from noxrig.project.projects import Projects
from noxrig.system import state, storage
from noxrig.system.version import code_digest


def check(projects: Projects, job: Job, path: str, wanted: LockSpec) -> tuple[Lock, None] | tuple[None, str]:
    """The job's pins, which are cached while their inputs stay, or else why the lock is stale."""
    root = projects.root
    paths = {*wanted.projects, str(Path(path).parent)}
    paths.update(uv_workspace.member_paths(projects.at(Path(path).parent.as_posix())))
    files = [root / folder / name for folder in sorted(paths) for name in ("pyproject.toml", "uv.toml")]
    texts = [storage.file_digest(file) if file.is_file() else None for file in (root / path, *files)]
    key = storage.digest(
        code_digest(), root, files, texts, projects.requirements(job), list(map(str, wanted.requirements))
    )
    cached = state.exports(root, f"{job.name}-{wanted.python}.json")
    if (record := storage.read_record(cached)) and record["key"] == key:
        return lockfile.parse(record["pins"], path), None
    try:
        lock = read(projects, job, path, root / path, wanted, verify=True)
    except StaleLock as stale:
        return None, stale.message
    storage.write_record(cached, {"key": key, "pins": lock.render()})
    return lockfile.parse(lock.render(), path), None


def read(projects: Projects, job: Job, path: str, file: Path, wanted: LockSpec, verify: bool = False) -> Lock:
    """Reads the lock at `path` from `file`, which may be an old version of it."""
    from noxrig.locks import staleness
    from noxrig.locks.own_locks import poetry_and_pdm, pylock, uv_lock

    kind, sources = own_lock.kind_of(path), projects.requirements(job).sources
    owner = projects.at(Path(path).parent.as_posix())
    if kind == "uv.lock":
        if verify:
            uv_lock.verify(
                owner, projects.interpreters, any(not projects.at(p).static_metadata for p in wanted.projects)
            )
        return Lock(uv_lock.pins(owner, file, projects.of(job), sources, wanted), str(wanted.python))
    reader = pylock if kind == "pylock.toml" else poetry_and_pdm
    try:
        lock = Lock(reader.pins(owner, file, sources, wanted), str(wanted.python))
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise StaleLock(f"it is damaged, or in a format that noxrig does not know ({error!r:.80})") from None
    if verify and (cause := staleness.unmet(lock, wanted)):
        raise StaleLock(cause)
    return lock
