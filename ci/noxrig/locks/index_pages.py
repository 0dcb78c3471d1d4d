"""Reads package index pages directly, for hashes and versions that the resolvers do not report."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from noxrig.errors import MachineError
from noxrig.locks.lockfile import Pin
from noxrig.machine import uv
from noxrig.machine.indexes import Indexes, local_folder
from noxrig.system import interrupts, storage

if TYPE_CHECKING:
    from noxrig_licenses import IndexClient, Sources


def as_sources(indexes: Indexes) -> Sources:
    """The indexes in the licence checker's terms, whose HTTP client noxrig uses too."""
    from noxrig_licenses import Sources

    urls = tuple(uv.with_keyring_login(url, indexes) for url in uv.index_urls(indexes))
    return Sources(urls, indexes.find_links, indexes.ca_bundle, indexes.trusted_hosts)


@contextmanager
def _web(indexes: Indexes) -> Iterator[IndexClient]:
    from noxrig_licenses import IndexClient, LicenseError

    try:
        with closing(IndexClient(as_sources(indexes))) as web:
            yield web
    except LicenseError as error:
        raise MachineError(f"an index did not answer: {error.message}", error.hint) from None


def without_mirrors(indexes: Indexes, names: Iterable[str]) -> Indexes:
    """Drops each local extra index that only mirrors the main index for these packages.

    An extra index wins for every name that it has. A partial mirror would so hide the releases and
    platforms that it lacks, and locks would differ from machine to machine.
    """
    names = sorted(set(names))
    kept = [
        url
        for url in indexes.extra
        if not (folder := local_folder(url)) or not _holds_only_copies(folder, names, indexes)
    ]
    return replace(indexes, extra=tuple(kept))


def _holds_only_copies(folder: Path, names: Sequence[str], indexes: Indexes) -> bool:
    held = {name: _hashes_on_disk(folder / name) for name in names if (folder / name).is_dir()}
    # A published file never changes, so a copy stays one.
    memos = {
        name: storage.user_cache() / "copies" / storage.digest(indexes.main, held[name]) for name in held
    }
    unknown = [name for name in held if not memos[name].exists()]
    if not unknown or indexes.no_index:
        return not unknown
    main = indexes.main or uv.default_index()

    def is_copy(name: str) -> bool:
        page = _page(main, name, web)
        copy = all(digest in page for digest in held[name])
        if copy:
            with suppress(OSError):
                storage.write_atomically(memos[name], b"")
        return copy

    try:
        with _web(indexes) as web:
            return all(interrupts.in_parallel(is_copy, unknown))
    except MachineError:
        return False


def _hashes_on_disk(folder: Path) -> list[str]:
    page = folder / "index.html"
    text = page.read_text(encoding="utf-8", errors="replace") if page.is_file() else ""
    links = re.findall(r"""href=["']?([^"'>\s]+)""", text) or [path.name for path in folder.glob("*-*")]
    found = []
    for link in links:
        target, _, listed = link.partition("#sha256=")
        found.append(
            listed or (storage.file_digest(folder / target) if (folder / target).is_file() else "unknown!")
        )
    return sorted(found)


def hashes_of(pins: Sequence[Pin], indexes: Indexes) -> list[set[str]]:
    """For each pin, the hash of every file of its release in the folders and on the index that wins.

    Where an index lists no hashes, uv records only the one file that it chose to read.
    """
    if not pins:
        return []
    from noxrig_licenses import Link, release_files
    from noxrig_licenses import Pin as Release
    from noxrig_licenses import file_digests as digests
    from noxrig_licenses import open_link as opened

    urls = as_sources(indexes).indexes

    def digest(link: Link) -> str:
        if link.digest and link.digest.startswith("sha256:"):
            return link.digest
        with opened(link, web, ranges=False) as file:
            return digests(file, {"sha256"})["sha256"]  # type: ignore[arg-type]

    def of(pin: Pin) -> set[str]:
        release = Release(pin.name, pin.version)
        pages = (f"{index.rstrip('/')}/{pin.name}/" for index in urls)
        listings = [release_files(release, page, web) for page in indexes.find_links]
        listings.append(next(filter(None, (release_files(release, page, web) for page in pages)), []))
        # `==1.0` also admits 1.0+cpu, which is another release.
        return {
            digest(link)
            for links in listings
            for link in links
            if ("+" in link.filename) == ("+" in pin.version)
        }

    with _web(indexes) as web:
        return interrupts.in_parallel(of, pins)


def versions_on_extra_index(name: str, indexes: Indexes) -> set[str]:
    """The releases on the first extra index that has this package."""
    with _web(indexes) as web:
        for index in () if indexes.no_index else indexes.extra:
            if versions := re.findall(
                r"-(\d[\w.!+]*?)(?:-[\w.-]+\.whl|\.tar\.gz|\.zip)", _page(index, name, web)
            ):
                return set(versions)
    return set()


def _page(index: str, name: str, web: IndexClient) -> str:
    if folder := local_folder(index):
        page = folder / name / "index.html"
        return page.read_text(encoding="utf-8", errors="replace") if page.is_file() else ""
    with web.get(f"{index.rstrip('/')}/{name}/", {}) as response:
        return response.read().decode(errors="replace") if response.status_code == 200 else ""
