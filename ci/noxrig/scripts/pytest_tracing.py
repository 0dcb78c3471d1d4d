"""A pytest plug-in that tells the tracer where each test and each shared fixture begins and ends."""

from __future__ import annotations

from typing import Any

import pytest

from . import tracer
from .node_ids import from_cwd, key_of, without_parameters
from .trace_file import Trace


class Tracing:
    def __init__(self, trace: Trace) -> None:
        self._trace, self._tracer = trace, trace.tracer
        self._file = ""
        self._tearing_down: dict[Any, int] = {}
        trace.ran_pytest = True

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        self._tracer.follows_children = False  # the workers trace themselves

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Any:
        name = from_cwd(item.config, item.nodeid)
        self._file = str(getattr(item, "path", None) or item.fspath)
        self._trace.between_tests()
        self._tracer.note_running()
        self._tracer.in_test = True
        yield
        self._tracer.in_test = False
        self._trace.add_test(key_of(name), self._file, without_parameters(name).rpartition("::")[2])

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Any:
        if fixturedef.scope == "function":
            yield
            return
        mark = self._tracer.mark()
        yield
        self._share(fixturedef, mark)
        self._tracer.lasting.add([[(getattr(fixturedef, "cached_result", None) or [None])[0]]])
        # Finalizers run last to first, so this one starts the teardown.
        fixturedef.addfinalizer(lambda: self._tearing_down.update({fixturedef: self._tracer.mark()}))

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        if fixturedef in self._tearing_down:
            self._share(fixturedef, self._tearing_down.pop(fixturedef))

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        self._trace.save()

    def _share(self, fixturedef: Any, mark: int) -> None:
        if fixturedef.scope in ("class", "module"):
            self._trace.by_file.setdefault(self._file, set()).update(self._tracer.since(mark))
        else:
            self._tracer.share(mark, tracer.FIXTURE)
