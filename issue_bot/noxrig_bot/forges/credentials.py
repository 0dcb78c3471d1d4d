"""The credentials that sign a request: here a fixed token, in `github_app` those that expire."""

from __future__ import annotations

from abc import ABC, abstractmethod

import httpx

_HINTS = {
    401: "the token is wrong or has expired",
    403: "the token needs write access to issues and pull requests",
    404: "check the repository's name, and that the token can see it",
}
_FINE_GRAINED = (
    "; a fine-grained token works only where its account owns the repository or is a member of the "
    "organisation that the token is for, so a collaborator needs a classic token or a GitHub App"
)


class Credentials(ABC):
    @abstractmethod
    def token(self) -> str:
        """Return the bearer token for the next request, or "" to send none."""

    @abstractmethod
    def hint(self, status: int) -> str | None:
        """Return advice for a request that was refused with `status`."""

    def renew(self, refusal: httpx.Response) -> bool:
        """React to a 401 or 403, and return whether the next token may do better."""
        return False


class FixedToken(Credentials):
    """An account's or a workflow's token."""

    def __init__(self, token: str) -> None:
        self._token = token

    def token(self) -> str:
        return self._token

    def hint(self, status: int) -> str | None:
        if status in (403, 404) and self._token.startswith("github_pat_"):
            return _HINTS[status] + _FINE_GRAINED
        return _HINTS.get(status)
