"""Runs the licence checker on this project's locks and policy, and saves the result."""

import itertools
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import noxrig_licenses as checker
from noxrig.config import Config, Job
from noxrig.config.yaml_nodes import Node
from noxrig.errors import MachineError, ProjectError, UsageError
from noxrig.locks import index_pages, lockfile, markers, requirements_file
from noxrig.locks.lock_set import LockSet, stale_error
from noxrig.locks.naming import Target
from noxrig.locks.spec import LockSpec
from noxrig.machine import indexes, uv
from noxrig.machine.indexes import Indexes
from noxrig.machine.python_versions import Python
from noxrig.project.declarations import Metadata, Project, normalise
from noxrig.system import state, storage
from noxrig.system.text_files import read_text

_EXTRA = re.compile(r"""\bextra\s*==\s*["']([^"']*)["']""")
_FOR_DEVELOPERS = re.compile(
    r"((all|core|unit|integration|type|static|build)[-_])?(test(s|ing)?|dev(el(op(ment)?)?)?|doc(s|umentation)?"
    r"|lint(ing)?|typing|types|mypy|cov(erage)?|check(s|ing)?|qa|ci|bench(marks?)?|style|release)"
    r"|(tests?|testing|dev|docs)[-_]\w+",
    re.IGNORECASE,
)
T = TypeVar("T")


def check_project(lock_set: LockSet, python: Python | None = None) -> checker.Report:
    """Checks every job's locks, or those for one Python. A missing or stale lock is an error."""
    with _running(lock_set.projects.config):
        policy = read_policy(lock_set.projects.config)
        targets = {
            Target(lock_set.name(job, each)): None
            for job in lock_set.projects.config.jobs.values()
            if job.is_locked
            for each in _locked_pythons(lock_set, job, python)
        }
        if not targets:
            raise UsageError(f"no job runs on Python {python}", "`noxrig list` prints the cells")
        ordered = sorted(targets, key=_newest_first)
        locks = [_project_lock(lock_set, target) for target in ordered]
        if not any(lock.roots for lock in locks):
            locks = [
                replace(lock, roots=_roots_with_no_project(lock_set, target))
                for lock, target in zip(locks, ordered, strict=True)
            ]
        found = lock_set.machine.indexes()
        for target in targets:
            found = lock_set.spec(target).indexes.with_fallback(found)
        # A hash names the file, so the indexes that pins are tied to can simply be searched as well.
        for target in targets:
            for name in {
                pin.index for pin in (lock_set.check(target)[0] or lockfile.Lock()).pins if pin.index
            }:
                tied = lock_set.spec(target).settings.tied(name, found)
                found = found.with_fallback(Indexes(fallback=uv.index_urls(tied), find_links=tied.find_links))
        return _check(
            lock_set.projects.config, _project_name(lock_set.root) or lock_set.root.name, locks, found, policy
        )


def check_file(config: Config, path: Path, python: Python | None = None) -> checker.Report:
    """Checks one pinned requirements file, with what it includes. All of it counts as shipped."""
    with _running(config):
        policy = read_policy(config)
        if not path.is_file():
            raise UsageError(f"there is no file `{path}`", "give `--lock` a pinned requirements file")
        # On Windows, no relative path leads to another drive.
        here = path.absolute().parent if os.path.isabs(storage.shown(path)) else Path.cwd()
        read = requirements_file.RequirementsFiles(here, skips_root=True)
        read.read(here / path)
        parsed = [lockfile.parse(read_text(here / name), name, strict=False) for name in read.files]
        python = python or (Python.parse(parsed[0].python) if parsed[0].python else None)
        pins = [_pin(pin, here) for pin in _pinned(read, parsed, config.root) if _applies(pin, python)]
        if not read.requirements:
            raise UsageError(f"{path} pins no package", "give `--lock` a file of lines such as `six==1.17.0`")
        lock = checker.Lock(tuple(pins), str(python or Python(sys.version_info.minor)))
        found = read.indexes.with_fallback(indexes.discover(config.root))
        return _check(config, _project_name(config.root) or path.name, [lock], found, policy)


def check_bazel(
    config: Config, target: str, shipped: str | None, flags: Sequence[str] = ()
) -> checker.Report:
    with _running(config):
        workspace = checker.Workspace(Path.cwd(), tuple(flags))
        return _saved(config, checker.check_target(workspace, target, shipped, read_policy(config)))


def bazel_paths(folder: Path, target: str, names: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """A dependency path from `target` to each of `names` that it reaches."""
    with _translated():
        return checker.paths_to(checker.Workspace(folder), target, names)


def read_policy(config: Config) -> checker.Policy | None:
    if "licenses" not in config.sections:
        return None
    fields = config.sections["licenses"].fields(["allow", "allow_in_tests", "exceptions"])
    allow, in_tests = (
        tuple(_read(item, checker.allowed_license) for item in fields[key].items()) if key in fields else ()
        for key in ("allow", "allow_in_tests")
    )
    packages = fields["exceptions"].mapping() if "exceptions" in fields else {}
    waivers = [
        _waiver(package, entry)
        for package, node in packages.items()
        for entry in (node.value if isinstance(node.value, list) else [node])
    ]
    return checker.Policy(allow, in_tests, tuple(waivers))


def _waiver(package: str, node: Node) -> checker.Waiver:
    hint = f"write `{package}: {{license: MPL-2.0, reason: Shipped unmodified.}}`"
    fields = node.fields(["license", "reason"]) if isinstance(node.value, dict) else {}
    for key in ("license", "reason"):
        if key not in fields or fields[key].value is None or not fields[key].text().strip():
            raise node.error(f"the exception for `{package}` has no `{key}`", hint)
    terms = _read(fields["license"], checker.excepted_license)
    return checker.Waiver(package, terms, " ".join(fields["reason"].text().split()))


def _read(node: Node, reader: Callable[[str], T]) -> T:
    try:
        return reader(node.text())
    except checker.BadInput as error:
        raise node.error(error.message, error.hint) from None


@contextmanager
def _translated() -> Iterator[None]:
    kinds = {
        checker.BadArtifact: ProjectError,
        checker.BadInput: UsageError,
        checker.Unavailable: MachineError,
    }
    try:
        yield
    except tuple(kinds) as error:
        raise kinds[type(error)](error.message, error.hint) from None


@contextmanager
def _running(config: Config) -> Iterator[None]:
    # A check that ends in an error must not leave an earlier pass on show.
    (config.root / state.NAME / state.LICENSES).unlink(missing_ok=True)
    with _translated():
        yield


def _check(
    config: Config, name: str, locks: list[checker.Lock], found: Indexes, policy: checker.Policy | None
) -> checker.Report:
    sources = index_pages.as_sources(found)
    cache = state.licenses(config.root)
    return _saved(config, checker.check_locks(name, locks, sources, policy, cache))


def _saved(config: Config, report: checker.Report) -> checker.Report:
    storage.write_atomically(
        state.folder(config.root) / state.LICENSES, checker.render(report, "json").encode()
    )
    return report


def _project_name(root: Path) -> str:
    metadata = Project(root, ".").static_metadata
    return metadata.name if metadata else ""


def _locked_pythons(lock_set: LockSet, job: Job, only: Python | None) -> list[Python]:
    """The job's configured Pythons, or else those that it has a lock for."""
    if lock_set.projects.requirements(job).lock and not (job.python or only):
        return lock_set.projects.pythons(job)
    if job.python or only:
        return [
            python
            for python in job.python or [only]
            if python and only in (None, python) and job.admits(python)
        ]
    usual = next(filter(job.admits, map(Python, itertools.count(sys.version_info.minor))))
    folder = (lock_set.root / lock_set.name(job, usual).path).parent
    suffixes = (re.search(r"_lock_((pypy)?3_\d+t?)\.txt$", path.name) for path in folder.glob("*_lock_*.txt"))
    seen = {Python.parse(found[1].replace("_", ".")) for found in suffixes if found}
    if locked := [
        python
        for python in seen
        if job.admits(python) and (lock_set.root / lock_set.name(job, python).path).is_file()
    ]:
        return locked
    raise ProjectError(f"the job `{job.name}` has no lock", "run `noxrig lock`, or name a file with `--lock`")


def _newest_first(target: Target) -> tuple[int, str]:
    return -target.name.python.minor, target.path


def _project_lock(lock_set: LockSet, target: Target) -> checker.Lock:
    lock, cause = lock_set.check(target)
    if lock is None:
        raise stale_error(target, cause or "")
    python = target.name.python
    spec, own = lock_set.spec(target), lock_set.job_of(target).project_paths
    described = {
        path: lock_set.projects.metadata(lock_set.projects.at(path), python) for path in spec.projects
    }
    # A local dependency ships if a project that ships requires it.
    shipped = [path for path in own if described[path].name or described[path].requires]
    for path in shipped:  # grows
        names = {
            normalise(re.split(r"[^\w.-]", text)[0]) for text in filter(_ships, described[path].requires)
        }
        shipped += [other for other in described if described[other].name in names and other not in shipped]
    roots = tuple(
        _root(replace(described[path], name=described[path].name or lock_set.root.name)) for path in shipped
    )
    pins = (_built_from_git(lock_set, pin, spec) if pin.commit else pin for pin in lock.pins)
    return checker.Lock(tuple(_pin(pin, lock_set.root) for pin in pins), str(python), roots)


def _built_from_git(lock_set: LockSet, pin: lockfile.Pin, spec: LockSpec) -> lockfile.Pin:
    """No index has a file of a commit, so it is built, and the checker reads the result as a wheel."""
    import shutil

    wheel = (
        state.licenses(lock_set.root, storage.digest(pin.url)[:16])
        / f"{pin.name.replace('-', '_')}-0-py3-none-any.whl"
    )
    if not wheel.is_file():
        with uv.scratch() as folder:
            arguments = ["pip", "install", "--no-deps", "--target", "site", f"{pin.name} @ {pin.url}"]
            uv.run(
                arguments,
                f"build {pin.name} to read its licence",
                folder,
                spec.indexes.with_fallback(lock_set.machine.indexes()),
            )
            archive = shutil.make_archive(str(folder / "wheel"), "zip", folder / "site")
            storage.write_atomically(wheel, Path(archive).read_bytes())
    return replace(pin, url=wheel.as_uri())


def _roots_with_no_project(lock_set: LockSet, target: Target) -> tuple[checker.Root, ...] | None:
    """What ships from a lock where no job builds a package. None is all of it, as for an application."""
    projects, python = lock_set.projects, target.name.python
    jobs = (
        job
        for job in projects.config.jobs.values()
        if job.admits(python) and lock_set.name(job, python).path == target.path
    )
    if any(job.project_paths for job in jobs):
        return None
    # The jobs say `project: null`. The root may be a package all the same.
    try:
        metadata = projects.metadata(projects.at("."), python)
    except ProjectError:
        return None
    return (_root(metadata),) if metadata.name else ()


def _root(metadata: Metadata) -> checker.Root:
    """Describes what a project ships: its dependencies, and its extras that are not for developers."""
    return checker.Root(metadata.name, tuple(filter(_ships, metadata.requires)))


def _ships(requirement: str) -> bool:
    extras = _EXTRA.findall(requirement)
    return not extras or not all(map(_FOR_DEVELOPERS.fullmatch, extras))


def _pinned(
    read: requirements_file.RequirementsFiles, parsed: list[lockfile.Lock], own: Path
) -> Iterator[lockfile.Pin]:
    """`own` is the folder of the project, which is no third party."""
    pins: dict[tuple[str, str], list[lockfile.Pin]] = {}
    for pin in (pin for lock in parsed for pin in lock.pins):
        pins.setdefault((pin.name, pin.version), []).append(pin)
    for item in read.requirements:
        if item.folder is not None:
            if item.folder == "." or (read.root / item.folder).resolve() == own:
                continue
            message = f"{item.where}: `{item.folder}` is a folder, whose licence `--lock` cannot check"
            raise UsageError(message, "run `noxrig licenses` with no `--lock`")
        requirements_file.check_hashable(item)
        if (item.url or "").startswith("git+") and not lockfile.Pin(item.name, "", url=item.url).commit:
            message = f"{item.where}: {item.name} has a version-control URL that names no commit"
            raise UsageError(message, "end it with `@` and the commit's full hash")
        if (same := pins.get((item.name, item.specifier.lstrip("=")))) is None and not item.url:
            hint = f"write `{item.name}==VERSION`, or check the lock that `noxrig lock` writes"
            raise UsageError(f"{item.where}: {item.name} is not pinned to one release", hint)
        hashes = tuple(dict.fromkeys(digest for pin in same or () for digest in pin.hashes))
        first = same[0] if same else lockfile.Pin(item.name, "")
        yield replace(first, marker=item.marker, hashes=hashes, url=item.url)


def _applies(pin: lockfile.Pin, python: Python | None) -> bool:
    return python is None or bool(markers.matching_platforms(pin.marker, python))


def _pin(pin: lockfile.Pin, base: Path) -> checker.Pin:
    parents = tuple(name for name in pin.via if " " not in name)
    return checker.Pin(
        pin.name,
        pin.version,
        tuple(digest.lower() for digest in pin.hashes),
        via=parents,
        direct=len(parents) < len(pin.via),
        url=pin.url and indexes.as_url(os.path.expandvars(pin.url), base),
    )
