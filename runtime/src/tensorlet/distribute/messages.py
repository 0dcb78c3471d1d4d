"""Message passing between the components of a parallel device."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tensorlet import errors
from tensorlet.distribute.cancellation import POLL, check_cancelled


class Peer(NamedTuple):
    """The name and address of a remote task."""

    name: str
    address: str
    session: str


class MessageKey(NamedTuple):
    """Identifies one message between the components of a parallel device."""

    group: int
    step: int
    round: int
    sender: int
    receiver: int


class Mailbox:
    """Holds undelivered messages. Those of a failed step are dropped when the next begins."""

    def __init__(self) -> None:
        self._messages: dict[MessageKey, Any] = {}
        self._step = 0
        self._arrival = threading.Condition()

    def put(self, message_key: MessageKey, message: Any) -> None:
        with self._arrival:
            if message_key.step > self._step:
                self._step, self._messages = message_key.step, {}
            if message_key.step == self._step:
                self._messages[message_key] = message
                self._arrival.notify_all()

    def take(self, message_key: MessageKey) -> Any:
        with self._arrival:
            while message_key not in self._messages:
                check_cancelled()
                self._arrival.wait(POLL)
            return self._messages.pop(message_key)


class Membership(NamedTuple):
    """A component's index and peers in one step. A peer of None is in the client's process."""

    group: int
    step: int
    rank: int
    peers: tuple[Peer | None, ...]


class Member:
    """A running component. `post(peer, "put" or "take", ...)` accesses a peer's mailbox."""

    def __init__(self, membership: Membership, post: Callable[..., Any], rounds: int = 0) -> None:
        self.membership, self._post, self.rounds = membership, post, rounds
        self.rank, self.size = membership.rank, len(membership.peers)

    def exchange(self, purpose: str, values: Sequence[Any]) -> list[Any]:
        """Send one value to each component, and receive one from each. `purpose` must match in all."""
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
        group, step, _, peers = self.membership
        # The client listens on no port, so a message for it waits at the sender.
        home = peers[receiver] or peers[sender]
        return self._post(home, action, MessageKey(group, step, self.rounds, sender, receiver), *message)
