"""Lays out the report's grid of jobs by Pythons, and its timeline."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass

from noxrig.report.result_files import Entry

PHASES = ("fingerprint", "snapshot", "build", "install", "test")


@dataclass(frozen=True)
class Grid:
    pythons: Sequence[str]
    # By job and platform, then by Python. The platform is empty where the report has only one.
    rows: dict[tuple[str, str], dict[str, Entry]]


@dataclass(frozen=True)
class Bar:
    phase: str
    seconds: float
    # In percent of the whole.
    left: float
    width: float


@dataclass(frozen=True)
class Timeline:
    started: str
    seconds: float
    rows: Sequence[tuple[Entry, Sequence[Bar]]]


def grid(entries: Sequence[Entry]) -> Grid:
    jobs: dict[str, dict[str, dict[str, Entry]]] = {}
    for entry in entries:
        platform = entry.platform if entry.shows_platform else ""
        jobs.setdefault(entry.job, {}).setdefault(platform, {})[entry.python] = entry
    for own in jobs.values():
        # A cell that reported no platform joins its job's only row, if its place there is free.
        if len(own) == 2 and "" in own and not own[""].keys() & own[max(own)].keys():
            own[max(own)].update(own.pop(""))
    rows = {(job, platform): row for job, own in jobs.items() for platform, row in own.items()}

    def order(python: str) -> tuple[object, ...]:
        return python.startswith("pypy"), [*map(int, re.findall(r"\d+", python))], python

    return Grid(sorted({entry.python for entry in entries}, key=order), rows)


def timeline(entries: Sequence[Entry]) -> Timeline:
    timed = sorted((entry for entry in entries if entry.phases), key=lambda entry: entry.phases[0].started)
    phases = [phase for entry in timed for phase in entry.phases]
    start = min((phase.started for phase in phases), default=0)
    whole = max((phase.started + phase.seconds for phase in phases), default=0) - start
    scale = 100 / max(whole, 0.001)
    rows = [
        (
            entry,
            [Bar(p.name, p.seconds, (p.started - start) * scale, p.seconds * scale) for p in entry.phases],
        )
        for entry in timed
    ]
    return Timeline(time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(start)), whole, rows)
