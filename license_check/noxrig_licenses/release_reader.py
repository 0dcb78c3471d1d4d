"""Downloads and examines, in parallel, the releases that are not cached."""

from __future__ import annotations

import sysconfig
from contextlib import closing
from multiprocessing.pool import ThreadPool

from noxrig_licenses.artifacts.finder import ArtifactFinder
from noxrig_licenses.artifacts.index_client import IndexClient
from noxrig_licenses.cache import Cache, Releases
from noxrig_licenses.errors import BadArtifact, LicenseError
from noxrig_licenses.evidence.release import examine
from noxrig_licenses.findings import Release
from noxrig_licenses.pins import Pin, Sources

WORKERS = 16


def read_releases(wanted: dict[Pin, list[str]], sources: Sources, cache: Cache) -> Releases:
    """Read each pin's release for its Pythons. Errors are raised last, so the rest is cached."""
    found: Releases = {}

    def read(pin: Pin) -> LicenseError | None:
        search = ArtifactFinder(pin, sources, client)
        examined: dict[str, Release] = {}
        try:
            for python in wanted[pin]:
                contents, cacheable = search.best(python)
                release = examined[contents.sha256] = examined.get(contents.sha256) or examine(contents)
                found[pin, python] = release
                if cacheable:
                    cache.put(pin, python, release)
        except LicenseError as error:
            return error
        return None

    sysconfig.get_config_vars()  # wheel tags need them, and before 3.12 two threads cannot load them at once
    # This pool's threads are daemons, so an interrupt does not wait for a stalled download.
    with closing(IndexClient(sources)) as client, ThreadPool(min(WORKERS, len(wanted))) as pool:
        errors = [error for error in pool.map(read, wanted, chunksize=1) if error]
    if verdicts := [error for error in errors if isinstance(error, BadArtifact)]:
        raise BadArtifact("\n".join(error.message for error in verdicts), verdicts[0].hint)
    if errors:
        raise errors[0]
    return found
