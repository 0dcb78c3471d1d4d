"""Starts cells in parallel, each once its needs are done and there is room for it."""

import math
import queue
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from noxrig.config import Cell, Device
from noxrig.results import Result, Status, history
from noxrig.run.observer import Observer
from noxrig.system import interrupts, memo
from noxrig.workspace import Workspace


class Limits(NamedTuple):
    workers: int  # how many cells may run at once
    fail_fast: bool
    own_gpus: bool  # whether GPU cells use this machine's


def run(
    workspace: Workspace,
    cells: Sequence[Cell],
    done: dict[str, Result],
    limits: Limits,
    work: Callable[[Cell, Sequence[Result]], Result],
    revise: Callable[[Result], Sequence[Result]],
    observer: Observer,
) -> None:
    """Adds each cell's result to `done`.

    `work` runs one cell, given the results of those that it needs. `revise` is told of each new result
    before any cell that needs it starts, and returns those that are to be replaced.
    """
    workers = limits.workers
    ended: queue.SimpleQueue[tuple[Cell, Result | BaseException]] = queue.SimpleQueue()
    by_job: dict[str, list[str]] = {}
    for cell in cells:
        by_job.setdefault(cell.job.name, []).append(cell.id)
    needs = {cell.id: [other for name in cell.job.needs for other in by_job[name]] for cell in cells}
    waiting = [cell for cell in cells if cell.id not in done]
    if 1 < workers < len(waiting):
        waiting.sort(key=lambda cell: 0 if cell.job.in_place else -_last_seconds(workspace.root, cell))
    waiting.sort(key=lambda cell: not cell.job.in_place)  # so that the others see what these write
    running: dict[str, Cell] = {}
    raised: list[BaseException] = []
    first_failure = None

    def body(cell: Cell) -> None:
        try:
            ended.put((cell, work(cell, [done[other] for other in needs[cell.id]])))
        except BaseException as error:
            ended.put((cell, error))

    def ready(cell: Cell) -> bool:
        needs_done = all(other in done for other in needs[cell.id])
        return needs_done and _has_room(workspace, cell, running.values(), limits.own_gpus)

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
            if cell.job.in_place:
                memo.forget(workspace.checkout)
            if isinstance(outcome, Result):
                done[cell.id] = outcome
                done.update((each.cell.id, each) for each in revise(outcome))
                observer.finished(outcome := done[cell.id])
                if limits.fail_fast and _is_failure(outcome) and not interrupts.requested.is_set():
                    first_failure = cell
                    interrupts.requested.set()
            elif not (first_failure and isinstance(outcome, KeyboardInterrupt)):
                raised.append(outcome)
                interrupts.requested.set()
                observer.stopped(cell, quietly=not isinstance(raised[0], KeyboardInterrupt))
    if raised:
        raise raised[0]
    if first_failure:
        interrupts.requested.clear()
        for cell in (cell for cell in cells if cell.id not in done):
            done[cell.id] = Result(cell, Status.SKIPPED, f"stopped, as {first_failure.id} failed")
            observer.finished(done[cell.id])
    interrupts.check()


def _has_room(workspace: Workspace, cell: Cell, running: Iterable[Cell], own_gpus: bool) -> bool:
    """A GPU cell needs a free GPU. A cell that may edit the checkout runs alone."""
    jobs = [other.job for other in running]
    if jobs and any(job.in_place for job in (cell.job, *jobs)):
        return False
    on_gpus = sum(job.device is Device.GPU for job in jobs)
    return cell.job.device is Device.CPU or not own_gpus or on_gpus < len(workspace.machine.gpus())


def _is_failure(result: Result) -> bool:
    return result.status in (Status.FAILED, Status.TIMEOUT) and not result.is_allowed_failure


def _last_seconds(root: Path, cell: Cell) -> float:
    record = history.latest(root, cell.id) or {}
    return float(record.get("seconds", math.inf))
