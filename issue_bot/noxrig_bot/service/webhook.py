"""The WSGI application: checks a delivery's size and signature, and queues its job."""

from __future__ import annotations

import hmac
import json
import logging
import sqlite3
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote_to_bytes

from noxrig_bot.errors import InputError
from noxrig_bot.input_files import parse_json
from noxrig_bot.runner import reason_to_ignore
from noxrig_bot.service.queue import JobQueue
from noxrig_bot.settings import RulesFile
from noxrig_bot.tracker.events import parse_event

# An edit carries the old and the new body, each up to 65,536 characters of up to 12 bytes in JSON.
LARGEST_DELIVERY = 2 << 20

_Reply = tuple[HTTPStatus, dict[str, object]]
_log = logging.getLogger("noxrig_bot")


def _payload(body: bytes) -> bytes:
    """Return a delivery's JSON, decoding it if it is form-encoded, as GitHub's is by default."""
    if not body.startswith(b"payload="):
        return body
    return unquote_to_bytes(body.removeprefix(b"payload=").replace(b"+", b" "))


@dataclass(frozen=True)
class Webhook:
    secret: bytes
    jobs: JobQueue
    rules: RulesFile
    worker_is_alive: Callable[[], bool]

    def __call__(self, environ: Mapping[str, Any], start_response: Callable[..., object]) -> list[bytes]:
        try:
            status, content = self._route(environ)
        except InputError as error:
            status, content = HTTPStatus.BAD_REQUEST, {"error": error.message}
        except sqlite3.Error as error:
            _log.error("the queue failed: %s", error)
            status, content = HTTPStatus.SERVICE_UNAVAILABLE, {"error": "the queue cannot be written"}
        start_response(f"{status.value} {status.phrase}", [("Content-Type", "application/json")])
        return [] if environ["REQUEST_METHOD"] == "HEAD" else [json.dumps({"schema": 1, **content}).encode()]

    def _route(self, environ: Mapping[str, Any]) -> _Reply:
        method, path = environ["REQUEST_METHOD"], environ["PATH_INFO"].rstrip("/")
        if path == "/healthz" and method in ("GET", "HEAD"):
            alive = self.worker_is_alive()
            status = HTTPStatus.OK if alive else HTTPStatus.SERVICE_UNAVAILABLE
            return status, {"status": "ok" if alive else "the worker has stopped", **self.jobs.counts()}
        if path == "/webhook" and method == "POST":
            return self._deliver(environ)
        status = HTTPStatus.METHOD_NOT_ALLOWED if path in ("/healthz", "/webhook") else HTTPStatus.NOT_FOUND
        return status, {"error": "the routes are POST /webhook and GET /healthz"}

    def _is_signed(self, signature: str, content: bytes) -> bool:
        expected = "sha256=" + hmac.digest(self.secret, content, "sha256").hex()
        return hmac.compare_digest(expected.encode(), signature.encode())

    def _deliver(self, environ: Mapping[str, Any]) -> _Reply:
        size = int(environ.get("CONTENT_LENGTH") or 0)  # waitress sets it for a chunked body too
        if size > LARGEST_DELIVERY:
            return HTTPStatus.REQUEST_ENTITY_TOO_LARGE, {
                "error": f"the body is over {LARGEST_DELIVERY} bytes"
            }
        body = environ["wsgi.input"].read(size)
        payload, signature = _payload(body), environ.get("HTTP_X_HUB_SIGNATURE_256", "")
        # Of a form, GitHub signs the whole and Gitea the payload within.
        if not (self._is_signed(signature, body) or self._is_signed(signature, payload)):
            _log.warning("refused a delivery: its signature is not that of NOXRIG_BOT_SECRET")
            return HTTPStatus.UNAUTHORIZED, {"error": "X-Hub-Signature-256 is missing or wrong"}
        if payload.strip() in (b"", b"null"):
            return HTTPStatus.OK, {"ignored": "the delivery is empty"}
        event = parse_event(parse_json(payload, "the delivery"), "the delivery")
        reason = reason_to_ignore(event, self.rules.settings(""))
        if reason or event.job is None:
            return HTTPStatus.OK, {"ignored": reason}
        if not event.job.repo:
            raise InputError("the delivery names no repository")
        self.jobs.put(event.job)
        return HTTPStatus.ACCEPTED, {"queued": True}
