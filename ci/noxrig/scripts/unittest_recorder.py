"""Reports the tests of any runner built on unittest, such as Django's, by watching its result object.

Each process appends JSON lines to a file of its own, so that a run that is cut short still shows.
"""

from __future__ import annotations

import os
import time

from .patching import after_import

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TextIO

__unittest = True  # unittest leaves the frames of such a module out of its tracebacks

_VARIABLE = "NOXRIG_REPORTS"
# Outcomes are named as in JUnit, which takes an expected failure for a skip.
_OUTCOMES = {
    "addSuccess": "passed",
    "addFailure": "failure",
    "addError": "error",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
    "addUnexpectedSuccess": "failure",
    "addSubTest": "failure",
}


class _Recorder:
    """Within a `with` block, writes down every outcome that the result is told of."""

    def __init__(self, result: Any, file: TextIO) -> None:
        import json

        self._result, self._file = result, file
        self._encode, self._clock = json.JSONEncoder().encode, time.monotonic  # before a test can mock them
        self._names = [name for name in (*_OUTCOMES, "startTest", "stopTest") if hasattr(result, name)]
        self._own = {name: vars(result)[name] for name in self._names if name in vars(result)}
        self._started = self._clock()
        self._busy = self._subtest_passed = self._judged = False

    def __enter__(self) -> None:
        self._write({"event": "start"})
        vars(self._result).update({name: self._watched(name) for name in self._names})

    def __exit__(self, *_: object) -> None:
        for name in self._names:
            vars(self._result).pop(name, None)
        vars(self._result).update(self._own)
        self._write({"event": "end"})

    def _watched(self, name: str) -> Any:
        method = getattr(self._result, name)

        def watched(*arguments: Any, **options: Any) -> Any:
            if self._busy:  # a result may pass a failed subtest on to its own `addFailure`
                return method(*arguments, **options)
            self._note(name, *arguments, *options.values())
            self._busy = True
            try:
                return method(*arguments, **options)
            finally:
                self._busy = False

        return watched

    def _note(self, name: str, test: Any, *details: Any) -> None:
        if name == "startTest":
            self._started, self._subtest_passed, self._judged = self._clock(), False, False
        elif name == "stopTest":
            if self._subtest_passed and not self._judged:  # one skipped subtest withholds `addSuccess`
                self._record(test, "passed", "")
        elif name == "addSubTest" and details[1] is None:
            self._subtest_passed = True
        elif name == "addSubTest":
            self._record(details[0], "failure", details[1])
        elif name == "addUnexpectedSuccess":  # only Twisted's `todo` adds a detail, and it may pass
            self._record(test, "passed" if details else "failure", "passed, but was expected to fail")
        else:
            self._record(test, _OUTCOMES[name], details[0] if details else "")

    def _record(self, test: Any, outcome: str, detail: Any) -> None:
        import re
        import traceback

        self._judged |= outcome != "skipped"
        message, output = str(detail or ""), ""
        if isinstance(error := getattr(detail, "value", None), BaseException):  # Twisted's Failure
            detail = type(error), error, error.__traceback__
        if isinstance(detail, tuple):
            message = _summary(detail)
            output = "".join(traceback.format_exception(*detail))
        name = test.id() if hasattr(test, "id") else str(test)
        name = re.sub(r" \[<object object at \w+>\]", "", name)  # in a subtest from another process
        seconds = self._clock() - self._started
        self._write(
            {"test": name, "outcome": outcome, "seconds": seconds, "message": message, "output": output}
        )

    def _write(self, record: dict[str, object]) -> None:
        self._file.write(self._encode(record) + "\n")
        self._file.flush()


def _summary(error: tuple[Any, ...]) -> str:
    import traceback

    lines = "".join(traceback.format_exception_only(error[0], error[1])).strip().splitlines()
    # For a module that it cannot import, unittest puts the whole traceback in the message.
    return lines[-1] if issubclass(error[0], (SyntaxError, ImportError)) else lines[0]


def _recorded(run: Any) -> Any:
    def recorded(test: Any, result: Any = None, *more: Any, **options: Any) -> Any:
        # Taken out of the variables meanwhile, so that only the outermost run of all counts.
        settings = os.environ.pop(_VARIABLE, None) if hasattr(result, "__dict__") else None
        if settings is None:
            return run(test, result, *more, **options)
        import json

        try:
            folder = json.loads(settings)["reports"]
            path = os.path.join(folder, f"{os.getpid()}.jsonl") if folder else os.devnull
            with open(path, "a", encoding="utf-8") as file, _Recorder(result, file):
                return run(test, result, *more, **options)
        finally:
            os.environ[_VARIABLE] = settings

    return recorded


def _patch(unittest: Any) -> None:
    if _VARIABLE not in os.environ:  # pytest has taken over
        return
    suite = unittest.suite
    suite.BaseTestSuite.__call__ = _recorded(suite.BaseTestSuite.__call__)
    suite.TestSuite.run = _recorded(suite.TestSuite.run)
    unittest.TestCase.run = _recorded(unittest.TestCase.run)


def install() -> None:
    after_import("unittest", _patch)
