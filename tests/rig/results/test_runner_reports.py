"""Tests are counted under unittest and from JUnit files, and Hypothesis's examples are kept."""

import importlib.util
import os
import shutil
from pathlib import Path

import pytest

CASES = """
import subprocess, sys, unittest
class A(unittest.TestCase):
    def test_good(self): pass
    def test_bad(self): self.assertEqual(1, 2)
    def test_raises(self): raise KeyError("k")
    @unittest.skip("no")
    def test_skipped(self): pass
    def test_subtests(self):
        for n in range(3):
            with self.subTest(n=n): self.assertLess(n, 2)
    def test_nested_runs_do_not_count(self):
        unittest.TestSuite([A("test_bad")]).run(unittest.TestResult())
        assert subprocess.run([sys.executable, "-m", "unittest", "test_a.A.test_bad"]).returncode
"""
COUNTS = {"passed": 2, "failed": 2, "errors": 1, "skipped": 1}
JUNIT = "<testsuites><testsuite><testcase classname='c' name='a' time='1,5'/>{}</testsuite></testsuites>"


@pytest.mark.parametrize(
    "command",
    [
        "python -m unittest",
        "cmd /c 'python -m unittest & exit 0'" if os.name == "nt" else "sh -c 'python -m unittest; true'",
        "python -c 'import unittest; unittest.main(\"test_a\", exit=False)'",
        "django-admin test --settings=settings --pythonpath=.",
        "django-admin test --settings=settings --pythonpath=. --buffer --debug-sql",
    ],
)
def test_a_runner_built_on_unittest_has_its_tests_counted_and_named(project, command):
    project.write({"test_a.py": CASES, "settings.py": "SECRET_KEY = 'x'", "requirements.in": "django"})
    cell = project.config(f"python: HERE\nproject: null\ncommand: {command}").test(expect=1).cell
    assert cell["tests"] == COUNTS
    assert cell["failures"] == [
        {"test": "test_a.A.test_bad", "message": "AssertionError: 1 != 2"},
        {"test": "test_a.A.test_raises", "message": "KeyError: 'k'"},
        {"test": "test_a.A.test_subtests (n=2)", "message": "AssertionError: 2 not less than 2"},
    ]
    assert 'classname="test_a.A" name="test_good"' in project.read(cell["junit"])


def test_djangos_runner_must_run_a_test_and_counts_in_parallel_too(project):
    cases = "import unittest\n" + "".join(
        f"class {name}(unittest.TestCase):\n    def test_it(self): pass\n" for name in "AB"
    )
    project.write({"test_a.py": cases, "settings.py": "SECRET_KEY = 'x'", "requirements.in": "django"})
    project.config("python: HERE\nproject: null\ncommand: python -m django test --settings=settings")
    assert project.test("--", "-k", "nothing", expect=1).cell["reason"] == "no test ran"
    assert project.test("--", "--parallel=2").cell["tests"]["passed"] == 2


def test_unittest_that_ends_early_is_no_pass(project):
    body = "def test_a(self): pass\n def test_b(self): os._exit(0)"
    project.script(f"import os, unittest\nclass A(unittest.TestCase):\n {body}\nunittest.main()")
    assert project.test(expect=1).cell["reason"] == "unittest ended before its session did"


def test_pytest_counts_a_unittest_case_once(project):
    project.write({"test_a.py": CASES}).config("python: HERE\njunit: a.xml\ncommand: pytest --junitxml=a.xml")
    assert project.test("--", "-k", "good or nested").cell["tests"]["passed"] == 2


@pytest.mark.parametrize(
    ("written", "reason", "failures"),
    [
        (JUNIT.format(""), None, []),
        (
            JUNIT.format("<testcase name='b'><failure>wrong</failure></testcase>"),
            "tests failed, though the command exited with 0",
            [{"test": "b", "message": "wrong"}],
        ),
        (
            "<testsuite name='s' errors='1'><testcase name='a'/></testsuite>",
            "tests failed, though the command exited with 0",
            [{"test": "s", "message": "the suite reports a failure"}],
        ),
        (
            "<testsuite><testcase name='a'><skipped/></testcase></testsuite>",
            "no test ran: every test was skipped",
            [],
        ),
        ("<testsuites/>", "no test ran", []),
        ("<testsuite><testcase", "the JUnit file reports/new.xml is damaged", []),
        (None, "no JUnit file was written to reports/*.xml", []),
    ],
)
def test_another_runner_is_judged_by_the_junit_files_that_it_writes(project, written, reason, failures):
    code = f"open('reports/new.xml', 'w').write({written!r})" if written else ""
    project.script(code, "junit: reports/*.xml").write({"reports/committed.xml": JUNIT.format("")})
    cell = project.test(expect=1 if reason else 0).cell
    assert (cell["reason"], cell["failures"]) == (reason, failures)
    if not reason:
        assert cell["tests"]["passed"] == 1
        assert 'name="a"' in project.read(cell["junit"])


def test_a_counter_example_is_tried_again_until_it_is_mended(project, real_hypothesis):
    test = """
        import os
        from hypothesis import given, settings, strategies as st
        import limit
        phases = ["reuse", "generate"] if os.environ.get("LUCKY") else ["reuse"]
        @settings(phases=phases)
        @given(st.integers(0, 100))
        def test_rare(n):
            assert n < limit.LIMIT
        def test_other(): pass
    """
    project.write({"test_a.py": test, "limit.py": "LIMIT = 50", "requirements.in": "pytest"})
    project.config(
        f"python: HERE\nproject: null\nvolatile_env: LUCKY\nenv: {{PYTHONPATH: {real_hypothesis}}}"
    )
    project.test()
    project.test("--", "-k", "rare", env={"LUCKY": "1"}, expect=1)
    assert project.test(expect=1).cell["miss"] == "Hypothesis has a new example to try"
    project.write({"notes.txt": ""}).test(expect=1)
    project.write({"limit.py": "LIMIT = 101"}).test()
    assert project.test().cell["cached"]


@pytest.fixture
def real_hypothesis(tmp_path):
    """A folder with only this Python's Hypothesis and what it imports, as it has no pure wheel to serve."""
    (folder := tmp_path / "borrowed").mkdir()
    for name in ("hypothesis", "sortedcontainers", "_hypothesis_globals", "_hypothesis_pytestplugin"):
        origin = Path(importlib.util.find_spec(name).origin)
        target = origin.parent if origin.name == "__init__.py" else origin
        if os.name == "nt":
            (shutil.copytree if target.is_dir() else shutil.copy)(target, folder / target.name)
        else:
            (folder / target.name).symlink_to(target)
    return folder


def test_a_skipped_subtest_is_no_skipped_test_under_pytest(project):
    test = """
        import unittest
        class A(unittest.TestCase):
            def test_a(self):
                with self.subTest(n=0): self.skipTest("absent")
                with self.subTest(n=1): pass
    """
    counts = project.write({"test_a.py": test}).config("python: HERE\nproject: null").test().cell["tests"]
    assert (counts["passed"], counts["skipped"]) == (1, 0)
