"""What part of a module an edit is confined to. No process is started."""

import textwrap

import pytest

from noxrig.affected import Unattributed, edits

MODULE = '''
LIMIT = 1
@decorate("a")
def outer(size=2):
    """Words."""
    def inner():
        return 3
    return inner() + 4
class Box:
    width = 5
    def method(self):
        return 6
    def items(self):
        yield 7
@numba.njit
def fast():
    return 8
'''
TESTS = """
import pytest
CASES = [1]
@pytest.mark.parametrize("n", [2])
def test_a(n):
    assert 3
class TestB:
    def test_b(self): pass
"""


def compare(text, old, new, holds_tests=False):
    assert old in text
    return edits.compare("m.py", text.encode(), text.replace(old, new).encode(), holds_tests)


@pytest.mark.parametrize(
    ("old", "new", "functions"),
    [
        ("3", "30", {"inner": range(6, 8)}),
        ("4", "40", {"outer": range(3, 9)}),
        ("6", "6.0", {"method": range(11, 13)}),
        ("return 6", "return 6  # six\n\n", {}),
    ],
)
def test_an_edit_to_a_body_is_that_functions_alone(old, new, functions):
    assert {each.name: each.lines for each in compare(MODULE, old, new).functions} == functions


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("= 1", "= True"),
        ('"a"', '"b"'),
        ("size=2", "size=20"),
        ("Words", "Others"),
        ("5", "50"),
        ("yield 7", "return [7]"),
        ("return 8", "return 80"),
        ("return 6", "return ("),
        ("return 6", "await 6"),
        ("return 6", "return self is 6"),
        ("return 6", "return 6\n    def test_more(self): pass"),
    ],
)
def test_an_edit_that_shows_without_a_call_is_no_functions(old, new):
    with pytest.raises(Unattributed, match=r"m\.py"):
        compare(MODULE, old, new)


@pytest.mark.parametrize(
    ("old", "new", "tests", "whole_module"),
    [
        ("[2]", "[20]", {"test_a"}, False),
        ("pass", "pass\n    def test_c(self): pass", {"test_c"}, False),
        ("def test_b", "def test_c", {"test_b", "test_c"}, False),
        ("[1]", "[10]", set(), True),
        ("import pytest", "import pytest, json", set(), True),
    ],
)
def test_a_test_modules_definitions_reach_its_own_tests(old, new, tests, whole_module):
    edit = compare(TESTS, old, new, holds_tests=True)
    assert (edit.tests, edit.whole_module) == (tests, whole_module)


@pytest.mark.parametrize(
    "code",
    [
        "pkg.LIMIT = 2",
        "os.environ['A'] = 'b'",
        "register(1)",
        "class A:\n    x = register()",
        "@register\ndef handler(): pass",
        "@pytest.fixture(scope='session', autouse=True)\ndef test_setting(): pass",
        "pytest_plugins = ['more']",
    ],
)
def test_a_test_module_that_runs_code_may_reach_any_test(code):
    assert not edits.only_defines("m.py", code.encode())
    with pytest.raises(Unattributed):
        compare(TESTS, "CASES = [1]", textwrap.dedent(code), holds_tests=True)
