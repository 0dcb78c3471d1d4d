"""Keeps the secrets that a cell is given out of its log, its results and noxrig's state."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache

from noxrig import storage
from noxrig_bot import MASK, is_secret_name, mask_secrets

# Masking a shorter value, such as `1` or `test`, would make a log unreadable.
SHORTEST = 6
HASHED = "secret:"
_MORE_NAMES = re.compile(r"(?i)webhook|authorization|passcode|(?<![a-z])(?:creds?|pw|oauth)(?![a-z])")


def is_secret(name: str, value: str) -> bool:
    # Some URLs are their own password.
    unlisted = _MORE_NAMES.search(name) or re.search(r"https?://[^/\s]+\S*[/=][\w-]{20}", value)
    unlisted = unlisted or re.fullmatch(r"(?:Basic|Bearer) [\w.~+/=-]{12,}", value)
    return bool(unlisted) or is_secret_name(name) or mask_secrets(value) != value


def spellings(variables: Mapping[str, str]) -> dict[str, str]:
    """Each way in which a program may print one of the secrets, with the mask for it."""
    found: set[str] = set()
    for name, value in variables.items():
        if is_secret(name, value):
            import html
            import json
            from urllib.parse import quote, unquote

            passwords = re.findall(r"://(?:[^/:@\s]*:)?([^/\s]+)@", value)
            parts = {*map(str.strip, value.splitlines()), *passwords, *map(unquote, passwords)}
            for text in {value, *parts, *_credentials(value)}:
                escaped = html.escape(text, quote=False)
                found |= {
                    text,
                    repr(text)[1:-1],
                    ascii(text)[1:-1],
                    repr(os.fsencode(text))[2:-1],
                    json.dumps(text)[1:-1],
                    escaped,
                    escaped.replace('"', "&quot;"),
                }
                found.add(quote(text, safe="", errors="surrogateescape"))
                found |= _shortened(text)
    return {text: MASK for text in found if len(text) >= SHORTEST}


def _shortened(text: str) -> set[str]:
    """pytest keeps up to 120 characters of each end of a long value."""
    lengths = range(SHORTEST, min(len(text), 120))
    return {cut for n in lengths for cut in (f"{text[:n]}...", f"...{text[-n:]}")}


def _credentials(value: str) -> list[str]:
    """What a program may take out of a header, a connection string or a query, and print alone."""
    return re.findall(
        r"(?i)(?:\b(?:basic|bearer) |(?:password|pwd|token|secret|key|sig)=)([^\s;&\"']+)", value
    )


def storable(name: str, value: str) -> str:
    """The value, or for a secret a keyed hash, which shows a change but cannot be guessed at."""
    if not is_secret(name, value):
        return value
    import hmac

    return HASHED + hmac.new(_key(), os.fsencode(value), "sha256").hexdigest()[:32]


@cache
def _key() -> bytes:
    """Kept apart from the project's state, which gets uploaded. Where it cannot be kept, the cache misses."""
    path = storage.user_cache() / "key"
    with suppress(OSError), storage.holding(path.with_suffix(".lock")):
        if not path.is_file() or path.stat().st_size != 32:
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
                file.write(os.urandom(32))
        return path.read_bytes()
    return os.urandom(32)
