"""A pull request's labels, and its comment of results."""

import json

import pytest

from noxrig_bot.ci_results import read_results

RULES = """
components:
  core: {paths: src/core/}
  docs: {paths: ['*.md'], comment: Thanks for the docs.}
  ci: {paths: .ci/}
"""
CHECK = {
    "schema": 1,
    "checks": [{"name": "locks", "status": "failed", "findings": [{"path": "a.txt", "message": "stale"}]}],
}


def cells(*statuses, **more):
    tests = {"passed": 9, "failed": 0, "errors": 0, "skipped": 1}
    rows = [
        {"id": f"test-3.{n}", "status": s, "reason": None, "tests": tests, **more}
        for n, s in enumerate(statuses)
    ]
    return {"schema": 1, "cells": rows}


@pytest.fixture
def results(tmp_path):
    def read(*files):
        for index, content in enumerate(files):
            (tmp_path / f"{index}.json").write_text(json.dumps(content))
        return read_results([tmp_path])

    return read


def test_paths_give_labels_and_results_share_one_comment(world, start_bot, results):
    bot = start_bot(world, RULES)
    number, head = world.open_pull(["src/core/a.py", "guide/b.md"])
    bot.handle(number, "pull", head, results(CHECK))
    bot.handle(0, "pull", head, results(cells("passed")))  # as a workflow run, which knows only its commit
    (comment,) = world.answers(number)
    assert world.labels(number) == {"comp:core", "comp:docs"}
    for part in (
        "Thanks for the docs.",
        "`noxrig check` failed",
        "a.txt: stale",
        "`noxrig test` passed",
        "9 passed",
    ):
        assert part in comment["body"]


def test_a_run_that_is_overtaken_still_gets_its_failure_into_the_comment(
    world, start_bot, results, monkeypatch
):
    slow, quick = start_bot(world), start_bot(world)
    number, head = world.open_pull(["a.py"])
    failure, success, post = results(CHECK), results(cells("passed")), slow.forge.comment

    def post_late(*arguments):
        quick.handle(number, "pull", head, success)
        post(*arguments)

    monkeypatch.setattr(slow.forge, "comment", post_late)
    slow.handle(number, "pull", head, failure)
    (comment,) = world.answers(number)
    assert "`noxrig check` failed" in comment["body"]
    assert "`noxrig test` passed" in comment["body"]


def test_an_earlier_commits_pass_never_stands_for_a_later_one(github, start_bot, results):
    bot = start_bot(github)
    number, first = github.open_pull(["a.py"])
    bot.handle(number, "pull", first, results(cells("passed")))
    second = github.push(number, [])
    bot.handle(number, "pull", first, results(cells("passed")))
    assert bot.handle(0, "pull", first, results(cells("passed"))).skipped
    (comment,) = github.answers(number)
    assert "passed" not in comment["body"]
    assert f"no results for {second[:10]} yet" in comment["body"]


def test_a_path_beyond_the_first_page_counts(github, start_bot):
    number, head = github.open_pull([*(f"other/{index}" for index in range(120)), ".ci/run"])
    start_bot(github, RULES).handle(number, "pull", head)
    assert (github.labels(number), github.answers(number)) == ({"comp:ci"}, [])


@pytest.mark.parametrize(
    ("statuses", "verdict"),
    [
        (["passed", "flaky", "skipped"], "passed"),
        (["passed", "timeout"], "failed"),
        (["passed", "error"], "failed"),
        (["passed", "<b>fine</b>"], "failed"),
        (["skipped"], "ran nothing"),
        ([], "ran nothing"),
    ],
)
def test_only_a_real_pass_is_called_one(results, statuses, verdict):
    assert results(cells(*statuses))["test"].startswith(f"**`noxrig test` {verdict}**")


def test_shards_add_up_and_failures_come_first_in_a_comment_that_fits(results):
    section = results(cells(*["passed"] * 500, reason="why " * 500), cells("failed"))["test"]
    assert "1 failed, 500 passed" in section
    assert "**failed**" in section.split("\n")[4]
    assert len(section) < 12_000


@pytest.mark.parametrize(
    "content", ["", "[]", "{}", '{"schema": 2, "cells": []}', '{"schema": 1, "cells": [{"id": "a"}]}']
)
def test_a_file_that_is_not_results_is_refused(cli, opened, content):
    ran = cli("triage", "--dry-run", event=opened(""), results=content)
    assert ran.status == 2
    assert ran.err.startswith("error: results.json ")


def test_a_dry_run_previews_labels_and_results(cli):
    event = {"action": "synchronized", "pull_request": {"number": 4, "head": {"sha": "abc"}}}
    ran = cli(
        "triage", "--dry-run", "--json", "--changed", ".ci/run", event=event, rules=RULES, results=CHECK
    )
    assert [action["type"] for action in ran.json["actions"]] == ["add_label", "comment"]


@pytest.mark.parametrize(("conclusion", "verdict"), [("success", "passed"), ("failure", "failed")])
def test_a_workflow_run_that_failed_is_not_shown_as_a_pass(github, cli, conclusion, verdict):
    number, head = github.open_pull(["a.py"])
    run = {"event": "pull_request", "head_sha": head, "conclusion": conclusion}
    event = {"action": "completed", "workflow_run": run, "repository": {"full_name": github.repo}}
    assert cli("triage", event=event, results=cells("passed"), environ=github.environ).status == 0
    assert f"`noxrig test` {verdict}" in github.answers(number)[0]["body"]


def test_nobody_is_assigned_their_own_pull_request(cli):
    event = {"pull_request": {"number": 2, "user": {"login": "Ana"}}}
    ran = cli("triage", "--dry-run", "--json", event=event, rules="assignees: [ana, ben]")
    assert ran.json["actions"] == [{"type": "assign", "login": "ben"}]
