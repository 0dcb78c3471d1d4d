"""A pull request's labels, and its comment of results."""

import json
from pathlib import Path

import pytest
import yaml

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


@pytest.fixture
def workflow_run(github, cli, tmp_path):
    """Runs the bot as its workflow does, with the folder `artifact` for the run's results."""

    def run(head, action, conclusion):
        run = {"event": "pull_request", "head_sha": head, "conclusion": conclusion}
        event = {"action": action, "workflow_run": run, "repository": {"full_name": github.repo}}
        ran = cli("triage", "--results", "artifact", event=event, rules=RULES, environ=github.environ)
        assert ran.status == 0, ran.err

    return run


def test_a_requested_run_labels_its_pull_request_and_withdraws_an_older_pass(github, workflow_run, tmp_path):
    number, first = github.open_pull([".ci/run"])
    workflow_run(first, "requested", None)
    assert (github.labels(number), github.answers(number)) == ({"comp:ci"}, [])

    (tmp_path / "artifact").mkdir()
    (tmp_path / "artifact/test.json").write_text(json.dumps(cells("passed")))
    workflow_run(first, "completed", "success")
    (tmp_path / "artifact/test.json").unlink()
    workflow_run(first, "requested", None)  # delivered late
    assert "`noxrig test` passed" in github.answers(number)[0]["body"]

    workflow_run(github.push(number, []), "requested", None)
    assert "passed" not in github.answers(number)[0]["body"]


@pytest.mark.parametrize("left", ["no folder", "an empty folder"])
@pytest.mark.parametrize(
    ("conclusion", "said"),
    [
        ("action_required", "waiting for a maintainer to approve"),
        ("cancelled", "was cancelled"),
        ("failure", "failed before it had results"),
        ("startup_failure", "could not start"),
        ("timed_out", "timed out"),
        ("success", "ended with no results"),
        ("@everyone", "ended with no results"),
    ],
)
def test_a_run_that_left_no_results_is_explained(github, workflow_run, tmp_path, left, conclusion, said):
    if left == "an empty folder":
        (tmp_path / "artifact").mkdir()
    number, head = github.open_pull([".ci/run"])
    workflow_run(head, "completed", conclusion)
    (comment,) = github.answers(number)
    assert said in comment["body"]
    assert "passed" not in comment["body"]
    assert github.labels(number) == {"comp:ci"}


def test_the_empty_file_of_a_failed_run_does_not_hide_its_other_results(github, workflow_run, tmp_path):
    (tmp_path / "artifact").mkdir()
    (tmp_path / "artifact/test.json").touch()
    (tmp_path / "artifact/check.json").write_text(json.dumps(CHECK))
    number, head = github.open_pull(["a.py"])
    workflow_run(head, "completed", "failure")
    assert "a.txt: stale" in github.answers(number)[0]["body"]


@pytest.mark.parametrize("then", ["is approved", "gets a new commit"])
def test_the_wait_for_approval_is_no_longer_shown_once_it_is_over(github, workflow_run, tmp_path, then):
    number, head = github.open_pull(["a.py"])
    workflow_run(head, "requested", "action_required")
    assert "approve" in github.answers(number)[0]["body"]
    if then == "is approved":
        (tmp_path / "artifact").mkdir()
        (tmp_path / "artifact/test.json").write_text(json.dumps(cells("passed")))
        workflow_run(head, "completed", "success")
    else:
        workflow_run(github.push(number, []), "requested", None)
    (comment,) = github.answers(number)
    assert "approve" not in comment["body"]


def test_missing_results_are_an_error_outside_a_workflow_run(cli):
    ran = cli("triage", "--dry-run", "--results", "typo", event={"pull_request": {"number": 1}})
    assert (ran.status, ran.err.startswith("error: typo")) == (2, True)


def test_the_bots_workflow_needs_no_blocked_event_and_no_artifact():
    workflow = yaml.safe_load((Path(__file__).parents[2] / ".github/workflows/noxrig-bot.yaml").read_text())
    events, job = workflow[True], workflow["jobs"]["bot"]  # YAML reads `on` as true
    assert set(events) == {"issues", "issue_comment", "workflow_run", "schedule"}
    assert events["workflow_run"]["types"] == ["requested", "completed"]
    (download,) = (step for step in job["steps"] if "download-artifact" in step.get("uses", ""))
    assert "name" not in download["with"]
    assert "latest" not in job["runs-on"]
