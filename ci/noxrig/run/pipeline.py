"""Runs one cell: from the cache where its fingerprint has passed, and otherwise for real."""

from __future__ import annotations

import os
import shlex
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Protocol

from noxrig.cache.store import Cache
from noxrig.config.job import Device
from noxrig.errors import MachineError, ProjectError, RigError, Unavailable, UsageError, from_os_error
from noxrig.executors import Command, Exit
from noxrig.locks.lock_set import Plan
from noxrig.machine import gpus
from noxrig.machine.gpus import Gpu
from noxrig.results import history, model, outputs
from noxrig.results.model import Counts, Phase, Result, Status
from noxrig.run import killed_runs, open_cell
from noxrig.run.open_cell import Locks, Stage
from noxrig.run.selection import Cell
from noxrig.system import logs, masking, storage
from noxrig.system.logs import Log, Rewriter
from noxrig.workspace import hypothesis_examples
from noxrig_bot import mask_secrets

if TYPE_CHECKING:
    from collections.abc import Mapping
    from pathlib import Path

    from noxrig.results.runner_reports import Report

# A cached pass keeps this much of the end of its log.
CACHED_LOG = 1 << 20
KEPT = ("log.txt", "junit.xml", "env.json")


class Watcher(Protocol):
    """Is told what happens, from any thread."""

    colour: bool

    def phase(self, cell: Cell, name: str) -> None: ...

    def output(self, cell: Cell, chunk: bytes) -> None: ...


@dataclass(frozen=True)
class Run:
    """What the cells of one run share."""

    plan: Plan
    cache: Cache
    watcher: Watcher
    use_cache: bool = True


def from_error(cell: Cell, error: RigError, status: Status | None = None) -> Result:
    status = status or (Status.ERROR if isinstance(error, MachineError) else Status.FAILED)
    return Result(cell, status, error.message, error.hint)


def run_cell(run: Run, cell: Cell, locks: Locks, arguments: Sequence[str], needed: Sequence[str]) -> Result:
    """Raises only for an interrupt or a wrong configuration; any other error is the cell's result."""
    attempt = _Attempt(run, cell)
    with ExitStack() as stack:
        try:
            result = attempt.go(stack, locks, arguments, needed)
        except UsageError:
            raise
        except RigError as error:
            result = from_error(cell, error, Status.SKIPPED if attempt.skippable(error) else None)
        except OSError as error:
            result = from_error(cell, from_os_error(error))
        return attempt.finish(result)


def run_aside(run: Run, stage: Stage, cards: Sequence[Gpu]) -> Result:
    """Runs a staged cell with its log in its own folder. The cache of results and the history see nothing."""
    attempt = _Attempt(run, stage.cell)
    attempt.results, attempt.out = stage.folder / "results", stage.folder / "out"
    attempt.examples = stage.folder / "examples"
    with ExitStack() as stack:
        try:
            result = attempt.execute(stack, stage, cards)
        except ProjectError as error:
            result = from_error(stage.cell, error)
        return attempt.completed(result, stage)


class _Attempt:
    def __init__(self, run: Run, cell: Cell) -> None:
        self.run, self.cell, self.root = run, cell, run.plan.root
        self.results = model.folder_of(self.root, cell.id)
        self.out = outputs.folder_of(self.root, cell.id)
        self.examples = hypothesis_examples.folder_of(self.root, cell.id)
        self.stage: Stage | None = None
        self.log: Log | None = None
        self.miss: str | None = None
        self.marks: list[tuple[str, float]] = []

    def phase(self, name: str) -> None:
        self.marks.append((name, time.time()))
        self.run.watcher.phase(self.cell, name)

    def skippable(self, error: RigError) -> bool:
        """An optional cell is skipped where it cannot start, but not for a fault met on the way."""
        unstarted = self.stage is None or isinstance(error, Unavailable)
        return self.cell.job.optional and isinstance(error, MachineError) and unstarted

    def go(self, stack: ExitStack, locks: Locks, arguments: Sequence[str], needed: Sequence[str]) -> Result:
        plan, cell = self.run.plan, self.cell
        stack.enter_context(storage.holding(open_cell.turn_of(self.root, cell.id)))
        self.phase("fingerprint")
        cards: Sequence[Gpu] = plan.memo("gpus", gpus.discover) if cell.job.device is Device.GPU else ()
        folder = open_cell.folder_of(self.root, cell.id)
        executor = open_cell.executor_for(plan, cell, folder, lambda text: self.run.watcher.phase(cell, text))
        stack.enter_context(closing(executor))
        stage = self.stage = Stage(plan, cell, locks, executor, folder, self.run.cache, arguments, needed)
        for kind in {card.kind for card in cards} if cards else {None}:
            stage.parts = replace(stage.parts, gpu=kind)
            if self.run.use_cache and cell.job.cache and (recalled := self.recall(stage)):
                return recalled
        self.miss = self.miss or history.why_again(self.root, cell.id, stage.parts, stage.manifest)
        if not (self.run.use_cache and cell.job.cache):
            self.miss = None
        return self.execute(stack, stage, cards)

    def execute(self, stack: ExitStack, stage: Stage, cards: Sequence[Gpu]) -> Result:
        cell, executor = self.cell, stage.executor
        self.clear()
        secrets = masking.spellings(stage.variables.passed)
        colour = self.run.watcher.colour and not secrets  # highlighting would split a secret
        self.log = log = stack.enter_context(closing(Log(self.results / "log.txt", self.echo, colour)))
        log.replace({str(stage.tree): str(self.root), **secrets})
        stack.enter_context(killed_runs.marked(self.root, stage.folder))
        self.phase("snapshot")
        executor.end_strays()
        stage.take_snapshot()
        self.phase("build")
        wheels = stage.build(log.keep)
        self.phase("install")
        log.replace(stage.install(wheels).replacements(self.root))
        gpu = None
        if cards:
            self.phase("wait for a GPU")
            gpu = stack.enter_context(gpus.held(cards))
            stage.parts = replace(stage.parts, gpu=gpu.kind)
        result = self.commands(stage, log, gpu)
        first = result
        for retry in range(cell.job.retries):
            if result.status is Status.PASSED:
                break
            log.line(f"noxrig: retry {retry + 1} of {cell.job.retries}")
            result = self.again(stage, log, gpu)
            if result.status is Status.PASSED:
                return replace(
                    result, status=Status.FLAKY, reason=f"passed on try {retry + 2}", failures=first.failures
                )
        return result

    def again(self, stage: Stage, log: Log, gpu: Gpu | None) -> Result:
        storage.remove(self.results / "junit.xml")
        storage.remove(self.out)
        stage.take_snapshot()
        log.replace(stage.install(stage.build(log.keep)).replacements(self.root))
        return self.commands(stage, log, gpu)

    def echo(self, chunk: bytes) -> None:
        self.run.watcher.output(self.cell, chunk)

    def clear(self) -> None:
        """Removes the last run's files, which must not be taken for this one's."""
        self.results.mkdir(parents=True, exist_ok=True)
        for path in (*(self.results / name for name in ("result.json", *KEPT)), self.out):
            storage.remove(path)

    def commands(self, stage: Stage, log: Log, gpu: Gpu | None) -> Result:
        from noxrig.results import runner_reports, verdicts
        from noxrig.workspace import runner_hooks

        job, environment = self.cell.job, stage.environment("env")
        folder = stage.folder / "reports"
        env = stage.command_variables(environment)
        env.update(runner_hooks.pytest_variables(env, stage.tree, stage.manifest, folder, log.colour))
        self.phase("test")
        try:
            with stage.executor.equipped(gpu) as more:
                argv, ended, found = self.in_turn(stage, log, folder, {**env, **more})
        finally:
            storage.remove(folder)  # its files are not masked
            hypothesis_examples.keep(stage.tree, self.examples)
        mask = Rewriter(log.replacements).text
        if xml := runner_reports.as_junit(found, mask):
            storage.write_atomically(self.results / "junit.xml", xml)
        if job.outputs:
            outputs.collect(stage.tree, job.outputs, storage.empty_folder(self.out), log.replacements)
        verdict = verdicts.judge(job, argv, ended, found)
        counts, failures = runner_reports.total(found), runner_reports.failures_of(found, mask)
        return Result(self.cell, verdict.status, verdict.reason, tests=counts, failures=failures)

    def in_turn(
        self, stage: Stage, log: Log, folder: Path, env: Mapping[str, str]
    ) -> tuple[Sequence[str], Exit, list[Report]]:
        from noxrig.results import runner_reports, verdicts

        job, started = self.cell.job, time.monotonic()
        found: list[Report] = []
        for argv in [*job.command[:-1], (*job.command[-1], *stage.arguments)]:
            resolved = stage.resolve(argv, stage.environment("env"), env)
            log.line(f"$ {mask_secrets(shlex.join(argv))}")
            storage.empty_folder(folder)
            before = runner_reports.junit_files(stage.tree, job.junit)
            left = job.timeout and job.timeout - (time.monotonic() - started)
            ended = stage.executor.run(Command(resolved, stage.tree, env, left), log.write)
            log.flush()
            written = [
                runner_reports.of_junit(path, path.relative_to(stage.tree).as_posix())
                for path, stamp in runner_reports.junit_files(stage.tree, job.junit).items()
                if before.get(path) != stamp
            ]
            sessions = list(runner_reports.of_sessions(folder))
            found += runner_reports.preferring_junit(sessions, written)
            if not (ended.status or ended.cause):
                ended = replace(ended, cause=verdicts.ran_no_test(sessions, logs.tail(log.path, 1000)))
            if ended.status or ended.timed_out or ended.cause:
                break
        return argv, ended, found

    def recall(self, stage: Stage) -> Result | None:
        restored = stage.folder / "restored"
        facts = self.run.cache.get(stage.parts.digest, restored)
        if facts is None:
            return None
        if not set(hypothesis_examples.names(self.examples)) <= set(facts["examples"]):
            self.miss = "Hypothesis has a new example to try"
            return None
        if facts["root"] != str(self.root):
            outputs.rewrite(outputs.listing(restored).values(), {facts["root"]: str(self.root)})
        self.clear()
        self.out.parent.mkdir(exist_ok=True)
        for path in restored.iterdir():
            os.replace(path, self.out if path.name == "out" else self.results / path.name)
        return Result(
            self.cell, Status.PASSED, cached=True, tests=facts["tests"] and Counts(**facts["tests"])
        )

    def remember(self, stage: Stage, result: Result) -> None:
        kept = {f"out/{name}": path for name, path in outputs.listing(self.out).items()}
        kept.update({name: self.results / name for name in KEPT if (self.results / name).exists()})
        if kept["log.txt"].stat().st_size > CACHED_LOG:
            kept["log.txt"] = stage.folder / "log-end.txt"
            kept["log.txt"].write_bytes(
                b"[the start of this log was not kept]\n" + logs.tail(self.results / "log.txt", CACHED_LOG)
            )
        facts = {"root": str(self.root), "tests": result.tests and asdict(result.tests)}
        self.run.cache.put(
            stage.parts.digest, {**facts, "examples": hypothesis_examples.names(self.examples)}, kept
        )

    def finish(self, result: Result) -> Result:
        stage = self.stage if self.stage and "parts" in vars(self.stage) else None
        try:
            result = self.completed(result, stage)
            if stage:
                history.keep_evidence(stage, result)
            if stage and self.log and result.status is Status.PASSED and self.cell.job.cache:
                self.remember(stage, result)
            elif stage and self.log and result.status is not Status.ERROR:
                self.run.cache.drop(stage.parts.digest)  # these very inputs have now been seen to fail
            history.save(self.root, result, stage.manifest if stage else None)
        except OSError as error:
            if result.status.good:
                failure = from_os_error(error)
                return replace(result, status=Status.ERROR, reason=failure.message, hint=failure.hint)
        return result

    def completed(self, result: Result, stage: Stage | None) -> Result:
        if self.log and result.reason:
            result = replace(result, reason=Rewriter(self.log.replacements).text(result.reason))
            if result.status is not Status.ERROR:
                self.log.line(f"noxrig: {result.reason}")
        if not self.log and not result.cached:
            self.clear()
        ends = [*(started for _, started in self.marks[1:]), time.time()]
        phases = [
            Phase(name, round(start, 3), round(end - start, 3))
            for (name, start), end in zip(self.marks, ends, strict=False)
        ]
        paths = [self.results / name for name in ("log.txt", "junit.xml")]
        log, junit = (path.relative_to(self.root).as_posix() if path.exists() else None for path in paths)
        return replace(
            result,
            miss=self.miss,
            seconds=sum(phase.seconds for phase in phases),
            fingerprint=stage.parts if stage else None,
            log=log,
            junit=junit,
            phases=phases,
            images=stage.executor.images if stage else {},
        )
