"""Parses a webhook payload or an Actions event file into the job to do."""

from __future__ import annotations

import re
from dataclasses import dataclass
from enum import Enum
from typing import Any

from noxrig_bot.errors import InputError
from noxrig_bot.tracker.bot_comment import MARKER
from noxrig_bot.tracker.model import Issue, User
from noxrig_bot.tracker.payloads import MALFORMED, parse_issue, parse_user, text_of


class Trigger(Enum):
    """The kind of event behind a job. The values are stored in the queue, so they cannot change."""

    REPORT = "report"
    REPLY = "reply"
    PULL = "pull"


@dataclass(frozen=True)
class Job:
    """The issue or pull request to handle. Its state is fetched anew, so late or repeated events are safe.

    A workflow run gives only a commit, `head`; `number` is then 0.
    """

    trigger: Trigger
    repo: str
    number: int
    head: str = ""


@dataclass(frozen=True)
class Event:
    """A parsed event. `job` is None if there is nothing to do. `issue` is the payload's copy.

    `conclusion` is how a workflow run ended, "" if it has not ended, and None for any other event.
    """

    job: Job | None
    issue: Issue | None
    sender: User
    conclusion: str | None = None


_REPORT_ACTIONS = ("", "opened", "edited", "reopened")
_PULL_ACTIONS = (*_REPORT_ACTIONS, "synchronize", "synchronized", "ready_for_review")
_RUN_ACTIONS = ("requested", "completed")


def is_repo(name: str) -> bool:
    return re.fullmatch(r"(?!\.+/)[\w.-]{1,100}/(?!\.+$)[\w.-]{1,100}", name, re.ASCII) is not None


def _checked_sha(sha: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{0,64}", sha):
        raise ValueError("a commit's id is not hexadecimal")
    return sha


def _job_and_issue(payload: Any, repo: str) -> tuple[Job | None, Issue | None]:
    action = text_of(payload, "action")
    if payload.get("issue"):
        issue = parse_issue(payload["issue"])
        if payload.get("comment"):
            own = text_of(payload["comment"], "body").startswith(MARKER)
            wanted, trigger = action in ("created", "edited") and not own, Trigger.REPLY
        else:
            wanted, trigger = action in _REPORT_ACTIONS, Trigger.REPORT
        return (Job(trigger, repo, issue.number) if wanted and not issue.is_pull else None), issue
    if payload.get("pull_request") and not (payload.get("comment") or payload.get("review")):
        issue = parse_issue(payload["pull_request"], is_pull=True)
        head = _checked_sha(text_of(payload["pull_request"].get("head") or {}, "sha"))
        return (Job(Trigger.PULL, repo, issue.number, head) if action in _PULL_ACTIONS else None), issue
    # A deployment's review is also "requested" and names a run, but has an environment.
    run = None if "environment" in payload else payload.get("workflow_run")
    if run and action in _RUN_ACTIONS and text_of(run, "event").startswith("pull_request"):
        return Job(Trigger.PULL, repo, 0, _checked_sha(run["head_sha"])), None
    return None, None


def parse_event(payload: dict[str, object], source: str) -> Event:
    try:
        repo = text_of(payload.get("repository") or {}, "full_name")
        if repo and not is_repo(repo):
            raise ValueError("`repository.full_name` is not OWNER/NAME")
        run = payload.get("workflow_run")
        conclusion = text_of(run, "conclusion") if run else None
        return Event(*_job_and_issue(payload, repo), parse_user(payload.get("sender")), conclusion)
    except MALFORMED as error:
        detail = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(f"{source} is not a GitHub or Gitea event: {detail}") from None
