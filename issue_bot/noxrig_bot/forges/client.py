"""An HTTP client for a forge's API, with retries that never duplicate a write."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import httpx

from noxrig_bot.errors import ForgeError
from noxrig_bot.forges.credentials import Credentials
from noxrig_bot.forges.rate_limits import RateLimiter, is_rate_limit, retry_delay
from noxrig_bot.markdown import excerpt

_ATTEMPTS = 6
_MOVED = "the repository or the server has moved; use its new address"


@dataclass(frozen=True)
class ApiClient:
    http: httpx.Client
    credentials: Credentials
    limiter: RateLimiter

    def _error(self, response: httpx.Response) -> ForgeError:
        request, status = response.request, response.status_code
        said = response.reason_phrase
        with suppress(AttributeError, ValueError):
            said = excerpt(str(response.json().get("message") or said).encode(errors="replace"), b"", 200)
        hint = _MOVED if response.is_redirect else self.credentials.hint(status)
        return ForgeError(f"{request.method} {request.url.path} got {status}: {said}", hint, status)

    def _request(
        self, method: str, path: str, body: object, params: Mapping[str, str | int] | None
    ) -> httpx.Response:
        """Send a request, and once more if it is refused and the credentials can be renewed."""

        def send() -> httpx.Response:
            self.limiter.before(method)  # first, since a token may expire during the wait
            token = self.credentials.token()
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            return self.http.request(method, path, json=body, params=params, headers=headers)

        response = send()
        refused = response.status_code in (401, 403) and not is_rate_limit(response)
        return send() if refused and self.credentials.renew(response) else response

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
            delay, unsure = 2.0**attempt, True
            try:
                response = self._request(method, path, body, params)
            except httpx.RequestError as error:
                problem = f"{method} {self.http.base_url.host} failed: {error or type(error).__name__}"
            else:
                pause, limited = retry_delay(response), is_rate_limit(response)
                self.limiter.hold(pause or 0)
                if response.is_success:
                    return response
                if not limited and response.status_code < 500:
                    raise self._error(response)
                problem, unsure = self._error(response).message, not limited
                delay = pause if pause is not None else delay * (60 if limited else 1)
            if attempt < attempts - 1:
                self.limiter.wait(delay, problem)
            if unsure and took_effect is not None and took_effect():
                return None
        raise ForgeError(problem, "check the forge's address, or try again later")

    def linked_pages(self, path: str, **params: str) -> Iterator[Any]:
        """Yield the JSON of each page of a list, following its `Link` headers as GitHub sends them."""
        base = self.http.base_url
        response = self.send("GET", path, params={**params, "per_page": 100})
        while response is not None:
            yield response.json()
            url = response.links.get("next", {}).get("url")
            if url and (httpx.URL(url).scheme, httpx.URL(url).netloc) != (base.scheme, base.netloc):
                message = f"the next page of {path} is on another host, where the token may not go"
                raise ForgeError(message, status=403)
            response = self.send("GET", url) if url else None
