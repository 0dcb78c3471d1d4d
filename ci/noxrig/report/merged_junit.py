"""Reads each cell's JUnit file, and writes them all as one."""

from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree.ElementTree import Element

from noxrig.report import result_files
from noxrig.report.merged_results import Merged
from noxrig.report.result_files import Damaged, Entry
from noxrig.results import junit
from noxrig.results.junit import Case
from noxrig.system import state


@dataclass(frozen=True)
class Suites:
    """The merged results and their tests. An unreadable JUnit file is added to `merged.gaps`."""

    merged: Merged
    cases: dict[str, list[Case]]
    xml: bytes


def combine(merged: Merged) -> Suites:
    gaps, cases, suites = list(merged.gaps), {}, []
    for entry in merged.entries:
        try:
            elements = _read(entry.file(state.JUNIT)) if entry.has_junit else []
        except (Damaged, junit.Unreadable) as fault:
            gaps.append(f"The JUnit file of {entry.label} {fault}.")
            elements = []
        cases[entry.label] = list(map(junit.case_of, elements))
        failing = any(case.outcome in ("failure", "error") for case in cases[entry.label])
        if not elements or (entry.bad and not failing):
            elements.append(_stand_in(entry))
        suites.append(junit.suite(entry.label, entry.seconds, elements))
    if gaps:
        suites.append(
            junit.suite("noxrig", 0, [_stand_in(Entry("results", result_files.MISSING, g)) for g in gaps])
        )
    return Suites(replace(merged, gaps=gaps), cases, junit.document(suites))


def _read(path: Path | None) -> list[Element]:
    if path is None:
        raise Damaged("is missing")
    return list(junit.parse(path).iter("testcase"))


def _stand_in(entry: Entry) -> Element:
    """Makes a test case for a cell's result that no test shows, so it is not taken for a pass."""
    tag = {"failed": "failure", "timeout": "failure", "skipped": "skipped"}.get(entry.status, "error")
    message = f"{entry.status}: {entry.reason}".strip(": ")
    return junit.element_of(
        "noxrig", Case(entry.label, "passed" if entry.good else tag, entry.seconds, message)
    )
