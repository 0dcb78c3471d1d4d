"""Runs the doctests of installed modules."""

from __future__ import annotations

import ast
import doctest
import json
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

# A docstring may name these, and only pytest's checker knows what they mean.
PYTEST_FLAGS = sum(map(doctest.register_optionflag, ("ALLOW_UNICODE", "ALLOW_BYTES", "NUMBER")))


class Checker(doctest.OutputChecker):
    def check_output(self, want: str, got: str, optionflags: int) -> bool:
        if optionflags & PYTEST_FLAGS:
            with suppress(ImportError, AttributeError):
                return bool(
                    import_module("_pytest.doctest")._get_checker().check_output(want, got, optionflags)
                )
        return super().check_output(want, got, optionflags)


class Runner(doctest.DocTestRunner):
    """Keeps the first failure of a docstring: those after it mostly follow from it."""

    def __init__(self, flags: int) -> None:
        super().__init__(Checker(), verbose=False, optionflags=flags | doctest.FAIL_FAST)
        self.faults: list[tuple[int, str]] = []

    def report_failure(self, out: Any, test: doctest.DocTest, example: doctest.Example, got: str) -> None:
        wanted, got = (text.strip("\n")[:2000] or "nothing" for text in (example.want, got))
        text = f"an example gives another result\n>>> {example.source}expected: {wanted}\ngot:      {got}"
        self.faults.append(((test.lineno or 0) + example.lineno + 1, text))

    def report_unexpected_exception(
        self, out: Any, test: doctest.DocTest, example: doctest.Example, exc_info: Any
    ) -> None:
        self.report_failure(out, test, example, f"{exc_info[0].__name__}: {exc_info[1]}")


def written(node: Any, name: str, module: str) -> Iterator[doctest.DocTest]:
    """The source's docstrings. doctest misses those that a decorator hides, and misplaces others."""
    if text := ast.get_docstring(node, clean=False):
        with suppress(ValueError):  # doctest's own search says what is wrong
            yield doctest.DocTestParser().get_doctest(text, {}, name, module, node.body[0].lineno - 1)
    for child in node.body if isinstance(node, (ast.Module, ast.ClassDef)) else ():
        if isinstance(child, (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)):
            yield from written(child, f"{name}.{child.name}", module)


def words(test: doctest.DocTest) -> tuple[str, ...]:
    return tuple(example.source + example.want for example in test.examples)


class Search:
    """Gathers the docstrings of many modules, each once, with its module as its `filename`."""

    def __init__(self, setup: str) -> None:
        self.setup = setup
        self.found: list[doctest.DocTest] = []
        self.written: list[doctest.DocTest] = []

    def add(self, name: str, member: str) -> str | None:
        """Returns why a module's examples cannot be loaded."""
        own: list[doctest.DocTest] | None = None
        try:
            tree = ast.parse(Path(sysconfig.get_path("purelib"), member).read_bytes())
            own = [test for test in written(tree, name, name) if test.examples]
            names: dict[str, Any] = {}
            exec(self.setup, names)
            module = import_module(name)
            names.update(vars(module))
            found = doctest.DocTestFinder().find(module, globs=names)
        except BaseException as error:
            # Its prompt was in some other string, and it needs what the job does not have.
            aside = own == [] and isinstance(error, ImportError)
            return None if aside else f"its examples cannot be loaded: {type(error).__name__}: {error}"[:2000]
        for test in [*found, *own]:
            test.filename, test.globs = name, dict(names)
        self.found += [test for test in found if test.examples]
        self.written += own
        return None

    def tests(self) -> Iterator[doctest.DocTest]:
        by_name = {test.name: test for test in self.written}
        by_words = {words(test): test for test in self.written}
        hidden = set(by_name)
        for test in self.found:
            if source := by_name.get(test.name) or by_words.get(words(test)):
                hidden.discard(source.name)
                test.filename, test.lineno = source.filename, source.lineno
            yield test
        yield from (test for name, test in by_name.items() if name in hidden)


def main(folder: Path) -> None:
    request = json.loads((folder / "request.json").read_bytes())
    flags = sum({doctest.OPTIONFLAGS_BY_NAME.get(name, 0) for name in request["options"]})
    answer: list[dict[str, object]] = []
    search = Search(request["setup"])
    for name, member in request["modules"].items():
        (folder / "at").write_text(f"`import {name}`")
        if fault := search.add(name, member):
            answer.append({"name": name, "module": name, "examples": 0, "faults": [(1, fault)]})
    for test in search.tests():
        (folder / "at").write_text(f"an example in {test.name}")
        runner = Runner(flags)
        runner.run(test)
        answer.append(
            {"name": test.name, "module": test.filename, "examples": runner.tries, "faults": runner.faults}
        )
    (folder / "answer.json").write_text(json.dumps(answer))


if __name__ == "__main__":
    main(Path(sys.argv.pop()))
