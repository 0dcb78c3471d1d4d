"""A pytest plug-in that reports each session to noxrig, however the job's command starts pytest."""

from __future__ import annotations

import json
import os
import shutil
import sys
import time
from io import FileIO
from typing import Any

import pytest

from .node_ids import from_cwd, key_of, without_parameters
from .pytest_memory import Memory

MAX_FAILURES = 1000
# Taken out of the variables, so that a runner which a test starts is not counted.
_SETTINGS = json.loads(os.environ.pop("NOXRIG_REPORTS", "{}"))
_OURS = {name: os.environ.pop(name, "") for name in _SETTINGS.get("restore", {})}
os.environ.update({name: value for name, value in _SETTINGS.get("restore", {}).items() if value})


class Recorder:
    def __init__(self, config: Any, stem: str) -> None:
        self.config = config
        self.stem = stem
        self.counts = {"passed": 0, "failed": 0, "errors": 0, "skipped": 0}
        self.failures: list[dict[str, str]] = []
        self.ran: set[str] = set()
        self.save(finished=False)
        self._note("started", "")

    def save(self, finished: bool) -> None:
        session = {"finished": finished, "counts": self.counts, "failures": self.failures}
        if split := self.config.pluginmanager.getplugin("noxrig-split"):
            session["split"] = split.report()
        with open(self.stem + ".tmp", "w", encoding="utf-8") as file:
            file.write(json.dumps(session))
        os.replace(self.stem + ".tmp", self.stem + ".json")

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        """Has the workers load this plug-in too. No test runs in this process."""
        os.environ.update(_OURS, NOXRIG_REPORTS=json.dumps({**_SETTINGS, "reports": None}))

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self.pytest_runtest_logreport(report)

    def pytest_runtest_logreport(self, report: Any) -> None:
        when = getattr(report, "when", "")
        if report.failed:
            self.counts["failed" if when == "call" else "errors"] += 1
            self._note_failure(report)
        elif hasattr(report, "context"):  # a subtest, which counts only if it fails
            pass
        elif report.skipped:
            self.counts["skipped"] += 1
        elif report.passed and when == "call":
            self.counts["passed"] += 1
        if when == "teardown" and _SETTINGS.get("failed_before"):
            self.ran.add(from_cwd(self.config, report.nodeid))

    def pytest_unconfigure(self) -> None:
        junit = getattr(self.config.option, "xmlpath", None)
        if junit and junit != self.stem + ".xml" and os.path.isfile(junit):
            shutil.copyfile(junit, self.stem + ".xml")
        self.save(finished=True)
        files = {name.partition("::")[0] for name in self.ran}
        self._note("ran", *map(key_of, self.ran | files))

    def _note_failure(self, report: Any) -> None:
        name = from_cwd(self.config, report.nodeid)
        self._note("failed", json.dumps([key_of(name), without_parameters(name)]))
        if len(self.failures) < MAX_FAILURES:
            line = (getattr(report, "location", None) or (None, None))[1]
            start = "" if line is None else f"{name.partition('::')[0]}:{line + 1}: \n"
            text = start + str(report.longrepr)[-20_000:]
            self.failures.append({"test": name, "message": _why(report), "traceback": text})

    def _note(self, kind: str, *lines: str) -> None:
        """Appends at once, so that a run which is stopped still tells what failed."""
        if lines and _SETTINGS.get("notes"):
            path = os.path.join(_SETTINGS["notes"], f"{os.path.basename(self.stem)}.{kind}")
            with FileIO(path, "a") as file:
                file.write("".join(f"{line}\n" for line in lines).encode())


def _why(report: Any) -> str:
    crash = getattr(getattr(report.longrepr, "reprcrash", None), "message", None)
    lines = str(crash or report.longrepr).strip().splitlines() or [""]
    marked = [line[1:].strip() for line in lines if line.startswith("E  ")]
    return lines[0] if crash else (marked or lines)[-1]


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    register = config.pluginmanager.register
    if _SETTINGS.get("split"):
        from .pytest_split import Split

        register(Split(config, _SETTINGS["split"]), "noxrig-split")
    if _SETTINGS.get("selection"):
        from .pytest_narrowing import Narrowing

        register(Narrowing(_SETTINGS["selection"]), "noxrig-narrowing")
    if trace := _SETTINGS.get("trace") and getattr(sys.modules.get("_noxrig.trace_file"), "current", None):
        from .pytest_tracing import Tracing

        register(Tracing(trace), "noxrig-tracing")
    if _SETTINGS.get("partial") and (coverage := config.pluginmanager.getplugin("_cov")):
        coverage.options.cov_fail_under = 0
    if not _SETTINGS.get("reports"):
        return
    if _SETTINGS.get("memory") and config.pluginmanager.hasplugin("cacheprovider"):
        register(Memory(config, _SETTINGS["memory"], bool(_SETTINGS.get("partial"))), "noxrig-memory")
    stem = os.path.join(_SETTINGS["reports"], f"{time.time_ns()}-{os.getpid()}")
    if not getattr(config.option, "xmlpath", True):
        config.option.xmlpath = stem + ".xml"
    if _SETTINGS["colour"] and getattr(config.option, "color", None) == "auto":
        config.option.color = "yes"
    register(Recorder(config, stem), "noxrig-recorder")


@pytest.hookimpl(hookwrapper=True)
def pytest_terminal_summary(terminalreporter: Any) -> Any:
    """Leaves out pytest's line about the JUnit file that only noxrig asked for."""
    write = terminalreporter.write_sep
    ours = _SETTINGS.get("reports") or "\0"
    terminalreporter.write_sep = lambda sep, title=None, **more: (
        ours in (title or "") or write(sep, title, **more)
    )
    yield
    del terminalreporter.write_sep
