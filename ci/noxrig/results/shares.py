"""Checks that the shares of a split job, taken together, ran each collected test exactly once."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple


class Tally(NamedTuple):
    """Stands for some tests by their number and the sum of their keys, which are 80-bit hashes.

    Sums of disjoint parts add up to that of the whole, so no list of tests has to travel with a result.
    """

    tests: int
    checksum: int

    @classmethod
    def of(cls, keys: Sequence[str]) -> Tally:
        return cls(len(keys), sum(int(key, 16) for key in keys))


class Share(NamedTuple):
    collected: Tally
    ran: Tally

    def to_json(self) -> dict[str, object]:
        return {
            name: {"tests": tally.tests, "checksum": f"{tally.checksum:x}"}
            for name, tally in self._asdict().items()
        }

    @classmethod
    def from_json(cls, record: Mapping[str, Any] | None) -> Share | None:
        if record is None:
            return None
        parts = (record[name] for name in cls._fields)
        return cls(*(Tally(int(part["tests"]), int(part["checksum"], 16)) for part in parts))


def fault(shares: Sequence[Share | None], passed: Iterable[int]) -> str | None:
    """Why all the shares of a cell, each of which passed, are no pass together. `passed` counts tests."""
    known = [share for share in shares if share]
    if len(known) < len(shares):
        return "a share did not report which tests it ran"
    if len({share.collected for share in known}) > 1:
        counts = sorted({share.collected.tests for share in known})
        detail = f"from {counts[0]} to {counts[-1]} of them" if counts[1:] else "or named them differently"
        return f"the shares collected different tests, {detail}"
    collected = known[0].collected
    ran = Tally(sum(share.ran.tests for share in known), sum(share.ran.checksum for share in known))
    if not ran.tests:
        return "no test ran"
    if ran != collected:
        return f"the shares did not run each test exactly once: {collected.tests} collected, {ran.tests} ran"
    return None if sum(passed) else "no test ran: every test was skipped"
