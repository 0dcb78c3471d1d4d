"""The part of the API that GitHub and Gitea have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any, ClassVar, TypeVar

from noxrig_bot.errors import ForgeError, OvertakenError
from noxrig_bot.forges.client import Api
from noxrig_bot.tracker.bot_comment import own_comments
from noxrig_bot.tracker.model import Change, Comment, Issue, Thread
from noxrig_bot.tracker.payloads import MALFORMED, parse_issue, parse_person, text_of

__all__ = ["Forge", "unless_gone", "well_formed"]

T = TypeVar("T")


@contextmanager
def well_formed() -> Iterator[None]:
    try:
        yield
    except MALFORMED as error:
        raise ForgeError(
            f"the forge's answer is not what its API describes: {error!r}", "check its address"
        ) from None


@contextmanager
def unless_gone() -> Iterator[None]:
    """For removing a thing that another run may have removed first."""
    try:
        yield
    except ForgeError as error:
        if error.status != 404:
            raise


class Forge(ABC):
    """A forge, as the account whose token `api` holds. `login` names that account where the forge cannot."""

    WORKFLOW_LOGIN: ClassVar[str]
    WRITES_PER: ClassVar[Mapping[int, int]] = {}

    def __init__(self, api: Api, login: str | None = None) -> None:
        self._api = api
        self._login = login

    @abstractmethod
    def _pages(self, path: str, **params: str) -> Iterator[Any]: ...

    @abstractmethod
    def comments(self, repo: str, number: int) -> list[Comment]: ...

    @abstractmethod
    def changes(self, repo: str, number: int) -> list[Change]: ...

    @abstractmethod
    def add_label(self, repo: str, number: int, label: str) -> None: ...

    @abstractmethod
    def remove_label(self, repo: str, number: int, label: str) -> None: ...

    @abstractmethod
    def assign(self, repo: str, number: int, login: str) -> None: ...

    @abstractmethod
    def set_open(self, repo: str, number: int, is_open: bool) -> None: ...

    @abstractmethod
    def open_issues(self, repo: str, label: str) -> list[Issue]:
        """All at once, since closing some while paging would shift the pages."""

    def _get(self, path: str, **params: str | int) -> Any:
        response = self._api.send("GET", path, params=params or None)
        with well_formed():
            return response and response.json()

    def _each(self, parse: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
        with well_formed():
            return [parse(item) for item in items]

    @cached_property
    def me(self) -> str:
        if self._login:
            return self._login
        try:
            return self._each(parse_person, [self._get("/user")])[0].login
        except ForgeError as error:
            if error.status not in (401, 403):  # a workflow's token may not ask who it is
                raise
        return self.WORKFLOW_LOGIN

    def issue(self, repo: str, number: int) -> Issue:
        return self._each(parse_issue, [self._get(f"/repos/{repo}/issues/{number}")])[0]

    def thread(self, repo: str, issue: Issue) -> Thread:
        comments, changes = self.comments(repo, issue.number), self.changes(repo, issue.number)
        return Thread(issue, self.me, tuple(comments), tuple(sorted(changes, key=lambda change: change.at)))

    def head(self, repo: str, number: int) -> str:
        with well_formed():
            return text_of(self._get(f"/repos/{repo}/pulls/{number}")["head"], "sha")

    def pull_at(self, repo: str, head: str) -> int | None:
        """The open pull request that ends at `head`. A run's event does not name one from a fork."""
        with well_formed():
            pulls = self._pages(f"/repos/{repo}/pulls", state="open")
            return next((int(pull["number"]) for pull in pulls if pull["head"]["sha"] == head), None)

    def changed_paths(self, repo: str, number: int) -> list[str]:
        with well_formed():
            files = self._pages(f"/repos/{repo}/pulls/{number}/files")
            return [
                path
                for file in files
                for key in ("filename", "previous_filename")
                if (path := text_of(file, key))
            ]

    def comment(self, repo: str, number: int, body: str) -> None:
        """Posts the bot's one comment. Where two runs race, each removes all but the oldest.

        Raises OvertakenError if the one that stands is another run's, and says something else.
        """

        def own() -> list[Comment]:
            return own_comments(self.comments(repo, number), self.me)

        if not (found := own()):
            self._post(repo, number, body, landed=lambda: bool(own()))
            found = own()
        for twin in found[1:]:
            self.delete_comment(repo, twin.id)
        if found and not found[0].says(body):
            raise OvertakenError("another run posted the bot's comment first", "run this again", 409)

    def _post(self, repo: str, number: int, body: str, landed: Callable[[], bool]) -> None:
        path = f"/repos/{repo}/issues/{number}/comments"
        response = self._api.send("POST", path, {"body": body}, landed=landed)
        if response is not None:
            with well_formed():
                author, comment_id = parse_person(response.json()["user"]), int(response.json()["id"])
            if not author.is_(self.me):  # it would never be found again, and each event would add another
                self.delete_comment(repo, comment_id)
                hint = f"set NOXRIG_BOT_LOGIN to {author.login}"
                raise ForgeError(f"the token writes as {author.login}, not as {self.me}", hint, 403)

    def edit_comment(self, repo: str, comment_id: int, body: str) -> None:
        self._api.send("PATCH", f"/repos/{repo}/issues/comments/{comment_id}", {"body": body})

    def delete_comment(self, repo: str, comment_id: int) -> None:
        with unless_gone():
            self._api.send("DELETE", f"/repos/{repo}/issues/comments/{comment_id}")
