"""Runs a selection of cells, in parallel and in the order of their needs. The CLI and nox both call it."""

import math
import os
import queue
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

from noxrig.cache.store import Cache
from noxrig.config import Cell, Device, this_platform
from noxrig.errors import MachineError, RigError
from noxrig.locks.refresh import ensure
from noxrig.machine import cores
from noxrig.results import Result, Status, history
from noxrig.run import killed_runs, narrowing, pipeline, whole_results
from noxrig.run.observer import Observer
from noxrig.run.path_arguments import from_root
from noxrig.run.plans import Request
from noxrig.system import interrupts, state, storage
from noxrig.workspace import Workspace

# The folder of a cell that has not run for this long is removed.
UNUSED_SECONDS = 30 * 24 * 3600


@dataclass(frozen=True)
class Options:
    workers: int | None = None
    locked: bool = False
    use_cache: bool = True
    arguments: Sequence[str] = ()
    # The ids of the cells that run only because others need them. They do not get the arguments.
    only_needed: frozenset[str] = frozenset()
    request: Request = field(default_factory=Request)
    # Results that some of the cells already have.
    known: Sequence[Result] = ()


def run(workspace: Workspace, cells: Sequence[Cell], options: Options, observer: Observer) -> list[Result]:
    passed = {"PYTEST_ADDOPTS": os.environ.get("PYTEST_ADDOPTS", "")}
    own = (text for cell in cells for text in narrowing.own_options(cell.job, {**passed, **cell.job.env}))
    asked = options.request.affected or options.request.failed
    may_be_partial = asked or narrowing.pytest_narrows([*options.arguments, *own])
    with whole_results.kept(workspace.root, cells) if may_be_partial else nullcontext():
        return _run(workspace, cells, options, observer)


def _run(workspace: Workspace, cells: Sequence[Cell], options: Options, observer: Observer) -> list[Result]:
    # A run that is cut short must not leave an earlier pass for `noxrig report`.
    (workspace.root / state.NAME / state.RUN).unlink(missing_ok=True)
    cache = Cache(workspace.root, options.use_cache)
    typed = from_root(options.arguments, workspace.root)
    done = {cell.id: result for cell in cells if (result := _ruled_out(workspace, cell))}
    done.update((result.cell.id, result) for result in options.known)
    with interrupts.deferred():
        killed_runs.sweep(workspace.root)
        locks = ensure(
            workspace.locks, [cell for cell in cells if cell.id not in done], options.locked, observer.note
        )
        shared = pipeline.Run(workspace, cache, observer, options.use_cache)

        def work(cell: Cell, needed: Sequence[Result]) -> Result:
            own = locks[cell.id]
            if isinstance(own, RigError):
                return pipeline.from_error(cell, own)
            if blocked := _blocked(cell, needed):
                return blocked
            arguments = () if cell.id in options.only_needed else typed
            request = Request() if cell.id in options.only_needed else options.request
            return pipeline.run_cell(
                shared, cell, own, arguments, [r.cell.id for r in needed if r.status.good], request
            )

        with observer.running(cells):
            for result in done.values():
                observer.finished(result)
            _schedule(
                workspace,
                cells,
                done,
                options.workers or _default_workers(len(cells) - len(done)),
                work,
                observer,
            )
        if cache.grew:
            cache.trim()
            _prune(workspace.root)
    return [done[cell.id] for cell in cells]


def _ruled_out(workspace: Workspace, cell: Cell) -> Result | None:
    """The result of a cell that this machine cannot run, known before anything is locked."""
    platforms = [platform.value for platform in cell.job.platforms]
    if platforms and this_platform() not in platforms:
        return Result(cell, Status.SKIPPED, f"runs only on {' and '.join(platforms)}")
    if cell.job.device is Device.GPU:
        try:
            workspace.machine.gpus()
        except MachineError as error:
            return (
                Result(cell, Status.SKIPPED, error.message)
                if cell.job.optional
                else pipeline.from_error(cell, error)
            )
    return None


def _blocked(cell: Cell, needed: Sequence[Result]) -> Result | None:
    for name in cell.job.needs:
        own = [result for result in needed if result.cell.job.name == name]
        bad = [result for result in own if not result.status.good and result.status is not Status.SKIPPED]
        if bad:
            return Result(cell, Status.SKIPPED, f"needs {bad[0].cell.id}, which did not pass")
        if part := next((result for result in own if result.partial), None):
            return Result(cell, Status.SKIPPED, f"needs a whole run of {part.cell.id}", partial=True)
        if not any(result.status.good for result in own):
            # A job that must run is not excused by one that need not.
            unexcused = own[0].cell.job.optional and not cell.job.optional
            status = Status.ERROR if unexcused else Status.SKIPPED
            return Result(cell, status, f"needs {own[0].cell.id}, which was skipped")
    return None


def _schedule(
    workspace: Workspace,
    cells: Sequence[Cell],
    done: dict[str, Result],
    workers: int,
    work: Callable[[Cell, Sequence[Result]], Result],
    observer: Observer,
) -> None:
    ended: queue.SimpleQueue[tuple[Cell, Result | BaseException]] = queue.SimpleQueue()
    by_job: dict[str, list[str]] = {}
    for cell in cells:
        by_job.setdefault(cell.job.name, []).append(cell.id)
    needs = {cell.id: [other for name in cell.job.needs for other in by_job[name]] for cell in cells}
    waiting = [cell for cell in cells if cell.id not in done]
    if 1 < workers < len(waiting):
        waiting.sort(key=lambda cell: -_last_seconds(workspace.root, cell))
    running: dict[str, Cell] = {}
    raised: list[BaseException] = []

    def body(cell: Cell) -> None:
        try:
            ended.put((cell, work(cell, [done[other] for other in needs[cell.id]])))
        except BaseException as error:
            ended.put((cell, error))

    def ready(cell: Cell) -> bool:
        """Whether a cell can start: its needs are done and, for a GPU cell, a GPU is free."""
        on_gpus = sum(other.job.device is Device.GPU for other in running.values())
        has_room = cell.job.device is Device.CPU or on_gpus < len(workspace.machine.gpus())
        return has_room and all(other in done for other in needs[cell.id])

    while True:
        while (
            len(running) < workers
            and not interrupts.requested.is_set()
            and (cell_ := next(filter(ready, waiting), None))
        ):
            waiting.remove(cell_)
            running[cell_.id] = cell_
            threading.Thread(target=body, args=(cell_,)).start()
        if not running:
            break
        with suppress(queue.Empty):
            cell, outcome = ended.get(timeout=0.2)
            del running[cell.id]
            if isinstance(outcome, Result):
                done[cell.id] = outcome
                observer.finished(outcome)
            else:
                raised.append(outcome)
                interrupts.requested.set()
                observer.stopped(cell, quietly=not isinstance(raised[0], KeyboardInterrupt))
    if raised:
        raise raised[0]
    interrupts.check()


def _last_seconds(root: Path, cell: Cell) -> float:
    record = history.latest(root, cell.id) or {}
    return float(record.get("seconds", math.inf))


def _default_workers(cells: int) -> int:
    usable = cores.usable()
    # One cell left over would run alone, with every other core idle.
    return cells if usable > 1 and cells == usable + 1 else usable


def _prune(root: Path) -> None:
    history.prune(root)
    for folder in state.cell_folder(root).glob("*"):
        with suppress(FileNotFoundError):
            if folder.stat().st_mtime < time.time() - UNUSED_SECONDS:
                with storage.try_file_lock(state.cell_lock(root, folder.name)) as free:
                    if free:
                        storage.remove(folder)


def record(root: Path, outcomes: Sequence[Result], facts: Mapping[str, object]) -> dict[str, object]:
    """The run as `--json` prints it, which is also kept as `.noxrig/run.json`."""
    cells = [result.to_json() for result in outcomes]
    found = {"schema": storage.SCHEMA, "cells": cells, "platform": this_platform(), **facts}
    if not any(result.partial for result in outcomes):
        with suppress(OSError):  # on a full disk, the cells' results say so
            storage.write_record(state.folder(root) / state.RUN, found)
    return found
