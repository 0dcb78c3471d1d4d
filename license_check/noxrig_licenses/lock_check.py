"""Checks the licences of the Python packages in a set of locks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from noxrig_licenses import spdx
from noxrig_licenses.cache import Cache, Releases
from noxrig_licenses.dependency_paths import find_routes
from noxrig_licenses.findings import Finding, Report, Scope
from noxrig_licenses.pins import Lock, Pin, Sources
from noxrig_licenses.policy import Policy
from noxrig_licenses.verdicts import judge


def check_locks(
    project: str, locks: Sequence[Lock], sources: Sources, policy: Policy | None, cache_folder: Path
) -> Report:
    """Check the locks against the policy. The report has one finding for each release."""
    releases = _releases(locks, sources, Cache(cache_folder, sources))
    findings: dict[str, Finding] = {}
    for lock in locks:
        for finding in _findings(project, lock, releases):
            earlier = findings.get(finding.title)
            findings[finding.title] = _merged(earlier, finding) if earlier else finding
    ordered = sorted(findings.values(), key=lambda finding: (finding.name, finding.version))
    report = judge(project, ordered, policy)
    ours = tuple(name for name in report.unused_exceptions if not name.startswith(("@", "//")))
    return replace(report, unused_exceptions=ours)


def _identity(pin: Pin) -> Pin:
    return replace(pin, via=(), direct=False)


def _releases(locks: Sequence[Lock], sources: Sources, cache: Cache) -> Releases:
    releases: Releases = {}
    wanted: dict[Pin, list[str]] = {}
    for pin, python in dict.fromkeys((_identity(pin), lock.python) for lock in locks for pin in lock.pins):
        if release := cache.get(pin, python):
            releases[pin, python] = release
        else:
            wanted.setdefault(pin, []).append(python)
    if wanted:
        from noxrig_licenses.release_reader import read_releases  # loads httpx and the text classifier

        releases |= read_releases(wanted, sources, cache)
    return releases


def _findings(project: str, lock: Lock, releases: Releases) -> Iterator[Finding]:
    held = {pin: releases[_identity(pin), lock.python] for pin in lock.pins}
    requires: dict[str, tuple[str, ...] | None] = {}
    titles: dict[str, list[str]] = {}
    for pin, release in held.items():
        # A name is pinned twice where platforms need different versions.
        earlier = requires.get(pin.name, ())
        requires[pin.name] = (
            None if earlier is None or release.requires is None else earlier + release.requires
        )
        titles.setdefault(pin.name, []).append(f"{pin.name} {pin.version or release.version}".strip())
    routes = find_routes(project, lock, requires)
    for pin, release in held.items():
        route = routes[pin.name]
        yield Finding(
            name=pin.name,
            version=pin.version or release.version,
            spdx=release.answer.spdx,
            evidence=release.answer.evidence,
            via=route.via,
            scope=route.scope,
            bundled=release.bundled,
            texts=release.texts,
            artifact=release.artifact,
            sha256=release.sha256,
            requires=tuple(title for name in route.requires for title in titles[name]),
            direct=len(route.via) == 2,
        )


def _merged(first: Finding, second: Finding) -> Finding:
    """Merge the findings for two wheels of one release, which may bundle different code."""
    if first.scope is Scope.TESTS and second.scope is Scope.SHIPS:
        first, second = second, first
    known = {(part.name, part.spdx) for part in first.bundled}
    texts = {text for _, text in first.texts}
    same = first.spdx == second.spdx
    return replace(
        first,
        spdx=spdx.join("AND", [first.spdx, second.spdx]),
        evidence=first.evidence if same else f"{first.evidence}; in {second.artifact}, {second.evidence}",
        bundled=first.bundled + tuple(part for part in second.bundled if (part.name, part.spdx) not in known),
        texts=first.texts + tuple(item for item in second.texts if item[1] not in texts),
        requires=tuple(sorted({*first.requires, *second.requires})),
    )
