"""An issue or pull request and its history, in the same terms for every forge."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from enum import Enum

__all__ = ["Change", "ChangeKind", "Comment", "Issue", "Moment", "Person", "Thread"]


@dataclass(frozen=True, order=True)
class Moment:
    """Forges keep whole seconds, so `rank` orders what happened within one."""

    time: datetime
    rank: int = 0


@dataclass(frozen=True)
class Person:
    login: str
    is_bot: bool = False

    def is_(self, login: str) -> bool:
        return self.login.lower() == login.lower()


@dataclass(frozen=True)
class Issue:
    number: int
    title: str
    body: str
    author: Person
    created: Moment
    labels: tuple[str, ...] = ()
    assignees: tuple[str, ...] = ()
    is_open: bool = True
    is_locked: bool = False
    is_pull: bool = False

    def has(self, *labels: str) -> bool:
        """Whether it has any of `labels`. Forges ignore their case."""
        return not {label.lower() for label in labels}.isdisjoint(map(str.lower, self.labels))


@dataclass(frozen=True)
class Comment:
    id: int
    author: Person
    body: str
    at: Moment

    def says(self, body: str) -> bool:
        """Forges may change a comment's line ends."""
        return self.body.replace("\r\n", "\n").strip() == body


class ChangeKind(Enum):
    LABELED = "labeled"
    UNLABELED = "unlabeled"
    UNASSIGNED = "unassigned"
    CLOSED = "closed"
    REOPENED = "reopened"


@dataclass(frozen=True)
class Change:
    kind: ChangeKind
    actor: Person
    at: Moment
    label: str = ""


@dataclass(frozen=True)
class Thread:
    """An issue as the bot, whose login is `me`, sees it. Comments and changes run from the oldest."""

    issue: Issue
    me: str
    comments: tuple[Comment, ...] = ()
    changes: tuple[Change, ...] = ()

    def last(self, kind: ChangeKind, label: str = "") -> Change | None:
        wanted = (kind, label.lower())
        return next((c for c in reversed(self.changes) if (c.kind, c.label.lower()) == wanted), None)

    def labeled_by_me(self, label: str) -> bool:
        added = self.last(ChangeKind.LABELED, label)
        return self.issue.has(label) and added is not None and added.actor.is_(self.me)
