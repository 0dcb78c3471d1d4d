"""Decides when an issue that awaits its reporter is marked stale, closed, cleared or reopened."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime, timedelta

from noxrig_bot.plans.actions import Action, ActionKind, write_comment
from noxrig_bot.settings import Settings
from noxrig_bot.tracker.bot_comment import BotComment, SweepStage, own_comments, read_bot_comment
from noxrig_bot.tracker.model import ChangeKind, Comment, Thread, Timestamp


def _days(span: timedelta) -> str:
    count = span / timedelta(days=1)
    return f"{count:g} day{'' if count == 1 else 's'}"


def with_deadline(comment: BotComment, settings: Settings) -> BotComment:
    """Add the closing deadline now: the sweep's later warning is an edit, which notifies nobody."""
    span = _days(settings.sweep.mark_after + settings.sweep.close_after)
    return comment.with_section("deadline", f"An issue that gets no reply is closed after {span}.")


def replies(thread: Thread, settings: Settings) -> list[Comment]:
    """Return the comments written by people, one of whom may share the bot's account."""
    own = {comment.id for comment in own_comments(thread.comments, thread.me)}
    return [c for c in thread.comments if c.id not in own and not settings.is_bot(c.author)]


def _labeled_at(thread: Thread, label: str) -> Timestamp:
    change = thread.last(ChangeKind.LABELED, label)
    return change.at if change else thread.issue.created


def _last_activity(thread: Thread, settings: Settings) -> Timestamp:
    """Return when the wait for a reply began, or was restarted by a comment or a reopening."""
    reopened = [
        c.at for c in thread.changes if c.kind is ChangeKind.REOPENED and not settings.is_bot(c.actor)
    ]
    return max(
        _labeled_at(thread, settings.ask.label),
        *reopened,
        *(c.at for c in replies(thread, settings)),
        thread.issue.created,
    )


def _at_stage(comment: BotComment, stage: SweepStage, settings: Settings) -> BotComment:
    sweep = settings.sweep
    notices = {
        SweepStage.MARKED: f"**This issue has awaited its reporter for {_days(sweep.mark_after)}.** "
        f"It will be closed in {_days(sweep.close_after)} unless someone replies.",
        SweepStage.CLOSED: "**Closed, since no reply came.** A reply from the reporter reopens it.",
    }
    comment = comment if stage is SweepStage.NONE else comment.with_section("deadline", "")
    return replace(comment, stage=stage).with_section("notice", notices.get(stage, ""))


def _remove(thread: Thread, *labels: str) -> list[Action]:
    return [Action(ActionKind.REMOVE_LABEL, label) for label in labels if thread.issue.has(label)]


def plan_replies(
    thread: Thread, comment: BotComment, settings: Settings, answered: bool = False
) -> tuple[list[Action], BotComment]:
    """End the wait if the reporter replied or an edit `answered` the bot. Other replies restart it."""
    issue, awaiting, stale = thread.issue, settings.ask.label, settings.sweep.label
    replied = max((c.at for c in replies(thread, settings) if c.author.is_(issue.author.login)), default=None)
    cleared = _at_stage(comment, SweepStage.NONE, settings)
    ended = cleared.with_section("deadline", "")
    if not issue.is_open:
        closed = thread.last(ChangeKind.CLOSED)
        swept = comment.stage is SweepStage.CLOSED and closed is not None and closed.actor.is_(thread.me)
        if swept and replied is not None and replied > _labeled_at(thread, stale):
            return [Action(ActionKind.REOPEN), *_remove(thread, stale, awaiting)], ended
        return [], comment
    if not issue.has(awaiting):
        return (_remove(thread, stale) if comment.stage is not SweepStage.NONE else []), ended
    # A label such as `enhancement` says that the bot need not have asked.
    excused = comment.asked and issue.has(*settings.ask.unless_labels) and thread.labeled_by_me(awaiting)
    if answered or excused or (replied is not None and replied > _labeled_at(thread, awaiting)):
        return _remove(thread, stale, awaiting), ended
    if issue.has(stale) and _last_activity(thread, settings) > _labeled_at(thread, stale):
        return _remove(thread, stale), cleared
    return [], comment


def _is_held(thread: Thread, comment: BotComment, settings: Settings) -> bool:
    """Whether a person, and not the bot, removed the stale label during this wait."""
    removal = thread.last(ChangeKind.UNLABELED, settings.sweep.label)
    if removal is None or removal.at < _labeled_at(thread, settings.ask.label):
        return False
    return not removal.actor.is_(thread.me) or comment.stage is not SweepStage.NONE


def plan_sweep(thread: Thread, settings: Settings, now: datetime) -> list[Action]:
    issue, sweep = thread.issue, settings.sweep
    actions, comment = plan_replies(thread, read_bot_comment(thread), settings)

    def reach(stage: SweepStage) -> list[Action]:
        return write_comment(thread, _at_stage(comment, stage, settings))

    if actions:
        return actions + write_comment(thread, comment)
    if not issue.is_open or not issue.has(settings.ask.label) or issue.has(*sweep.exempt):
        return []
    released = [c.at for label in sweep.exempt if (c := thread.last(ChangeKind.UNLABELED, label))]
    quiet_since = max([_last_activity(thread, settings), *released])
    if issue.has(sweep.label):
        if now - max(quiet_since, _labeled_at(thread, sweep.label)).time >= sweep.close_after:
            return [*reach(SweepStage.CLOSED), Action(ActionKind.CLOSE)]
        return reach(SweepStage.MARKED)
    if _is_held(thread, comment, settings):
        return reach(SweepStage.HELD)
    if now - quiet_since.time >= sweep.mark_after:
        return [Action(ActionKind.ADD_LABEL, sweep.label), *reach(SweepStage.MARKED)]
    return []
