"""An HTTP client for package indexes. It uses the user's credentials, and keeps them out of errors."""

from __future__ import annotations

import netrc
import os
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from urllib.parse import unquote, urlsplit

import httpx

from noxrig_licenses.errors import Unavailable
from noxrig_licenses.pins import Sources

_PAUSES = (0.25, 1.0)
_TRANSIENT = {429, 500, 502, 503, 504}
_TIMEOUT = httpx.Timeout(60, connect=10)


def origin(url: str) -> str:
    """Return a URL's scheme and host, which are safe to show: any other part may hold a secret."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def _logins(urls: tuple[str, ...]) -> dict[str, tuple[str, str]]:
    parts = {origin(url): urlsplit(url) for url in urls if "@" in urlsplit(url).netloc}
    return {host: (unquote(p.username or ""), unquote(p.password or "")) for host, p in parts.items()}


def _netrc_login(url: str) -> tuple[str, str] | None:
    try:
        entry = netrc.netrc(os.environ.get("NETRC")).authenticators(urlsplit(url).hostname or "")
    except (OSError, netrc.NetrcParseError):
        return None
    return (entry[0], entry[2] or "") if entry else None


class IndexClient:
    """A thread-safe HTTP client with retries. A host that is down is not tried again."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._logins = _logins(sources.indexes + sources.find_links)
        self._clients: dict[bool, httpx.Client] = {}
        self._lock = threading.Lock()
        self._down: dict[str, str] = {}

    def close(self) -> None:
        for client in self._clients.values():
            client.close()

    @contextmanager
    def get(self, url: str, headers: dict[str, str]) -> Iterator[httpx.Response]:
        """Send a GET request, and yield the response with its body unread."""
        try:
            with closing(self._send_with_retries(url, headers)) as response:
                yield response
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            reason = str(error) if isinstance(error, httpx.NetworkError) else type(error).__name__
            if isinstance(error, httpx.ConnectError | httpx.TimeoutException):
                self._down[origin(url)] = reason
            raise _unreachable(url, reason) from None

    def _send_with_retries(self, url: str, headers: dict[str, str]) -> httpx.Response:
        if origin(url) in self._down:
            raise _unreachable(url, self._down[origin(url)])
        for pause in _PAUSES:
            try:
                response = self._send(url, headers)
                if response.status_code not in _TRANSIENT:
                    return response
                response.close()
            except (httpx.NetworkError, httpx.RemoteProtocolError):
                pass
            time.sleep(pause)
        return self._send(url, headers)

    def _send(self, url: str, headers: dict[str, str]) -> httpx.Response:
        client = self._client(url)
        login = self._logins.get(origin(url)) or _logins((url,)).get(origin(url)) or _netrc_login(url)
        return client.send(client.build_request("GET", url, headers=headers), stream=True, auth=login)

    def _client(self, url: str) -> httpx.Client:
        names = {urlsplit(url).hostname, origin(url).partition("://")[2]}
        trusted = not names.isdisjoint(self._sources.trusted_hosts)
        with self._lock:
            if trusted not in self._clients:
                verify = False if trusted else _certificates(self._sources.ca_bundle)
                self._clients[trusted] = httpx.Client(verify=verify, timeout=_TIMEOUT, follow_redirects=True)
            return self._clients[trusted]


def _certificates(bundle: str | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=bundle) if bundle else httpx.create_ssl_context()
    except OSError as error:
        message = f"cannot load the certificates in {bundle or 'SSL_CERT_FILE'}: {error.strerror}"
        raise Unavailable(message, "check pip's `cert` setting and SSL_CERT_FILE") from None


def _unreachable(url: str, reason: str) -> Unavailable:
    return Unavailable(f"cannot reach {origin(url)}: {reason}", "check the network and your index settings")


def status_error(url: str, response: httpx.Response, what: str) -> Unavailable:
    hint = "check the credentials in your index settings" if response.status_code in (401, 403) else None
    return Unavailable(f"{origin(url)} answered {response.status_code} for {what}", hint)
