"""Compares each failing cell's environment with that of the most similar passing cell."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from noxrig.dumps.comparison import Difference, compare
from noxrig.dumps.model import Dump
from noxrig.errors import UsageError
from noxrig.report import result_files
from noxrig.report.result_files import Damaged, Entry
from noxrig.system import state

MAX_CELLS = 20
# Their values are digests.
_OPAQUE = ("job", "source")


@dataclass(frozen=True)
class EnvironmentDiff:
    failing: str
    passing: str
    differences: Sequence[Difference]


def find(entries: Sequence[Entry]) -> list[EnvironmentDiff]:
    failing = [(entry, dump) for entry in entries if entry.bad and (dump := _dump(entry))][:MAX_CELLS]
    passing = [(entry, dump) for entry in entries if failing and entry.good and (dump := _dump(entry))]
    found = []
    for entry, dump in failing if passing else ():
        near = (
            [each for each in passing if each[0].job == entry.job]
            or [each for each in passing if each[0].python == entry.python]
            or passing
        )
        options = (
            EnvironmentDiff(entry.label, other.label, [*map(_shown, compare(dump, own))])
            for other, own in near
        )
        found.append(min(options, key=lambda option: len(option.differences)))
    return found


def _dump(entry: Entry) -> Dump | None:
    try:
        path = entry.file(state.DUMP)
        return result_files.read(path, lambda record, _: Dump.from_json(record)) if path else None
    except (Damaged, UsageError):
        return None


def _shown(difference: Difference) -> Difference:
    return replace(difference, a="differs", b="") if difference.kind in _OPAQUE else difference
