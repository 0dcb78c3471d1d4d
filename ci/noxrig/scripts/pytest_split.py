"""A pytest plug-in that keeps one share of the tests, and reports what was collected and what ran."""

from __future__ import annotations

import json
import os
from typing import Any

import pytest

from .node_ids import from_cwd, key_of


class Split:
    """Its file has this `share`, the `count` of shares, and the `assignment` of the tests that are known."""

    def __init__(self, config: Any, path: str) -> None:
        with open(path, encoding="utf-8") as file:
            self._settings = json.load(file)
        self._config = config
        self._collected: list[str] = []
        self._seconds: dict[str, float] = {}

    def report(self) -> dict[str, object]:
        return {"collected": self._collected, "seconds": self._seconds}

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Any:
        yield
        keys = [self._key(item.nodeid) for item in items]
        self._collected = sorted(set(keys))
        if hasattr(self._config, "workeroutput"):  # under xdist, only workers collect
            self._config.workeroutput["noxrig_collected"] = self._collected
        ours = [self._share_of(key) == self._settings["share"] for key in keys]
        self._config.hook.pytest_deselected(items=[item for n, item in enumerate(items) if not ours[n]])
        items[:] = [item for n, item in enumerate(items) if ours[n]]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self) -> Any:
        """A module that skips itself does so in every share, but is counted in the first alone."""
        report = (yield).get_result()
        if report.skipped and self._settings["share"] != 1:
            report.outcome, report.longrepr = "passed", None

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._collected = getattr(node, "workeroutput", {}).get("noxrig_collected", self._collected)

    def pytest_runtest_logreport(self, report: Any) -> None:
        key = self._key(report.nodeid)
        self._seconds[key] = self._seconds.get(key, 0) + getattr(report, "duration", 0)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        if session.exitstatus == 5 and self._collected:  # the other shares have them all
            session.exitstatus = 0

    def _key(self, nodeid: str) -> str:
        """A test's key is the same in every share, although a parameter may hold the cell's folder."""
        name = from_cwd(self._config, nodeid)
        folder = self._settings["folder"]
        for spelling in (folder, folder.encode("unicode_escape").decode(), folder.replace(os.sep, "/")):
            name = name.replace(spelling, "")
        return key_of(name)

    def _share_of(self, key: str) -> int:
        return int(self._settings["assignment"].get(key) or int(key, 16) % self._settings["count"] + 1)
