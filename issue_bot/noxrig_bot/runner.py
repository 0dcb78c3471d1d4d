"""Handles an event or a sweep: fetches the issue, plans the actions, and applies them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from noxrig_bot.errors import CommentRaceError, ForgeError
from noxrig_bot.plans.actions import Action, ActionKind
from noxrig_bot.plans.issues import Plan, plan_issue
from noxrig_bot.plans.pulls import plan_pull
from noxrig_bot.plans.stale import plan_sweep
from noxrig_bot.settings import Settings
from noxrig_bot.tracker.events import Event, Job, Trigger
from noxrig_bot.tracker.model import Issue, Thread

if TYPE_CHECKING:
    from noxrig_bot.forges import Forge


def reason_to_ignore(event: Event, settings: Settings) -> str | None:
    if event.job is None:
        return "the event calls for nothing"
    # A bot may push to a person's pull request, whose results are still wanted.
    if settings.is_bot(event.sender) and event.job.trigger is not Trigger.PULL:
        return "a bot caused the event"
    return None


def _reason_to_skip(issue: Issue, settings: Settings) -> str | None:
    if settings.is_bot(issue.author):
        return "a bot opened it"
    return "it is locked" if issue.is_locked else None


def _apply(forge: Forge, repo: str, number: int, action: Action) -> None:
    match action.kind:
        case ActionKind.ADD_LABEL:
            forge.add_label(repo, number, action.value)
        case ActionKind.REMOVE_LABEL:
            forge.remove_label(repo, number, action.value)
        case ActionKind.ASSIGN:
            forge.assign(repo, number, action.value)
        case ActionKind.COMMENT:
            forge.comment(repo, number, action.value)
        case ActionKind.EDIT_COMMENT:
            forge.edit_comment(repo, action.comment_id, action.value)
        case ActionKind.DELETE_COMMENT:
            forge.delete_comment(repo, action.comment_id)
        case ActionKind.CLOSE | ActionKind.REOPEN:
            forge.set_open(repo, number, action.kind is ActionKind.REOPEN)


def _apply_all(forge: Forge, repo: str, number: int, actions: Iterable[Action]) -> None:
    """Apply the actions. An error on a label or assignee is raised last, so the comment is still posted."""
    refusal = None
    for action in actions:
        try:
            _apply(forge, repo, number, action)
        except ForgeError as error:
            if error.status is None or action.kind not in (
                ActionKind.ADD_LABEL,
                ActionKind.REMOVE_LABEL,
                ActionKind.ASSIGN,
            ):
                raise
            refusal = refusal or error
    if refusal is not None:
        raise refusal


def preview(
    job: Job, issue: Issue | None, settings: Settings, results: Mapping[str, str], paths: Sequence[str]
) -> Plan:
    """Plan a dry run from the event's copy of the issue, with no request and no history."""
    if issue is None:
        return Plan(skipped="only the forge knows which pull request a workflow run is for")
    if reason := _reason_to_skip(issue, settings):
        return Plan(skipped=reason)
    if job.trigger is Trigger.PULL:
        return plan_pull(Thread(issue, ""), job.head, paths, results, settings)
    return plan_issue(Thread(issue, ""), settings, job.trigger is Trigger.REPLY)


def _attempt(forge: Forge, job: Job, settings: Settings, results: Mapping[str, str], dry_run: bool) -> Plan:
    number = job.number or forge.pull_at(job.repo, job.head)
    if number is None:
        return Plan(skipped="no open pull request ends at the run's commit")
    issue = forge.issue(job.repo, number)
    if reason := _reason_to_skip(issue, settings):
        return Plan(skipped=reason)
    if issue.is_pull:
        head = forge.head(job.repo, number)
        current = results if job.head in ("", head) else {}
        paths = forge.changed_paths(job.repo, number) if settings.components else []
        plan = plan_pull(forge.thread(job.repo, issue), head, paths, current, settings)
    else:
        plan = plan_issue(forge.thread(job.repo, issue), settings, job.trigger is Trigger.REPLY)
    if not dry_run:
        _apply_all(forge, job.repo, number, plan.actions)
    return plan


def handle(
    forge: Forge, job: Job, settings: Settings, results: Mapping[str, str], dry_run: bool = False
) -> Plan:
    try:
        return _attempt(forge, job, settings, results, dry_run)
    except CommentRaceError:  # the comment exists now, so the second plan edits it
        return _attempt(forge, job, settings, results, dry_run)


@dataclass(frozen=True)
class SweepResult:
    repo: str
    number: int
    actions: Sequence[Action]
    error: ForgeError | None = None


def _sweep_one(forge: Forge, repo: str, listed: Issue, settings: Settings, now: datetime) -> list[Action]:
    thread = forge.thread(repo, listed)
    if not plan_sweep(thread, settings, now):
        return []
    # In a long sweep the list is old by now, and someone may have closed or exempted the issue.
    fresh = Thread(forge.issue(repo, listed.number), thread.me, thread.comments, thread.changes)
    return plan_sweep(fresh, settings, now)


def sweep(
    forge: Forge, repo: str, settings: Settings, now: datetime, dry_run: bool = False
) -> Iterator[SweepResult]:
    """Process each issue that awaits its reporter, and yield the result. A failure stops only that issue."""
    issues = {issue.number: issue for issue in forge.open_issues(repo, settings.ask.label)}
    for number, issue in sorted(issues.items()):
        if issue.is_pull or _reason_to_skip(issue, settings):
            continue
        try:
            actions = _sweep_one(forge, repo, issue, settings, now)
            if not dry_run:
                _apply_all(forge, repo, number, actions)
        except ForgeError as error:
            if error.status in (None, 401):
                raise
            yield SweepResult(repo, number, (), error)
        else:
            yield SweepResult(repo, number, actions)
