"""The Gitea API. Labels are addressed by id and must exist, and most lists have no `Link` header."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import Any

from noxrig_bot.errors import ForgeError
from noxrig_bot.forges.base import Forge, ignore_not_found, parsing_response
from noxrig_bot.tracker.model import Change, ChangeKind, Comment, Issue
from noxrig_bot.tracker.payloads import parse_comment, parse_issue, parse_timestamp, parse_user, text_of

_NEW_LABEL_COLOUR = "#ededed"


def _kind(entry: Any) -> ChangeKind | None:
    if entry["type"] == "label" and entry.get("label"):
        return ChangeKind.LABELED if entry.get("body") == "1" else ChangeKind.UNLABELED
    if entry["type"] == "assignees" and entry.get("removed_assignee"):
        return ChangeKind.UNASSIGNED
    return {"close": ChangeKind.CLOSED, "reopen": ChangeKind.REOPENED}.get(entry["type"])


def _change(entry: Any) -> Change | None:
    kind, at = _kind(entry), parse_timestamp(entry["created_at"], int(entry["id"]))
    return kind and Change(kind, parse_user(entry.get("user")), at, text_of(entry.get("label") or {}, "name"))


class Gitea(Forge):
    WORKFLOW_LOGIN = "gitea-actions"

    def _pages(self, path: str, **params: str) -> Iterator[Any]:
        # A short page need not be the last: a server may cap `limit`, and a timeline hides some entries.
        previous = None
        for page in count(1):
            items = self._get(path, **params, page=page, limit=50)
            if not items or items == previous:
                return
            yield from items
            previous = items

    def comments(self, repo: str, number: int) -> list[Comment]:
        # Comments and changes draw their ids from one sequence.
        found = self._get(f"/repos/{repo}/issues/{number}/comments") or ()
        return self._each(lambda data: parse_comment(data, int(data["id"])), found)

    def changes(self, repo: str, number: int) -> list[Change]:
        return list(filter(None, self._each(_change, self._pages(f"/repos/{repo}/issues/{number}/timeline"))))

    def _labels(self, path: str, name: str) -> list[Any]:
        with parsing_response():
            named = (label for label in self._pages(path) if label["name"].lower() == name.lower())
            return sorted(named, key=lambda label: int(label["id"]))

    def _label(self, repo: str, name: str) -> Any:
        """Find the label in the repository, or else in its organisation."""
        found = self._labels(f"/repos/{repo}/labels", name)
        if not found:
            try:
                found = self._labels(f"/orgs/{repo.partition('/')[0]}/labels", name)
            except ForgeError as error:
                if error.status not in (403, 404):
                    raise
        return found[0] if found else None

    def _create_label(self, repo: str, name: str) -> Any:
        path = f"/repos/{repo}/labels"
        body = {"name": name, "color": _NEW_LABEL_COLOUR}
        response = self._api.send("POST", path, body, took_effect=lambda: bool(self._labels(path, name)))
        with parsing_response(), suppress(IndexError):
            first = self._labels(path, name)[0]
            # Gitea lets two runs each make a label of one name. Both go on with the older.
            if response is not None and response.json()["id"] != first["id"]:
                self._api.send("DELETE", f"{path}/{int(response.json()['id'])}")
            return first
        raise ForgeError(f"the new label {name} has vanished from {repo}")

    def open_issues(self, repo: str, label: str) -> list[Issue]:
        known = self._label(repo, label)
        if known is None:  # Gitea would ignore the filter
            return []
        found = self._pages(f"/repos/{repo}/issues", state="open", type="issues", labels=known["name"])
        return [issue for issue in self._each(parse_issue, found) if issue.has(label)]

    def add_label(self, repo: str, number: int, label: str) -> None:
        known = self._label(repo, label) or self._create_label(repo, label)
        self._api.send("POST", f"/repos/{repo}/issues/{number}/labels", {"labels": [known["id"]]})

    def remove_label(self, repo: str, number: int, label: str) -> None:
        path = f"/repos/{repo}/issues/{number}/labels"
        with parsing_response():
            ids = [
                int(found["id"]) for found in self._get(path) or () if found["name"].lower() == label.lower()
            ]
        for label_id in ids:
            with ignore_not_found():
                self._detach(f"{path}/{label_id}")

    def _detach(self, path: str) -> None:
        if self.me != self.WORKFLOW_LOGIN:
            self._api.send("DELETE", path)
            return
        try:
            self._api.send("DELETE", path, attempts=1)
        except ForgeError as error:
            if error.status is not None:
                raise
            # Gitea 1.25 denies this to a workflow's token, and says so with a 500.
            hint = "a workflow's token may not remove labels on Gitea; set GITEA_TOKEN to an account's token"
            raise ForgeError(error.message, hint, 403) from None

    def assign(self, repo: str, number: int, login: str) -> None:
        # Gitea answers an unknown assignee with a 500, which would be retried for nothing.
        allowed = self._each(parse_user, self._get(f"/repos/{repo}/assignees") or ())
        if not any(person.is_(login) for person in allowed):
            raise ForgeError(
                f"{login} cannot be assigned in {repo}", "give them access, or change `assignees`", 422
            )
        present = self.issue(repo, number).assignees  # the list is replaced, not added to
        self._api.send("PATCH", f"/repos/{repo}/issues/{number}", {"assignees": list({*present, login})})

    def set_open(self, repo: str, number: int, is_open: bool) -> None:
        self._api.send("PATCH", f"/repos/{repo}/issues/{number}", {"state": "open" if is_open else "closed"})
