"""Gets each cell's locks, first writing those that are missing or stale."""

from collections.abc import Callable, Sequence

from noxrig.config import Cell
from noxrig.errors import MachineError, ProjectError, RigError, UsageError
from noxrig.locks import differences, update
from noxrig.locks.lock_set import LockSet, stale_error
from noxrig.locks.lockfile import Lock, Locks
from noxrig.locks.naming import Target
from noxrig.project.projects import StaleMetadata
from noxrig.system import interrupts, memo, state, storage


def ensure(
    lock_set: LockSet, cells: Sequence[Cell], locked: bool, say: Callable[[str], None]
) -> dict[str, Locks | RigError]:
    """Returns each cell's locks, or its error, by cell id. With `locked`, nothing is written."""
    targets: dict[str, list[Target]] = {}
    answers: dict[str, Locks | RigError] = {}
    for cell in cells:
        try:
            targets[cell.id] = lock_set.targets([(cell.job, cell.python)])
        except (ProjectError, MachineError) as fault:  # from a backend that was asked for metadata
            answers[cell.id] = fault
    found: dict[Target, Lock | RigError] = {}
    stale = _check(lock_set, list(dict.fromkeys(t for own in targets.values() for t in own)), found)
    if stale and lock_set.projects.backends.assumed:
        raise StaleMetadata
    writable = [target for target in stale if target.is_state or not (locked or target.is_own)]
    if writable:
        with storage.file_lock(state.relock_lock(lock_set.root)):
            still = _check(lock_set, writable, found)  # another run may have been first
            _refresh(lock_set, still, found, say)
        memo.forget(lock_set.checkout)
    for line in differences.warnings(
        lock_set, {t: lock for t, lock in found.items() if isinstance(lock, Lock)}
    ):
        say(line)
    for target, cause in stale.items():
        found.setdefault(target, stale_error(target, cause))
    for cell_id, own in targets.items():
        errors = [error for target in own if isinstance(error := found[target], RigError)]
        answers[cell_id] = (
            errors[0] if errors else Locks(*(lock for t in own if isinstance(lock := found[t], Lock)))
        )
    return answers


def ensure_one(lock_set: LockSet, cell: Cell, locked: bool, say: Callable[[str], None]) -> Locks:
    found = ensure(lock_set, [cell], locked, say)[cell.id]
    if isinstance(found, RigError):
        raise found
    return found


def _check(
    lock_set: LockSet, targets: Sequence[Target], found: dict[Target, Lock | RigError]
) -> dict[Target, str]:
    stale = {}
    for target in targets:
        try:
            lock, cause = lock_set.check(target)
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
    lock_set: LockSet,
    stale: dict[Target, str],
    found: dict[Target, Lock | RigError],
    say: Callable[[str], None],
) -> None:
    def attempt(target: Target) -> update.Change | RigError:
        try:
            return update.relock(lock_set, target, update.Options())
        except UsageError:
            raise
        except RigError as error:
            return error

    outcomes = dict(
        zip(stale, interrupts.in_parallel(attempt, list(stale), update.max_parallel()), strict=True)
    )
    changes = [change for change in outcomes.values() if isinstance(change, update.Change)]
    update.write(lock_set, changes)
    found.update(
        {target: got.new if isinstance(got, update.Change) else got for target, got in outcomes.items()}
    )
    for change in changes:
        if change.old is not None and not change.target.is_state:
            say(f"Refreshed {change.target.path}, which was stale: {stale[change.target]}.")
    for line in update.first_lock_notes(changes):
        say(line)
