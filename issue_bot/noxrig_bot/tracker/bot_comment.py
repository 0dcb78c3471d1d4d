"""Renders and parses the bot's comment: a hidden marker with its state, then named sections."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum

from noxrig_bot.tracker.model import Comment, Thread

MARKER = "<!-- noxrig-bot "

_SECTION = re.compile(r"^<!-- noxrig-bot:(\w+) -->$", re.MULTILINE)
_ORDER = ("notice", "answer", "deadline", "footer", "components", "run", "check", "test")
# The long ones fit together into the 65,536 characters that GitHub allows a comment.
_LONGEST_SECTION = 12_000


class SweepStage(Enum):
    """How far an issue has got on the way to being closed as stale."""

    NONE = "none"
    MARKED = "marked"
    HELD = "held"
    CLOSED = "closed"


@dataclass(frozen=True)
class BotComment:
    """The bot's comment. `asked` is whether it asked for fields; `head` is the commit of its results."""

    cause: str = ""
    asked: bool = False
    stage: SweepStage = SweepStage.NONE
    head: str = ""
    sections: Mapping[str, str] = field(default_factory=dict)

    def with_section(self, name: str, text: str) -> BotComment:
        """Return a copy with the section `name` set to `text`, or removed if that is empty."""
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
    """Return the bot's comments, oldest first. Anyone can type the marker, so check the author too."""
    own = (comment for comment in comments if comment.author.is_(me) and comment.body.startswith(MARKER))
    return sorted(own, key=lambda comment: comment.id)


def read_bot_comment(thread: Thread) -> BotComment:
    """Parse the bot's comment on the thread, or return an empty one."""
    own = own_comments(thread.comments, thread.me)
    if not own:
        return BotComment()
    first, *named = _SECTION.split(own[0].body.replace("\r\n", "\n"))
    sections = {name: text.strip() for name, text in zip(named[::2], named[1::2], strict=True)}
    try:
        state = json.loads(first.removeprefix(MARKER).partition("-->")[0])
        return BotComment(
            str(state["cause"]),
            bool(state["asked"]),
            SweepStage(state["stage"]),
            str(state["head"]),
            sections,
        )
    except (KeyError, TypeError, ValueError):  # someone edited it
        return BotComment(sections=sections)
