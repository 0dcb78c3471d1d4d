"""Lets one thread stop another's op, at its next wait or its next pass through a loop."""

from __future__ import annotations

from typing import Any

from tensorlet import errors
from tensorlet.core.state import thread

# Every wait looks up this often, in seconds, to see whether it is still wanted.
POLL = 0.05


class Run:
    """The work that a thread does for someone else. It is in force as `state.run`."""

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
    run: Run | None = thread.state.run
    return run.member if run else None
