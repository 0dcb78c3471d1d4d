"""Decides the labels, the assignee and the comment for a pull request."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from noxrig_bot.fields import Fields
from noxrig_bot.plans.actions import add_labels, assign, write_comment
from noxrig_bot.plans.issues import Plan
from noxrig_bot.settings import Settings
from noxrig_bot.tracker.bot_comment import read_bot_comment
from noxrig_bot.tracker.model import Thread


def plan_pull(
    thread: Thread, head: str, paths: Sequence[str], results: Mapping[str, str], settings: Settings
) -> Plan:
    """Plan the response to a pull request. `results` are the comment's sections for its `head` commit."""
    if not thread.issue.is_open:
        return Plan(skipped="the pull request is closed")
    touched = [part for part in settings.components if any(map(part.paths.match_file, paths))]
    comment = read_bot_comment(thread)
    if comment.head != head:
        comment = comment.with_section("run", "")
        # An earlier commit's pass must not stand for this one.
        for name in comment.sections.keys() & {"check", "test"}:
            comment = comment.with_section(name, f"**`noxrig {name}`**: no results for {head[:10]} yet.")
    for name, text in results.items():
        comment = comment.with_section(
            name, text + (f"\n\n<sub>For {head[:10]}.</sub>" if head and text else "")
        )
    remarks = [settings.render(part.comment, Fields()) for part in touched if part.comment]
    comment = replace(comment, head=head).with_section("components", "\n\n".join(remarks))
    return Plan(
        (
            *add_labels(thread, (label for part in touched for label in part.labels)),
            *assign(thread, *(part.assignees for part in touched), settings.assignees),
            *write_comment(thread, comment),
        )
    )
