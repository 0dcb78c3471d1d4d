"""Signs in as a GitHub App: its private key gets a short-lived installation token for each repository."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import httpx

from noxrig_bot.errors import ForgeError, InputError
from noxrig_bot.forges.base import Connection, Forge, parsing_response
from noxrig_bot.forges.client import ApiClient
from noxrig_bot.forges.credentials import Credentials
from noxrig_bot.forges.github import GitHub
from noxrig_bot.forges.rate_limits import RateLimiter, server_time
from noxrig_bot.tracker.payloads import parse_timestamp

ID_VARIABLE, KEY_VARIABLE = "NOXRIG_BOT_APP_ID", "NOXRIG_BOT_APP_KEY"

_PERMISSIONS = ("issues", "pull_requests")
_GRANT = "give the app write access to Issues and Pull requests, and accept that on its installation"
_KEY_HINT = "give the .pem file from the app's settings page, as its path or its text"
_LARGEST_KEY = 1 << 16
# An installation token lasts an hour. It is replaced this many seconds before its end.
_RENEW_EARLY = 300


def _read_key(value: str) -> str:
    """Return the PEM text that `value` holds or names. Errors never quote it, since it may be the key."""
    if "-----BEGIN" in value:
        return value.replace("\\n", "\n")  # an environment file may have no way to hold a line break
    try:
        with Path(value).expanduser().open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(_LARGEST_KEY)
    except (OSError, RuntimeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "no such user"
        raise InputError(f"{KEY_VARIABLE} is no key and no readable file: {reason}", _KEY_HINT) from None


class _AppKey(Credentials):
    """Signs the JSON Web Tokens with which the app asks for installation tokens."""

    def __init__(self, app_id: str, key: str) -> None:
        try:
            import jwt
            from cryptography.exceptions import UnsupportedAlgorithm
            from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
            from cryptography.hazmat.primitives.serialization import load_pem_private_key
        except ImportError:
            hint = "install noxrig with its extra `github-app`, or run `pip install 'pyjwt[crypto]'`"
            raise InputError("signing in as a GitHub App needs PyJWT and cryptography", hint) from None
        if not re.fullmatch(r"[\w.]{1,64}", app_id, re.ASCII):
            raise InputError(f"{ID_VARIABLE} is not an app's id", "give its Client ID or its App ID")
        try:
            private_key = load_pem_private_key(_read_key(key).encode(errors="replace"), password=None)
        except (TypeError, ValueError, UnsupportedAlgorithm):
            private_key = None
        if not isinstance(private_key, RSAPrivateKey):
            raise InputError(f"{KEY_VARIABLE} is not an unencrypted RSA private key", _KEY_HINT)
        self._id, self._sign = app_id, partial(jwt.encode, key=private_key, algorithm="RS256")
        self._clock_error = 0.0

    def token(self) -> str:
        # GitHub refuses one that starts in its future, or ends more than ten minutes ahead.
        now = int(time.time() + self._clock_error)
        return self._sign({"iss": self._id, "iat": now - 60, "exp": now + 540})

    def renew(self, refusal: httpx.Response) -> bool:
        """Go by GitHub's clock from now on, if this machine's is off."""
        before, self._clock_error = self._clock_error, server_time(refusal) - time.time()
        return abs(self._clock_error - before) > 30

    def hint(self, status: int) -> str | None:
        return {
            401: f"check that {KEY_VARIABLE} is a current key of the app in {ID_VARIABLE}",
            403: "check that the app's installation is not suspended",
            404: f"install the app on that repository, and check {ID_VARIABLE}",
            422: _GRANT,
        }.get(status)


@contextmanager
def _signing_in() -> Iterator[None]:
    """Turn any refusal into a 401, so that callers do not take a 404 here for a deleted comment."""
    try:
        with parsing_response():
            yield
    except ForgeError as error:
        status = error.status and 401
        raise ForgeError(f"the app cannot sign in: {error.message}", error.hint, status) from None


class _InstallationToken(Credentials):
    """A token that is requested on first use and again before it expires.

    `locate` returns the installation and the request's body, which limits what the token may do.
    """

    def __init__(self, app: ApiClient, locate: Callable[[], tuple[Any, Mapping[str, object]]]) -> None:
        self._app = app
        self._locate = locate
        self._token = self._login = ""
        self._renew_at = 0.0

    def token(self) -> str:
        if time.time() >= self._renew_at:
            with _signing_in():
                installation, scope = self._locate()
                path = f"/app/installations/{int(installation['id'])}/access_tokens"
                response = self._app.send("POST", path, scope)
                assert response is not None  # only `took_effect` gives None
                granted = response.json()
                if not re.fullmatch(r"[!-~]+", granted["token"]):
                    raise ValueError("`token` is not a token")
                lifetime = parse_timestamp(granted["expires_at"]).time.timestamp() - server_time(response)
                self._token, self._login = granted["token"], f"{installation['app_slug']}[bot]"
                self._renew_at = time.time() + lifetime - _RENEW_EARLY
        return self._token

    def login(self) -> str:
        """Return the user name under which the app writes."""
        self.token()
        return self._login

    def renew(self, refusal: httpx.Response) -> bool:
        """Drop the token: it may have been revoked, or the app may have gained a permission."""
        self._renew_at = 0.0
        return True

    def hint(self, status: int) -> str | None:
        return {403: _GRANT, 404: "check that it exists, and that the app is installed there"}.get(status)


class GitHubApp(Connection):
    """A GitHub App, which serves every repository that it is installed on."""

    def __init__(self, http: httpx.Client, app_id: str, key: str, limiter: Callable[[], RateLimiter]) -> None:
        self._app = ApiClient(http, _AppKey(app_id, key), limiter())
        self._new_limiter = limiter
        self._tokens: dict[str, _InstallationToken] = {}
        # GitHub's rate limits are for each installation, of which an owner has one.
        self._limiters: dict[str, RateLimiter] = {}

    def _locate(self, repo: str) -> tuple[Any, Mapping[str, object]]:
        """Find the installation, and limit its token to this repository and the bot's own permissions."""
        response = self._app.send("GET", f"/repos/{repo}/installation")
        installation: Any = response and response.json()
        granted = installation["permissions"]
        # Asking for more than was granted is an error, and an app for issues alone is of use.
        permissions = {name: granted[name] for name in _PERMISSIONS if name in granted}
        if not permissions:
            raise ForgeError(f"it may use neither the issues nor the pull requests of {repo}", _GRANT, 403)
        return installation, {"repositories": [repo.partition("/")[2]], "permissions": permissions}

    def forge(self, repo: str) -> Forge:
        token = self._tokens.setdefault(
            repo.lower(), _InstallationToken(self._app, lambda: self._locate(repo))
        )
        limiter = self._limiters.setdefault(repo.partition("/")[0].lower(), self._new_limiter())
        return GitHub(ApiClient(self._app.http, token, limiter), token.login())

    def _installed_on(self, installation: Any) -> Iterator[Any]:
        token = _InstallationToken(self._app, lambda: (installation, {"permissions": {"metadata": "read"}}))
        for page in replace(self._app, credentials=token).linked_pages("/installation/repositories"):
            yield from page["repositories"]

    def repositories(self) -> list[str]:
        with _signing_in():
            installations = [one for page in self._app.linked_pages("/app/installations") for one in page]
            active = [one for one in installations if not one.get("suspended_at")]
        with parsing_response():
            return sorted(
                str(repo["full_name"])
                for installation in active
                if "issues" in installation["permissions"]
                for repo in self._installed_on(installation)
                if repo.get("has_issues", True) and not (repo.get("archived") or repo.get("disabled"))
            )
