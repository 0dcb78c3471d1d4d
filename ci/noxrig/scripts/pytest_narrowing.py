"""A pytest plug-in that narrows a session. Every test is still collected, as imports can matter."""

from __future__ import annotations

import json
from typing import Any

import pytest

from .node_ids import from_cwd, key_of, without_parameters


class Narrowing:
    """Its file names the tests that `failed` last time, and may name `unaffected` ones to leave out."""

    def __init__(self, path: str) -> None:
        with open(path, encoding="utf-8") as file:
            wanted = json.load(file)
        self._failed: dict[str, str] = wanted["failed"]
        self._unaffected = None if wanted.get("unaffected") is None else set(wanted["unaffected"])

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, config: Any, items: list[Any]) -> Any:
        yield
        names = [from_cwd(config, item.nodeid) for item in items]
        keys = list(map(key_of, names))
        # An id may differ from run to run, and an error in collection names a file or a class.
        lost = tuple(f"{self._failed[key]}::" for key in self._failed.keys() - keys)
        failed = [
            key in self._failed or f"{without_parameters(name)}::".startswith(lost)
            for key, name in zip(keys, names)  # noqa: B905
        ]
        if self._unaffected is not None:
            wanted = [again or key not in self._unaffected for key, again in zip(keys, failed)]  # noqa: B905
        else:
            wanted = failed if any(failed) else [True] * len(items)
        config.hook.pytest_deselected(items=[item for n, item in enumerate(items) if not wanted[n]])
        items[:] = [item for n, item in enumerate(items) if wanted[n]]

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        if session.exitstatus == 5 and self._unaffected is not None:  # no test is affected
            session.exitstatus = 0
