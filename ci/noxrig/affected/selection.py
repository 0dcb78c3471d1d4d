"""Decides which tests the changes since a recorded pass can reach."""

import posixpath
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from noxrig.affected import Unattributed, edits
from noxrig.affected.record import LISTED, MODULE, READ, UNTRACED, Record
from noxrig.cache.fingerprint import changed_keys
from noxrig.system import editor_files
from noxrig.system.manifests import LINK

_TEST_MODULE = re.compile(r"(.*/)?(test[^/]*|[^/]*_test)\.py")
# Why a use counts for every test, by the tracer's word for it.
_SHARED = {
    "outside": "outside any test",
    "import": "during an import",
    "stored": "by a function that keeps its result",
    "fixture": "by a fixture of the whole session",
    "library": "by a library, which may keep it",
}


@dataclass(frozen=True)
class Choice:
    changed: Sequence[str]
    # The keys of the recorded tests. Any test that the record lacks is new, and runs.
    affected: frozenset[str]
    unaffected: frozenset[str]
    may_have_new_tests: bool


def choose(record: Record, files: Mapping[str, str], read: Callable[[str], bytes]) -> Choice:
    """`files` are the manifest's entries now. Raises `Unattributed` where every test has to run."""
    reach = _Reach(record, read)
    changed = [
        path
        for path in changed_keys(record.files, files)
        if not editor_files.is_temporary(path) or reach.was_used(path, _only(READ))
    ]
    for path in changed:
        reach.add_file(path, record.files.get(path), files.get(path))
    if changed:
        reach.add_untraced()
    known = frozenset(test.key for trace in record.traces for test in trace.tests)
    return Choice(changed, frozenset(reach.tests), known - reach.tests, reach.may_have_new_tests)


def _only(line: int) -> range:
    return range(line, line + 1)


class _Reach:
    """Gathers the tests that used what changed."""

    def __init__(self, record: Record, read: Callable[[str], bytes]) -> None:
        self.tests: set[str] = set()
        self.may_have_new_tests = False
        self._record, self._read = record, read
        self._all = [test for trace in record.traces for test in trace.tests]
        self._test_files = {test.file for test in self._all}

    def was_used(self, path: str, lines: range) -> bool:
        return any(trace.matching(path, lines) for trace in self._record.traces)

    def add_file(self, path: str, old: str | None, new: str | None) -> None:
        if new is None:
            raise Unattributed(f"{path} was removed")
        if new[0] == LINK or (old and old[0] != new[0]):
            raise Unattributed(f"{path} changed as a link, or in its mode")
        if old is None:
            self._add_new(path)
            return
        was_read = self._add(path, _only(READ), f"{path} is read")
        if self.was_used(path, _only(MODULE)) and path.endswith(".py"):
            self._add_module(path)
        elif not was_read:
            raise Unattributed(f"no test was seen to use {path}")

    def add_untraced(self) -> None:
        paths = {use[0] for trace in self._record.traces for use in trace.uses if use and use[1] == UNTRACED}
        for path in sorted(paths):
            what = f"{path}, which the job writes, is used" if path else "a child process is started"
            self._add(path, _only(UNTRACED), what)

    def _add(self, path: str, lines: range, what: str) -> bool:
        """Adds the tests that made these uses, and returns whether any was made."""
        for trace in self._record.traces:
            if uses := trace.matching(path, lines):
                for reason, shared in trace.shared.items():
                    if uses & shared:
                        raise Unattributed(f"{what} {_SHARED[reason]}")
                self.tests.update(test.key for test in trace.tests if uses & test.uses)
        return self.was_used(path, lines)

    def _add_new(self, path: str) -> None:
        if not _TEST_MODULE.fullmatch(path) or self._is_imported(path):
            raise Unattributed(f"{path} is new")
        if not edits.only_defines(path, self._read(path)):
            raise Unattributed(f"{path} is new, and runs code when imported")
        self.may_have_new_tests = True
        folder = path
        while folder:
            folder = posixpath.dirname(folder)
            self._add(f"{folder}/", _only(LISTED), f"the folder of {path} is listed")

    def _add_module(self, path: str) -> None:
        old = self._record.kept(f"sources/{path}")
        if old is None:
            raise Unattributed(f"the record lacks the old {path}")
        holds_tests = path in self._test_files and bool(_TEST_MODULE.fullmatch(path))
        try:
            edit = edits.compare(path, old, self._read(path), holds_tests)
        except RecursionError:
            raise Unattributed(f"{path} is nested too deeply to compare") from None
        for function in edit.functions:
            what = f"`{function.name}` in {path}"
            if not self._add(path, function.lines, f"{what} is run") and function.decorated:
                raise Unattributed(f"{what} was never called, but its decorator may use it")
        if not (edit.tests or edit.whole_module):
            return
        self.may_have_new_tests = True
        imported = self._is_imported(path)
        if edit.whole_module and imported:
            raise Unattributed(f"{path} changed outside the bodies of its functions, and others import it")
        if edit.whole_module:
            self._add(path, range(1, sys.maxsize), f"code in {path} is run")
        own = (test for test in self._all if test.file == path or imported)
        self.tests.update(test.key for test in own if edit.whole_module or test.name in edit.tests)

    def _is_imported(self, path: str) -> bool:
        """Whether any other module has this one's name in it."""
        name = re.compile(rb"\b%s\b" % re.escape(posixpath.basename(path)[:-3].encode(errors="replace")))
        others = (other for other in self._record.files if other != path and other.endswith(".py"))
        sources = (self._record.kept(f"sources/{other}") or b"" for other in others)
        lines = (line for text in sources if name.search(text) for line in text.splitlines())
        return any(name.search(line) and not re.match(rb"\s*(async )?def ", line) for line in lines)
