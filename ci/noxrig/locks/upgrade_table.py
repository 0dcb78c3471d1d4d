"""Lists the pins that changed in a relock, as rows and as a Markdown table."""

from collections.abc import Sequence
from dataclasses import dataclass

from noxrig.locks.lockfile import Lock, Pin
from noxrig.locks.naming import LockName
from noxrig.locks.update import Change


@dataclass(frozen=True)
class MovedPin:
    name: str
    old: str | None
    new: str | None
    pythons: tuple[str, ...]
    jobs: tuple[str, ...]

    def to_json(self) -> dict[str, object]:
        return {"name": self.name, "old": self.old, "new": self.new, "pythons": self.pythons}


def between(changes: Sequence[Change]) -> list[MovedPin]:
    found: dict[tuple[str, str | None, str | None], list[LockName]] = {}
    for change in changes:
        if change.old is None:
            continue
        before, after = _by_name(change.old), _by_name(change.new)
        for name in sorted({*before, *after}):
            old, new = before.get(name, []), after.get(name, [])
            was, now = (", ".join(dict.fromkeys(pin.release for pin in pins)) or None for pins in (old, new))
            if was == now and _hashes(old) != _hashes(new):
                now = f"{now} (other files)"
            if was != now:
                found.setdefault((name, was, now), []).append(change.target.name)
    moves = [MovedPin(*key, *pythons_and_jobs(names)) for key, names in found.items()]
    return sorted(moves, key=lambda move: (move.name, move.pythons))


def pythons_and_jobs(names: Sequence[LockName]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    pythons, jobs = {name.python for name in names}, {job for name in names for job in name.jobs}
    return tuple(map(str, sorted(pythons))), tuple(sorted(jobs))


def markdown(moves: Sequence[MovedPin], with_jobs: bool) -> str:
    rows: list[tuple[str, ...]] = [("package", "from", "to", "Python", "jobs")]
    rows += [
        (
            move.name,
            move.old or "(new)",
            move.new or "(removed)",
            ", ".join(move.pythons),
            ", ".join(move.jobs),
        )
        for move in moves
    ]
    rows = [row if with_jobs else row[:-1] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [[text.ljust(width) for text, width in zip(row, widths, strict=True)] for row in rows]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _by_name(lock: Lock) -> dict[str, list[Pin]]:
    found: dict[str, list[Pin]] = {}
    for pin in lock.pins:
        found.setdefault(pin.name, []).append(pin)
    return found


def _hashes(pins: Sequence[Pin]) -> set[str]:
    return {digest for pin in pins for digest in pin.hashes}
