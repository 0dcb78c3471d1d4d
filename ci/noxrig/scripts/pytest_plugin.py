"""A pytest plug-in that reports each session to noxrig, however the job's command starts pytest."""

from __future__ import annotations

import json
import os
import shutil
import time
from typing import Any

import pytest

MAX_FAILURES = 1000
# Taken out of the variables, so that a runner which a test starts is not counted.
_SETTINGS = json.loads(os.environ.pop("NOXRIG_REPORTS", "{}"))
for _name, _value in _SETTINGS.get("restore", {}).items():
    os.environ.pop(_name, None)
    os.environ.update({_name: _value} if _value else {})


class Recorder:
    def __init__(self, config: Any, stem: str) -> None:
        self.config = config
        self.stem = stem
        self.counts = {"passed": 0, "failed": 0, "errors": 0, "skipped": 0}
        self.failures: list[dict[str, str]] = []
        self.save(finished=False)

    def save(self, finished: bool) -> None:
        with open(self.stem + ".tmp", "w", encoding="utf-8") as file:
            json.dump({"finished": finished, "counts": self.counts, "failures": self.failures}, file)
        os.replace(self.stem + ".tmp", self.stem + ".json")

    def pytest_collectreport(self, report: Any) -> None:
        self.pytest_runtest_logreport(report)

    def pytest_runtest_logreport(self, report: Any) -> None:
        in_call = getattr(report, "when", "") == "call"
        if report.failed:
            self.counts["failed" if in_call else "errors"] += 1
            if len(self.failures) < MAX_FAILURES:
                self.failures.append({"test": from_cwd(self.config, report.nodeid), "message": _why(report)})
        elif report.skipped:
            self.counts["skipped"] += 1
        elif report.passed and in_call and not hasattr(report, "context"):  # a subtest has a context
            self.counts["passed"] += 1

    def pytest_unconfigure(self) -> None:
        junit = getattr(self.config.option, "xmlpath", None)
        if junit and junit != self.stem + ".xml" and os.path.isfile(junit):
            shutil.copyfile(junit, self.stem + ".xml")
        self.save(finished=True)


def from_cwd(config: Any, nodeid: str) -> str:
    """Makes a node id relative to the working folder, on any version of pytest."""
    path, sign, rest = str(nodeid).partition("::")
    root = getattr(config, "rootpath", None) or config.rootdir
    relative = os.path.relpath(os.path.join(root, path), config.invocation_params.dir)
    return relative.replace(os.sep, "/") + sign + rest


def _why(report: Any) -> str:
    crash = getattr(getattr(report.longrepr, "reprcrash", None), "message", None)
    lines = str(crash or report.longrepr).strip().splitlines() or [""]
    marked = [line[1:].strip() for line in lines if line.startswith("E  ")]
    return lines[0] if crash else (marked or lines)[-1]


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    if not _SETTINGS.get("reports"):
        return
    stem = os.path.join(_SETTINGS["reports"], f"{time.time_ns()}-{os.getpid()}")
    if not getattr(config.option, "xmlpath", True):
        config.option.xmlpath = stem + ".xml"
    if _SETTINGS["colour"] and getattr(config.option, "color", None) == "auto":
        config.option.color = "yes"
    config.pluginmanager.register(Recorder(config, stem), "noxrig-recorder")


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
