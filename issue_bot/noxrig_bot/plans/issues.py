"""Decides the answer, the labels and the assignee for an issue."""

from __future__ import annotations

from dataclasses import dataclass, replace

from noxrig_bot import markdown
from noxrig_bot.diagnosis import Diagnosis, diagnose
from noxrig_bot.fields import Fields, read_fields
from noxrig_bot.plans.actions import Action, ActionKind, add_labels, assign, write_comment
from noxrig_bot.plans.stale import plan_replies, replies, with_deadline
from noxrig_bot.report_text import read_report
from noxrig_bot.settings import Settings
from noxrig_bot.tracker.bot_comment import BotComment, read_bot_comment
from noxrig_bot.tracker.model import Thread


@dataclass(frozen=True)
class Plan:
    """The actions to take. `skipped` is the reason if the issue is left alone."""

    actions: tuple[Action, ...] = ()
    diagnosis: Diagnosis | None = None
    skipped: str | None = None


def _field_titles(settings: Settings) -> dict[str, str]:
    product = settings.product.name.removeprefix("the ")  # it follows "your"
    return {"os": "OS", "python": "Python", "version": product, "cuda": "CUDA"}


def _with_replies(diagnosis: Diagnosis, thread: Thread, settings: Settings) -> Diagnosis:
    """Fill the fields that the body lacks from the reporter's replies."""
    added = [c.body for c in replies(thread, settings) if c.author.is_(thread.issue.author.login)]
    if not added:
        return diagnosis
    # A quoted answer of the bot's names systems and versions that are not the reporter's.
    ours = {
        line.strip()
        for line in read_bot_comment(thread).sections.get("answer", "").split("\n")
        if len(line) > 20
    }
    text = "\n".join(line for line in "\n\n".join(added).split("\n") if line.strip("> \r") not in ours)
    later = read_fields(read_report("", text).body, settings.product)
    return replace(diagnosis, fields=diagnosis.fields.filled_from(later))


def _missing(diagnosis: Diagnosis, thread: Thread, settings: Settings) -> list[str]:
    ask, cause = settings.ask, diagnosis.cause
    if thread.issue.has(*ask.unless_labels) or (ask.unless and ask.unless.find(diagnosis.report.text)):
        return []
    needed = ask.fields if cause is None or cause.rule.needs is None or not ask.fields else cause.rule.needs
    return [name for name in needed if getattr(diagnosis.fields, name) is None]


def _advice(diagnosis: Diagnosis, settings: Settings) -> str:
    cause = diagnosis.cause
    if cause is None or cause.rule.comment is None:
        return ""
    advice = settings.render(cause.rule.comment, diagnosis.fields)
    if cause.line is None:
        return advice
    return (
        f"This line of your report points to a known cause:\n\n{markdown.code_block(cause.line)}\n\n{advice}"
    )


def _request(missing: list[str], settings: Settings) -> str:
    if not missing:
        return ""
    titles, command = _field_titles(settings), settings.ask.command
    *others, last = ("operating system" if name == "os" else f"{titles[name]} version" for name in missing)
    wanted = f"{', '.join(others)} and {last}" if others else last
    return (
        f"**Please add your {wanted}**, in a reply or by editing the issue. "
        f"Run this where the problem occurs, and paste what it prints:\n\n```sh\n{command}\n```"
    )


def _footer(fields: Fields, settings: Settings) -> str:
    titles = _field_titles(settings)
    known = [f"{titles[name]} `{value}`" for name, value in fields.as_dict().items() if value]
    environment = f"Read from your report: {', '.join(known)}. " if known else ""
    return f"<sub>{environment}This answer is automatic; if it is wrong, say so.</sub>"


def _with_answer(
    comment: BotComment, diagnosis: Diagnosis, missing: list[str], settings: Settings
) -> BotComment:
    answer = "\n\n".join(filter(None, (_advice(diagnosis, settings), _request(missing, settings))))
    comment = replace(
        comment,
        cause=diagnosis.cause.rule.id if diagnosis.cause else "",
        asked=comment.asked or bool(missing),
    )
    if not answer and "answer" not in comment.sections:
        return comment
    comment = comment.with_section("answer", answer or "Thank you: the report has what the maintainers need.")
    return comment.with_section("footer", _footer(diagnosis.fields, settings))


def _labels(diagnosis: Diagnosis, settings: Settings) -> list[str]:
    fields = diagnosis.fields.as_dict()
    return [
        *(diagnosis.cause.rule.labels if diagnosis.cause else ()),
        *(label for component in diagnosis.components for label in component.labels),
        *(f"{name}:{fields[name]}" for name in settings.field_labels if fields[name]),
    ]


def _outdated_labels(
    thread: Thread, comment: BotComment, kept: list[str], settings: Settings
) -> list[Action]:
    """Remove the labels that the bot added for a cause that no longer matches."""
    earlier = [label for rule in settings.rules if rule.id == comment.cause for label in rule.labels]
    return [Action(ActionKind.REMOVE_LABEL, x) for x in earlier if x not in kept and thread.labeled_by_me(x)]


def _label_and_assign(
    thread: Thread, comment: BotComment, diagnosis: Diagnosis, settings: Settings
) -> list[Action]:
    labels = _labels(diagnosis, settings)
    experts = diagnosis.cause.rule.assignees if diagnosis.cause else ()
    rotations = (experts, *(component.assignees for component in diagnosis.components), settings.assignees)
    return [
        *_outdated_labels(thread, comment, labels, settings),
        *add_labels(thread, labels),
        *assign(thread, *rotations),
    ]


def plan_issue(thread: Thread, settings: Settings, after_reply: bool = False) -> Plan:
    """Plan the response to an issue. A reply only updates an answer: the issue may predate the bot."""
    issue, before = thread.issue, read_bot_comment(thread)
    actions, comment = plan_replies(thread, before, settings)
    if not (issue.is_open or actions):
        return Plan(skipped="the issue is closed")
    if after_reply and "answer" not in before.sections:
        return (
            Plan((*actions, *write_comment(thread, comment)))
            if actions
            else Plan(skipped="the reply changes nothing")
        )

    diagnosis = _with_replies(diagnose(issue.title, issue.body, settings), thread, settings)
    missing = _missing(diagnosis, thread, settings)
    if before.asked and not missing and thread.labeled_by_me(settings.ask.label):
        actions, comment = plan_replies(thread, before, settings, answered=True)

    actions += _label_and_assign(thread, before, diagnosis, settings)
    if missing and not before.asked:
        actions += add_labels(thread, [settings.ask.label])
        comment = with_deadline(comment, settings)
    # The comment goes last, since it records that the rest was done.
    return Plan(
        (*actions, *write_comment(thread, _with_answer(comment, diagnosis, missing, settings))), diagnosis
    )
