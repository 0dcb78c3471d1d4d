"""Runs one cell: from the cache where its fingerprint has passed, and otherwise for real."""

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from noxrig.cache.store import Cache
from noxrig.config import Cell, Device
from noxrig.errors import MachineError, ProjectError, RigError, Unavailable, UsageError, from_os_error
from noxrig.locks.lockfile import Locks
from noxrig.machine import gpus
from noxrig.machine.gpus import Gpu
from noxrig.results import Counts, Phase, Result, Status, history
from noxrig.run import cell_dump, killed_runs, last_pass, narrowing
from noxrig.run.observer import CellObserver
from noxrig.run.open_cell import OpenCell, open_cell
from noxrig.run.passes import Key, Passes, clear, with_paths
from noxrig.run.plans import Plan, Request
from noxrig.system import masking, state, storage
from noxrig.system.logs import Log, Rewriter
from noxrig.workspace import Workspace, hypothesis_examples


@dataclass(frozen=True)
class Run:
    """What the cells of one run share."""

    workspace: Workspace
    cache: Cache
    passes: Passes
    observer: CellObserver
    use_cache: bool = True


class Task(NamedTuple):
    """One cell, and what its run is given."""

    cell: Cell
    locks: Locks
    arguments: Sequence[str]
    needed: Sequence[str]  # the ids of the cells whose outputs it receives
    request: Request
    assignment: Mapping[str, int]  # for a share of a split job


def from_error(cell: Cell, error: RigError, status: Status | None = None) -> Result:
    status = status or (Status.ERROR if isinstance(error, MachineError) else Status.FAILED)
    return Result(cell, status, error.message, error.hint)


def run_cell(run: Run, task: Task) -> Result:
    """Runs one cell. Errors become its result, except an interrupt or a wrong configuration."""
    root, cell, request = run.workspace.root, task.cell, task.request
    folders = (place(root, cell.id) for place in (state.results, state.outputs, state.examples))
    attempt = _Attempt(root, cell, run.observer, *folders)
    attempt.phase("fingerprint")
    with ExitStack() as stack:
        opened = None
        try:
            opening = open_cell(
                run.workspace,
                cell,
                task.locks,
                cache=run.cache,
                arguments=task.arguments,
                needed=task.needed,
                assignment=task.assignment,
                progress=lambda text: run.observer.phase(cell, text),
            )
            opened = stack.enter_context(opening)
            opened, plan = narrowing.plan(opened, request, run.use_cache)
            attempt.follow(plan, request.debugger)
            result = attempt.recall_or_execute(stack, opened, run.passes, run.use_cache and cell.job.cache)
        except KeyboardInterrupt:
            if opened and attempt.log:
                narrowing.remember_failures(opened, attempt.plan, None)
            raise
        except UsageError:
            raise
        except RigError as error:
            # An optional cell is skipped where it cannot start, but not for a fault met on the way.
            excused = cell.job.optional and isinstance(error, Unavailable)
            result = from_error(cell, error, Status.SKIPPED if excused else None)
        except OSError as error:
            result = from_error(cell, from_os_error(error))
        try:
            if opened is None:
                stack.enter_context(storage.file_lock(state.cell_lock(root, cell.id)))
            result = attempt.completed(result)
            attempt.store(result, run.passes)
        except OSError as error:
            if result.status.good:
                failure = from_os_error(error)
                return replace(result, status=Status.ERROR, reason=failure.message, hint=failure.hint)
        return result


def run_unrecorded(opened: OpenCell) -> Result:
    """Runs a cell with its results in its own folder, where the cache and the history do not see them."""
    folders = (opened.folder / name for name in ("results", "out", "examples"))
    attempt = _Attempt(opened.root, opened.cell, None, *folders)
    with ExitStack() as stack:
        try:
            result = attempt.execute(stack, opened)
        except ProjectError as error:
            result = from_error(opened.cell, error)
        return attempt.completed(result)


def _gpus(opened: OpenCell) -> Sequence[Gpu]:
    return opened.workspace.machine.gpus() if opened.cell.job.device is Device.GPU else ()


class _Attempt:
    """Records the phases and the log of one cell's run."""

    def __init__(
        self, root: Path, cell: Cell, observer: CellObserver | None, results: Path, out: Path, examples: Path
    ) -> None:
        self.root, self.cell, self.observer = root, cell, observer
        self.results, self.out, self.examples = results, out, examples
        self.opened: OpenCell | None = None  # once it has a fingerprint
        self.log: Log | None = None
        self.miss: str | None = None
        self.starts: list[tuple[str, float]] = []
        self.plan, self.debugger, self.debugged = Plan(), False, False

    def follow(self, plan: Plan, debugger: bool) -> None:
        self.plan, self.debugger, self.miss = plan, debugger, plan.note
        if plan.partial:  # the last whole result stays where it is
            self.results = state.partial(self.root, self.cell.id)
            self.out = self.results / "out"

    def phase(self, name: str) -> None:
        self.starts.append((name, time.time()))
        if self.observer:
            self.observer.phase(self.cell, name)

    def recall_or_execute(
        self, stack: ExitStack, opened: OpenCell, passes: Passes, use_cache: bool
    ) -> Result:
        if self.plan.nothing_to_run:
            self.opened = opened
            return Result(self.cell, Status.PASSED, tests=Counts())
        use_cache = use_cache and self.plan.use_cache and not self.plan.partial
        variants = [replace(opened, gpu=kind) for kind in {gpu.kind for gpu in _gpus(opened)}] or [opened]
        self.opened = variants[-1]
        if use_cache:
            found = passes.recall([Key.of(each, passes.is_shared) for each in variants], opened.manifest)
            if isinstance(found, Result):
                self.opened = next(each for each in variants if each.fingerprint == found.fingerprint)
                return found
            self.miss = self.miss or found.reason
        return self.execute(stack, variants[-1])

    def execute(self, stack: ExitStack, opened: OpenCell) -> Result:
        clear(self.results, self.out)
        secrets = masking.spellings(opened.variables.passed)
        colour = bool(self.observer and self.observer.colour and not secrets)  # it would split a secret
        self.log = log = stack.enter_context(closing(Log(self.results / state.LOG, self._echo, colour)))
        log.replace({str(opened.tree): str(self.root), **secrets})
        stack.enter_context(killed_runs.marked(self.root, opened.folder))
        self.phase("snapshot")
        self.opened = opened = opened.take_snapshot() if self.plan.wheels is None else opened
        self.phase("build")
        wheels = opened.build(log.keep) if self.plan.wheels is None else self.plan.wheels
        self.phase("install")
        log.replace((sources := opened.install(wheels)).replacements(self.root))
        gpu = None
        if available := _gpus(opened):
            self.phase("wait for a GPU")
            gpu = stack.enter_context(gpus.reserve(available))
            self.opened = opened = replace(opened, gpu=gpu.kind)
        if self.plan.record:
            from noxrig.run import affected_tests

            first = result = self._test(opened, log, gpu, affected_tests.trace_settings(opened, wheels))
            if first.status is Status.PASSED and not self.debugged:
                affected_tests.save(opened, wheels, sources)
        else:
            first = result = self._test(opened, log, gpu)
        for retry in range(0 if first.status is Status.PASSED else self.cell.job.retries):
            log.line(f"noxrig: retry {retry + 1} of {self.cell.job.retries}")
            for path in (self.results / state.JUNIT, self.out):
                storage.remove(path)
            self.opened = opened = opened.take_snapshot()
            log.replace(opened.install(opened.build(log.keep)).replacements(self.root))
            if (result := self._test(opened, log, gpu)).status is Status.PASSED:
                reason = f"passed on try {retry + 2}"
                return replace(result, status=Status.FLAKY, reason=reason, failures=first.failures)
        return result

    def completed(self, result: Result) -> Result:
        """The result with its times, paths and fingerprint."""
        if self.log and result.reason:
            result = replace(result, reason=Rewriter(self.log.replacements).text(result.reason))
            if result.status is not Status.ERROR:
                self.log.line(f"noxrig: {result.reason}")
        if not self.log and not result.cached:
            clear(self.results, self.out)
        ends = [*(started for _, started in self.starts[1:]), time.time()]
        phases = [
            Phase(name, round(start, 3), round(end - start, 3))
            for (name, start), end in zip(self.starts, ends, strict=False)
        ]
        return replace(
            with_paths(result, self.root, self.results),
            miss=self.miss,
            partial=self.plan.partial,
            seconds=sum(phase.seconds for phase in phases),
            fingerprint=self.opened.fingerprint if self.opened else None,
            phases=phases,
            images=self.opened.executor.images if self.opened else {},
        )

    def store(self, result: Result, passes: Passes) -> None:
        """Writes the result to the history and, if it is a pass, to the cache."""
        if opened := self.opened:
            narrowing.remember_failures(opened, self.plan, result)
        if opened and result.partial:
            if result.failures:
                passes.withdraw(Key.of(opened, passes.is_shared))
            return
        if opened:
            cell_dump.store(opened, result)
            if not self.debugged:  # what is typed at a debugger can make a test pass
                given = opened.workspace.checkout, opened.manifest, opened.locks, opened.arguments
                last_pass.store(
                    last_pass.Inputs(*given, opened.executor.interpreter.executable, opened.tree), result
                )
            if self.log and result.status is Status.PASSED and self.cell.job.cache and not self.debugged:
                passes.remember(Key.of(opened, passes.is_shared), result)
            elif self.log and result.status is not Status.ERROR:
                passes.withdraw(Key.of(opened, passes.is_shared))
        history.save(self.root, result, opened.manifest if opened else None)

    def _test(self, opened: OpenCell, log: Log, gpu: Gpu | None, trace: object = None) -> Result:
        from noxrig.run import debugger, job_commands

        self.phase("test")
        settings = {**narrowing.settings(opened, self.plan), "trace": trace, "debugger": self.debugger}
        relay = debugger.Relay(opened.folder / state.NOTES)
        try:
            with relay.running() if self.debugger else nullcontext():
                result = job_commands.run(opened, log, gpu, self.results, self.out, settings, relay.used)
            return replace(result, gpu=gpu.describe()) if gpu else result
        finally:
            self.debugged |= relay.used.is_set()
            hypothesis_examples.keep(opened.tree, self.examples)

    def _echo(self, chunk: bytes) -> None:
        if self.observer:
            self.observer.output(self.cell, chunk)
