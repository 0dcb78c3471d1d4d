"""Parses a run's result files, which are untrusted: a pull request's code may have written them."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from noxrig.config.job import MAX_SPLIT
from noxrig.results import Counts, Failure, Phase, Status
from noxrig.results.shares import Share
from noxrig.system import state, storage

MAX_BYTES = 256 << 20
MISSING = "missing"
# From worst to best.
STATUSES = ("failed", "timeout", "error", MISSING, "flaky", "passed", "skipped")
T = TypeVar("T")


class Damaged(Exception):
    """A result file that cannot be used. Its message reads on from the file's name."""


@dataclass(frozen=True)
class Entry:
    """One cell's result."""

    id: str
    status: str
    reason: str = ""
    cached: bool = False
    seconds: float = 0.0
    tests: Counts | None = None
    failures: Sequence[Failure] = ()
    phases: Sequence[Phase] = ()
    # What sets its job apart, such as `gpu`.
    tags: Sequence[str] = ()
    folder: Path | None = None
    has_junit: bool = False
    record: Mapping[str, object] = field(default_factory=dict)
    # Where it ran or was to run. Empty where that is not known.
    platform: str = ""
    # Whether the report has several platforms, so that the id alone would not tell results apart.
    shows_platform: bool = False
    gpu: str = ""  # its model
    # For one share of a split job: how many shares there are, and what this one collected and ran.
    split: int = 0
    share: Share | None = None

    @property
    def label(self) -> str:
        """What the report calls this result. No two share one."""
        return f"{self.id} on {self.platform}" if self.shows_platform else self.id

    @property
    def job(self) -> str:
        return self.id.rpartition("-")[0]

    @property
    def python(self) -> str:
        return self.id.rpartition("-")[2]

    @property
    def good(self) -> bool:
        return self.status in ("passed", "flaky")

    @property
    def is_allowed_failure(self) -> bool:
        return self.status in ("failed", "timeout") and self.record.get("allow_failure") is True

    @property
    def bad(self) -> bool:
        return not self.good and self.status != "skipped"

    def file(self, name: str) -> Path | None:
        """Returns a file of the cell's results. Refuses links, which could expose local files."""
        path = self.folder and self.folder / name
        linked = path and any(each.is_symlink() for each in (path, *path.parents[:2]))
        return path if path and not linked and path.is_file() else None

    def to_json(self) -> dict[str, object]:
        known = {
            "id": self.id,
            "job": self.record.get("job", self.job),
            "python": self.python,
            "status": self.status,
        }
        return {**self.record, **known, "reason": self.reason or None, "platform": self.platform or None}


@dataclass(frozen=True)
class Run:
    entries: Sequence[Entry]
    # The ids of the cells of all its shards.
    selected: Sequence[str]
    shard: tuple[int, int] | None
    platform: str


@dataclass(frozen=True)
class Plan:
    # What stands for each planned result until a shard reports it.
    expected: Sequence[Entry]
    left_out: Sequence[Entry]


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    spdx: str
    verdict: str
    note: str


@dataclass(frozen=True)
class Licenses:
    judged: bool
    passed: bool
    packages: Sequence[Package]


@dataclass(frozen=True)
class Check:
    name: str
    status: str
    reason: str
    findings: Sequence[str]


def read(path: Path, parse: Callable[[Any, Path], T]) -> T:
    if path.stat().st_size > MAX_BYTES:
        raise Damaged("is larger than the limit of 256 MiB")
    try:
        record = json.loads(path.read_bytes())
        if record["schema"] != storage.SCHEMA:
            raise Damaged("was written by another version of noxrig")
        return parse(record, path.parent)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, OverflowError):
        raise Damaged("is damaged") from None


def run(record: Any, folder: Path) -> Run:
    shard = record.get("shard") and (int(record["shard"]["index"]), int(record["shard"]["count"]))
    if shard and not 1 <= shard[0] <= shard[1]:
        raise ValueError
    platform = _platform(record)
    entries = [_entry(cell, folder, platform) for cell in record["cells"]]
    return Run(entries, [_id(name) for name in record.get("selected", ())], shard or None, platform)


def missing(name: str, platform: str = "", reason: str = "") -> Entry:
    return Entry(name, MISSING, reason or "no shard reported it", platform=platform)


def plan(record: Any, _: Path) -> Plan:
    expected = [missing(_id(name)) for name in record["selected"]]
    expected += [missing(_id(c["id"]), _platform(c), _text(c["reason"])) for c in record.get("runs_on", ())]
    left_out = [
        Entry(_id(c["id"]), "skipped", _text(c["reason"]), platform=_platform(c)) for c in record["left_out"]
    ]
    return Plan(expected, left_out)


def licenses(record: Any, _: Path) -> Licenses:
    packages = [
        Package(
            _text(each["name"]),
            _text(each["version"]),
            _text(each["spdx"]),
            _text(each["verdict"]),
            "; ".join(map(_text, [*each.get("problems", ()), *each.get("reasons", ())])),
        )
        for each in record["packages"]
    ]
    return Licenses(bool(record["judged"]), bool(record["passed"]), packages)


def checks(record: Any, _: Path) -> list[Check]:
    def line(found: Any) -> str:
        return (f"{found['path']}:{found['line']}: " if found["path"] else "") + _text(found["message"])

    return [
        Check(
            _text(each["name"]), _text(each["status"]), _text(each["reason"]), [*map(line, each["findings"])]
        )
        for each in record["checks"]
    ]


def _entry(cell: Any, folder: Path, platform: str) -> Entry:
    tests = cell.get("tests")
    return Entry(
        _id(cell["id"]),
        Status(cell["status"]).value,
        _text(cell.get("reason")),
        bool(cell.get("cached")),
        seconds(cell.get("seconds")),
        Counts(*(int(tests[key]) for key in ("passed", "failed", "errors", "skipped"))) if tests else None,
        [Failure(_text(each["test"]), _text(each["message"])) for each in cell.get("failures", ())],
        [
            Phase(_text(p["name"]), seconds(p["started"]), seconds(p["seconds"]))
            for p in cell.get("phases", ())
        ],
        [word for word in ("gpu", "docker") if word in (cell.get("device"), cell.get("executor"))],
        folder / state.RESULTS / cell["id"],
        bool(cell.get("junit")),
        cell,
        platform,
        gpu=_text((cell.get("gpu") or {}).get("model"))[:80],
        split=_split(cell),
        share=Share.from_json(cell.get("share")),
    )


def _split(cell: Any) -> int:
    count = int((cell.get("split") or {}).get("count", 0))
    if not 0 <= count <= MAX_SPLIT:
        raise ValueError
    return count


def _platform(record: Any) -> str:
    name: str = record.get("platform") or ""
    if not re.fullmatch(r"[a-z0-9]{0,20}", name):
        raise ValueError
    return name


def _id(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,150}-[\w.]{1,12}", name):
        raise ValueError
    return name


def _text(value: object) -> str:
    return "" if value is None else str(value)


def seconds(value: str | float | None) -> float:
    number = float(value or 0)
    if not 0 <= number < 1e10:
        raise ValueError
    return number
