"""Runs a cell in a set-up that is part old and part new, in a folder of its own."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from noxrig import config, scripts
from noxrig.config.job import Job
from noxrig.environments import variables
from noxrig.errors import MachineError, ProjectError
from noxrig.executors.host import HostExecutor
from noxrig.locks.lockfile import Lock, Locks, Pin
from noxrig.project.declarations import normalise
from noxrig.results import Failure, Result, Status, verdicts
from noxrig.run import pipeline
from noxrig.run.open_cell import OpenCell
from noxrig.scripts import environment_probe
from noxrig.system import logs, storage
from noxrig.system.manifests import Manifest
from noxrig.why import baselines
from noxrig.why.model import Setup
from noxrig.why.old_files import Shelf
from noxrig.why.pin_changes import Side
from noxrig.why.search import Outcome

_NARROW = "_noxrig.pytest_select"
_EXCEPTION = re.compile(
    r"(?:^|(?<=^INTERNALERROR> )|(?<=^E   ))[\w.]*(?:Error|Exception|Warning)(?=:|$)", re.MULTILINE
)


class Trials:
    def __init__(self, now: OpenCell, shelf: Shelf, say: Callable[[str], None]) -> None:
        self.runs = 0
        self._now, self._shelf, self._say = now, shelf, say
        self._logs = storage.empty_folder(now.folder / "logs")

    def run(self, setup: Setup, tests: Sequence[str], label: str) -> Outcome:
        now = self._now
        with self._staged(setup, tests) as stage:
            result = pipeline.run_unrecorded(stage)
            if result.fingerprint and result.fingerprint.files != stage.manifest.digest:
                raise MachineError("the checkout changed while noxrig was using it", "run it again")
        self.runs += 1
        log = (now.root / (result.log or "")).replace(self._logs / f"{self.runs}.txt")
        narrowed = len(stage.arguments) > len(now.arguments)
        # A threshold such as coverage's fails any part of a suite, so a part is judged by its tests.
        counts, timely = result.tests, result.status is not Status.TIMEOUT
        ran_well = narrowed and timely and counts and counts.passed + counts.skipped and not result.failures
        outcome = Outcome() if result.status.good or ran_well else outcome_of(stage.cell.job, result, log)
        only = f", {len(tests)} test{'s' if len(tests) != 1 else ''}" if narrowed else ""
        self._say(f"  run {self.runs}: {label}{only}: {'failed' if outcome.signs else 'passed'}")
        return outcome

    def side(self, lock: Lock, build: bool) -> Side:
        """Installs the lock to read what its packages require. Where that fails, its comments stand in."""
        from packaging.markers import Marker

        environment, markers = self._now.environment("build/env" if build else "env"), self._markers
        here = [pin for pin in lock.pins if not pin.marker or Marker(pin.marker).evaluate(markers)]
        versions = {pin.name: pin.release for pin in here}
        environment.folder.parent.mkdir(parents=True, exist_ok=True)
        try:
            environment.prepare(lock)
        except ProjectError as error:
            requires = {name: [pin.name for pin in here if name in pin.via] for name in versions}
            return Side(lock, versions, requires, markers, error.message)
        copies = {
            normalise(copy["name"]): copy for copy in environment_probe.distributions([str(environment.site)])
        }
        versions = {
            name: copies[name]["version"] if name in copies else pinned for name, pinned in versions.items()
        }
        return Side(lock, versions, {name: copy["requires"] for name, copy in copies.items()}, markers)

    @cached_property
    def _markers(self) -> dict[str, str]:
        from noxrig.locks import markers

        interpreter = self._now.executor.interpreter
        system = {"macos": "darwin", "windows": "win32"}.get(interpreter.system, interpreter.system)
        patch = int(re.findall(r"\d+", interpreter.version)[2])
        return markers.environment(self._now.cell.python, (system, interpreter.machine, patch), "")

    @contextmanager
    def _staged(self, setup: Setup, tests: Sequence[str]) -> Iterator[OpenCell]:
        now, entries = self._now, self._shelf.entries(setup.files)
        cell = replace(now.cell, job=self._job(setup, entries.get(config.PATH)))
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
                elsewhere=self._shelf.places,
                modules=modules,
            )

    def _job(self, setup: Setup, entry: str | None) -> Job:
        job = baselines.job_in(self._shelf, entry, self._now.cell.job)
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
    """Where a file has become a folder, or the reverse, a set-up halfway has both. The folder stays."""
    folders = {path[:at] for path in entries for at in (match.start() for match in re.finditer("/", path))}
    return {path: entry for path, entry in entries.items() if path not in folders}


def _can_narrow(job: Job) -> bool:
    """Any other command may depend on the whole suite's having run."""
    return len(job.command) == 1 and verdicts.runs_pytest(job.command[0]) and "--" not in job.command[0]


def outcome_of(job: Job, result: Result, log: Path) -> Outcome:
    """Of a result that is no pass."""
    if failures := result.failures:
        complete = result.tests and result.tests.failed + result.tests.errors == len(failures)
        tests = (
            tuple(dict.fromkeys(failure.test for failure in failures))
            if complete and _can_narrow(job)
            else ()
        )
        more = f" (and {len(failures) - 1} more)" if len(failures) > 1 else ""
        summary = f"{failures[0].test} - {failures[0].message}{more}"
        return Outcome(frozenset(map(_sign, failures)), tests, summary, str(log))
    end = logs.tail(log, 8000).decode(errors="replace") if log.is_file() else ""
    reason = (result.reason or result.status.value).splitlines()
    raised = list(_EXCEPTION.finditer(end))[-1:]
    # Every set that cannot be installed fails with the same first line.
    sign = [*reason[: 2 if reason[0].startswith("could not install") else 1], *(match[0] for match in raised)]
    said = [end[match.start() :].partition("\n")[0][:300] for match in raised] or reason[1:2]
    summary = ": ".join([reason[0].rstrip(":"), *map(str.strip, said)])
    return Outcome(frozenset(["\n".join(sign)]), (), summary, str(log))


def _sign(failure: Failure) -> str:
    """The test and the class of its error: a message may name a version or an address."""
    raised = re.match(r"[\w.]+(?=:|$)", failure.message)
    return f"{failure.test} {raised[0] if raised else 'AssertionError'}"
