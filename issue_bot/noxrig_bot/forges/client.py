"""An HTTP client for a forge's API, with rate limiting and retries that never duplicate a write."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx

from noxrig_bot.errors import ForgeError
from noxrig_bot.markdown import excerpt

_ATTEMPTS = 6
# GitHub's limits start afresh each hour.
_LONGEST_WAIT = 3_700
_HINTS = {
    401: "the token is wrong or has expired",
    403: "the token needs write access to issues and pull requests",
    404: "check the repository's name, and that the token can see it",
}

_log = logging.getLogger("noxrig_bot")


def _seconds_until(value: str | None, response: httpx.Response) -> float | None:
    """Return the seconds until an HTTP date or a Unix time, by the server's clock if it sent one."""
    try:
        date = response.headers.get("date")
        now = parsedate_to_datetime(date).timestamp() if date else time.time()
        then = float(value) if value and value.isdecimal() else parsedate_to_datetime(value or "").timestamp()
    except ValueError:
        return None
    return max(0, then - now) + 1


def _retry_delay(response: httpx.Response) -> float | None:
    """Return the seconds to wait that the response's rate-limit headers ask for."""
    after = response.headers.get("retry-after")
    if after is not None:
        return float(after) if after.replace(".", "", 1).isdecimal() else _seconds_until(after, response)
    if response.headers.get("x-ratelimit-remaining") == "0":
        return _seconds_until(response.headers.get("x-ratelimit-reset"), response)
    return None


def _is_rate_limit(response: httpx.Response) -> bool:
    if response.status_code == 403:
        return _retry_delay(response) is not None or "rate limit" in response.text.lower()
    return response.status_code == 429


def _response_error(response: httpx.Response) -> ForgeError:
    request, status = response.request, response.status_code
    said = response.reason_phrase
    with suppress(AttributeError, ValueError):
        said = excerpt(str(response.json().get("message") or said).encode(errors="replace"), b"", 200)
    hint = (
        "the repository or the server has moved; use its new address"
        if response.is_redirect
        else _HINTS.get(status)
    )
    return ForgeError(f"{request.method} {request.url.path} got {status}: {said}", hint, status)


class ApiClient:
    """Sends API requests. `writes_per` maps a period in seconds to the most writes allowed in it."""

    def __init__(
        self, client: httpx.Client, writes_per: Mapping[int, int], sleep: Callable[[float], None]
    ) -> None:
        self._client = client
        self._writes_per = writes_per
        self._sleep = sleep
        self._writes: list[float] = []
        self._not_before = 0.0

    def _wait(self, seconds: float, why: str) -> None:
        if seconds > _LONGEST_WAIT:
            raise ForgeError(f"{why}, and asks for a wait of {seconds / 60:.0f} minutes", "try again then")
        if seconds > 0:
            _log.warning("%s; waiting %.1f s", why, seconds)
            self._sleep(seconds)

    def _pace(self, method: str) -> None:
        ready = self._not_before
        if method != "GET":
            full = [
                self._writes[-most] + span
                for span, most in self._writes_per.items()
                if len(self._writes) >= most
            ]
            ready = max([ready, *full])
        self._wait(ready - time.monotonic(), "the forge's rate limit is used up")
        self._not_before = 0.0
        if method != "GET":
            self._writes = [*self._writes[-max(self._writes_per.values(), default=1) :], time.monotonic()]

    def owns(self, url: str) -> bool:
        """Whether `url` is on the API's own host, so that the token may be sent to it."""
        base, other = self._client.base_url, httpx.URL(url)
        return (base.scheme, base.netloc) == (other.scheme, other.netloc)

    def send(
        self,
        method: str,
        path: str,
        body: object = None,
        params: Mapping[str, str | int] | None = None,
        took_effect: Callable[[], bool] | None = None,
        attempts: int = _ATTEMPTS,
    ) -> httpx.Response | None:
        """Send a request, retrying on rate limits, server errors and network errors.

        A write that must not be repeated passes `took_effect`. If that is true after an error, return None.
        """
        for attempt in range(attempts):
            self._pace(method)
            delay, unsure = 2.0**attempt, True
            try:
                response = self._client.request(method, path, json=body, params=params)
            except httpx.RequestError as error:
                problem = f"{method} {self._client.base_url.host} failed: {error or type(error).__name__}"
            else:
                pause, limited = _retry_delay(response), _is_rate_limit(response)
                if response.is_success:
                    self._not_before = time.monotonic() + (pause or 0)
                    return response
                if not limited and response.status_code < 500:
                    raise _response_error(response)
                problem, unsure = _response_error(response).message, not limited
                delay = pause if pause is not None else delay * (60 if limited else 1)
            if attempt < attempts - 1:
                self._wait(delay, problem)
            if unsure and took_effect is not None and took_effect():
                return None
        raise ForgeError(problem, "check the forge's address, or try again later")
