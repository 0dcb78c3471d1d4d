"""Runs a cell with a mix of old and new files, pins and settings, in a folder of its own."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from noxrig import config, scripts
from noxrig.config import Job
from noxrig.environments import variables
from noxrig.errors import MachineError, ProjectError
from noxrig.executors.host import HostExecutor
from noxrig.locks.lockfile import Lock, Locks, Pin
from noxrig.locks.markers import holds, of_interpreter
from noxrig.project.declarations import normalise
from noxrig.results import Failure, Result, Status, verdicts
from noxrig.run import pipeline
from noxrig.run.open_cell import OpenCell
from noxrig.scripts import environment_probe
from noxrig.system import logs, storage
from noxrig.system.manifests import Manifest
from noxrig.why import baselines
from noxrig.why.model import Setup
from noxrig.why.old_files import OldFiles
from noxrig.why.pin_changes import InstalledLock
from noxrig.why.search import Outcome

_NARROW = "_noxrig.pytest_select"
_EXCEPTION = re.compile(
    r"(?:^|(?<=^INTERNALERROR> )|(?<=^E   ))[\w.]*(?:Error|Exception|Warning)(?=:|$)", re.MULTILINE
)


class Trials:
    def __init__(self, now: OpenCell, old_files: OldFiles, say: Callable[[str], None]) -> None:
        self.runs = 0
        self._now, self._old_files, self._say = now, old_files, say
        self._logs = storage.empty_folder(now.folder / "logs")

    def run(self, setup: Setup, tests: Sequence[str], label: str) -> Outcome:
        now = self._now
        with self._staged(setup, tests) as opened:
            result = pipeline.run_unrecorded(opened)
            if result.fingerprint and result.fingerprint.files != opened.manifest.digest:
                raise MachineError("the checkout changed while noxrig was using it", "run it again")
        self.runs += 1
        log = (now.root / (result.log or "")).replace(self._logs / f"{self.runs}.txt")
        narrowed = len(opened.arguments) > len(now.arguments)
        # A threshold such as coverage's fails any part of a suite, so a part is judged by its tests.
        counts, timely = result.tests, result.status is not Status.TIMEOUT
        ran_well = narrowed and timely and counts and counts.passed + counts.skipped and not result.failures
        outcome = Outcome() if result.status.good or ran_well else outcome_of(opened.cell.job, result, log)
        only = f", {len(tests)} test{'s' if len(tests) != 1 else ''}" if narrowed else ""
        self._say(f"  run {self.runs}: {label}{only}: {'failed' if outcome.signatures else 'passed'}")
        return outcome

    def install_lock(self, lock: Lock, build: bool) -> InstalledLock:
        """Installs a lock to read its packages' requirements, or else uses its `# via` comments."""
        environment, interpreter = (
            self._now.environment("build/env" if build else "env"),
            self._now.executor.interpreter,
        )
        here, markers = (
            [pin for pin in lock.pins if holds(pin.marker, interpreter)],
            of_interpreter(interpreter),
        )
        versions = {pin.name: pin.release for pin in here}
        environment.folder.parent.mkdir(parents=True, exist_ok=True)
        try:
            environment.prepare(lock)
        except ProjectError as error:
            requires = {name: [pin.name for pin in here if name in pin.via] for name in versions}
            return InstalledLock(lock, versions, requires, markers, error.message)
        copies = {
            normalise(copy["name"]): copy for copy in environment_probe.distributions([str(environment.site)])
        }
        versions = {
            name: copies[name]["version"] if name in copies and not pinned.startswith("git+") else pinned
            for name, pinned in versions.items()
        }
        return InstalledLock(
            lock, versions, {name: copy["requires"] for name, copy in copies.items()}, markers
        )

    @contextmanager
    def _staged(self, setup: Setup, tests: Sequence[str]) -> Iterator[OpenCell]:
        now, entries = self._now, self._old_files.entries(setup.files)
        # A test can move between shares, so a trial has them all.
        cell = replace(now.cell.whole, job=self._job(setup, entries.get(config.PATH)))
        if config.PATH not in now.manifest.entries and now.cell.job.inputs:
            entries.pop(config.PATH, None)
        interpreter = setup.place and setup.place.interpreter
        executor = (
            HostExecutor(interpreter, now.folder)
            if interpreter
            else now.workspace.executors.for_cell(cell, now.folder, lambda _: None)
        )
        with closing(executor):
            locks = Locks(_lock(setup.pins, now.locks.tests), _lock(setup.build_pins, now.locks.build))
            narrow = ["-p", _NARROW] if tests and _can_narrow(cell.job) else []
            modules = {
                **scripts.package("pytest_select"),
                "_noxrig/pytest_select.json": json.dumps(list(tests)),
            }
            values = {name: value for name, value in setup.variables.items() if value is not None}
            yield replace(
                now,
                cell=cell,
                locks=locks,
                executor=executor,
                manifest=Manifest(_without_clashes(entries)),
                variables=replace(variables.for_job(cell.job, executor), fingerprinted=values),
                arguments=[*now.arguments, *narrow],
                elsewhere=self._old_files.places,
                modules=modules,
            )

    def _job(self, setup: Setup, entry: str | None) -> Job:
        job = baselines.job_in(self._old_files, entry, self._now.cell.job)
        services = tuple(replace(own, image=setup.images.get(own.name) or own.image) for own in job.services)
        return replace(
            job,
            executor=setup.place.executor if setup.place else job.executor,
            image=setup.images.get("") or job.image,
            services=services,
            retries=0,
            outputs=(),
        )


def _lock(pins: Mapping[str, Sequence[Pin]], present: Lock) -> Lock:
    return replace(present, pins=tuple(pin for name in sorted(pins) for pin in pins[name]))


def _without_clashes(entries: Mapping[str, str]) -> dict[str, str]:
    """Drops each file whose path is also a folder, as can happen halfway between two setups."""
    folders = {path[:at] for path in entries for at in (match.start() for match in re.finditer("/", path))}
    return {path: entry for path, entry in entries.items() if path not in folders}


def _can_narrow(job: Job) -> bool:
    """Whether the job is one pytest command in the root, so that a trial can run only the failing tests."""
    commands = job.commands()
    return (
        not job.cwd and len(commands) == 1 and verdicts.runs_pytest(commands[0]) and "--" not in commands[0]
    )


def outcome_of(job: Job, result: Result, log: Path) -> Outcome:
    """Summarises how a run failed, in a form that can be compared between trials."""
    if failures := result.failures:
        complete = result.tests and result.tests.failed + result.tests.errors == len(failures)
        tests = (
            tuple(dict.fromkeys(failure.test for failure in failures))
            if complete and _can_narrow(job)
            else ()
        )
        more = f" (and {len(failures) - 1} more)" if len(failures) > 1 else ""
        summary = f"{failures[0].test} - {failures[0].message}{more}"
        return Outcome(frozenset(map(_signature, failures)), tests, summary, str(log))
    end = logs.tail(log, 8000).decode(errors="replace") if log.is_file() else ""
    reason = (result.reason or result.status.value).splitlines()
    raised = list(_EXCEPTION.finditer(end))[-1:]
    # Every set that cannot be installed fails with the same first line.
    signature = [
        *reason[: 2 if reason[0].startswith("could not install") else 1],
        *(match[0] for match in raised),
    ]
    said = [end[match.start() :].partition("\n")[0][:300] for match in raised] or reason[1:2]
    summary = ": ".join([reason[0].rstrip(":"), *map(str.strip, said)])
    return Outcome(frozenset(["\n".join(signature)]), (), summary, str(log))


def _signature(failure: Failure) -> str:
    """Identifies a failure by test and exception class, since messages vary between runs."""
    raised = re.match(r"[\w.]+(?=:|$)", failure.message)
    return f"{failure.test} {raised[0] if raised else 'AssertionError'}"
