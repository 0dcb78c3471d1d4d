"""Decides what a reply, or the lack of one, does to an issue that awaits its reporter."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime, timedelta

from noxrig_bot.plans.actions import Action, Verb, write_note
from noxrig_bot.settings import Settings
from noxrig_bot.tracker.bot_comment import Note, Stage, own_comments, read_note
from noxrig_bot.tracker.model import ChangeKind, Comment, Moment, Thread

__all__ = ["plan_replies", "plan_sweep", "replies", "with_deadline"]


def _days(span: timedelta) -> str:
    count = span / timedelta(days=1)
    return f"{count:g} day{'' if count == 1 else 's'}"


def with_deadline(note: Note, settings: Settings) -> Note:
    """The sweep's own warning is an edit, which notifies nobody, so the reporter is told at the start."""
    span = _days(settings.sweep.mark_after + settings.sweep.close_after)
    return note.with_section("deadline", f"An issue that gets no reply is closed after {span}.")


def replies(thread: Thread, settings: Settings) -> list[Comment]:
    """What people wrote. The bot may share its account with one of them."""
    own = {comment.id for comment in own_comments(thread.comments, thread.me)}
    return [c for c in thread.comments if c.id not in own and not settings.is_bot(c.author)]


def _labeled(thread: Thread, label: str) -> Moment:
    change = thread.last(ChangeKind.LABELED, label)
    return change.at if change else thread.issue.created


def _last_stir(thread: Thread, settings: Settings) -> Moment:
    """When the wait began, or began again."""
    reopened = [
        c.at for c in thread.changes if c.kind is ChangeKind.REOPENED and not settings.is_bot(c.actor)
    ]
    return max(
        _labeled(thread, settings.ask.label),
        *reopened,
        *(c.at for c in replies(thread, settings)),
        thread.issue.created,
    )


def _at_stage(note: Note, stage: Stage, settings: Settings) -> Note:
    sweep = settings.sweep
    notices = {
        Stage.MARKED: f"**This issue has awaited its reporter for {_days(sweep.mark_after)}.** "
        f"It will be closed in {_days(sweep.close_after)} unless someone replies.",
        Stage.CLOSED: "**Closed, since no reply came.** A reply from the reporter reopens it.",
    }
    note = note if stage is Stage.NONE else note.with_section("deadline", "")
    return replace(note, stage=stage).with_section("notice", notices.get(stage, ""))


def _remove(thread: Thread, *labels: str) -> list[Action]:
    return [Action(Verb.REMOVE_LABEL, label) for label in labels if thread.issue.has(label)]


def plan_replies(
    thread: Thread, note: Note, settings: Settings, answered: bool = False
) -> tuple[list[Action], Note]:
    """The reporter's reply, or an edit that `answered` the bot, ends the wait. Others restart it."""
    issue, awaiting, stale = thread.issue, settings.ask.label, settings.sweep.label
    heard = max((c.at for c in replies(thread, settings) if c.author.is_(issue.author.login)), default=None)
    cleared = _at_stage(note, Stage.NONE, settings)
    ended = cleared.with_section("deadline", "")
    if not issue.is_open:
        closed = thread.last(ChangeKind.CLOSED)
        swept = note.stage is Stage.CLOSED and closed is not None and closed.actor.is_(thread.me)
        if swept and heard is not None and heard > _labeled(thread, stale):
            return [Action(Verb.REOPEN), *_remove(thread, stale, awaiting)], ended
        return [], note
    if not issue.has(awaiting):
        return (_remove(thread, stale) if note.stage is not Stage.NONE else []), ended
    # A label such as `enhancement` says that the bot need not have asked.
    excused = note.asked and issue.has(*settings.ask.unless_labels) and thread.labeled_by_me(awaiting)
    if answered or excused or (heard is not None and heard > _labeled(thread, awaiting)):
        return _remove(thread, stale, awaiting), ended
    if issue.has(stale) and _last_stir(thread, settings) > _labeled(thread, stale):
        return _remove(thread, stale), cleared
    return [], note


def _is_held(thread: Thread, note: Note, settings: Settings) -> bool:
    """Whether a person took the mark off during this wait. When the bot does, it clears its stage."""
    removal = thread.last(ChangeKind.UNLABELED, settings.sweep.label)
    if removal is None or removal.at < _labeled(thread, settings.ask.label):
        return False
    return not removal.actor.is_(thread.me) or note.stage is not Stage.NONE


def plan_sweep(thread: Thread, settings: Settings, now: datetime) -> list[Action]:
    issue, sweep = thread.issue, settings.sweep
    actions, note = plan_replies(thread, read_note(thread), settings)

    def reach(stage: Stage) -> list[Action]:
        return write_note(thread, _at_stage(note, stage, settings))

    if actions:
        return actions + write_note(thread, note)
    if not issue.is_open or not issue.has(settings.ask.label) or issue.has(*sweep.exempt):
        return []
    released = [c.at for label in sweep.exempt if (c := thread.last(ChangeKind.UNLABELED, label))]
    quiet_since = max([_last_stir(thread, settings), *released])
    if issue.has(sweep.label):
        if now - max(quiet_since, _labeled(thread, sweep.label)).time >= sweep.close_after:
            return [*reach(Stage.CLOSED), Action(Verb.CLOSE)]
        return reach(Stage.MARKED)
    if _is_held(thread, note, settings):
        return reach(Stage.HELD)
    if now - quiet_since.time >= sweep.mark_after:
        return [Action(Verb.ADD_LABEL, sweep.label), *reach(Stage.MARKED)]
    return []
