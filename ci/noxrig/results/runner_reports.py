"""Reads what a command's test runners reported: pytest's sessions, unittest's, and JUnit files."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from xml.etree.ElementTree import Element

from noxrig.results import Counts, Failure, junit
from noxrig.results.junit import Case
from noxrig.system import manifests, state

MAX_FAILURES = 1000
# A frame as pytest prints it, and as Python does.
_FRAME = re.compile(r'(?m)^(\S.{0,500}?):(\d+):(?: |$)|^(?:E +| *)File "(.{1,500})", line (\d+)')


@dataclass(frozen=True)
class Report:
    """The tests of one session or one JUnit file."""

    runner: str  # pytest, unittest or junit
    counts: Counts | None  # None where the runner ended early
    failures: Sequence[Failure] = ()
    suites: Sequence[Element] = ()
    # Why a JUnit file could not be read.
    fault: str | None = None
    # In one share of a split job: the key of every collected test, and the seconds of each that ran.
    collected: Sequence[str] = ()
    seconds: Mapping[str, float] = field(default_factory=dict)


def read_sessions(folder: Path) -> Iterator[Report]:
    # A test can write here too; a link must not lead noxrig to the caller's files.
    paths = sorted(path for path in folder.glob("*") if not path.is_symlink())
    for path in paths:
        if path.suffix == ".jsonl":
            yield _of_unittest(path)
        elif path.suffix == ".json":
            yield _of_pytest(path, path.with_suffix(".xml") if path.with_suffix(".xml") in paths else None)


def _of_pytest(path: Path, xml: Path | None) -> Report:
    session = json.loads(path.read_bytes())
    if not session["finished"]:
        return Report("pytest", None)
    failures = [Failure(each["test"], each["message"], each["traceback"]) for each in session["failures"]]
    suites = read_junit(xml, xml.name).suites if xml else ()
    return Report("pytest", Counts(**session["counts"]), failures, suites, **session.get("split", {}))


def _of_unittest(path: Path) -> Report:
    *lines, _ = path.read_bytes().split(b"\n")  # a kill may cut the last line short
    records = [json.loads(line) for line in lines]
    events = Counter(record.get("event") for record in records)
    if events["start"] != events["end"]:
        return Report("unittest", None)
    cases = [Case(name=record.pop("test"), **record) for record in records if "test" in record]
    elements = []
    for case in cases:
        match = re.fullmatch(r"([\w.]+)\.(\w+(?: .*)?)", case.name, re.DOTALL)
        elements.append(
            junit.element_of(match[1] if match else "", case._replace(name=match[2]) if match else case)
        )
    return _counted("unittest", cases, [junit.suite("unittest", sum(c.seconds for c in cases), elements)])


def junit_files(tree: Path, globs: Iterable[str]) -> dict[Path, object]:
    """The files that match, each with a stamp that tells a new one from one that was there before."""
    found = (
        path for glob in globs for path in sorted(tree.glob(glob + ("/*" if glob.endswith("**") else "")))
    )
    inside = (path for path in found if path.is_file() and path.resolve().is_relative_to(tree))
    return {path: manifests.stamp(path.stat()) for path in inside}


def read_junit(path: Path, name: str) -> Report:
    try:
        top = junit.parse(path)
    except junit.Unreadable as fault:
        return Report("junit", Counts(), fault=f"the JUnit file {name} {fault}")
    suites = [top] if top.tag == "testsuite" else top.findall("testsuite")
    suites += (
        [junit.suite(name, 0, loose)] if top.tag != "testsuite" and (loose := top.findall("testcase")) else []
    )
    cases = [junit.case_of(element) for element in top.iter("testcase")]
    if not any(case.outcome in ("failure", "error") for case in cases):  # a suite's set-up may have failed
        broken = [each for each in (top, *top.iter("testsuite")) if _declares_faults(each)][-1:]
        cases += [
            Case(each.get("name") or name, "error", 0, "the suite reports a failure") for each in broken
        ]
    return _counted("junit", cases, suites)


def _declares_faults(suite: Element) -> bool:
    stated = any(suite.get(key, "").strip("0 ") for key in ("failures", "errors"))
    return stated or any(child.tag in ("failure", "error") for child in suite)


def _counted(runner: str, cases: Sequence[Case], suites: Sequence[Element]) -> Report:
    seen = Counter(case.outcome for case in cases)
    counts = Counts(seen["passed"], seen["failure"], seen["error"], seen["skipped"] + seen["xfail"])
    failed = (case for case in cases if case.outcome in ("failure", "error"))
    failures = [Failure(c.name, (c.message or c.output).strip().partition("\n")[0], c.output) for c in failed]
    return Report(runner, counts, failures, suites)


def preferring_junit(sessions: Sequence[Report], written: Sequence[Report]) -> Sequence[Report]:
    """Chooses between a command's recorded sessions and its JUnit files, so no test counts twice."""
    hides_a_fault = any(report.counts is None for report in sessions) or (
        any(report.failures for report in sessions) and not any(report.failures for report in written)
    )
    if hides_a_fault or not written:
        return sessions
    # What a share collected and ran is only in its sessions.
    kept = (replace(each, counts=Counts(), failures=(), suites=()) for each in sessions if each.collected)
    return [*written, *kept]


def total(reports: Iterable[Report]) -> Counts | None:
    each: list[Mapping[str, int]] = [vars(report.counts) for report in reports if report.counts]
    return Counts(**{name: sum(counts[name] for counts in each) for name in each[0]}) if each else None


def failures_of(
    reports: Iterable[Report], mask: Callable[[str], str], root: Path, cwd: Path
) -> list[Failure]:
    """`cwd` is the folder of the checkout that stands for the commands' own."""
    found = [
        replace(each, test=_from_root(each.test, root, cwd))
        if report.runner == "pytest" and cwd != root
        else each
        for report in reports
        for each in report.failures
    ][:MAX_FAILURES]
    return [
        Failure(mask(each.test), mask(each.message)[:300], _place(each.place, mask, root, cwd))
        for each in found
    ]


def _from_root(test: str, root: Path, cwd: Path) -> str:
    path, colons, rest = test.partition("::")
    return Path(os.path.relpath(cwd / path, root)).as_posix() + colons + rest


def _place(traceback: str, mask: Callable[[str], str], root: Path, cwd: Path) -> str:
    """The file and line of the innermost frame that is the checkout's own."""
    for frame in reversed(list(_FRAME.finditer(traceback))[-100:]):
        path = Path(os.path.normpath(cwd / mask(frame[1] or frame[3])))
        if path.is_relative_to(root) and state.NAME not in path.parts and os.path.isfile(path):
            return f"{path.relative_to(root).as_posix()}:{frame[2] or frame[4]}"
    return ""


def as_junit(reports: Iterable[Report], mask: Callable[[str], str]) -> bytes | None:
    suites = [suite for report in reports for suite in report.suites]
    masked = cache(mask)  # most names of classes and times come many times
    for suite in suites:
        junit.rewrite(suite, masked)
    return junit.document(suites) if suites else None
