"""Selects the tests that the report lists: failed, flaky, slow, and skipped everywhere."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from heapq import nlargest

from noxrig.report.result_files import MISSING, Entry
from noxrig.results.junit import MAX_OUTPUT, Case
from noxrig.system import logs, state

SLOWEST = 10
Cases = Mapping[str, Sequence[Case]]


@dataclass(frozen=True)
class NotableTest:
    """A test or a whole cell, with the cells in which it had the same outcome."""

    name: str
    message: str
    output: str = ""
    is_log: bool = False
    cells: list[str] = field(default_factory=list)


def failures(entries: Sequence[Entry], cases: Cases) -> list[NotableTest]:
    """Lists the failures. Cells that failed with no failing test come first, with their log's end."""
    whole: dict[tuple[str, str], NotableTest] = {}
    tests: dict[tuple[str, str], NotableTest] = {}
    for entry in entries:
        if not entry.bad or entry.status == MISSING:
            continue
        failed = [case for case in cases[entry.label] if case.outcome in ("failure", "error")]
        node_ids = {_dotted(each.test): each.test for each in entry.failures}
        for case in failed:
            key = node_ids.get(_dotted(case.name), case.name), case.message.partition("\n")[0]
            tests.setdefault(key, NotableTest(*key, case.output)).cells.append(entry.label)
        if entry.reason or not failed:
            first, _, rest = entry.reason.partition("\n")
            key = f"{entry.job}: {entry.status}", entry.reason
            whole.setdefault(key, NotableTest(key[0], first, log_end(entry) or rest, True)).cells.append(
                entry.label
            )
    return [*whole.values(), *tests.values()]


def _dotted(name: str) -> str:
    """Normalises a pytest node id or a JUnit name, so that the two can be matched."""
    return name.replace(".py::", "::").replace("::", ".").replace("/", ".")


def log_end(entry: Entry) -> str:
    path = entry.file(state.LOG)
    if path is None:
        return ""
    text = logs.tail(path, MAX_OUTPUT).decode(errors="replace")
    return text if path.stat().st_size <= MAX_OUTPUT else f"[the start of this log is left out]\n{text}"


def flaky(entries: Sequence[Entry]) -> list[NotableTest]:
    """What failed on a cell's first try, where a later one passed."""
    found: dict[str, NotableTest] = {}
    for entry in entries:
        if entry.status == "flaky":
            own = [(each.test, each.message) for each in entry.failures] or [(entry.job, entry.reason)]
            for name, message in dict(own).items():
                found.setdefault(name, NotableTest(name, message)).cells.append(entry.label)
    return list(found.values())


def slowest(cases: Cases) -> list[tuple[Case, str]]:
    """Each test once, with the cell in which it took longest."""
    tops = [(c, cell) for cell, own in cases.items() for c in nlargest(SLOWEST, own, key=lambda c: c.seconds)]
    found: dict[str, tuple[Case, str]] = {}
    for case, cell in sorted(tops, key=lambda top: -top[0].seconds):
        found.setdefault(case.name, (case, cell))
    return [top for top in found.values() if top[0].seconds][:SLOWEST]


def never_run(cases: Cases) -> list[NotableTest]:
    """Tests that every cell which has them skipped."""
    ran = {case.name for own in cases.values() for case in own if case.outcome != "skipped"}
    # A module that skips itself is reported under its own name, and elsewhere by its tests.
    for group in {name.partition("::")[0] for name in ran}:
        ran.update(group[:at] for at, character in enumerate(f"{group}.") if character == ".")
    found: dict[str, NotableTest] = {}
    for cell, own in cases.items():
        for case in own:
            if case.name not in ran:
                found.setdefault(case.name, NotableTest(case.name, case.message)).cells.append(cell)
    return list(found.values())
