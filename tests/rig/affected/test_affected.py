"""`noxrig test --affected`, from the command line to the verdict."""

import json

import pytest

from noxrig.machine.interpreters import Interpreters

INIT = "pkg/__init__.py"
FILES = {
    INIT: "def one():\n    return 1\ndef two():\n    return 2\ndef unused():\n    return 3\n",
    "tests/test_a.py": """
        import pkg
        def test_one(): assert pkg.one() == 1
        def test_two(): assert pkg.two() == 2
    """,
}
HOOK = """
import pathlib
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
class Hook(BuildHookInterface):
    def initialize(self, version, data):
        pathlib.Path("pkg/twin.py").write_text(pathlib.Path("pkg/__init__.py").read_text())
"""


def test_an_edit_runs_its_tests_as_a_partial_run_that_leaves_the_whole_result(traced):
    traced.write(FILES).test()
    first = traced.test("--affected").cell
    assert (first["cached"], first["partial"], first["tests"]["passed"]) == (False, False, 2)
    assert "no record" in first["miss"]
    idle = traced.test("--affected").cell
    assert (idle["status"], idle["partial"], idle["tests"]["passed"]) == ("passed", True, 0)
    whole = {name: traced.read(f".noxrig/results/{traced.cell}/{name}") for name in ("log.txt", "pass.json")}

    traced.edit(INIT, "return 1", "return 10")
    cell = traced.test("--affected", expect=1).cell
    assert (cell["partial"], traced.ran(cell)) == (True, {"test_one"})
    assert "could not build" not in traced.read(cell["log"])
    (reported,) = traced.run("report", "--json").json["cells"]
    assert (reported["status"], reported["tests"]["passed"]) == ("passed", 2)
    assert whole == {name: traced.read(f".noxrig/results/{traced.cell}/{name}") for name in whole}

    # The failed test runs again though its function is as recorded, and so does a new one.
    traced.edit(INIT, "return 10", "return 1")
    traced.edit("tests/test_a.py", "def test_two", "def test_new(): pass\ndef test_two")
    done = traced.run("test", "--affected")
    assert "2 passed, 1 deselected" in done.out
    assert "partial: tests/test_a.py changed" in done.out
    assert "1 passed (1 partial)" in done.out
    cell = traced.test().cell
    assert (cell["cached"], cell["partial"], cell["tests"]["passed"]) == (False, False, 3)

    traced.edit(INIT, "return 3", "return 30")  # the whole pass has renewed the record
    assert traced.test("--affected").cell["tests"]["passed"] == 0


def test_part_of_the_suite_makes_no_record_and_other_inputs_select_all(traced):
    traced.write(FILES).configure("pass_env: [MODE]").test("--affected", "--", "-k", "one")
    assert traced.test("--affected", "--", "-k", "one").cell["tests"]["passed"] == 0
    traced.test("--affected", "--", "--collect-only", expect=1)
    traced.edit(INIT, "return 2", "return 20")
    assert not traced.test("--affected", expect=1).cell["partial"]
    traced.edit(INIT, "return 20", "return 2")
    traced.test("--affected")
    cell = traced.test("--affected", env={"MODE": "other"}).cell
    assert (cell["partial"], cell["miss"]) == (False, "all tests: the variable MODE changed")
    for path in traced.root.glob(".noxrig/cells/*/records/*"):
        path.write_bytes(path.read_bytes()[:100])
    done = traced.test("--affected", env={"MODE": "other"})
    assert (done.cell["tests"]["passed"], "damaged" in done.err) == (2, True)


def test_a_partial_run_passes_any_coverage_threshold_and_meets_no_needs(traced):
    traced.write({**FILES, "requirements.in": "pytest\npytest-cov\npytest-xdist\n"})
    traced.edit(INIT, "def unused():\n    return 3\n", "")
    command = "[pytest -n2 --cov=pkg --cov-fail-under=100, coverage report --fail-under=100]"
    traced.configure(f"jobs:\n  unit: {{command: {command}}}\n  after: {{needs: unit, command: python -V}}")
    traced.test("--affected")
    traced.edit(INIT, "return 1", "return 2 - 1")
    unit, after = traced.test("--affected").json["cells"]
    assert (unit["status"], unit["partial"], traced.ran(unit)) == ("passed", True, {"test_one"})
    assert (after["status"], after["reason"]) == ("skipped", f"needs a whole run of {unit['id']}")
    unit, after = traced.test("after", "--affected").json["cells"]
    assert (unit["partial"], unit["tests"]["passed"], after["status"]) == (False, 2, "passed")


def test_a_file_that_the_build_makes_from_the_edited_one_selects_all(traced):
    text = traced.read("pyproject.toml").replace("flit_core.buildapi", "hatchling.build")
    text = text.replace("flit_core", "hatchling") + "[tool.hatch.build.hooks.custom]\n"
    test = "import pkg.twin\ndef test_twin(): assert pkg.twin.unused() == 3"
    traced.write({**FILES, "pyproject.toml": text, "hatch_build.py": HOOK, "tests/test_b.py": test})
    traced.test("--affected")
    traced.edit(INIT, "return 3", "return 30")
    cell = traced.test("--affected", expect=1).cell
    assert cell["miss"] == "all tests: the build changed pkg/twin.py in the wheel"


def test_a_child_process_of_a_sessions_fixture_selects_all(traced):
    fixture = """
        import pytest, subprocess, sys
        @pytest.fixture(scope="session")
        def said(): return subprocess.check_output([sys.executable, "-c", "import pkg; print(pkg.unused())"])
        def test_first(said): pass
        def test_second(said): assert int(said) == 3
    """
    traced.write({**FILES, "tests/test_b.py": fixture}).test("--affected")
    traced.edit(INIT, "return 3", "return 30")
    cell = traced.test("--affected", expect=1).cell
    assert "a child process is started by a fixture" in cell["miss"]
    assert json.loads(traced.read(".noxrig/run.json"))["cells"][0]["status"] == "failed"


def test_a_python_that_cannot_trace_runs_whole_and_says_why(traced):
    older = [str(python) for python in Interpreters().installed(8) if python.minor < 12]
    if not older:
        pytest.skip("this needs a Python before 3.12")
    traced.write(FILES).config(f"python: '{older[-1]}'").test("--affected")
    traced.edit(INIT, "return 3", "return 30")
    cell = traced.test("--affected").cell
    assert (cell["partial"], cell["tests"]["passed"]) == (False, 2)
    assert "3.12" in cell["miss"]
