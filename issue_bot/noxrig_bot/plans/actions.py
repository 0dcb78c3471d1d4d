"""What the bot can do to a thread, and the checks that every plan's labels, assignee and comment pass."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum

from noxrig_bot.tracker.bot_comment import Note, own_comments
from noxrig_bot.tracker.model import ChangeKind, Thread

__all__ = ["Action", "Verb", "add_labels", "assign", "write_note"]


class Verb(Enum):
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
    """`value` is a label, a login or a comment's text."""

    verb: Verb
    value: str = ""
    comment_id: int = 0

    def as_json(self) -> dict[str, str]:
        key = {Verb.ASSIGN: "login", Verb.COMMENT: "body", Verb.EDIT_COMMENT: "body"}.get(self.verb, "label")
        return {"type": self.verb.value, **({key: self.value} if self.value else {})}

    def __str__(self) -> str:
        detail = "" if self.verb in (Verb.COMMENT, Verb.EDIT_COMMENT) else self.value
        return f"{self.verb.value.replace('_', ' ')} {detail}".strip()


def add_labels(thread: Thread, labels: Iterable[str]) -> list[Action]:
    """Adds those that the thread lacks, but none that was ever taken off it."""
    return [
        Action(Verb.ADD_LABEL, label)
        for label in {label.lower(): label for label in labels}.values()
        if not thread.issue.has(label) and thread.last(ChangeKind.UNLABELED, label) is None
    ]


def assign(thread: Thread, *rotas: Sequence[str]) -> list[Action]:
    """Assigns from the first rota that has anyone, unless a person has settled who is assigned.

    The turn follows from the number, so that two runs at once agree with no state to share. Nobody gets
    their own pull request.
    """
    issue = thread.issue
    if issue.assignees or thread.last(ChangeKind.UNASSIGNED):
        return []
    for rota in rotas:
        if others := [login for login in rota if not (issue.is_pull and issue.author.is_(login))]:
            return [Action(Verb.ASSIGN, others[issue.number % len(others)])]
    return []


def write_note(thread: Thread, note: Note) -> list[Action]:
    """Brings the thread to one comment that says `note`, or to none if there was never anything to say."""
    own = own_comments(thread.comments, thread.me)
    body = note.render()
    if not own:
        return [Action(Verb.COMMENT, body)] if note.sections else []
    edit = [] if own[0].says(body) else [Action(Verb.EDIT_COMMENT, body, own[0].id)]
    return [*edit, *(Action(Verb.DELETE_COMMENT, comment_id=twin.id) for twin in own[1:])]
