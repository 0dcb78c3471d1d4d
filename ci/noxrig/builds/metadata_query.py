"""Runs a project's backend for its metadata, in the locked build environment where there is one."""

from dataclasses import replace
from pathlib import Path

from noxrig.builds.backend import Backend
from noxrig.builds.project_files import files_of
from noxrig.config import Config, Job
from noxrig.environments import variables
from noxrig.environments.virtualenv import Environment
from noxrig.environments.wheel import Wheel
from noxrig.errors import RigError
from noxrig.executors.host import HostExecutor
from noxrig.locks import gather, lockfile, naming, requirements_file, staleness
from noxrig.locks import spec as spec
from noxrig.locks.lockfile import Lock
from noxrig.locks.requirements_file import RequirementsFiles
from noxrig.locks.resolver import Resolver
from noxrig.locks.spec import LockSpec
from noxrig.machine.host import Machine
from noxrig.machine.indexes import Indexes
from noxrig.machine.python_versions import Python
from noxrig.project import default_requirements
from noxrig.project.declarations import Metadata, Project
from noxrig.project.resolver_settings import settings_of
from noxrig.system import snapshot
from noxrig.system.checkout import Checkout
from noxrig.system.manifests import Scope


def ask(
    config: Config,
    checkout: Checkout,
    machine: Machine,
    project: Project,
    python: Python | None,
    folder: Path,
) -> tuple[Metadata, tuple[str, ...], dict[str, str | None]]:
    """The metadata, the further build requirements, and the digest of each file that was read for them."""
    locks = _build_locks(config, checkout, project)
    python = python or next(filter(machine.interpreters.find, locks), machine.interpreters.own().python)
    jobs = sorted(config.jobs.values(), key=lambda job: project.path not in job.project_paths)
    job = jobs[0]
    settings = settings_of([project, *(Project(config.root, path) for path in job.project_paths)])
    indexes = _input_indexes(config.root, job)
    lock_spec = gather.for_build([project], python, indexes, settings)
    host = HostExecutor(machine.interpreters.require(python), folder)
    environment = Environment(
        folder / "env", host, config.root, lock_spec.indexes.with_fallback(machine.indexes()), lock_spec
    )
    backend = Backend(folder, environment, variables.for_job(job, host).for_build)
    checkout, project = files_of(checkout, project)
    manifest = checkout.manifest(Scope())
    snapshot.fence(folder)

    def equip(lock_spec: spec.LockSpec) -> None:
        if python in locks and _covers(locks[python], lock_spec):
            try:  # so that `lock --check` needs no index
                replace(environment, offline=True).prepare(locks[python])
            except RigError:
                environment.prepare(locks[python])
            return
        preferred = next(iter(locks.values()), Lock()).pins
        environment.prepare(Resolver(config.root, machine.indexes()).resolve(lock_spec, preferred))

    equip(lock_spec)
    asks: tuple[str, ...] = ()
    if project.backend_may_ask:
        asks = backend.call("asks", project, project.root, manifest, lambda _: None).asks
        more = spec.applying(
            (requirements_file.wanted(text, spec.BACKEND, spec.BACKEND) for text in asks), python
        )
        equip(replace(lock_spec, requirements=(*lock_spec.requirements, *more)))
    read = [project.file(name) for name in ("pyproject.toml", "setup.py", "setup.cfg")]
    listed = []
    metadata = project.static_metadata
    if metadata is None:
        answer = backend.call("metadata", project, project.root, manifest, lambda _: None)
        read += [path for path in answer.read if path in manifest.entries and ".egg-info/" not in path]
        listed = [path for path in answer.read if path.endswith("/")]
        made = answer.artifact
        metadata = (
            Metadata.parse((made / "METADATA").read_text("utf-8"))
            if made.is_dir()
            else Wheel.read(made).metadata
        )
        metadata = metadata.relative_to(answer.folder, folder.parents[1])
    entries = {path: manifest.entries.get(path) for path in read}
    digests = {path: entry and entry[1:] for path, entry in entries.items()}
    return metadata, asks, digests | {path: checkout.names_digest(path) for path in listed}


def _build_locks(config: Config, checkout: Checkout, project: Project) -> dict[Python, Lock]:
    """The build locks that can build this project."""
    found: dict[Python, Lock] = {}
    for path in naming.build_lock_paths(checkout):
        lock = lockfile.read(config.root, path, strict=False)
        if lock and lock.python and any(job in config.jobs for job in lock.jobs):
            python = Python.parse(lock.python)
            if _covers(lock, gather.for_build([project], python, Indexes(), settings_of([project]))):
                found.setdefault(python, lock)
    return found


def _covers(lock: Lock, lock_spec: LockSpec) -> bool:
    trusted = replace(
        lock, pins=tuple(replace(pin, via=()) for pin in lock.pins), terms=lock_spec.terms, settings=None
    )
    return staleness.cause(trusted, lock_spec) is None


def _input_indexes(root: Path, job: Job) -> Indexes:
    read = RequirementsFiles(root)
    choice = default_requirements.named(root, job)
    for name in choice.files if choice else ():
        read.read(root / name)
    return read.indexes
