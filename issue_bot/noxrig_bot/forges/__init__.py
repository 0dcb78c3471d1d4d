"""Connects to the GitHub or Gitea server that the environment names.

URLs inside an event are never requested, so the token cannot be sent to another host.
"""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import httpx

from noxrig_bot.errors import InputError
from noxrig_bot.forges.base import Forge
from noxrig_bot.forges.client import ApiClient
from noxrig_bot.forges.gitea import Gitea
from noxrig_bot.forges.github import GitHub

__all__ = ["Forge", "connect"]

_GITEA_API = "/api/v1"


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


@contextmanager
def connect(
    environ: Mapping[str, str], token_needed: bool = True, sleep: Callable[[float], None] = time.sleep
) -> Iterator[Forge]:
    kind, url, token = _choose(environ)
    if not token and (token_needed or (kind is GitHub and environ.get("GITEA_TOKEN"))):
        hint = "set GITHUB_TOKEN, or GITEA_URL and GITEA_TOKEN; `noxrig bot triage --dry-run` needs neither"
        raise InputError("there is no token for the forge", hint)
    _check(url, token)
    headers = {"User-Agent": "noxrig-bot", **({"Authorization": f"Bearer {token}"} if token else {})}
    if kind is GitHub:
        headers |= {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
    with httpx.Client(base_url=url, headers=headers, timeout=30) as client:
        yield kind(ApiClient(client, kind.WRITES_PER, sleep), environ.get("NOXRIG_BOT_LOGIN", "").strip())
