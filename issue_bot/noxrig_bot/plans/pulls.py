"""Decides the labels, the assignee and the comment for a pull request."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from noxrig_bot.fields import Fields
from noxrig_bot.plans.actions import add_labels, assign, write_note
from noxrig_bot.plans.issues import Plan
from noxrig_bot.settings import Settings
from noxrig_bot.tracker.bot_comment import read_note
from noxrig_bot.tracker.model import Thread

__all__ = ["plan_pull"]


def plan_pull(
    thread: Thread, head: str, paths: Sequence[str], results: Mapping[str, str], settings: Settings
) -> Plan:
    """`results` are sections of the comment for the commit `head`, which is the pull request's newest."""
    if not thread.issue.is_open:
        return Plan(skipped="the pull request is closed")
    touched = [part for part in settings.components if any(map(part.paths.match_file, paths))]
    note = read_note(thread)
    if note.head != head:
        # An earlier commit's pass must not stand for this one.
        for name in note.sections.keys() & {"check", "test"}:
            note = note.with_section(name, f"**`noxrig {name}`**: no results for {head[:10]} yet.")
    for name, text in results.items():
        note = note.with_section(name, text + (f"\n\n<sub>For {head[:10]}.</sub>" if head else ""))
    remarks = [settings.render(part.comment, Fields()) for part in touched if part.comment]
    note = replace(note, head=head).with_section("components", "\n\n".join(remarks))
    return Plan(
        (
            *add_labels(thread, (label for part in touched for label in part.labels)),
            *assign(thread, *(part.assignees for part in touched), settings.assignees),
            *write_note(thread, note),
        )
    )
