"""Runs one cell: from the cache where its fingerprint has passed, and otherwise for real."""

import os
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from noxrig.cache.store import Cache
from noxrig.config import Cell, Device
from noxrig.errors import MachineError, ProjectError, RigError, Unavailable, UsageError, from_os_error
from noxrig.locks.lockfile import Locks
from noxrig.machine import gpus
from noxrig.machine.gpus import Gpu
from noxrig.results import Counts, Phase, Result, Status, history, outputs
from noxrig.run import cell_dump, killed_runs, last_pass, narrowing
from noxrig.run.observer import Observer
from noxrig.run.open_cell import OpenCell, open_cell
from noxrig.run.plans import Plan, Request
from noxrig.system import logs, masking, state, storage
from noxrig.system.logs import Log, Rewriter
from noxrig.workspace import Workspace, hypothesis_examples

# A cached pass keeps this much of the end of its log.
CACHED_LOG = 1 << 20
_CACHED_FILES = (state.LOG, state.JUNIT, state.DUMP)


@dataclass(frozen=True)
class Run:
    """What the cells of one run share."""

    workspace: Workspace
    cache: Cache
    observer: Observer
    use_cache: bool = True


def from_error(cell: Cell, error: RigError, status: Status | None = None) -> Result:
    status = status or (Status.ERROR if isinstance(error, MachineError) else Status.FAILED)
    return Result(cell, status, error.message, error.hint)


def run_cell(
    run: Run, cell: Cell, locks: Locks, arguments: Sequence[str], needed: Sequence[str], request: Request
) -> Result:
    """Runs one cell. Errors become its result, except an interrupt or a wrong configuration."""
    root = run.workspace.root
    folders = (place(root, cell.id) for place in (state.results, state.outputs, state.examples))
    attempt = _Attempt(root, cell, run.observer, *folders)
    attempt.phase("fingerprint")
    with ExitStack() as stack:
        opened = None
        try:
            opening = open_cell(
                run.workspace,
                cell,
                locks,
                cache=run.cache,
                arguments=arguments,
                needed=needed,
                progress=lambda text: run.observer.phase(cell, text),
            )
            opened = stack.enter_context(opening)
            opened, plan = narrowing.plan(opened, request, run.use_cache)
            attempt.follow(plan, request.debugger)
            result = attempt.recall_or_execute(stack, opened, run.use_cache and cell.job.cache)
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
            attempt.store(result)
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
        self, root: Path, cell: Cell, observer: Observer | None, results: Path, out: Path, examples: Path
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

    def recall_or_execute(self, stack: ExitStack, opened: OpenCell, use_cache: bool) -> Result:
        if self.plan.nothing_to_run:
            self.opened = opened
            return Result(self.cell, Status.PASSED, tests=Counts())
        use_cache = use_cache and self.plan.use_cache and not self.plan.partial
        for variant in [replace(opened, gpu=kind) for kind in {gpu.kind for gpu in _gpus(opened)}] or [
            opened
        ]:
            key, self.opened = variant.fingerprint.digest, variant
            if use_cache and (recalled := self._recall(variant, key)):
                return recalled
        if use_cache:
            self.miss = self.miss or history.why_again(
                self.root, self.cell.id, variant.fingerprint, variant.manifest
            )
        return self.execute(stack, variant)

    def execute(self, stack: ExitStack, opened: OpenCell) -> Result:
        self._clear()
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
            self._clear()
        ends = [*(started for _, started in self.starts[1:]), time.time()]
        phases = [
            Phase(name, round(start, 3), round(end - start, 3))
            for (name, start), end in zip(self.starts, ends, strict=False)
        ]
        paths = [self.results / name for name in (state.LOG, state.JUNIT)]
        log, junit = (Path(os.path.relpath(p, self.root)).as_posix() if p.exists() else None for p in paths)
        return replace(
            result,
            miss=self.miss,
            partial=self.plan.partial,
            seconds=sum(phase.seconds for phase in phases),
            fingerprint=self.opened.fingerprint if self.opened else None,
            log=log,
            junit=junit,
            phases=phases,
            images=self.opened.executor.images if self.opened else {},
        )

    def store(self, result: Result) -> None:
        """Writes the result to the history and, if it is a pass, to the cache."""
        if opened := self.opened:
            narrowing.remember_failures(opened, self.plan, result)
        if opened and result.partial:
            if result.failures:
                opened.cache.drop(opened.fingerprint.digest)
            return
        if opened:
            cell_dump.store(opened, result)
            if not self.debugged:  # what is typed at a debugger can make a test pass
                last_pass.store(opened, result)
            if self.log and result.status is Status.PASSED and self.cell.job.cache and not self.debugged:
                self._remember(opened, result)
            elif self.log and result.status is not Status.ERROR:
                opened.cache.drop(opened.fingerprint.digest)  # these very inputs have now been seen to fail
        history.save(self.root, result, opened.manifest if opened else None)

    def _test(self, opened: OpenCell, log: Log, gpu: Gpu | None, trace: object = None) -> Result:
        from noxrig.run import debugger, job_commands

        self.phase("test")
        settings = {**narrowing.settings(opened, self.plan), "trace": trace, "debugger": self.debugger}
        relay, junit = debugger.Relay(opened.folder / state.NOTES), self.results / state.JUNIT
        try:
            with relay.running() if self.debugger else nullcontext():
                result = job_commands.run(opened, log, gpu, junit, self.out, settings, relay.used)
            return replace(result, gpu=gpu.describe()) if gpu else result
        finally:
            self.debugged |= relay.used.is_set()
            hypothesis_examples.keep(opened.tree, self.examples)

    def _echo(self, chunk: bytes) -> None:
        if self.observer:
            self.observer.output(self.cell, chunk)

    def _clear(self) -> None:
        """Removes the last run's files, which must not be taken for this one's."""
        self.results.mkdir(parents=True, exist_ok=True)
        for path in (*(self.results / name for name in (state.RESULT, *_CACHED_FILES)), self.out):
            storage.remove(path)

    def _recall(self, opened: OpenCell, key: str) -> Result | None:
        restored = opened.folder / "restored"
        facts = opened.cache.get(key, restored)
        if facts is None:
            return None
        if not set(hypothesis_examples.names(self.examples)) <= set(facts["examples"]):
            self.miss = "Hypothesis has a new example to try"
            return None
        if facts["root"] != str(self.root):
            outputs.rewrite(storage.listing(restored).values(), {facts["root"]: str(self.root)})
        self._clear()
        self.out.parent.mkdir(exist_ok=True)
        for path in restored.iterdir():
            os.replace(path, self.out if path.name == "out" else self.results / path.name)
        counts = facts["tests"] and Counts(**facts["tests"])
        return Result(self.cell, Status.PASSED, cached=True, tests=counts, gpu=facts.get("gpu"))

    def _remember(self, opened: OpenCell, result: Result) -> None:
        files = {f"out/{name}": path for name, path in storage.listing(self.out).items()}
        files.update({name: self.results / name for name in _CACHED_FILES if (self.results / name).exists()})
        if (log := files[state.LOG]).stat().st_size > CACHED_LOG:
            files[state.LOG] = opened.folder / "log-end.txt"
            files[state.LOG].write_bytes(
                b"[the start of this log was not kept]\n" + logs.tail(log, CACHED_LOG)
            )
        facts = {"root": str(self.root), "tests": result.tests and asdict(result.tests), "gpu": result.gpu}
        examples = hypothesis_examples.names(self.examples)
        opened.cache.put(opened.fingerprint.digest, {**facts, "examples": examples}, files)
