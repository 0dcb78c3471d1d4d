"""Which tests each kind of change reaches, by the record of one real run."""

import hashlib
import os

import pytest

from noxrig.affected import Unattributed, record, selection

PACKAGE = """
import functools, pathlib, threading
LIMIT = 1
def plain(): return "plain"
def unused(): return "unused"
def at_import(): return "at import"
TABLE = at_import()
def for_session(): return "for session"
def for_teardown(): return "for teardown"
def for_module(): return "for module"
def for_lazy_import(): return "for lazy import"
def in_thread(): return "in thread"
def in_child(): return "in child"

def under_cache(): return "under cache"
@functools.cache
def cached(): return under_cache()
def wrapped_later(): return "wrapped later"
alias = functools.lru_cache(maxsize=None)(wrapped_later)

_memo = {}
def under_dict(): return "under dict"
def by_dict():
    store = _memo
    if not store:
        store["key"] = under_dict()
    return store["key"]

_value = None
def under_global(): return "under global"
def _load():
    global _value
    _value = under_global()
def by_global():
    if _value is None:
        _load()
    return _value

def keep(function):
    results = {}
    def wrapper():
        if not results:
            results[0] = function()
        return results[0]
    return wrapper
@keep
def by_decorator(): return "under decorator"

def under_default(): return "under default"
def by_default(known={}): return known.get(0) or known.setdefault(0, under_default())

def under_class(): return "under class"
def under_attribute(): return "under attribute"
def under_property(): return "under property"
def under_short_life(): return "under short life"
class Single:
    _one = None
    def __init__(self): self.lazy = None
    @classmethod
    def get(cls):
        if cls._one is None:
            cls._one = cls()
            cls._one.made = under_class()
        return cls._one
    def attribute(self):
        if self.lazy is None:
            self.lazy = under_attribute()
        return self.lazy
    @functools.cached_property
    def kept(self): return under_property()
class Brief:
    def fill(self): self.value = under_short_life()

@functools.cache
def settings(): return (pathlib.Path(__file__).parent / "settings.txt").read_text()

def _count():
    while True:
        yield "counted"
COUNTER = _count()
"""
CONFTEST = """
import pytest, pkg
@pytest.fixture(scope="session")
def wide():
    yield pkg.for_session()
    pkg.for_teardown()
@pytest.fixture
def narrow(): return "narrow"
"""
TESTS = """
import importlib.resources, inspect, multiprocessing, pathlib, subprocess, sys, threading
import pytest, pkg
from django.template import Engine
FOLDER = pathlib.Path(__file__).parent
ENGINE = Engine(dirs=[FOLDER])

def test_plain(): pkg.plain()
def test_plain_again(): pkg.plain()
def test_fixtures(wide, narrow): pass
def test_helpers_first():
    pkg.under_cache(), pkg.under_dict()
    pkg.cached(), pkg.alias(), pkg.by_dict(), pkg.by_global(), pkg.by_decorator(), pkg.by_default()
    pkg.Single().attribute(), pkg.Single.get().attribute(), pkg.Single.get().kept, pkg.settings()
    ENGINE.get_template("page.html")
    from pkg import lazy
def test_brief(): pkg.Brief().fill()
def test_counter(): next(pkg.COUNTER)
def test_counter_again(): next(pkg.COUNTER)
def test_thread():
    thread = threading.Thread(target=pkg.in_thread)
    thread.start(), thread.join()
def test_data(): (FOLDER / "data.txt").read_text()
def test_link(tmp_path):
    if sys.platform == "win32":  # a link needs a privilege, so this is only another spelling of the path
        (FOLDER / ".." / "TESTS" / "DATA.txt").read_text()
    else:
        (tmp_path / "link").symlink_to(FOLDER / "data.txt")
        (tmp_path / "link").read_text()
def test_stub(): (importlib.resources.files("pkg") / "types.pyi").read_text()
def test_source(): inspect.getsource(pkg.other.read_as_text)
def test_source_again(): inspect.getsource(pkg.other.read_as_text)
def test_listing(): list(FOLDER.iterdir())
def test_child(): subprocess.run([sys.executable, "-c", "import pkg; pkg.in_child()"], check=True)
def test_generated(): pathlib.Path("made.txt").read_text()
def test_own_file():
    pathlib.Path("own.txt").write_text("a")
    pathlib.Path("own.txt").read_text()
import pkg.other
"""
MORE_TESTS = """
import multiprocessing, pytest, pkg
@pytest.fixture(scope="module")
def wide_here(): return pkg.for_module()
def test_first(wide_here): pass
def test_second(wide_here): pass
"""
LAST_TESTS = """
import multiprocessing, pkg
def test_spawned():
    process = multiprocessing.get_context("spawn").Process(target=pkg.in_child)
    process.start(), process.join()
"""
FILES = {
    "pkg/__init__.py": PACKAGE,
    "pkg/lazy.py": "import pkg\nVALUE = pkg.for_lazy_import()\n",
    "pkg/other.py": "def read_as_text(): pass  # remark\n",
    "pkg/settings.txt": "setting",
    "pkg/types.pyi": "stub",
    "tests/conftest.py": CONFTEST,
    "tests/test_a.py": TESTS,
    "tests/test_b.py": MORE_TESTS,
    "tests/test_c.py": LAST_TESTS,
    "tests/data.txt": "data",
    "tests/page.html": "page",
    "speedups.c": "source",
    "requirements.in": "pytest\npytest-cov\npytest-xdist\ndjango\n",
}
UNTRACED = {"test_child", "test_spawned", "test_generated"}
# Windows cannot tell noxrig that a child process has ended.
AFTER_A_CHILD = {"test_own_file", "test_first", "test_second"} if os.name == "nt" else set()
INIT = "pkg/__init__.py"
SOME = [
    (INIT, '"plain"', {"test_plain", "test_plain_again"}),
    (INIT, '"unused"', set()),
    (INIT, '"in child"', set()),
    (INIT, '"in thread"', {"test_thread"}),
    (INIT, '"counted"', {"test_counter", "test_counter_again"}),
    (INIT, '"for module"', {"test_first", "test_second"}),
    (INIT, '"under short life"', {"test_brief"}),
    ("tests/conftest.py", '"narrow"', {"test_fixtures"}),
    ("tests/data.txt", "data", {"test_data", "test_link"}),
    ("pkg/types.pyi", "stub", {"test_stub"}),
    ("pkg/other.py", "remark", {"test_source", "test_source_again"}),
    ("tests/test_new.py", None, {"test_listing"}),
    ("tests/.test_a.py.swp", None, None),
]
KEPT = "cache dict global decorator default class attribute property".split()
ALL = [
    *((INIT, f'"under {name}"', "keeps its result") for name in KEPT),
    (INIT, '"wrapped later"', "keeps its result"),
    (INIT, '"at import"', "outside any test"),
    (INIT, '"for lazy import"', "during an import"),
    (INIT, '"for session"', "fixture"),
    (INIT, '"for teardown"', "fixture"),
    (INIT, "LIMIT", "outside the bodies"),
    ("tests/conftest.py", '"session"', "outside the bodies"),
    ("pkg/settings.txt", "setting", "keeps its result"),
    ("tests/page.html", "page", "library"),
    ("pyproject.toml", "A sample", "outside any test"),
    ("speedups.c", "source", "no test was seen"),
    ("pkg/new.py", None, "is new"),
]


def reached(project, known, path, word):
    """The names of the tests that an edit to this word selects. With no word, the file is new."""
    text = b"def test_new(): pass" if word is None else (project.root / path).read_bytes()
    if word:
        assert word.encode() in text
        text = text.replace(word.encode(), word.swapcase().encode())
    files = {**known.files, path: f"f{hashlib.sha256(text).hexdigest()}"}
    choice = selection.choose(known, files, lambda _: text)
    return {test.name for trace in known.traces for test in trace.tests if test.key in choice.affected}


@pytest.mark.parametrize("runner", ["pytest", "pytest --cov=pkg -n2 --dist=loadfile"])
def test_each_kind_of_change_reaches_the_tests_that_could_fail(traced, runner):
    traced.write({**FILES, "make.py": "open('made.txt', 'w').close()"})
    traced.configure(f"command: [python make.py, {runner}]")
    assert not traced.test("--affected").cell["partial"]
    (path,) = traced.root.glob(".noxrig/cells/*/records/*.zip")
    known = record.load(path)
    for path, word, tests in SOME:
        expected = set() if tests is None else tests | UNTRACED
        assert expected <= reached(traced, known, path, word) <= expected | AFTER_A_CHILD, word
    for path, word, why in ALL:
        with pytest.raises(Unattributed, match=why):
            reached(traced, known, path, word)


def test_a_module_is_traced_though_a_fake_file_system_hides_it_at_its_import(traced):
    test = """
        def test_late(monkeypatch):
            with monkeypatch.context() as patch:
                for name in ("os.access", "os.path.exists"):
                    patch.setattr(name, lambda *_: False)
                from pkg import late
            assert late.value() == 1

        def test_other(): pass
    """
    traced.write({"pkg/late.py": "def value():\n    return 1\n", "test_late.py": test}).test("--affected")
    traced.edit("pkg/late.py", "1", "2")
    assert traced.ran(traced.test("--affected", expect=1).cell) == {"test_late"}
