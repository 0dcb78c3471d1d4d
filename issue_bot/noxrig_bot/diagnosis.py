"""Diagnoses one bug report: its environment, the rule that matches it, and its components."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from noxrig_bot.fields import Fields, read_fields
from noxrig_bot.report_text import Report, read_report
from noxrig_bot.rules.matching import Example, Rule, Verdict, match_rule
from noxrig_bot.settings import Component, Settings

_COMPONENT_ANSWER = re.compile(
    r"^(?:#{1,6} |- )?\*{0,2}(?:component|area)s?\*{0,2}(?::\*{0,2} ?|\n{1,3})(.+)",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass(frozen=True)
class Diagnosis:
    report: Report
    fields: Fields
    verdicts: tuple[Verdict, ...]
    components: tuple[Component, ...]

    @property
    def cause(self) -> Verdict | None:
        return next((verdict for verdict in self.verdicts if verdict.matched), None)


def _components(report: Report, settings: Settings) -> tuple[Component, ...]:
    """Return the components chosen in the issue form, or else those whose pattern matches."""
    answer = _COMPONENT_ANSWER.search(report.body) if settings.components else None
    names = {name.strip().lower() for name in answer[1].split(",")} if answer else set()
    chosen = tuple(component for component in settings.components if component.name.lower() in names)
    return chosen or tuple(
        component
        for component in settings.components
        if component.match and component.match.find(report.text) is not None
    )


def diagnose(title: str, body: str, settings: Settings) -> Diagnosis:
    report = read_report(title, body)
    fields = read_fields(report.body, settings.product)
    verdicts = tuple(match_rule(rule, report, fields) for rule in settings.rules)
    return Diagnosis(report, fields, verdicts, _components(report, settings))


def failed_examples(rule: Rule, settings: Settings) -> Iterator[tuple[Example, str]]:
    """Yield each example of `rule` that the full rule set answers wrongly, with the reason."""
    for example in rule.examples:
        diagnosis = diagnose("", example.body, settings)
        verdict = next(verdict for verdict in diagnosis.verdicts if verdict.rule is rule)
        if verdict.matched and not example.matches:
            yield example, f"this counterexample matches: {verdict.why}"
        elif example.matches and not verdict.matched:
            yield example, f"this example does not match: {verdict.why}"
        elif example.matches and diagnosis.cause and diagnosis.cause is not verdict:
            yield example, f"`{diagnosis.cause.rule.id}` comes first and takes this example"
        elif example.matches and rule.comment:
            settings.render(rule.comment, diagnosis.fields)  # raises where a branch of it is wrong
