"""Reads a response's rate-limit headers, and delays requests to stay within the limits."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime

import httpx

from noxrig_bot.errors import ForgeError

_log = logging.getLogger("noxrig_bot")


def server_time(response: httpx.Response) -> float:
    """Return the Unix time by the response's Date header, or by this machine's clock if it has none."""
    try:
        return float(parsedate_to_datetime(response.headers.get("date", "")).timestamp())
    except ValueError:
        return time.time()


def _seconds_until(value: str, response: httpx.Response) -> float | None:
    """Return the seconds until an HTTP date or a Unix time."""
    try:
        then = float(value) if value.isdecimal() else parsedate_to_datetime(value).timestamp()
    except ValueError:
        return None
    return max(0, then - server_time(response)) + 1


def retry_delay(response: httpx.Response) -> float | None:
    """Return the seconds to wait that the response's rate-limit headers ask for."""
    after = response.headers.get("retry-after")
    if after is not None:
        return float(after) if after.replace(".", "", 1).isdecimal() else _seconds_until(after, response)
    if response.headers.get("x-ratelimit-remaining") == "0":
        return _seconds_until(response.headers.get("x-ratelimit-reset", ""), response)
    return None


def is_rate_limit(response: httpx.Response) -> bool:
    if response.status_code == 403:
        return retry_delay(response) is not None or "rate limit" in response.text.lower()
    return response.status_code == 429


class RateLimiter:
    """Paces one account's requests. `writes_per` maps a period in seconds to the most writes allowed in it.

    A wait of more than `longest_wait` seconds raises ForgeError instead.
    """

    def __init__(
        self, writes_per: Mapping[int, int], sleep: Callable[[float], None], longest_wait: float
    ) -> None:
        self._writes_per = writes_per
        self._sleep = sleep
        self._longest_wait = longest_wait
        self._writes: list[float] = []
        self._not_before = 0.0

    def hold(self, seconds: float) -> None:
        """Make the next request wait until `seconds` from now."""
        self._not_before = time.monotonic() + seconds

    def wait(self, seconds: float, why: str) -> None:
        if seconds > self._longest_wait:
            raise ForgeError(f"{why}, and asks for a wait of {seconds / 60:.0f} minutes", "try again then")
        if seconds > 0:
            _log.warning("%s; waiting %.1f s", why, seconds)
            self._sleep(seconds)
        self._not_before = 0.0

    def before(self, method: str) -> None:
        """Wait until a request may be sent, and count it."""
        limits = self._writes_per.items() if method != "GET" else ()
        free_at = [self._writes[-most] + span for span, most in limits if len(self._writes) >= most]
        self.wait(max([self._not_before, *free_at]) - time.monotonic(), "the forge's rate limit is used up")
        if limits:
            self._writes = [*self._writes[-max(self._writes_per.values()) :], time.monotonic()]
