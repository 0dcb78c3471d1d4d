"""Keeps the secrets that a cell is given out of its log, its results and noxrig's state."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache

from noxrig.system import storage
from noxrig_bot import MASK, is_secret_name, mask_secrets

# Masking a shorter value, such as `1` or `test`, would make a log unreadable.
SHORTEST = 6
# Any part of a long token that has this many characters is masked, wherever it stands.
_PART = 8
HASHED = "secret:"
_MORE_NAMES = re.compile(r"(?i)webhook|authorization|passcode|(?<![a-z])(?:creds?|pw|oauth)(?![a-z])")


def is_secret(name: str, value: str) -> bool:
    # Some URLs are their own password.
    unlisted = _MORE_NAMES.search(name) or re.search(r"https?://[^/\s]+\S*[/=][\w-]{20}", value)
    unlisted = unlisted or re.fullmatch(r"(?:Basic|Bearer) [\w.~+/=-]{12,}", value)
    return bool(unlisted) or is_secret_name(name) or mask_secrets(value) != value


def spellings(variables: Mapping[str, str]) -> dict[str, str]:
    """Maps every form in which a program may print one of the secrets to the mask."""
    found: set[str] = set()
    for name, value in variables.items():
        if is_secret(name, value):
            from urllib.parse import unquote

            passwords = re.findall(r"://(?:[^/:@\s]*:)?([^/\s]+)@", value)
            parts = {*map(str.strip, value.splitlines()), *passwords, *map(unquote, passwords)}
            for text in {value, *parts, *_credentials(value)}:
                found |= _forms(text) if len(text) >= SHORTEST else set()
    return {text: MASK for text in found if len(text) >= SHORTEST}


def _forms(secret: str) -> set[str]:
    """Returns the secret's escaped forms. Escapes nest, as with a `repr` inside XML."""
    once = _as_python(secret) | _as_data(secret)
    twice = {form for text in once for form in _as_python(text) | _as_data(text)}
    shortened = {cut for text in _as_python(secret) for cut in _shortened(text)}
    return {form for text in twice | shortened for form in _as_markup(text)} | _as_base64(secret)


def _as_python(text: str) -> set[str]:
    """Returns the text as Python prints it. `repr` escapes `'` only if the string also has `"`."""
    forms = {text}
    for quoted in (text, f'{text}"'):
        cut = -1 - (len(quoted) - len(text))
        forms |= {repr(quoted)[1:cut], ascii(quoted)[1:cut], repr(os.fsencode(quoted))[2:cut]}
    # pytest's test ids escape what cannot be printed, and no quotes.
    in_bytes = os.fsencode(text).decode("ascii", "backslashreplace")
    printable = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in in_bytes)
    return forms | {text.encode("unicode_escape").decode(), printable}


def _as_markup(text: str) -> set[str]:
    import html

    plain = html.escape(text, quote=False)
    quotes = (("&quot;", "'"), ("&quot;", "&#x27;"), ("&quot;", "&apos;"), ("&#34;", "&#39;"))
    return {text, plain, *(plain.replace('"', double).replace("'", single) for double, single in quotes)}


def _as_data(text: str) -> set[str]:
    import json
    from urllib.parse import quote, quote_plus

    data = os.fsencode(text)
    in_json = {json.dumps(text, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False)}
    in_url = {quote(data), quote(data, safe=""), quote_plus(data)}
    in_shell = {text.replace("'", "'\"'\"'"), text.replace("'", "'\\''")}
    return {*in_json, *in_url, *in_shell, text.replace('"', '""'), re.escape(text), *_as_markup(text)}


def _as_base64(secret: str) -> set[str]:
    """Returns the secret in Base64 at each alignment, since a user's name may precede it."""
    from base64 import b64encode

    data = os.fsencode(secret)
    inner = (data[skip : len(data) - (len(data) - skip) % 3] for skip in range(3))
    return {b64encode(part).decode() for part in (data, *inner) if len(part) >= SHORTEST}


def _shortened(text: str) -> set[str]:
    """Returns the parts that remain when a test runner truncates a long value, as pytest and unittest do."""
    lengths = range(SHORTEST, min(len(text), 120))
    found = {f"{text[:n]}{mark}" for n in lengths for mark in ("...", "[")}
    found |= {f"{mark}{text[-n:]}" for n in lengths for mark in ("...", "]")}
    # Of a URL or a path, only the random end is safe to mask in parts: the rest has innocent uses.
    token = re.split(r"[/=\\\s]", text)[-1] if re.search(r"://|^[/~]|^\w:\\|\s", text) else text
    if len(token) >= 2 * _PART and (token == text or re.fullmatch(r"(?=.*\d)[\w-]+", token)):
        found |= {end for n in range(_PART, min(len(token), 120)) for end in (token[:n], token[-n:])}
        found |= {token[at : at + _PART] for at in range(min(len(token), 120) - _PART)}
    return found


def _credentials(value: str) -> list[str]:
    """Extracts the token or password from a header, a connection string or a query."""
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
    """Returns the user's key for hashing secrets. It is kept outside the project, whose state is uploaded."""
    path = storage.user_cache() / "key"
    with suppress(OSError), storage.file_lock(path.with_suffix(".lock")):
        if not path.is_file() or path.stat().st_size != 32:
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
                file.write(os.urandom(32))
        return path.read_bytes()
    return os.urandom(32)
