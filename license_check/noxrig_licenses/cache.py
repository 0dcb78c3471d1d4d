"""Caches each artifact's detected licences by its hash, so that a second check needs no network."""

from __future__ import annotations

import hashlib
import json
import os
import sysconfig
import tempfile
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from noxrig_licenses import spdx
from noxrig_licenses.findings import Bundled, Detection, Release
from noxrig_licenses.pins import Pin, Sources

Releases = dict[tuple[Pin, str], Release]  # by pin and Python


@cache
def _code_hash() -> str:
    """Hash this package's source and the classifier's version, so that a change invalidates the cache."""
    digest = hashlib.sha256(version("licenseclassifier").encode())
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


class Cache:
    def __init__(self, folder: Path, sources: Sources) -> None:
        self._folder = folder / _code_hash()
        self._sources = sources

    def get(self, pin: Pin, python: str) -> Release | None:
        try:
            sha256 = self._pointer(pin, python).read_text("ascii")
            return _from_json(json.loads((self._folder / f"{sha256}.json").read_bytes()))
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def put(self, pin: Pin, python: str, release: Release) -> None:
        self._write(self._folder / f"{release.sha256}.json", json.dumps(_to_json(release)))
        self._write(self._pointer(pin, python), release.sha256)

    def _pointer(self, pin: Pin, python: str) -> Path:
        key: list[object] = [pin.name, pin.version, sorted(pin.hashes)]
        if len(pin.hashes) != 1:
            key += [python, sysconfig.get_platform(), pin.url]
        if not pin.hashes:
            key += [self._sources.indexes, self._sources.find_links]
        return self._folder / f"{hashlib.sha256(repr(key).encode()).hexdigest()}.pin"

    def _write(self, path: Path, text: str) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", encoding="ascii", dir=self._folder, delete=False) as file:
            file.write(text)
        try:
            os.replace(file.name, path)
        except PermissionError:
            os.unlink(file.name)
            if not path.is_file():  # on Windows, another run is reading the same answer
                raise


def _to_json(release: Release) -> dict[str, object]:
    return {
        "artifact": release.artifact,
        "sha256": release.sha256,
        "version": release.version,
        "spdx": str(release.answer.spdx),
        "evidence": release.answer.evidence,
        "bundled": [(part.name, str(part.spdx), part.evidence) for part in release.bundled],
        "texts": release.texts,
        "requires": release.requires,
    }


def _from_json(record: dict[str, Any]) -> Release:
    return Release(
        artifact=record["artifact"],
        sha256=record["sha256"],
        version=record["version"],
        answer=Detection(_expression(record["spdx"]), record["evidence"]),
        bundled=tuple(Bundled(name, _expression(terms), why) for name, terms, why in record["bundled"]),
        texts=tuple((path, text) for path, text in record["texts"]),
        requires=None if record["requires"] is None else tuple(record["requires"]),
    )


def _expression(text: str) -> spdx.Expression:
    if (expression := spdx.parse(text)) is None:
        raise ValueError(text)
    return expression
