"""Lists the files of one release on a simple index, a page of links or a folder."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urldefrag, urljoin, urlsplit
from urllib.request import url2pathname

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from noxrig_licenses.artifacts.index_client import IndexClient, origin, status_error
from noxrig_licenses.errors import Unavailable
from noxrig_licenses.pins import Pin

MAX_PAGE = 128 << 20
_JSON = "application/vnd.pypi.simple.v1+json"
_WHEEL = re.compile(r"[^-]+(-[^-]+){1,2}(-\w+(\.\w+)*){3}\.whl")
_SDIST_ENDINGS = (".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar", ".zip")


@dataclass(frozen=True)
class Link:
    filename: str
    url: str = field(repr=False)
    digest: str | None = None  # as `sha256:HEX`, on the index's word
    size: int | None = None


def local_path(location: str) -> Path | None:
    if location.lower().startswith(("http://", "https://")):
        return None
    if location.lower().startswith("file:"):
        return Path(url2pathname(urlsplit(location).path))
    return Path(location).expanduser()


def link_to(url: str) -> Link:
    bare, fragment = urldefrag(url)
    algorithm, _, digest = fragment.partition("=")
    known = algorithm in hashlib.algorithms_guaranteed
    return Link(_filename(bare), bare, f"{algorithm}:{digest.lower()}" if known else None)


def release_files(pin: Pin, page: str, client: IndexClient) -> list[Link]:
    path = local_path(page)
    return list(_on_disk(pin, path) if path else _on_web(pin, page, client))


def _filename(url: str) -> str:
    return unquote(url.partition("#")[0].partition("?")[0].rpartition("/")[2])


def _belongs(filename: str, pin: Pin) -> bool:
    if _WHEEL.fullmatch(filename):
        name, version = filename.split("-")[:2]
        splits = [(name, version.replace("_", "-"))]
    else:
        stem = next((filename[: -len(end)] for end in _SDIST_ENDINGS if filename.endswith(end)), "")
        splits = [(stem[:at], stem[at + 1 :]) for at, letter in enumerate(stem) if letter == "-"]
    return any(_satisfies(v, pin.version) and canonicalize_name(n) == pin.name for n, v in splits)


def _satisfies(found: str, pinned: str) -> bool:
    """Compare versions as `==` does: 1.0 is 1.0.0, and a pin with no local part matches any."""
    # Parsing is the slow part on a page of thousands of files.
    if found.lstrip("v0")[:1] != pinned.lstrip("v0")[:1] and "." in found and "." in pinned:
        return False
    try:
        return Version(pinned) in (Version(found), Version(found.partition("+")[0]))
    except InvalidVersion:
        return found == pinned


def _on_disk(pin: Pin, path: Path) -> Iterator[Link]:
    page = path / "index.html" if path.is_dir() else path
    if page.is_file():
        yield from _in_html(pin, page.read_bytes(), page.resolve().as_uri())
    if path.is_dir():
        names = sorted(file.name for file in path.iterdir() if _belongs(file.name, pin))
        yield from (Link(name, (path / name).resolve().as_uri()) for name in names)


def _on_web(pin: Pin, page: str, client: IndexClient) -> list[Link]:
    with client.get(page, {"Accept": f"{_JSON}, text/html;q=0.1"}) as response:
        if response.status_code in (404, 410):
            return []
        if response.status_code != 200:
            raise status_error(page, response, pin.name)
        body = bytearray()
        for chunk in response.iter_bytes():
            body += chunk
            if len(body) > MAX_PAGE:
                raise Unavailable(f"{origin(page)} sent over {MAX_PAGE >> 20} MiB as the page of {pin.name}")
    read = _in_json if "json" in response.headers.get("content-type", "") else _in_html
    try:
        # A page on the web has no business naming files on this machine.
        return [link for link in read(pin, bytes(body), str(response.url)) if not local_path(link.url)]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise Unavailable(f"{origin(page)} sent a page for {pin.name} that is not a package index") from None


def _in_json(pin: Pin, body: bytes, base: str) -> Iterator[Link]:
    for file in json.loads(body)["files"]:
        if _belongs(file["filename"], pin):
            sha256, size = file.get("hashes", {}).get("sha256"), file.get("size")
            url = urldefrag(urljoin(base, file["url"])).url
            yield Link(file["filename"], url, sha256 and f"sha256:{sha256.lower()}", size and int(size))


class _Anchors(HTMLParser):
    def __init__(self, base: str) -> None:
        super().__init__()
        self.base = base
        self.targets: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        target = dict(attrs).get("href")
        if target and tag == "base":
            self.base = urljoin(self.base, target)
        elif target and tag == "a":
            self.targets.append(target)


def _in_html(pin: Pin, body: bytes, base: str) -> Iterator[Link]:
    anchors = _Anchors(base)
    anchors.feed(body.decode("utf-8-sig", "replace"))
    for target in anchors.targets:
        if _belongs(_filename(target), pin):
            yield link_to(urljoin(anchors.base, target))
