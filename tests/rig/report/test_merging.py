"""Whatever is wrong with a shard, the report is not green."""

import json

import pytest

from noxrig.errors import UsageError
from noxrig.report import merged_junit, merged_results, notable_tests, render

PASS = '<testcase classname="t" name="a" time="1"/>'


def combined(project, *names):
    return merged_junit.combine(merged_results.merge([project.root / name for name in names]))


def test_whole_shards_pass_however_they_are_named(project, shard):
    for index, cells in ((1, {"a-3.12": ["passed", PASS]}), (2, {})):
        shard(f"all/{index}", cells, shard={"index": index, "count": 2}, selected=["a-3.12"])
    assert combined(project, "all", "all/1").merged.verdict == "passed"
    assert combined(project, "all/1").merged.gaps == ["Shard 2 of 2 is missing."]
    assert combined(project, "all", "typo").merged.verdict == "incomplete"
    with pytest.raises(UsageError, match="is a file"):
        combined(project, "all/1/run.json")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("run.json", '{"schema": 1, "cel'),
        ("run.json", "[" * 100_000),
        ("run.json", '{"schema": 2, "cells": []}'),
        ("run.json", '{"schema": 1, "cells": [{"id": "../b-3.12", "status": "passed"}]}'),
        ("run.json", '{"schema": 1, "cells": [{"id": "b-3.12", "status": "fine"}]}'),
        ("run.json", '{"schema": 1, "cells": [{"id": "b-3.12", "status": "passed", "seconds": NaN}]}'),
        ("results/b-3.12/junit.xml", "<testsuite><testc"),
        ("results/b-3.12/junit.xml", '<!DOCTYPE a [<!ENTITY b "c">]><testsuite>&b;</testsuite>'),
        ("results/b-3.12/junit.xml", f"<testcase>{'<a>' * 5000}{'</a>' * 5000}</testcase>"),
        ("results/b-3.12/junit.xml", None),
    ],
    ids=range(10),
)
def test_a_damaged_file_makes_the_report_incomplete(project, shard, name, text):
    shard("one", {"a-3.12": ["passed", PASS]})
    shard("two", {"b-3.12": ["passed", PASS]})
    project.write({f"two/{name}": text}) if text else (project.root / "two" / name).unlink()
    suites = combined(project, "one", "two")
    assert (suites.merged.status, len(suites.merged.gaps)) == (3, 1)
    assert b"tests incomplete" in render.page(suites, "p")
    assert b'<testsuites tests="2" failures="0" errors="0"' not in suites.xml


def test_the_worse_of_two_results_stands_and_skips_alone_are_no_pass(project, shard):
    for status in ("timeout", "passed", "skipped"):
        shard(status, {"a-3.12": [status]})
    for order in (("timeout", "passed"), ("passed", "timeout")):
        assert [entry.status for entry in combined(project, *order).merged.entries] == ["timeout"]
    assert b"<failure" in combined(project, "timeout").xml
    assert combined(project, "skipped").merged.verdict == "incomplete"


def test_a_plan_with_no_shard_at_all_is_all_missing(project):
    project.write({"p/plan.json": json.dumps({"schema": 1, "selected": ["a-3.12"], "left_out": []})})
    assert project.run("report", "p", "--json", expect=3).cell["status"] == "missing"


@pytest.mark.usefixtures("symlinks")
def test_a_link_puts_no_other_file_on_the_page(project, shard):
    shard("one", {"a-3.12": ["failed", PASS]})
    (project.write({"private": "a secret"}).root / "one/results/a-3.12/log.txt").symlink_to(
        "../../../private"
    )
    assert b"a secret" not in render.page(combined(project, "one"), "p")


def test_a_module_that_one_cell_skips_and_another_runs_did_run(project, shard):
    module = '<testcase classname="" name="{}"><skipped message="collection skipped">why</skipped></testcase>'
    ran = '<testcase classname="tests.test_gpu.TestIt" name="test_a"/>'
    shard(
        "one",
        {
            "a-3.12": ["passed", module.format("tests.test_gpu"), module.format("tests.test_tpu")],
            "b-3.12": ["passed", ran],
        },
    )
    assert [(n.name, n.message) for n in notable_tests.never_run(combined(project, "one").cases)] == [
        ("tests.test_tpu", "why")
    ]


def test_thousands_of_failures_make_a_small_page_and_a_whole_junit_file(project, shard):
    cases = (
        f'<testcase name="t{n}"><failure message="no">{"x" * 1000}</failure></testcase>' for n in range(3000)
    )
    shard("one", {"a-3.12": ["failed", *cases]})
    suites = combined(project, "one")
    page = render.page(suites, "p")
    assert b"And 2,800 more" in page
    assert len(page) < 400_000
    assert suites.xml.count(b"<failure") == 3000
    assert len(render.step_summary(suites)) < 5000


def test_each_platform_needs_all_of_its_own_shards(project, shard):
    for platform, index, cell in (("linux", 1, "a-3.12"), ("windows", 2, "b-3.12")):
        facts = {"shard": {"index": index, "count": 2}, "selected": ["a-3.12", "b-3.12"]}
        shard(platform, {cell: ["passed", PASS]}, platform=platform, **facts)
    suites = combined(project, "linux", "windows")
    assert suites.merged.gaps == ["Shard 2 of 2 is missing on linux.", "Shard 1 of 2 is missing on windows."]
    missing = [entry.label for entry in suites.merged.entries if entry.status == "missing"]
    assert missing == ["a-3.12 on windows", "b-3.12 on linux"]
    assert b"| `a` on windows | ? **missing** |" in render.step_summary(suites)
