"""Gives each cell its fresh locks, first writing those that are missing or stale."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from noxrig.errors import RigError, UsageError
from noxrig.locks import update
from noxrig.locks.lock_set import Plan, Target, WrongHope
from noxrig.locks.lockfile import Lock
from noxrig.run.open_cell import Locks
from noxrig.run.selection import Cell
from noxrig.system import interrupts, storage


def ensure(
    plan: Plan, cells: Sequence[Cell], locked: bool, say: Callable[[str], None]
) -> dict[str, Locks | RigError]:
    """By cell id: its locks, or why it has none. With `locked`, nothing is written."""
    targets = {cell.id: plan.targets([(cell.job, cell.python)]) for cell in cells}
    found: dict[Target, Lock | RigError] = {}
    stale = _check(plan, list(dict.fromkeys(t for own in targets.values() for t in own)), found)
    if stale and plan.assumed:
        raise WrongHope
    if stale and not locked:
        with storage.holding(storage.state_folder(plan.root) / "turns" / ".locks"):
            _refresh(plan, _check(plan, list(stale), found), found, say)  # another run may have been first
        plan.checkout.forget()
    for target, cause in stale.items():
        found.setdefault(target, update.stale_error(target, cause))
    answers: dict[str, Locks | RigError] = {}
    for cell_id, own in targets.items():
        errors = [error for target in own if isinstance(error := found[target], RigError)]
        answers[cell_id] = (
            errors[0] if errors else Locks(*(lock for t in own if isinstance(lock := found[t], Lock)))
        )
    return answers


def _check(plan: Plan, targets: Sequence[Target], found: dict[Target, Lock | RigError]) -> dict[Target, str]:
    stale = {}
    for target in targets:
        try:
            lock, cause = update.check(plan, target)
        except UsageError:
            raise
        except RigError as error:
            found[target] = error
            continue
        if lock is not None:
            found[target] = lock
        stale.update({target: cause} if cause else {})
    return stale


def _refresh(
    plan: Plan, stale: dict[Target, str], found: dict[Target, Lock | RigError], say: Callable[[str], None]
) -> None:
    def attempt(target: Target) -> update.Change | RigError:
        try:
            return update.relock(plan, target, update.Options())
        except UsageError:
            raise
        except RigError as error:
            return error

    outcomes = dict(zip(stale, interrupts.in_parallel(attempt, list(stale), update.at_once()), strict=True))
    changes = [change for change in outcomes.values() if isinstance(change, update.Change)]
    update.write(plan, changes)
    found.update(
        {target: got.new if isinstance(got, update.Change) else got for target, got in outcomes.items()}
    )
    for change in changes:
        if change.old is not None:
            say(f"Refreshed {change.target.path}, which was stale: {stale[change.target]}.")
    for line in update.first_lock_notes(changes):
        say(line)
