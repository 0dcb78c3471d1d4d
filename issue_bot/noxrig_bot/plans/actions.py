"""The actions that the bot can take, and functions that leave out those that are not needed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum

from noxrig_bot.tracker.bot_comment import BotComment, own_comments
from noxrig_bot.tracker.model import ChangeKind, Thread


class ActionKind(Enum):
    ADD_LABEL = "add_label"
    REMOVE_LABEL = "remove_label"
    ASSIGN = "assign"
    COMMENT = "comment"
    EDIT_COMMENT = "edit_comment"
    DELETE_COMMENT = "delete_comment"
    CLOSE = "close"
    REOPEN = "reopen"


@dataclass(frozen=True)
class Action:
    """One change to an issue. `value` is a label, a login or a comment's text."""

    kind: ActionKind
    value: str = ""
    comment_id: int = 0

    def as_json(self) -> dict[str, str]:
        key = {ActionKind.ASSIGN: "login", ActionKind.COMMENT: "body", ActionKind.EDIT_COMMENT: "body"}.get(
            self.kind, "label"
        )
        return {"type": self.kind.value, **({key: self.value} if self.value else {})}

    def __str__(self) -> str:
        detail = "" if self.kind in (ActionKind.COMMENT, ActionKind.EDIT_COMMENT) else self.value
        return f"{self.kind.value.replace('_', ' ')} {detail}".strip()


def add_labels(thread: Thread, labels: Iterable[str]) -> list[Action]:
    """Add the labels that the issue lacks, except any that was removed from it before."""
    return [
        Action(ActionKind.ADD_LABEL, label)
        for label in {label.lower(): label for label in labels}.values()
        if not thread.issue.has(label) and thread.last(ChangeKind.UNLABELED, label) is None
    ]


def assign(thread: Thread, *rotations: Sequence[str]) -> list[Action]:
    """Assign someone from the first non-empty rotation, unless the issue has or had an assignee.

    The issue's number picks the person, so concurrent runs agree. Nobody gets their own pull request.
    """
    issue = thread.issue
    if issue.assignees or thread.last(ChangeKind.UNASSIGNED):
        return []
    for rotation in rotations:
        if others := [login for login in rotation if not (issue.is_pull and issue.author.is_(login))]:
            return [Action(ActionKind.ASSIGN, others[issue.number % len(others)])]
    return []


def write_comment(thread: Thread, comment: BotComment) -> list[Action]:
    """Post or edit the bot's comment, and delete duplicates. An empty comment is not posted."""
    own = own_comments(thread.comments, thread.me)
    body = comment.render()
    if not own:
        return [Action(ActionKind.COMMENT, body)] if comment.sections else []
    edit = [] if own[0].says(body) else [Action(ActionKind.EDIT_COMMENT, body, own[0].id)]
    return [*edit, *(Action(ActionKind.DELETE_COMMENT, comment_id=duplicate.id) for duplicate in own[1:])]
