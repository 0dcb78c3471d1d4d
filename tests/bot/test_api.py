"""Rate limits, lost responses and outages, and the stand-in's faithfulness to GitHub."""

import json
import time
from email.utils import formatdate

import pytest

from noxrig_bot.errors import ForgeError
from noxrig_bot.runner import preview
from noxrig_bot.settings import RulesFile
from noxrig_bot.tracker.events import Trigger, parse_event

from .github_standin import ROUTES

OOM = "OS: Fedora\nPython: 3.12\nwidget 1.4\nRuntimeError: CUDA out of memory."


def posts(github):
    return sum(method == "POST" and path.endswith("/comments") for method, path in github.requests)


@pytest.mark.parametrize(
    ("status", "headers", "wait"),
    [
        (429, lambda: {"retry-after": 17}, 17),
        (403, lambda: {"retry-after": 40}, 40),
        (503, lambda: {"retry-after": formatdate(time.time() + 30, usegmt=True)}, 30),
        (403, lambda: {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 900}, 900),
        (429, dict, 60),
    ],
)
def test_the_bot_waits_as_long_as_it_is_told(github, start_bot, status, headers, wait):
    bot, number = start_bot(github), github.open(OOM)
    github.faults.append(("POST", "/comments", status, headers(), False))
    bot.handle(number)
    assert bot.waits == [pytest.approx(wait, abs=5)]
    assert len(github.answers(number)) == 1


def test_the_last_request_of_an_allowance_is_followed_by_a_wait(github, start_bot):
    bot, number = start_bot(github), github.open(OOM)
    spent = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 300}
    github.faults.append(("POST", "/labels", 200, spent, True))
    bot.handle(number)
    assert bot.waits == [pytest.approx(300, abs=5)]


def test_githubs_eighty_writes_a_minute_are_kept_to(github, start_bot):
    github.description = None
    bot, number = start_bot(github), github.open(OOM)
    for _ in range(80):
        bot.forge.add_label(github.repo, number, "a")
    assert bot.waits == []
    bot.forge.add_label(github.repo, number, "a")
    assert len(bot.waits) == 1


@pytest.mark.parametrize("status", [502, None], ids=["bad gateway", "dropped"])
@pytest.mark.parametrize(("took_effect", "sent"), [(True, 1), (False, 2)])
def test_a_comment_whose_response_is_lost_is_sent_again_only_if_absent(
    github, start_bot, status, took_effect, sent
):
    number = github.open(OOM)
    github.faults.append(("POST", "/comments", status, {}, took_effect))
    start_bot(github).handle(number)
    assert (len(github.answers(number)), posts(github)) == (1, sent)


def test_an_outage_is_retried_with_growing_waits_and_then_reported(github, start_bot):
    bot, number = start_bot(github), github.open(OOM)
    github.faults += [("GET", "/1", 500, {}, False)] * 6
    with pytest.raises(ForgeError, match="got 500") as raised:
        bot.handle(number)
    assert (bot.waits, raised.value.status) == ([1, 2, 4, 8, 16], None)


def test_a_wait_of_a_day_is_reported_and_not_slept(github, start_bot):
    bot, number = start_bot(github), github.open(OOM)
    github.faults.append(("GET", "/1", 429, {"retry-after": 86_400}, False))
    with pytest.raises(ForgeError, match="1440 minutes"):
        bot.handle(number)
    assert bot.waits == []


@pytest.mark.parametrize(
    ("status", "hint"), [(401, "expired"), (403, "write access"), (200, "check its address")]
)
def test_a_refusal_exits_3_at_once_with_a_hint(github, cli, opened, status, hint):
    github.faults.append(("GET", "/1", status, {}, False))
    ran = cli("triage", event=opened(OOM), environ=github.environ)
    assert (ran.status, len(github.requests)) == (3, 1)
    assert hint in ran.err
    assert "made-up" not in ran.err


@pytest.mark.parametrize(("token", "explained"), [("github_pat_madeUp", True), ("ghp_madeUp", False)])
@pytest.mark.parametrize("status", [403, 404])
def test_a_refused_fine_grained_token_is_told_where_it_cannot_work(
    github, cli, opened, status, token, explained
):
    github.faults.append(("GET", "/1", status, {}, False))
    ran = cli("triage", event=opened(OOM), environ={**github.environ, "GITHUB_TOKEN": token})
    assert (ran.status, "a classic token or a GitHub App" in ran.err) == (3, explained)


def test_the_token_does_not_follow_a_page_link_to_another_origin(github, start_bot):
    number = github.open(OOM)
    for _ in range(101):
        github.say(number, "+1", by="ben")
    github.next_page_host = github.url.replace("127.0.0.1", "localhost")  # the same server, by another name
    with pytest.raises(ForgeError, match="another host"):
        start_bot(github).handle(number)


def test_the_bots_comment_is_found_beyond_the_first_page(github, start_bot):
    bot, number = start_bot(github), github.open(OOM)
    for _ in range(101):
        github.say(number, "+1", by="ben")
    bot.handle(number)
    bot.handle(number)
    assert posts(github) == 1


def test_every_route_of_the_stand_in_is_held_to_githubs_description(octokit, description, github, start_bot):
    description.seen.clear()
    bot = start_bot(github, "assignees: ana\ncomponents: {core: {paths: src/}}")
    number = github.open("It broke.")
    bot.handle(number)
    github.say(number, github.answers(number)[0]["body"], by=github.bot)
    bot.sweep(8)
    bot.sweep(8)
    github.say(number, "Back.", by="rita")
    bot.handle(number, "reply")
    bot.handle(0, "pull", github.open_pull(["src/a.py"])[1])
    assert description.seen == set(ROUTES)
    with pytest.raises(Exception, match="'body' is a required property"):
        description.check(
            ("POST", "/repos/{owner}/{repo}/issues/{issue_number}/comments"), {}, {"text": ""}, 201, None
        )


def test_each_of_githubs_example_payloads_is_handled_or_ignored(octokit):
    webhooks = json.loads((octokit / "webhooks-examples/api.github.com/index.json").read_bytes())
    handled = set()
    for webhook in webhooks:
        for payload in webhook["examples"]:
            event = parse_event(payload, webhook["name"])
            if event.job is not None:
                handled.add((webhook["name"], payload["action"], event.job.trigger))
                assert event.job.repo == payload["repository"]["full_name"]
                preview(event.job, event.issue, RulesFile().settings(event.job.repo), {}, [])
    assert {entry for entry in handled if entry[0] != "workflow_run"} == {
        *(("issues", action, Trigger.REPORT) for action in ("opened", "edited", "reopened")),
        *(("issue_comment", action, Trigger.REPLY) for action in ("created", "edited")),
        *(
            ("pull_request", a, Trigger.PULL)
            for a in ("opened", "reopened", "synchronize", "ready_for_review")
        ),
    }
