"""Plans a run of the affected tests from a cell's record, and makes that record from a whole pass."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from noxrig.affected import Unattributed, record
from noxrig.affected.record import LISTED, MODULE, UNTRACED, Record, Use
from noxrig.cache import fingerprint
from noxrig.cache.fingerprint import Fingerprint
from noxrig.errors import ProjectError
from noxrig.results.failed_tests import Failed
from noxrig.run import killed_runs
from noxrig.run.open_cell import OpenCell
from noxrig.run.plans import Plan, record_path
from noxrig.system import state, storage

if TYPE_CHECKING:
    from noxrig.environments.wheel import Wheel
    from noxrig.project.declarations import Project
    from noxrig.workspace.source_map import SourceMap

# A cell keeps the records of this many sets of arguments.
MAX_RECORDS = 4
# Files in a snapshot that are not the checkout's, yet hide no change: the fingerprint holds the first.
_ACCOUNTED_FOR = re.compile(r"needs/|\.hypothesis/|\.pytest_cache/|(.*/)?__pycache__/")


def can_trace(opened: OpenCell) -> bool:
    python = opened.cell.python
    return python.minor >= 12 and not python.pypy


def plan(opened: OpenCell, failed: Failed, use_cache: bool) -> tuple[OpenCell, Plan]:
    if not opened.cell.job.cache:
        return opened, Plan(note="all tests: the job is never cached")
    known = record.load(record_path(opened)) if use_cache else None
    try:
        if known is None:
            raise Unattributed("there is no record of a whole pass yet" if use_cache else "--no-cache")
        if not known.ran_pytest:  # so only the cache can spare it
            return opened, Plan(record=True)
        _check_settings(known, opened.fingerprint)
        if known.files == opened.manifest.entries:
            return opened, _unchanged(known, failed)
        if not known.traces:
            raise Unattributed(
                "its tests could not be traced"
                if can_trace(opened)
                else "tracing needs CPython 3.12 or later"
            )
        with killed_runs.marked(opened.root, opened.folder):
            opened = opened.take_snapshot()
            _check_settings(known, opened.fingerprint)
            return opened, _changed(opened, known, failed)
    except Unattributed as why:
        return opened, Plan(note=f"all tests: {why}", use_cache=False, record=True)


def _check_settings(known: Record, now: Fingerprint) -> None:
    old = Fingerprint.from_json(known.parts)
    old = old and replace(old, files=now.files, gpu=now.gpu)
    if old is None or old.digest != now.digest:
        raise Unattributed((old and fingerprint.miss(old, now, [])) or "the cell's inputs changed")


def _unchanged(known: Record, failed: Failed) -> Plan:
    if failed.otherwise:
        raise Unattributed("the last run failed, though no test did")
    if failed.tests:
        return Plan(partial=True, note="the tests that failed last time", failed=failed.tests)
    return Plan(partial=True, note="nothing changed since the last whole pass", nothing_to_run=True)


def _changed(opened: OpenCell, known: Record, failed: Failed) -> Plan:
    from noxrig.affected import selection, wheel_contents
    from noxrig.results.verdicts import runs_pytest

    tree = opened.tree
    choice = selection.choose(known, opened.manifest.entries, lambda path: (tree / path).read_bytes())
    wheels = wheel_contents.patched(
        known, choice.changed, opened.root, tree, opened.folder / "wheels/patched"
    )
    if wheels is None:
        try:
            wheels = opened.build()
        except ProjectError:
            raise Unattributed("the build fails") from None
        wheel_contents.check(known, wheels, opened.manifest)
    only_tests = all(runs_pytest(argv) or argv[0] == "coverage" for argv in opened.cell.job.commands())
    no_test = not (choice.affected or choice.may_have_new_tests or failed.tests or failed.otherwise)
    changed = fingerprint.some(choice.changed) or "no file"
    return Plan(
        partial=True,
        note=f"{changed} changed" + (", and no test is affected" if no_test else ""),
        failed=failed.tests,
        unaffected=sorted(choice.unaffected),
        nothing_to_run=no_test and only_tests,
        wheels=wheels,
    )


def trace_settings(opened: OpenCell, wheels: Mapping[Project, Wheel]) -> dict[str, object] | None:
    if not can_trace(opened):
        return None
    site = opened.environment().site
    tops = {"".join(member.partition("/")[:2]) for wheel in wheels.values() for member in wheel.members}
    roots = [f"{opened.tree}{os.sep}", *(os.path.join(site, top.replace("/", os.sep)) for top in tops)]
    # Beside the scripts' bytecode, so that it goes when they change.
    return {"roots": roots, "cache": str(site / "_noxrig/__pycache__/state-writers.json")}


def save(opened: OpenCell, wheels: Mapping[Project, Wheel], sources: SourceMap) -> None:
    """Stores the record of the whole pass that has just ended."""
    from noxrig.affected import wheel_contents

    notes = (path for path in sorted((opened.folder / state.NOTES).glob("*.trace")) if not path.is_symlink())
    traces = [json.loads(path.read_bytes()) for path in notes]
    if not all(trace["intact"] for trace in traces) or not any(trace["tests"] for trace in traces):
        traces = []
    described = wheel_contents.describe(wheels if traces else {}, opened.manifest, sources.source_of)
    names = _Names(opened, sources, described["copies"])
    facts = {
        "parts": asdict(opened.fingerprint),
        "files": opened.manifest.entries,
        "traces": [names.in_trace(trace) for trace in traces],
        "ran_pytest": any((opened.folder / state.NOTES).glob("*.started")),
        "wheels": described,
    }
    path = record_path(opened)
    record.save(path, facts, [*names.sources.items(), *wheel_contents.kept_files(wheels, described)])
    for old in sorted(path.parent.glob("*.zip"), key=os.path.getmtime)[:-MAX_RECORDS]:
        old.unlink()


class _Names:
    """Turns the paths that a cell saw into the checkout's, and gathers the modules' sources."""

    def __init__(self, opened: OpenCell, sources: SourceMap, copies: Mapping[str, str]) -> None:
        self.sources: dict[str, bytes] = {}
        self._tree, self._entries = opened.tree, opened.manifest.entries
        self._map, self._copies = sources, copies
        self._content = cache(self._read)

    def in_trace(self, trace: Mapping[str, Any]) -> dict[str, Any]:
        name = cache(lambda file: _below(file, self._tree) or "")
        return {
            "uses": [self._use(path, line) for path, line in trace["uses"]],
            "tests": [(key, name(file), *rest) for key, file, *rest in trace["tests"]],
            "files": {name(file): uses for file, uses in trace["files"].items()},
            "shared": trace["shared"],
        }

    def _use(self, file: str, line: int) -> Use | None:
        if line == UNTRACED:
            return "", line
        member = _below(file, self._map.site)
        if line == LISTED:
            folder = _below(file, self._tree) if member is None else self._map.source_of(member)
            return None if folder is None else (f"{folder}/", line)
        path = _below(file, self._tree) if member is None else self._copies.get(member)
        if path is None or (path not in self._entries and _ACCOUNTED_FOR.match(path)):
            return None  # what a build made is compared in the wheel
        content = self._content(path)
        if content is None:
            return path, UNTRACED
        if line == MODULE:
            self.sources[f"sources/{path}"] = content
        return path, line

    def _read(self, path: str) -> bytes | None:
        """A module's bytes, and none of any other file. None where the job has written the file."""
        with suppress(OSError):
            if path in self._entries and not (file := self._tree / path).is_symlink():
                if not path.endswith(".py"):
                    return b"" if storage.file_digest(file) == self._entries[path][1:] else None
                content = file.read_bytes()
                return content if hashlib.sha256(content).hexdigest() == self._entries[path][1:] else None
        return None


def _below(file: str, folder: Path) -> str | None:
    start = f"{folder}{os.sep}"
    return file[len(start) :].replace(os.sep, "/") if f"{file}{os.sep}".startswith(start) else None
