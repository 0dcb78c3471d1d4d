"""How the components of a parallel device pass values to each other during one op."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tensorlet import errors
from tensorlet.distribute.cancellation import POLL, check_cancelled


class Peer(NamedTuple):
    """A remote task, as another one reaches it."""

    name: str
    address: str
    session: str


class Letter(NamedTuple):
    """Names one message of a parallel device."""

    group: int
    step: int
    round: int
    sender: int
    receiver: int


class Mailbox:
    """The undelivered messages of a parallel device. Those of a failed step go when the next one begins."""

    def __init__(self) -> None:
        self._messages: dict[Letter, Any] = {}
        self._step = 0
        self._arrival = threading.Condition()

    def put(self, letter: Letter, message: Any) -> None:
        with self._arrival:
            if letter.step > self._step:
                self._step, self._messages = letter.step, {}
            if letter.step == self._step:
                self._messages[letter] = message
                self._arrival.notify_all()

    def take(self, letter: Letter) -> Any:
        with self._arrival:
            while letter not in self._messages:
                check_cancelled()
                self._arrival.wait(POLL)
            return self._messages.pop(letter)


class Seat(NamedTuple):
    """A component's place in one step. A peer of None is in the client's process."""

    group: int
    step: int
    rank: int
    peers: tuple[Peer | None, ...]


class Member:
    """A component at work. `post(peer, "put" or "take", ...)` reaches the mailbox at a peer."""

    def __init__(self, seat: Seat, post: Callable[..., Any], rounds: int = 0) -> None:
        self.seat, self._post, self.rounds = seat, post, rounds
        self.rank, self.size = seat.rank, len(seat.peers)

    def exchange(self, purpose: str, values: Sequence[Any]) -> list[Any]:
        """Send each component its value and return each one's to this. All must state the same purpose."""
        others = [(self.rank + offset) % self.size for offset in range(1, self.size)]
        received = list(values)
        for other in others:
            self._use_mailbox("put", self.rank, other, (purpose, values[other]))
        for other in others:
            theirs, received[other] = self._use_mailbox("take", other, self.rank)
            if theirs != purpose:
                raise errors.InvalidArgumentError(
                    f"component {self.rank} reached {purpose}, but component {other} reached {theirs}"
                )
        self.rounds += 1
        return received

    def _use_mailbox(self, action: str, sender: int, receiver: int, *message: Any) -> Any:
        group, step, _, peers = self.seat
        # The client listens on no port, so a message for it waits at the sender.
        home = peers[receiver] or peers[sender]
        return self._post(home, action, Letter(group, step, self.rounds, sender, receiver), *message)
