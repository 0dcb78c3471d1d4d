"""Finds and reads the file that matches a pin's hashes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import IO, cast

from noxrig_licenses.artifacts.archive import read_archive
from noxrig_licenses.artifacts.contents import Contents
from noxrig_licenses.artifacts.download import RemoteFile, file_digests, open_link
from noxrig_licenses.artifacts.index_client import IndexClient
from noxrig_licenses.artifacts.index_pages import Link, link_to, local_path, release_files
from noxrig_licenses.artifacts.ranking import INCOMPATIBLE, rank
from noxrig_licenses.errors import BadArtifact, Unavailable
from noxrig_licenses.pins import Pin, Sources


class ArtifactFinder:
    """Searches the sources for one pin's file, and records the failures for its error message."""

    def __init__(self, pin: Pin, sources: Sources, client: IndexClient) -> None:
        self._pin, self._sources, self._client = pin, sources, client
        self._algorithms = {digest.partition(":")[0] for digest in pin.hashes}
        self._outages: list[Unavailable] = []
        self._mismatches: list[str] = []
        self._listings: dict[str, list[Link]] = {}
        self._read: dict[Link, Contents | None] = {}

    def best(self, python: str) -> tuple[Contents, bool]:
        """Return the contents of the best file for this Python, and whether they may be cached."""
        for link in self._candidates(python):
            if link not in self._read:
                self._read[link] = self._try(link)
            if contents := self._read[link]:
                return contents, bool(self._pin.hashes) or not local_path(link.url)
        raise self._failure()

    def _pages(self) -> list[str]:
        simple = [f"{index.rstrip('/')}/{self._pin.name}/" for index in self._sources.indexes]
        return [*self._sources.find_links, *simple]

    def _candidates(self, python: str) -> Iterator[Link]:
        if self._pin.url:
            yield link_to(self._pin.url)
            return
        rest: list[Link] = []
        for page in self._pages():
            links = sorted(self._listing(page), key=lambda link: rank(link.filename, python))
            for link in links:
                if rank(link.filename, python)[0] < INCOMPATIBLE:
                    yield link
                else:
                    rest.append(link)
        yield from sorted(rest, key=lambda link: rank(link.filename, python))

    def _listing(self, page: str) -> list[Link]:
        if page not in self._listings:
            try:
                self._listings[page] = release_files(self._pin, page, self._client)
            except Unavailable as outage:
                # With no hash to hold it to, a file from a later source may be another package altogether.
                if not self._pin.hashes:
                    raise
                self._outages.append(outage)
                self._listings[page] = []
        return self._listings[page]

    def _try(self, link: Link) -> Contents | None:
        pinned, listed = self._pin.hashes, link.digest or ""
        if listed.partition(":")[0] in self._algorithms and listed not in pinned:
            self._mismatches.append(f"{link.filename} has {listed}")
            return None
        trusted = listed.startswith("sha256:") and (listed in pinned or not pinned)
        with open_link(link, self._client, ranges=trusted and link.filename.endswith(".whl")) as file:
            if isinstance(file, RemoteFile):
                return read_archive(cast(IO[bytes], file), link.filename, listed.removeprefix("sha256:"))
            actual = file_digests(file, self._algorithms | {"sha256"})
            if trusted and actual["sha256"] != listed:
                raise BadArtifact(
                    f"hash mismatch for {self._pin}: {link.filename} should have {listed}, "
                    f"but its bytes have {actual['sha256']}",
                    "the file was damaged or replaced after the index listed it",
                )
            if pinned and not set(actual.values()).intersection(pinned):
                self._mismatches.append(f"{link.filename} has {actual['sha256']}")
                return None
            return read_archive(file, link.filename, actual["sha256"].removeprefix("sha256:"))

    def _failure(self) -> BadArtifact | Unavailable:
        if self._outages:
            return Unavailable(f"{self._pin}: {self._outages[0].message}", self._outages[0].hint)
        if self._mismatches:
            return BadArtifact(
                f"hash mismatch for {self._pin}: no file has a hash that the lock names; "
                + self._mismatches[0],
                "check how the lock came by its hashes before you lock again",
            )
        return BadArtifact(f"no index has a file of {self._pin}", "check the pin and your index settings")
