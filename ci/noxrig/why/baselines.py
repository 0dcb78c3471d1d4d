"""Loads the known good state to compare with: a cell's last pass, or a commit."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from noxrig import config
from noxrig.cache.fingerprint import Fingerprint
from noxrig.config import ExecutorKind, Job
from noxrig.errors import UsageError
from noxrig.locks import lockfile, own_locks
from noxrig.locks.lockfile import Lock, Locks
from noxrig.locks.naming import Target
from noxrig.results import history
from noxrig.run.open_cell import OpenCell
from noxrig.system import git, masking, revisions, state
from noxrig.why.model import Unproven
from noxrig.why.old_files import OldFiles


@dataclass(frozen=True)
class Baseline:
    title: str
    parts: Fingerprint
    commit: str | None
    # The manifest's entries, with that of the configuration even where the job's `inputs` leave it out.
    files: Mapping[str, str]
    locks: Locks
    executor: ExecutorKind
    executable: str
    unproven: tuple[Unproven, ...] = ()


def last_pass(now: OpenCell) -> Baseline | None:
    root = now.root
    record = history.last_pass(root, now.cell.id)
    parts = record and Fingerprint.from_json(record["parts"])
    if not record or not parts or not (entries := history.manifest_of(root, parts.files)):
        return None
    paths = [state.kept(root, digest) for digest in (parts.lock, parts.build_lock)]
    if not all(path.is_file() for path in paths):
        return None
    locks = Locks(*(lockfile.parse(path.read_text(encoding="utf-8"), path.name) for path in paths))
    when, commit = time.strftime("%Y-%m-%d %H:%M", time.localtime(record["time"])), record["commit"]
    return Baseline(
        f"its last pass ({when}{f', commit {commit[:12]}' if commit else ''})",
        parts,
        commit,
        {**entries, **({config.PATH: record["config"]} if record["config"] else {})},
        locks,
        ExecutorKind(record["executor"]),
        record["executable"],
    )


def at_revision(
    now: OpenCell, revision: str, old_files: OldFiles, select: Callable[[Sequence[str]], Collection[str]]
) -> Baseline:
    """The commit's files, locks and `env`, on the machine as it is now."""
    root, job = now.root, now.cell.job
    if not git.is_checkout(root):
        raise UsageError("`--good` names a commit, but this folder is not in git", "leave `--good` out")
    commit = revisions.resolve(root, revision)
    committed = revisions.files_at(root, commit)
    seen = select(list(committed))
    differing = revisions.differing(root, commit, committed, seen)
    # No commit has the files that git ignores and `inputs` adds, nor noxrig's own from before it was adopted.
    listed, targets = (
        set(now.workspace.checkout.paths()),
        now.workspace.locks.targets([(job, now.cell.python)]),
    )
    ours = {config.PATH, *(target.path for target in targets)}
    entries = {
        path: entry
        for path, entry in old_files.present.items()
        if path in committed or path not in listed or path in ours
    }
    entries.update(old_files.entries({path: committed[path] for path in differing}))
    locks, unproven = [now.locks.tests, now.locks.build], []
    for number, target in enumerate(targets):
        if target.path in committed:
            locks[number] = _lock_at(now, old_files, target, committed[target.path])
        elif not target.is_state:
            unproven.append(
                Unproven("package", target.path, f"{revision} has no such lock, so today's is used")
            )
    for path in revisions.differing(
        root, commit, committed, committed.keys() & now.fingerprint.images.keys()
    ):
        unproven.append(Unproven("image", path, f"{revision} has another Dockerfile, but today's is used"))
    then = job_in(old_files, entries.get(config.PATH), job)
    variables = {name: value for name, value in now.fingerprint.variables.items() if name not in job.env}
    variables.update({name: masking.storable(name, value) for name, value in then.env.items()})
    return Baseline(
        f"{revision} ({commit[:12]})" if not commit.startswith(revision) else commit[:12],
        replace(now.fingerprint, variables=variables),
        commit,
        entries,
        Locks(*locks),
        job.executor,
        now.executor.interpreter.executable,
        tuple(unproven),
    )


def _lock_at(now: OpenCell, old_files: OldFiles, target: Target, blob: revisions.Blob) -> Lock:
    file = old_files.place(target.path, old_files.entries({target.path: blob})[target.path])
    if target.is_own:
        spec = now.workspace.locks.spec(target)
        return own_locks.read(now.workspace.projects, now.cell.job, target.path, file, spec)
    return lockfile.parse(file.read_text("utf-8-sig", "replace"), target.path, strict=False)


def job_in(old_files: OldFiles, entry: str | None, present: Job) -> Job:
    """Reads the job from an old version of the configuration. Falls back to the present job."""
    if entry == old_files.present.get(config.PATH):
        return present
    if entry is None:
        return Job("test") if present.name == "test" else present
    if not old_files.has(config.PATH, entry):
        return present
    place = old_files.place(config.PATH, entry)
    try:
        return config.parse(old_files.root, place.read_bytes()).jobs.get(present.name, present)
    except UsageError:
        return present
