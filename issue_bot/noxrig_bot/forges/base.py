"""The base class of forges, with the API calls that GitHub and Gitea have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any, ClassVar, TypeVar

from noxrig_bot.errors import CommentRaceError, ForgeError
from noxrig_bot.forges.client import ApiClient
from noxrig_bot.tracker.bot_comment import own_comments
from noxrig_bot.tracker.model import Change, Comment, Issue, Thread
from noxrig_bot.tracker.payloads import MALFORMED, parse_issue, parse_user, text_of

T = TypeVar("T")


@contextmanager
def parsing_response() -> Iterator[None]:
    try:
        yield
    except MALFORMED as error:
        raise ForgeError(
            f"the forge's answer is not what its API describes: {error!r}", "check its address"
        ) from None


@contextmanager
def ignore_not_found() -> Iterator[None]:
    """Ignore a 404, when deleting something that another run may have deleted first."""
    try:
        yield
    except ForgeError as error:
        if error.status != 404:
            raise


class Forge(ABC):
    """A GitHub or Gitea server. `login` is the bot's user name, for a token that cannot look it up."""

    WORKFLOW_LOGIN: ClassVar[str]
    WRITES_PER: ClassVar[Mapping[int, int]] = {}

    def __init__(self, api: ApiClient, login: str | None = None) -> None:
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
        """List the open issues with `label`. Fetch every page first: closing issues shifts the pages."""

    def _get(self, path: str, **params: str | int) -> Any:
        response = self._api.send("GET", path, params=params or None)
        with parsing_response():
            return response and response.json()

    def _each(self, parse: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
        with parsing_response():
            return [parse(item) for item in items]

    @cached_property
    def me(self) -> str:
        if self._login:
            return self._login
        try:
            return self._each(parse_user, [self._get("/user")])[0].login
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
        with parsing_response():
            return text_of(self._get(f"/repos/{repo}/pulls/{number}")["head"], "sha")

    def pull_at(self, repo: str, head: str) -> int | None:
        """Find the open pull request whose head commit is `head`. A run's event omits those from forks."""
        with parsing_response():
            pulls = self._pages(f"/repos/{repo}/pulls", state="open")
            return next((int(pull["number"]) for pull in pulls if pull["head"]["sha"] == head), None)

    def changed_paths(self, repo: str, number: int) -> list[str]:
        with parsing_response():
            files = self._pages(f"/repos/{repo}/pulls/{number}/files")
            return [
                path
                for file in files
                for key in ("filename", "previous_filename")
                if (path := text_of(file, key))
            ]

    def comment(self, repo: str, number: int, body: str) -> None:
        """Post the bot's comment. If two runs post at once, only the older comment is kept.

        Raises CommentRaceError if that is the other run's and has different text.
        """

        def own() -> list[Comment]:
            return own_comments(self.comments(repo, number), self.me)

        if not (found := own()):
            self._post(repo, number, body, took_effect=lambda: bool(own()))
            found = own()
        for duplicate in found[1:]:
            self.delete_comment(repo, duplicate.id)
        if found and not found[0].says(body):
            raise CommentRaceError("another run posted the bot's comment first", "run this again", 409)

    def _post(self, repo: str, number: int, body: str, took_effect: Callable[[], bool]) -> None:
        path = f"/repos/{repo}/issues/{number}/comments"
        response = self._api.send("POST", path, {"body": body}, took_effect=took_effect)
        if response is not None:
            with parsing_response():
                author, comment_id = parse_user(response.json()["user"]), int(response.json()["id"])
            if not author.is_(self.me):  # it would never be found again, and each event would add another
                self.delete_comment(repo, comment_id)
                hint = f"set NOXRIG_BOT_LOGIN to {author.login}"
                raise ForgeError(f"the token writes as {author.login}, not as {self.me}", hint, 403)

    def edit_comment(self, repo: str, comment_id: int, body: str) -> None:
        self._api.send("PATCH", f"/repos/{repo}/issues/comments/{comment_id}", {"body": body})

    def delete_comment(self, repo: str, comment_id: int) -> None:
        with ignore_not_found():
            self._api.send("DELETE", f"/repos/{repo}/issues/comments/{comment_id}")


class Connection(ABC):
    """A signed-in session with a forge, which may need different credentials for each repository."""

    @abstractmethod
    def forge(self, repo: str) -> Forge:
        """Return the forge, with the credentials for `repo`."""

    def repositories(self) -> list[str]:
        """List the repositories that the bot is installed on. A token is installed on none."""
        return []
