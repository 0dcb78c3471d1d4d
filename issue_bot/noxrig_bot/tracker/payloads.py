"""Parses the JSON objects that GitHub and Gitea share: users, issues and comments."""

from __future__ import annotations

from datetime import datetime, timezone
from typing import Any

from noxrig_bot.tracker.model import Comment, Issue, Timestamp, User

# What reading an object of the wrong shape raises.
MALFORMED = (AttributeError, KeyError, TypeError, ValueError)


def text_of(data: Any, key: str) -> str:
    value = data.get(key)
    if not isinstance(value, str | None):
        raise TypeError(f"`{key}` is not text")
    return value or ""


def parse_timestamp(stamp: str | None, rank: int = 0) -> Timestamp:
    time = datetime.fromisoformat(stamp.replace("Z", "+00:00")) if stamp else datetime.now(timezone.utc)
    return Timestamp(time if time.tzinfo else time.replace(tzinfo=timezone.utc), rank)


def parse_user(data: Any) -> User:
    """Parse a user. GitHub sends null for a deleted account."""
    return User(text_of(data, "login"), data.get("type") == "Bot") if data else User("ghost")


def parse_issue(data: Any, is_pull: bool = False) -> Issue:
    number = data["number"]
    if type(number) is not int or not 0 < number < 1 << 53:
        raise ValueError("`number` is not an issue's number")
    return Issue(
        number=number,
        title=text_of(data, "title"),
        body=text_of(data, "body"),
        author=parse_user(data.get("user")),
        created=parse_timestamp(data.get("created_at")),
        labels=tuple(x if isinstance(x, str) else text_of(x, "name") for x in data.get("labels") or ()),
        assignees=tuple(parse_user(user).login for user in data.get("assignees") or ()),
        is_open=data.get("state") != "closed",
        is_locked=bool(data.get("locked") or data.get("is_locked")),
        is_pull=is_pull or bool(data.get("pull_request")),
    )


def parse_comment(data: Any, rank: int) -> Comment:
    at = parse_timestamp(data.get("created_at"), rank)
    return Comment(int(data["id"]), parse_user(data.get("user")), text_of(data, "body"), at)
