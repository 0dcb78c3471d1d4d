"""Matches a rule against a report, and explains why it did or did not match."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion

from noxrig_bot.fields import Fields
from noxrig_bot.markdown import excerpt
from noxrig_bot.report_text import Report
from noxrig_bot.rules.patterns import Pattern
from noxrig_bot.rules.templates import Template


class Scope(Enum):
    """The part of a report that a pattern searches."""

    TEXT = "text"
    PROSE = "prose"
    TITLE = "title"

    def of(self, report: Report) -> bytes:
        part: bytes = getattr(report, self.value)
        return part


@dataclass(frozen=True)
class Guard:
    """A pattern that must, or must not, occur in a part of the report. `key` is its key in the rules file."""

    key: str
    pattern: Pattern
    scope: Scope
    wanted: bool

    def holds(self, report: Report) -> bool:
        return self.wanted == (self.pattern.find(self.scope.of(report)) is not None)

    def why_not(self, report: Report) -> str:
        if self.wanted:
            return f"`{self.key}` found nothing"
        line, part = next(self.pattern.lines(self.scope.of(report)), (b"", b""))
        return f"`{self.key}` found: {excerpt(line, part, 80)}"


@dataclass(frozen=True)
class FieldTest:
    """A condition on a field: it is in `values`, or in `ranges`, or is set and not in `outside`."""

    name: str
    values: tuple[str | None, ...] = ()
    ranges: tuple[SpecifierSet, ...] = ()
    outside: tuple[str, ...] = ()

    def holds(self, fields: Fields) -> bool:
        value: str | None = getattr(fields, self.name)
        if value is None or value in self.values:
            return value in self.values
        try:
            in_range = any(versions.contains(value, prereleases=True) for versions in self.ranges)
        except InvalidVersion:
            in_range = False
        return in_range or (bool(self.outside) and value not in self.outside)


@dataclass(frozen=True)
class Case:
    """One of a rule's alternative sets of conditions. Without `match`, the fields and guards decide."""

    match: Pattern | None
    scope: Scope
    unless_line: tuple[Pattern, ...]
    guards: tuple[Guard, ...]
    fields: tuple[FieldTest, ...]


@dataclass(frozen=True)
class Example:
    body: str
    matches: bool
    where: str


@dataclass(frozen=True)
class Rule:
    """A known cause and the response to it. `needs` overrides the fields that the bot asks for."""

    id: str
    cases: tuple[Case, ...]
    comment: Template | None
    labels: tuple[str, ...]
    assignees: tuple[str, ...]
    needs: tuple[str, ...] | None
    examples: tuple[Example, ...]


@dataclass(frozen=True)
class Verdict:
    """Whether a rule matched, and why. `line` is the line to quote, already masked and shortened."""

    rule: Rule
    matched: bool
    why: str
    line: str | None = None


def _holds(case: Case, report: Report, fields: Fields) -> bool:
    return all(test.holds(fields) for test in case.fields) and all(
        guard.holds(report) for guard in case.guards
    )


def _why_not(case: Case, report: Report, fields: Fields) -> str:
    for test in case.fields:
        if not test.holds(fields):
            return f"{test.name} is {getattr(fields, test.name) or 'missing'}"
    reasons = (guard.why_not(report) for guard in case.guards if not guard.holds(report))
    return next(reasons, "`unless_line` excludes each such line")


def _matching_line(case: Case, match: Pattern, report: Report) -> tuple[tuple[bytes, bytes] | None, bool]:
    """Return the first matching line that `unless_line` allows, and whether any line matched."""
    seen = False
    for line, part in match.lines(case.scope.of(report)):
        seen = True
        if all(pattern.find(line) is None for pattern in case.unless_line):
            return (line, part), True
    return None, seen


def match_rule(rule: Rule, report: Report, fields: Fields) -> Verdict:
    near_miss = None
    for number, case in enumerate(rule.cases, 1):
        name = f"case {number}" if len(rule.cases) > 1 else "the rule"
        evidence, seen = _matching_line(case, case.match, report) if case.match else (None, True)
        if not seen:
            continue
        if (case.match and evidence is None) or not _holds(case, report, fields):
            reach = "matches a line" if case.match else "applies"
            near_miss = near_miss or f"{name} {reach}, but {_why_not(case, report, fields)}"
        elif evidence is None:
            return Verdict(rule, True, f"the conditions of {name} hold")
        else:
            line = excerpt(*evidence)
            return Verdict(rule, True, f"{name} matches: {line}", line)
    return Verdict(rule, False, near_miss or "no line matches")
