"""The GitHub REST API."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar
from urllib.parse import quote

from noxrig_bot.errors import ForgeError
from noxrig_bot.forges.base import Forge, ignore_not_found, parsing_response
from noxrig_bot.tracker.model import Change, ChangeKind, Comment, Issue
from noxrig_bot.tracker.payloads import parse_comment, parse_issue, parse_timestamp, parse_user, text_of

_KINDS = {kind.value: kind for kind in ChangeKind}


def _change(event: Any) -> Change:
    label = text_of(event.get("label") or {}, "name")
    return Change(
        _KINDS[event["event"]], parse_user(event["actor"]), parse_timestamp(event["created_at"]), label
    )


class GitHub(Forge):
    WORKFLOW_LOGIN = "github-actions[bot]"
    WRITES_PER: ClassVar[Mapping[int, int]] = {60: 80, 3600: 500}

    def _pages(self, path: str, **params: str) -> Iterator[Any]:
        for page in self._api.linked_pages(path, **params):
            yield from page

    def comments(self, repo: str, number: int) -> list[Comment]:
        # A comment in the same second as a label counts as the later, so that no reply is missed.
        return self._each(
            lambda data: parse_comment(data, 1), self._pages(f"/repos/{repo}/issues/{number}/comments")
        )

    def changes(self, repo: str, number: int) -> list[Change]:
        events = self._pages(f"/repos/{repo}/issues/{number}/events")
        return self._each(_change, (event for event in events if event["event"] in _KINDS))

    def open_issues(self, repo: str, label: str) -> list[Issue]:
        found = self._pages(
            f"/repos/{repo}/issues", state="open", labels=label, sort="created", direction="asc"
        )
        return self._each(parse_issue, found)

    def add_label(self, repo: str, number: int, label: str) -> None:
        self._api.send("POST", f"/repos/{repo}/issues/{number}/labels", {"labels": [label]})

    def remove_label(self, repo: str, number: int, label: str) -> None:
        with ignore_not_found():
            self._api.send("DELETE", f"/repos/{repo}/issues/{number}/labels/{quote(label, safe='')}")

    def assign(self, repo: str, number: int, login: str) -> None:
        response = self._api.send("POST", f"/repos/{repo}/issues/{number}/assignees", {"assignees": [login]})
        with parsing_response():
            dropped = response is not None and not parse_issue(response.json()).assignees
        if dropped:  # GitHub answers 201 all the same
            raise ForgeError(
                f"{login} cannot be assigned in {repo}", "give them access, or change `assignees`", 422
            )

    def set_open(self, repo: str, number: int, is_open: bool) -> None:
        state, reason = ("open", "reopened") if is_open else ("closed", "not_planned")
        self._api.send("PATCH", f"/repos/{repo}/issues/{number}", {"state": state, "state_reason": reason})
