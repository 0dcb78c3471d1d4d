"""Reads the artifacts that the cache lacks, many at a time."""

from __future__ import annotations

import sysconfig
from contextlib import closing
from multiprocessing.pool import ThreadPool

from noxrig_licenses.artifacts.finder import Search
from noxrig_licenses.artifacts.index_client import Web
from noxrig_licenses.cache import Cache
from noxrig_licenses.errors import BadArtifact, LicenseError
from noxrig_licenses.evidence.release import examine
from noxrig_licenses.pins import Pin, Sources
from noxrig_licenses.releases import Release

WORKERS = 16


def gather(wanted: dict[Pin, list[str]], sources: Sources, cache: Cache) -> dict[tuple[Pin, str], Release]:
    """Every pin is tried before any error is raised, so that what could be read is cached."""
    found: dict[tuple[Pin, str], Release] = {}

    def read(pin: Pin) -> LicenseError | None:
        search = Search(pin, sources, web)
        examined: dict[str, Release] = {}
        try:
            for python in wanted[pin]:
                contents, lasting = search.best(python)
                release = examined[contents.sha256] = examined.get(contents.sha256) or examine(contents)
                found[pin, python] = release
                if lasting:
                    cache.put(pin, python, release)
        except LicenseError as error:
            return error
        return None

    sysconfig.get_config_vars()  # wheel tags need them, and before 3.12 two threads cannot load them at once
    # This pool's threads are daemons, so an interrupt does not wait for a stalled download.
    with closing(Web(sources)) as web, ThreadPool(min(WORKERS, len(wanted))) as pool:
        errors = [error for error in pool.map(read, wanted, chunksize=1) if error]
    if verdicts := [error for error in errors if isinstance(error, BadArtifact)]:
        raise BadArtifact("\n".join(error.message for error in verdicts), verdicts[0].hint)
    if errors:
        raise errors[0]
    return found
