"""The dataclasses of an issue or pull request, its comments and its history."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from enum import Enum


@dataclass(frozen=True, order=True)
class Timestamp:
    """A time in whole seconds, with a `rank` that orders events within one second."""

    time: datetime
    rank: int = 0


@dataclass(frozen=True)
class User:
    login: str
    is_bot: bool = False

    def is_(self, login: str) -> bool:
        return self.login.lower() == login.lower()


@dataclass(frozen=True)
class Issue:
    number: int
    title: str
    body: str
    author: User
    created: Timestamp
    labels: tuple[str, ...] = ()
    assignees: tuple[str, ...] = ()
    is_open: bool = True
    is_locked: bool = False
    is_pull: bool = False

    def has(self, *labels: str) -> bool:
        """Whether the issue has any of `labels`, ignoring case."""
        return not {label.lower() for label in labels}.isdisjoint(map(str.lower, self.labels))


@dataclass(frozen=True)
class Comment:
    id: int
    author: User
    body: str
    at: Timestamp

    def says(self, body: str) -> bool:
        """Whether the comment's text is `body`, ignoring line endings."""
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
    actor: User
    at: Timestamp
    label: str = ""


@dataclass(frozen=True)
class Thread:
    """An issue with its comments and changes, oldest first. `me` is the bot's login."""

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
