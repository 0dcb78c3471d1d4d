import pytest
from hypothesis import given
from hypothesis import strategies as st

from noxrig.config.cell import Cell
from noxrig.config.job import Job
from noxrig.machine.python_versions import Python
from noxrig.run import selection

TIERS = """
python: HERE
project: null
requirements: []
command: python -c pass
jobs:
  quick:
  slow: {tier: continuous}
  night: {tier: nightly, needs: slow}
"""
AREAS = """
python: HERE
project: null
command: python -c pass
jobs:
  a: {inputs: [pkg/], requirements: a.in}
  b: {inputs: [other/], requirements: []}
"""


def jobs(done):
    return [cell["job"] for cell in done.json["cells"]]


def test_list_prints_every_tier_with_the_contracts_fields(project):
    done = project.config(TIERS).run("list", "--json")
    assert jobs(done) == ["quick", "slow", "night"]
    expected = {"job": "quick", "python": project.python, "device": "cpu", "executor": "host"}
    assert done.json["schema"] == 1
    assert expected.items() <= done.cells[f"quick-{project.python}"].items()
    assert jobs(project.run("list", "--json", "--tier", "continuous")) == ["quick", "slow"]


def test_a_tier_includes_those_before_it_and_a_named_job_brings_its_needs(project):
    project.config(TIERS)
    assert jobs(project.test()) == ["quick"]
    assert jobs(project.test("--tier", "continuous")) == ["quick", "slow"]
    assert jobs(project.test("night")) == ["slow", "night"]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["quik"], "did you mean `quick`"),
        (["quick-3.8"], "no job or cell"),
        (["--python", "3.8"], "no selected job runs on Python 3.8"),
        (["ci"], "write `-- ci`"),
        (["--shard", "0/2"], "counted from 1"),
        (["--changed-since", "main"], "not in git"),
    ],
)
def test_a_selection_that_matches_nothing_is_exit_2(project, words, said):
    assert said in project.config(TIERS).run("test", *words, expect=2).err


def test_another_platforms_job_is_skipped_and_only_skips_are_exit_3(project):
    other = project.other_platform
    project.script("", f"jobs:\n  here:\n  there: {{platforms: {other}}}")
    assert project.test().cells[f"there-{project.python}"]["reason"] == f"runs only on {other}"
    assert project.test("there", expect=3).cell["status"] == "skipped"


@given(st.integers(1, 6), st.integers(1, 5), st.integers(1, 9), st.randoms())
def test_shards_are_even_whole_and_the_same_in_any_order(job_count, python_count, count, random):
    every = [Cell(Job(f"j{j}"), Python(10 + p)) for j in range(job_count) for p in range(python_count)]
    shards = [{cell.id for cell in selection.shard(every, index + 1, count)} for index in range(count)]
    assert sorted(name for shard in shards for name in shard) == sorted(cell.id for cell in every)
    assert max(map(len, shards)) - min(map(len, shards)) <= 1
    random.shuffle(every)
    assert {cell.id for cell in selection.shard(every, 1, count)} == shards[0]


def test_a_shard_keeps_needs_together_and_may_be_empty(project):
    project.config(TIERS)
    assert [jobs(project.test("--tier", "nightly", "--shard", f"{n}/3")) for n in (1, 2, 3)] == [
        ["slow", "night"],
        ["quick"],
        [],
    ]


def test_changed_since_selects_on_a_deleted_file_a_lock_or_the_job(project, index):
    index.add("liba")
    project.config(AREAS).write(
        {"pkg/a.py": "", "pkg/b.py": "", "other/c.py": "", "a.in": "liba", "README": ""}
    )
    project.run("lock")
    project.commit()
    lock = project.lock_name.replace("requirements", "a")
    edits = [
        (lambda: project.write({"README": "more"}), []),
        ((project.root / "pkg/a.py").unlink, ["a"]),
        (lambda: project.write({lock: project.read(lock) + "# note\n"}), ["a"]),
        (lambda: project.config(AREAS.replace("a.in}", "a.in, retries: 1}")), ["a"]),
        (lambda: project.write({"other/new.py": ""}), ["b"]),
    ]
    for edit, expected in edits:
        edit()
        assert jobs(project.test("--changed-since", "HEAD")) == expected
        project.commit()
    assert jobs(project.test("--changed-since", "HEAD~2")) == ["a", "b"]
    assert "no commit `nope`" in project.run("test", "--changed-since", "nope", expect=2).err


def test_changed_since_follows_needs(project):
    project.config(AREAS.replace("a.in", "[]").replace("[other/],", "[other/], needs: a,"))
    project.write({"pkg/a.py": "", "other/c.py": ""}).run("lock")
    project.commit().write({"pkg/a.py": "x = 1"})
    assert jobs(project.test("--changed-since", "HEAD")) == ["a", "b"]
