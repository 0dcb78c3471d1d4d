"""A job with `split` runs each of its tests in exactly one cell, or fails."""

import json
import shutil
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from noxrig import config
from noxrig.cache import signing
from noxrig.errors import UsageError
from noxrig.results.shares import Share, Tally, fault
from noxrig.run import selection, splits
from noxrig.scripts.node_ids import key_of
from noxrig.workspace import Workspace

SUITE = """
import os, time, pytest

@pytest.mark.parametrize("n", [*range(11), __file__])
def test_it(n):
    with open(os.environ["RAN"], "a") as file:
        file.write(f"{n if isinstance(n, int) else 'path'}\\n")
    assert str(n) != os.environ.get("BAD")
"""


@pytest.fixture
def suite(project, tmp_path):
    project.env["RAN"] = str(tmp_path / "ran")
    project.write({"test_a.py": SUITE, "requirements.in": "pytest"})
    return project.config("python: HERE\nproject: null\nsplit: 2\nvolatile_env: [RAN, BAD]")


def ran(project):
    path = project.root.parent / "ran"
    found = Counter(path.read_text().split())
    path.unlink()
    return found


def test_each_test_runs_once_and_a_failure_is_found_again(suite):
    ids = [f"test-{share}of2-{suite.python}" for share in (1, 2)]
    done = suite.test(env={"BAD": "3"}, expect=1)
    assert list(done.cells) == ids
    assert ran(suite) == Counter([*map(str, range(11)), "path"])
    assert [(c["split"]["index"], c["partial"]) for c in done.cells.values()] == [(1, False), (2, False)]
    assert f"rerun: noxrig test {suite.cell} -- " in done.err
    suite.test("--failed")
    assert ran(suite) == {"3": 1}
    assert sorted(cell["cached"] for cell in suite.test().cells.values()) == [False, True]
    assert suite.run("report").out.startswith("Tests passed. 2 cells")


def test_an_empty_share_passes_but_the_shares_together_need_a_passed_test(suite):
    suite.write({"test_b.py": "import pytest; pytest.importorskip('absent')"})
    cells = suite.test("--", "test_a.py::test_it[3]", "test_b.py").cells
    assert sorted(cell["tests"]["passed"] for cell in cells.values()) == [0, 1]
    assert sum(cell["tests"]["skipped"] for cell in cells.values()) == 1
    suite.write({"test_a.py": "import pytest\ndef test_it(): pytest.skip()"})
    reasons = {cell["reason"] for cell in suite.test(expect=1).cells.values()}
    assert reasons == {"no test ran: every test was skipped"}


def test_shares_that_collect_different_tests_fail_and_stop_what_needs_them(suite):
    suite.write({"test_a.py": SUITE.replace("__file__", "os.getpid()")})
    more = "jobs: {test: {split: 2}, after: {needs: test, command: python -V}}"
    cells = suite.config(f"python: HERE\nproject: null\nvolatile_env: RAN\n{more}").test(expect=1).cells
    assert [cell["status"] for cell in cells.values()] == ["failed", "failed", "skipped"]
    assert "collected different tests" in cells[f"test-1of2-{suite.python}"]["reason"]


def test_durations_even_the_shares_without_giving_up_a_cached_pass(suite):
    slow = [n for n in range(40) if int(key_of(f"test_a.py::test_it[{n}]"), 16) % 2][:2]
    code = f"import time, pytest\n@pytest.mark.parametrize('n', {slow})\ndef test_it(n): time.sleep(0.3)\n"
    suite.write({"test_a.py": code})

    def passed(*words):
        return [(cell["tests"]["passed"], cell["cached"]) for cell in suite.test(*words).cells.values()]

    assert passed() == [(0, False), (2, False)]
    assert passed() == [(0, True), (2, True)]
    suite.write({"test_a.py": f"{code}# edited"})
    assert passed() == [(1, False), (1, False)]
    # The other shard may be on a machine that has no durations, and a shared pass may be from one.
    shared = {"NOXRIG_SHARED_CACHE": str(suite.root.parent / "store"), **signing.generate()}
    assert [cell["tests"]["passed"] for cell in suite.test(env=shared).cells.values()] == [0, 2]
    assert passed("--shard", "2/2") == [(2, True)]


def test_the_report_proves_shares_that_ran_apart(suite, tmp_path):
    for share in (1, 2):
        suite.test(f"test-{share}of2-{suite.python}")
        (tmp_path / f"parts/{share}").mkdir(parents=True)
        shutil.copy(suite.root / ".noxrig/run.json", tmp_path / f"parts/{share}")
        shutil.copytree(suite.root / ".noxrig/results", tmp_path / f"parts/{share}/results")
    suite.run("report", str(tmp_path / "parts"))
    assert (
        f"No result for test-2of2-{suite.python}"
        in suite.run("report", str(tmp_path / "parts/1"), expect=3).out
    )
    first, second = (json.loads((tmp_path / f"parts/{n}/run.json").read_text()) for n in (1, 2))
    second["cells"][0]["share"] = first["cells"][0]["share"]
    (tmp_path / "parts/2/run.json").write_text(json.dumps(second))
    assert "exactly once" in suite.run("report", "--json", str(tmp_path / "parts"), expect=1).out


def test_why_finds_the_share_that_failed(suite):
    suite.test()
    suite.write({"test_a.py": SUITE.replace('os.environ.get("BAD")', '"3"')}).test(expect=1)
    assert "Culprit: file test_a.py" in suite.run("why", "test").out


def test_only_pytest_can_be_split(project):
    cells = project.script("", "split: 2").test(expect=1).cells.values()
    assert all("only pytest's tests can be split" in cell["hint"] for cell in cells)


@pytest.mark.parametrize(
    ("name", "shares"),
    [
        ("a", [1, 2, 3]),
        ("a-3.12", [1, 2, 3]),
        ("a-2of3-3.12", [2]),
        ("a-[12]of*", [1, 2]),
        ("?-3.12", [1, 2, 3]),
    ],
)
def test_shares_are_named_together_or_alone(tmp_path, name, shares):
    projects = Workspace(config.parse(tmp_path, b"jobs: {a: {python: '3.12', split: 3}}")).projects
    assert [cell.share for cell in selection.select(projects, selection.Selection([name]))] == shares
    assert selection.one(projects, "a").id == "a-3.12"


@pytest.mark.parametrize(
    "text",
    ["split: 0", "split: 999", "split: x", "{split: 2, in_place: true}", "jobs: {a: {split: 2}, a-1of2: {}}"],
)
def test_a_wrong_split_is_refused_with_its_line(tmp_path, text):
    with pytest.raises(UsageError, match=r"rig\.yaml:1"):
        config.parse(tmp_path, text.encode())


@given(st.lists(st.sets(st.integers(0, 2), max_size=2), min_size=1, max_size=12))
def test_the_proof_holds_exactly_when_each_test_ran_in_one_share(places):
    keys = [key_of(str(number)) for number in range(len(places))]
    ran = ([key for key, own in zip(keys, places, strict=True) if share in own] for share in range(3))
    shares = [Share(Tally.of(keys), Tally.of(own)) for own in ran]
    assert (fault(shares, [1]) is None) == all(len(own) == 1 for own in places)


@given(st.lists(st.floats(1, 100), min_size=2, max_size=40), st.integers(2, 6))
def test_an_assignment_by_durations_is_within_one_test_of_even(durations, count):
    seconds = {str(number): value for number, value in enumerate(durations)}
    if assignment := splits.improved({}, [seconds], count):
        loads = [sum(seconds[k] for k in seconds if assignment[k] == n) for n in range(1, count + 1)]
        assert max(loads) - min(loads) <= max(durations) + 1e-6
    else:
        assert max(durations) >= 0.9 * sum(durations) - 1e-6
