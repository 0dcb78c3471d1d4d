"""The bot's one comment on a thread: a marker that holds its state, then named sections."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum

from noxrig_bot.tracker.model import Comment, Thread

__all__ = ["MARKER", "Note", "Stage", "own_comments", "read_note"]

MARKER = "<!-- noxrig-bot "

_SECTION = re.compile(r"^<!-- noxrig-bot:(\w+) -->$", re.MULTILINE)
_ORDER = ("notice", "answer", "deadline", "footer", "components", "check", "test")
# The long ones fit together into the 65,536 characters that GitHub allows a comment.
_LONGEST_SECTION = 12_000


class Stage(Enum):
    """How far the sweep has gone."""

    NONE = "none"
    MARKED = "marked"
    HELD = "held"
    CLOSED = "closed"


@dataclass(frozen=True)
class Note:
    """`asked` is whether it ever asked for fields, and `head` the commit that its results are for."""

    cause: str = ""
    asked: bool = False
    stage: Stage = Stage.NONE
    head: str = ""
    sections: Mapping[str, str] = field(default_factory=dict)

    def with_section(self, name: str, text: str) -> Note:
        """With `name` replaced by `text`, or removed if that is empty."""
        if len(text) > _LONGEST_SECTION:
            text = text[:_LONGEST_SECTION].rpartition("\n")[0] + "\n\n…"
        sections = {**self.sections, name: text.strip()}
        return replace(self, sections={key: value for key, value in sections.items() if value})

    def render(self) -> str:
        state = {
            "schema": 1,
            "cause": self.cause,
            "asked": self.asked,
            "stage": self.stage.value,
            "head": self.head,
        }
        parts = [
            f"<!-- noxrig-bot:{name} -->\n\n{self.sections[name]}" for name in _ORDER if name in self.sections
        ]
        return "\n\n".join(
            [f"{MARKER}{json.dumps(state)} -->", *(parts or ["Nothing more is needed for now."])]
        )


def own_comments(comments: Iterable[Comment], me: str) -> list[Comment]:
    """The bot's comments, oldest first. Anyone can type the marker, so the author has to match too."""
    own = (comment for comment in comments if comment.author.is_(me) and comment.body.startswith(MARKER))
    return sorted(own, key=lambda comment: comment.id)


def read_note(thread: Thread) -> Note:
    """What the bot's comment says now; an empty note where there is none."""
    own = own_comments(thread.comments, thread.me)
    if not own:
        return Note()
    first, *named = _SECTION.split(own[0].body.replace("\r\n", "\n"))
    sections = {name: text.strip() for name, text in zip(named[::2], named[1::2], strict=True)}
    try:
        state = json.loads(first.removeprefix(MARKER).partition("-->")[0])
        return Note(
            str(state["cause"]), bool(state["asked"]), Stage(state["stage"]), str(state["head"]), sections
        )
    except (KeyError, TypeError, ValueError):  # someone edited it
        return Note(sections=sections)
