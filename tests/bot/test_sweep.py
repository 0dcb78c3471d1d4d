"""What silence and replies do to an issue that awaits its reporter."""

from datetime import datetime, timedelta, timezone

import pytest

from noxrig_bot.plans.actions import ActionKind
from noxrig_bot.plans.stale import plan_sweep
from noxrig_bot.settings import RulesFile
from noxrig_bot.tracker.bot_comment import BotComment
from noxrig_bot.tracker.model import Change, ChangeKind, Comment, Issue, Thread, Timestamp, User

AWAITING = "awaiting-response"
START = datetime(2030, 1, 1, tzinfo=timezone.utc)


def verbs_on(day, *history):
    """The sweep's plan for an issue that has awaited rita since day 0. History is (day, who, what)."""
    labels, comments, changes = [], [], []
    for when, who, what in [(0, "me", f"+{AWAITING}"), *history]:
        at = Timestamp(START + timedelta(days=when))
        if what[0] in "+-":
            labels = [*labels, what[1:]] if what[0] == "+" else [x for x in labels if x != what[1:]]
            changes.append(
                Change(
                    ChangeKind.LABELED if what[0] == "+" else ChangeKind.UNLABELED, User(who), at, what[1:]
                )
            )
        else:
            comments.append(Comment(len(comments), User(who), what, at))
    issue = Issue(1, "", "", User("rita"), Timestamp(START - timedelta(days=100)), tuple(labels))
    thread = Thread(issue, "me", tuple(comments), tuple(changes))
    plan = plan_sweep(thread, RulesFile().settings(""), START + timedelta(days=day))
    return [
        str(action) for action in plan if action.kind not in (ActionKind.COMMENT, ActionKind.EDIT_COMMENT)
    ]


MARKED = (7, "me", "+stale")


@pytest.mark.parametrize(
    ("day", "history", "expected"),
    [
        (6.99, [], []),
        (7, [], ["add label stale"]),
        (400, [], ["add label stale"]),
        (13.99, [MARKED], []),
        (14, [MARKED], ["close"]),
        (7, [(5, "me", BotComment().render())], ["add label stale"]),
        (14, [MARKED, (10, "other[bot]", "Still here?")], ["close"]),
        (11.9, [(5, "ana", "Any news?")], []),
        (12, [(5, "ana", "Any news?")], ["add label stale"]),
        (7, [(5, "me", "A person on the bot's account.")], []),
        (30, [MARKED, (10, "ana", "Any news?")], ["remove label stale"]),
        (17, [MARKED, (10, "ana", "Any news?"), (11, "me", "-stale")], ["add label stale"]),
        (30, [MARKED, (10, "rita", "Here.")], ["remove label stale", f"remove label {AWAITING}"]),
        (7, [(-1, "rita", "Before the question.")], ["add label stale"]),
        (30, [(1, "ana", "+Pinned")], []),
        (30, [MARKED, (8, "ana", "+security")], []),
        (30, [MARKED, (8, "ana", "+security"), (29, "ana", "-security")], []),
        (90, [MARKED, (8, "ana", "-stale")], []),
        (
            27,
            [MARKED, (8, "ana", "-stale"), (9, "ana", f"-{AWAITING}"), (20, "ana", f"+{AWAITING}")],
            ["add label stale"],
        ),
    ],
)
def test_the_clock(day, history, expected):
    assert verbs_on(day, *history) == expected


@pytest.fixture
def asked(world, start_bot):
    bot, number = start_bot(world), world.open("It broke.")
    bot.handle(number)
    return bot, number


def test_silence_marks_then_closes_and_the_reporter_can_reopen(world, asked):
    bot, number = asked
    assert not bot.sweep(6.9)[0].actions
    bot.sweep(7.1)
    assert world.labels(number) == {AWAITING, "stale"}
    assert "will be closed in 7 days" in world.answers(number)[0]["body"]
    assert not bot.sweep(6.9)[0].actions
    bot.sweep(7.1)
    assert world.issue(number)["state"] == "closed"

    world.say(number, "Me too.", by="ben")
    assert bot.handle(number, "reply").actions == ()
    world.say(number, "Sorry, I was away.", by="rita")
    bot.handle(number, "reply")
    (answer,) = world.answers(number)
    assert (world.issue(number)["state"], world.labels(number)) == ("open", set())
    assert "Closed" not in answer["body"]
    assert "Please add" in answer["body"]
    assert "is closed after" not in answer["body"]


def test_an_issue_that_turns_out_to_be_a_feature_request_is_not_closed_for_its_fields(world, asked):
    bot, number = asked
    world.label(number, "enhancement")
    bot.sweep(days=30)
    assert world.labels(number) == {"enhancement"}
    assert "is closed after" not in world.answers(number)[0]["body"]


def test_a_maintainers_close_is_not_undone_by_a_reply(world, asked):
    bot, number = asked
    bot.sweep(8)
    world.set_state(number, "closed")
    world.say(number, "Wait!", by="rita")
    assert bot.handle(number, "reply").skipped == "the issue is closed"


def test_a_maintainer_who_reopens_restarts_the_clock(world, asked):
    bot, number = asked
    bot.sweep(8)
    bot.sweep(8)
    world.set_state(number, "open")
    bot.sweep(8)
    assert (world.issue(number)["state"], world.labels(number)) == ("open", {AWAITING})


def test_a_mark_taken_off_from_the_bots_own_account_stays_off(world, asked):
    bot, number = asked
    bot.sweep(8)
    world.unlabel(number, "stale", by=world.bot)
    bot.sweep(30)
    bot.handle(number)
    bot.sweep(60)
    assert (world.issue(number)["state"], world.labels(number)) == ("open", {AWAITING})
    assert "will be closed" not in world.answers(number)[0]["body"]


def test_a_repository_that_lacks_the_label_is_left_alone(world, start_bot):
    world.open("It broke.")
    assert start_bot(world).sweep(400) == []


def test_closing_issues_does_not_hide_those_on_later_pages(github, start_bot):
    github.description = None  # the same routes are checked elsewhere, and checking is slow
    for _ in range(130):
        number = github.open("It broke.")
        github.label(number, AWAITING)
        github.label(number, "stale")
    start_bot(github).sweep(8)
    assert {issue["state"] for issue in github.issues.values()} == {"closed"}


def test_gitea_is_paged_past_its_limit_of_fifty(gitea, start_bot):
    label = gitea.call("POST", "/labels", {"name": AWAITING, "color": "#ffffff"})["id"]
    for _ in range(52):
        gitea.call("POST", "/issues", {"title": "It broke.", "labels": [label]})
    assert [issue.number for issue in start_bot(gitea).sweep(1)] == list(range(1, 53))


def test_one_refusal_does_not_stop_the_sweep_and_a_dry_run_changes_nothing(github, cli):
    github.clock = iter(range(1_000_000, 2_000_000))
    for _ in range(2):
        github.label(github.open("It broke."), AWAITING)
    preview = cli("sweep", "--repo", github.repo, "--dry-run", "--json", environ=github.environ)
    assert [issue["actions"][0] for issue in preview.json["issues"]] == [
        {"type": "add_label", "label": "stale"}
    ] * 2
    assert {method for method, _ in github.requests} == {"GET"}

    github.faults.append(("GET", "/1/comments", 404, {}, False))
    ran = cli("sweep", environ={"GITHUB_REPOSITORY": github.repo})
    assert (ran.status, github.labels(1), github.labels(2)) == (3, {AWAITING}, {AWAITING, "stale"})
