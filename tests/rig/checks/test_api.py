"""The `api` check."""

import pytest

from noxrig.project import packages
from noxrig.project.declarations import Project

BEFORE = """\
def gone(): ...
def narrowed(a, b=1): ...
def required(a=1): ...
def widened(a, default=1): ...
def renamed(a, /, *args, **kwargs): ...
def moved_away(): ...
def _private(a): ...
def meant(): ...
class Thing:
    def method(self, x): ...
    def other(self): ...
    def marked(self, __x): ...
"""
AFTER = """\
from pkg._elsewhere import moved_away
def narrowed(a): ...
def required(a): ...
def widened(a, default=2, *, more=3): ...
def renamed(b, /, *rest, **options): ...
class Thing:
    def method(this, x): ...
    def marked(self, x, /): ...
"""


def test_what_breaks_a_caller_is_found_and_nothing_else(project, check, branch):
    project.package().write({"pkg/core.py": BEFORE, "pkg/old.py": "", "tests/__init__.py": "def t(): ..."})
    project.write({"pkg/__init__.py": "import os\nfrom .core import Thing, widened\nraise SystemExit\n"})
    branch().git("rm", "--quiet", "-r", "pkg/old.py", "tests")
    project.write(
        {"pkg/core.py": b"\xef\xbb\xbf" + AFTER.encode(), "pkg/_elsewhere.py": "def moved_away(): ..."}
    )
    project.write({"pkg/__init__.py": "from .core import Thing\n"})
    found = check("api", settings="{ignore: [pkg.core.meant]}", expect=1)
    assert [(each["path"], each["line"], each["message"]) for each in found["findings"]] == [
        ("pkg/__init__.py", 2, "pkg.widened was removed"),
        ("pkg/core.py", 1, "pkg.core.gone was removed"),
        ("pkg/core.py", 2, "the parameter `b` of pkg.core.narrowed was removed"),
        ("pkg/core.py", 3, "the parameter `a` of pkg.core.required is now required"),
        ("pkg/core.py", 11, "pkg.core.Thing.other was removed"),
        ("pkg/old.py", 1, "pkg.old was removed"),
    ]


def test_a_move_to_src_is_no_break_but_a_new_name_is(project, check, branch):
    project.package()
    branch().write({"src/.keep": ""}).git("mv", "pkg", "src/pkg")
    assert check("api", "--base", "main")["status"] == "passed"
    project.git("mv", "src/pkg", "src/other")
    assert "pkg was removed" in check("api", expect=1).text


def test_a_package_that_cannot_be_parsed_is_no_pass(project, check, branch):
    project.package()
    branch().write({"pkg/__init__.py": "def ("})
    assert "pkg cannot be parsed" in check("api", expect=1).text


def test_breaks_that_a_plain_comparison_misses(project, check, branch):
    latin = b"# coding: latin-1\n# \xe9\n"
    project.package().write({"pkg/__init__.py": "from ._a import f\nfrom ._b import g\n"})
    project.write({"pkg/_a.py": "def f(): ...", "pkg/_b.py": "def g(): ...", "pkg/bare/m.py": "def h(): ..."})
    project.write({"pkg/latin.py": latin + b"def i(): ...", "pkg/cut.py": "def j(): ..."})
    branch().write({"pkg/_a.py": "", "pkg/bare/m.py": "", "pkg/latin.py": latin, "pkg/cut.py": "\ndef ("})
    project.git("rm", "--quiet", "pkg/_b.py")
    found = check("api", expect=1)
    assert [(each["line"], each["message"].partition(":")[0]) for each in found["findings"]] == [
        (1, "pkg.f was removed"),
        (2, "pkg.g was removed"),
        (1, "pkg.bare.m.h was removed"),
        (2, "pkg.cut cannot be parsed, so its API is not known"),
        (3, "pkg.latin.i was removed"),
    ]


def test_what_no_caller_could_use_may_go_and_a_doubt_is_a_warning(project, check, branch):
    passing = """\
        from typing import TYPE_CHECKING
        if TYPE_CHECKING:
            Hint = int
        T = typing.TypeVar("T")
        scratch = 1
        del scratch
        if __name__ == "__main__":
            args = 1
        class Thing:
            def __init__(self): ...
            def __repr__(self): ...
        """
    tests = ["pkg/tests/test_a.py", "pkg/conftest.py"]
    project.package().write({"pkg/core.py": passing, **dict.fromkeys(tests, "def test(): ...")})
    project.write({"pkg/__init__.py": "from pkg.loop import x", "pkg/loop.py": "from pkg import x"})
    project.write({"pkg/lazy.py": "def f(): ...", "pkg/listed.py": "__all__ = ['a', 'b']\na = b = 1"})
    project.write({"pkg/newer.py": "def (", "pkg/fast.py": "def f(): ..."})
    branch().write({"pkg/core.py": "class Thing: ...", "pkg/newer.py": "", **dict.fromkeys(tests, "")})
    project.write({"pkg/lazy.py": "def __getattr__(name): return {'f': len}[name]"})
    project.write({"pkg/listed.py": "__all__ = ['a']\na = b = 1"})
    project.git("mv", "pkg/fast.py", "pkg/fast.pyx")
    found = check("api")
    assert found["status"] == "warning"
    assert found.places == [("pkg/lazy.py", 1), ("pkg/listed.py", 2), ("pkg/newer.py", 1)]


def test_a_namespace_package_in_an_inner_project(project, check, branch):
    project.package(folder="lib").write({"lib/src/space/part/__init__.py": "def f(): ..."})
    branch().write({"lib/src/space/part/__init__.py": ""})
    found = check("api", config="project: lib", expect=1)
    assert found.places == [("lib/src/space/part/__init__.py", 1)]
    assert "space.part.f was removed" in found.text


@pytest.mark.parametrize(
    ("paths", "found"),
    [
        (["my_app.py", "setup.py", "noxfile.py"], {"my_app": "."}),
        (["src/one.py", "src/_two.py"], {"one": "src"}),
        (["lib/a/__init__.py", "lib/a/b/__init__.py", "docs/x/__init__.py"], {"a": "lib"}),
        (["src/bare/a.py", "my_app/b.py"], {"bare": "src", "my_app": "."}),
        (["other.py", "setup.py", "test_other.py"], {"other": "."}),
        (["inner/pyproject.toml", "inner/b/__init__.py"], {}),
    ],
)
def test_packages_are_found_in_each_layout(tmp_path, paths, found):
    assert packages.find(Project(tmp_path, "."), "my-app", paths) == found
