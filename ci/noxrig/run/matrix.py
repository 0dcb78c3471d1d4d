"""Runs a selection of cells, in parallel and in the order of their needs. The CLI and nox both call it."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from noxrig.cache.store import Cache
from noxrig.config import Cell, Device, this_platform
from noxrig.errors import MachineError, RigError
from noxrig.locks.refresh import ensure
from noxrig.machine import cores
from noxrig.results import Result, Status, history
from noxrig.run import killed_runs, narrowing, pipeline, scheduler, splits, whole_results
from noxrig.run.observer import Observer
from noxrig.run.passes import CachedPasses
from noxrig.run.path_arguments import relative_to_start
from noxrig.run.plans import Request
from noxrig.system import interrupts, state, storage
from noxrig.workspace import Workspace

# The folder of a cell that has not run for this long is removed.
UNUSED_SECONDS = 30 * 24 * 3600


class Cluster(Protocol):
    """Other machines that run cells."""

    def survey(self, cells: Sequence[Cell], arguments: Sequence[str]) -> Mapping[str, Result]:
        """Finds the workers for these cells. Returns, by id, the result of each that no worker can run."""

    def run_cell(self, run: pipeline.Run, task: pipeline.Task) -> Result: ...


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
    # The jobs with `args: false` that were named, and so get the arguments all the same.
    named: frozenset[str] = frozenset()
    fail_fast: bool = False
    cluster: Cluster | None = None


def may_be_partial(cells: Sequence[Cell], options: Options) -> bool:
    passed = {"PYTEST_ADDOPTS": os.environ.get("PYTEST_ADDOPTS", "")}
    own = (text for cell in cells for text in narrowing.own_options(cell.job, {**passed, **cell.job.env}))
    asked = options.request.affected or options.request.failed
    return asked or narrowing.pytest_narrows([*options.arguments, *own])


def run(workspace: Workspace, cells: Sequence[Cell], options: Options, observer: Observer) -> list[Result]:
    narrowed = may_be_partial(cells, options)
    with whole_results.kept(workspace.root, cells) if narrowed else nullcontext():
        return _run(workspace, cells, options, observer, narrowed)


def _run(
    workspace: Workspace, cells: Sequence[Cell], options: Options, observer: Observer, narrowed: bool
) -> list[Result]:
    # A run that is cut short must not leave an earlier pass for `noxrig report`.
    (workspace.root / state.NAME / state.RUN).unlink(missing_ok=True)
    cache, cluster = Cache(workspace.root, options.use_cache), options.cluster
    passes = CachedPasses(workspace.root, cache)
    # A job that edits the checkout has to run where that is.
    remote = {cell.id for cell in cells if cluster and not cell.job.in_place}
    done = {c.id: result for c in cells if c.id not in remote and (result := _ruled_out(workspace, c))}
    done.update((result.cell.id, result) for result in options.known)
    with interrupts.deferred():
        killed_runs.sweep(workspace.root)
        if cluster:
            done.update(cluster.survey([cell for cell in cells if cell.id in remote], options.arguments))
        locks = ensure(
            workspace.locks, [cell for cell in cells if cell.id not in done], options.locked, observer.note
        )
        shared = pipeline.Run(workspace, cache, passes, observer, options.use_cache)
        assignments = splits.assignments(
            workspace.checkout, cells, _division(options, narrowed), passes.is_shared
        )

        def work(cell: Cell, needed: Sequence[Result]) -> Result:
            own = locks[cell.id]
            if isinstance(own, RigError):
                return pipeline.from_error(cell, own)
            if blocked := _blocked(cell, needed):
                return blocked
            gets_arguments = cell.id not in options.only_needed and (
                cell.job.args or cell.job.name in options.named
            )
            task = pipeline.Task(
                cell,
                own,
                relative_to_start(options.arguments if gets_arguments else (), workspace.root, cell.job.cwd),
                [result.cell.id for result in needed if result.status.good],
                Request() if cell.id in options.only_needed else options.request,
                assignments.get(cell.id, {}),
            )
            return (cluster.run_cell if cluster and cell.id in remote else pipeline.run_cell)(shared, task)

        def revise(result: Result) -> Sequence[Result]:
            failed = splits.judged(result, done)
            for each in failed:
                passes.withdraw_last(each.cell)
                history.save(workspace.root, each, None)
            return failed

        waiting = len(cells) - len(done)
        workers = options.workers or (waiting if cluster else _default_workers(waiting))
        with observer.running(cells):
            for result in done.values():
                observer.finished(result)
            limits = scheduler.Limits(workers, options.fail_fast, own_gpus=not cluster)
            scheduler.run(workspace, cells, done, limits, work, revise, observer)
        if cache.grew:
            cache.trim()
            _prune(workspace.root)
    return [done[cell.id] for cell in cells]


def _division(options: Options, may_be_partial: bool) -> splits.Division:
    if may_be_partial or options.known:
        return splits.Division.EXACTLY_AS_BEFORE
    if options.arguments:
        return splits.Division.AS_BEFORE
    return splits.Division.IMPROVED_IF_EDITED if options.use_cache else splits.Division.IMPROVED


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
    for name in cell.job.declared_needs:
        own = [r for r in needed if r.cell.job.declared_name == name and not r.is_allowed_failure]
        bad = [result for result in own if not result.status.good and result.status is not Status.SKIPPED]
        if bad:
            return Result(cell, Status.SKIPPED, f"needs {bad[0].cell.id}, which did not pass")
        if part := next((result for result in own if result.partial), None):
            return Result(cell, Status.SKIPPED, f"needs a whole run of {part.cell.id}", partial=True)
        if own and not any(result.status.good for result in own):
            # A job that must run is not excused by one that need not.
            unexcused = own[0].cell.job.optional and not cell.job.optional
            status = Status.ERROR if unexcused else Status.SKIPPED
            return Result(cell, status, f"needs {own[0].cell.id}, which was skipped")
    return None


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
