"""Detects one archive's licence, bundled code and requirements."""

from __future__ import annotations

import posixpath
import re
from email.parser import Parser

from noxrig_licenses.artifacts.contents import Contents
from noxrig_licenses.evidence import filenames
from noxrig_licenses.evidence.bundled import find_bundled
from noxrig_licenses.evidence.decision import FIELD, Evidence, decide
from noxrig_licenses.evidence.metadata import read_metadata
from noxrig_licenses.findings import Release


def examine(contents: Contents) -> Release:
    metadata = contents.texts.get(contents.metadata, "")
    own = {path: contents.texts[path] for path in _own_files(contents)}
    headers = tuple(h for h in contents.headers if not h[0].startswith(contents.vendored))
    package = Evidence(read_metadata(metadata), own, headers, contents.top_level)
    answer = decide(package)
    notices = {p: text for p, text in contents.texts.items() if not re.search(r"METADATA$|PKG-INFO$", p)}
    if FIELD in package.scans and not own:
        own = {FIELD: package.declared.field}
    return Release(
        artifact=contents.filename,
        sha256=contents.sha256,
        version=package.declared.version,
        answer=answer,
        bundled=find_bundled(contents, package, answer),
        texts=tuple({**own, **notices}.items()),
        requires=_requirements(contents, metadata),
    )


def _own_files(contents: Contents) -> list[str]:
    paths = list(contents.texts)
    if own := filenames.own_files(paths, posixpath.dirname(contents.metadata)):
        return own
    # Older wheels keep the file among their code or data.
    outside = [p for p in paths if not p.startswith(contents.vendored) and not filenames.qualifier(p)]
    shallow = [
        p for p in outside if p.count("/") <= 1 or re.match(r"[^/]+\.(data/data|dist-info/licenses)/", p)
    ]
    if len({contents.texts[path] for path in shallow}) > 1:
        package = contents.filename.partition("-")[0].lower()
        shallow = [path for path in shallow if posixpath.dirname(path).lower() in ("", package)]
    return shallow[:1] if contents.filename.endswith(".whl") else []


def _requirements(contents: Contents, metadata: str) -> tuple[str, ...] | None:
    """Return a wheel's Requires-Dist, or None for a source archive, whose build may add more."""
    if not contents.filename.endswith(".whl"):
        return None
    return tuple(map(str, Parser().parsestr(metadata, headersonly=True).get_all("Requires-Dist", [])))
