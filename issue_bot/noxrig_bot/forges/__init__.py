"""Connects to the GitHub or Gitea server that the environment names.

URLs inside an event are never requested, so the token cannot be sent to another host.
"""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import httpx

from noxrig_bot.errors import InputError
from noxrig_bot.forges.base import Connection, Forge
from noxrig_bot.forges.client import ApiClient
from noxrig_bot.forges.credentials import FixedToken
from noxrig_bot.forges.gitea import Gitea
from noxrig_bot.forges.github import GitHub
from noxrig_bot.forges.github_app import ID_VARIABLE, KEY_VARIABLE, GitHubApp
from noxrig_bot.forges.rate_limits import RateLimiter

__all__ = ["Connection", "Forge", "connect", "uses_app"]

_GITEA_API = "/api/v1"
# GitHub's rate limits start afresh each hour, so no longer wait is worth sleeping through.
_AN_HOUR = 3_700


def _choose(environ: Mapping[str, str]) -> tuple[type[Forge], str, str]:
    """Return the forge's class, its API's base URL and the token."""
    value = {name: text.strip() for name, text in environ.items() if text.strip()}.get
    github = value("GITHUB_API_URL", "https://api.github.com").rstrip("/")
    if gitea := value("GITEA_URL"):
        return Gitea, gitea.rstrip("/").removesuffix(_GITEA_API) + _GITEA_API, value("GITEA_TOKEN", "")
    if github.endswith(_GITEA_API):  # Gitea Actions sets GitHub's variables
        return Gitea, github, value("GITEA_TOKEN") or value("GITHUB_TOKEN", "")
    return GitHub, github, value("GITHUB_TOKEN", "")


def _check(url: str, token: str) -> None:
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host:
        raise InputError("GITEA_URL or GITHUB_API_URL is not an address that starts with https:// or http://")
    if not re.fullmatch(r"[!-~]*", token):
        raise InputError("the token holds a space or another character that no token has")


@dataclass(frozen=True)
class _TokenConnection(Connection):
    """One token for every repository."""

    only: Forge

    def forge(self, repo: str) -> Forge:
        return self.only


def uses_app(environ: Mapping[str, str]) -> bool:
    return any(environ.get(name, "").strip() for name in (ID_VARIABLE, KEY_VARIABLE))


def _app_variables(environ: Mapping[str, str], kind: type[Forge]) -> tuple[str, str]:
    app_id, key = (environ.get(name, "").strip() for name in (ID_VARIABLE, KEY_VARIABLE))
    if not (app_id and key):
        missing = KEY_VARIABLE if app_id else ID_VARIABLE
        raise InputError(f"{missing} is not set", f"a GitHub App needs both {ID_VARIABLE} and {KEY_VARIABLE}")
    if kind is not GitHub:
        raise InputError("Gitea has no apps", f"unset {ID_VARIABLE} and {KEY_VARIABLE}, and set GITEA_TOKEN")
    return app_id, key


@contextmanager
def connect(
    environ: Mapping[str, str],
    token_needed: bool = True,
    sleep: Callable[[float], None] = time.sleep,
    longest_wait: float = _AN_HOUR,
) -> Iterator[Connection]:
    """Sign in as the GitHub App that the environment names, or else with its token."""
    kind, url, token = _choose(environ)
    app = _app_variables(environ, kind) if uses_app(environ) else None
    if not (app or token) and (token_needed or (kind is GitHub and environ.get("GITEA_TOKEN"))):
        hint = (
            f"set GITHUB_TOKEN, or {ID_VARIABLE} and {KEY_VARIABLE}, or GITEA_URL and GITEA_TOKEN; "
            "`noxrig bot triage --dry-run` needs none"
        )
        raise InputError("there is no token for the forge", hint)
    _check(url, token)
    headers = {"User-Agent": "noxrig-bot"}
    if kind is GitHub:
        headers |= {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
    limiter = partial(RateLimiter, kind.WRITES_PER, sleep, longest_wait)
    with httpx.Client(base_url=url, headers=headers, timeout=30) as http:
        if app:
            yield GitHubApp(http, *app, limiter)
        else:
            api = ApiClient(http, FixedToken(token), limiter())
            yield _TokenConnection(kind(api, environ.get("NOXRIG_BOT_LOGIN", "").strip()))
