"""Cooperative cancellation of an op, checked at each wait and loop iteration."""

from __future__ import annotations

from typing import Any

from tensorlet import errors
from tensorlet.core.state import thread

# Every wait looks up this often, in seconds, to see whether it is still wanted.
POLL = 0.05


class CancellableWork:
    """A cancellation flag and per-caller state for the op that a thread runs (`state.run`)."""

    def __init__(self, member: Any | None = None, streams: Any = None) -> None:
        self.member, self.streams = member, streams
        self._reason = ""

    def cancel(self, reason: str) -> None:
        self._reason = self._reason or reason

    def check(self) -> None:
        if self._reason:
            raise errors.CancelledError(self._reason)


def check_cancelled() -> None:
    run = thread.state.run
    if run:
        run.check()


def current_member() -> Any | None:
    """Return the component of a parallel device that this thread is running, if any."""
    run: CancellableWork | None = thread.state.run
    return run.member if run else None
