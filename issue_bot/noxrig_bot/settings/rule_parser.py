"""Parses the `rules` section of a rules file."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from noxrig_bot.fields import FIELD_NAMES
from noxrig_bot.report_text import normalize_punctuation
from noxrig_bot.rules.matching import Case, Example, FieldTest, Guard, Rule, Scope
from noxrig_bot.rules.patterns import Pattern
from noxrig_bot.rules.templates import Template
from noxrig_bot.settings.yaml_nodes import Node

_GUARDS = {
    "also": (Scope.TEXT, True),
    "also_prose": (Scope.PROSE, True),
    "also_title": (Scope.TITLE, True),
    "unless": (Scope.TEXT, False),
    "unless_prose": (Scope.PROSE, False),
}
_CASE_KEYS = ("match", "match_prose", "unless_line", *_GUARDS, "fields")
RULE_KEYS = (*_CASE_KEYS, "cases", "comment", "labels", "assignees", "needs", "examples", "counterexamples")

TERM_NAME = r"[^\W\d][\w-]*"
_TERM = re.compile(rf"(?<!\\)(?<!\\[pPx])\{{({TERM_NAME})\}}")
_SYSTEMS = ("linux", "windows", "macos")


@dataclass(frozen=True)
class Vocabulary:
    """The `terms` that patterns may use, and each field's `tested` versions."""

    terms: Mapping[str, str]
    tested: Mapping[str, tuple[str, ...]]

    def expand(self, node: Node) -> str:
        """Join a list of patterns into one regex, with each `{term}` substituted."""

        def fill(item: Node) -> str:
            for name in _TERM.findall(item.text()):
                if name not in self.terms:
                    raise item.unknown("term", name, self.terms)
            return _TERM.sub(lambda term: self.terms[term[1]], normalize_punctuation(item.text()).strip("\n"))

        return "(?:" + "|".join(f"(?:{fill(item)})" for item in node.items()) + ")"

    def pattern(self, node: Node | None) -> Pattern | None:
        if node is None or not node.items():
            return None
        try:
            return Pattern(self.expand(node))
        except ValueError as error:
            raise node.error(
                f"`{node.name}` is not a valid pattern: {error}",
                r"patterns are RE2's: write \( for a bracket, and `unless_line` for a look-around",
            ) from None


def read_logins(node: Node | None) -> tuple[str, ...]:
    logins = tuple(word.removeprefix("@") for word in (node.words() if node else ()))
    for login in logins:
        if node and not re.fullmatch(r"[\w.-]+(?:\[bot\])?", login):
            raise node.error(f"`{login}` is not a user name", "list several as [first, second]")
    return logins


def _range(node: Node, word: str) -> SpecifierSet:
    try:
        return SpecifierSet(f"=={word}.*" if word[0].isdigit() else word)
    except InvalidSpecifier:
        hint = "write 3.12, '>=3.10,<3.13', missing or untested"
        raise node.error(f"`{word}` is not a version or a range", hint) from None


def _field_test(node: Node, vocabulary: Vocabulary) -> FieldTest:
    words = node.choices("system", (*_SYSTEMS, "missing")) if node.name == "os" else node.words()
    values = tuple(None if word == "missing" else word for word in words if word in (*_SYSTEMS, "missing"))
    ranges = tuple(_range(node, word) for word in words if word not in (*_SYSTEMS, "missing", "untested"))
    return FieldTest(
        node.name, values, ranges, vocabulary.tested.get(node.name, ()) if "untested" in words else ()
    )


def _case(node: Node, tables: list[dict[str, Node]], vocabulary: Vocabulary) -> Case:
    """Build one case from `tables`: the rule's own keys, then those of the entry under `cases`."""
    members = [member for table in tables for member in table.values()]
    patterns = [
        (member.name, pattern)
        for member in members
        if member.name in _CASE_KEYS and member.name != "fields" and (pattern := vocabulary.pattern(member))
    ]
    matches = [(key, pattern) for key, pattern in patterns if key.startswith("match")]
    guards = tuple(Guard(key, pattern, *_GUARDS[key]) for key, pattern in patterns if key in _GUARDS)
    fields = [
        test for member in members if member.name == "fields" for test in member.table(FIELD_NAMES).values()
    ]
    if len(matches) > 1:
        raise node.error(f"`{node.name}` has more than one `match`", "give each its own entry under `cases`")
    if not (matches or fields or any(guard.wanted for guard in guards)):
        raise node.error(f"`{node.name}` would match every report", "give it `match` or `fields`")
    key, match = matches[0] if matches else ("match", None)
    return Case(
        match,
        Scope.PROSE if key == "match_prose" else Scope.TEXT,
        tuple(pattern for key, pattern in patterns if key == "unless_line"),
        guards,
        tuple(_field_test(test, vocabulary) for test in fields),
    )


def read_rule(node: Node, table: dict[str, Node], vocabulary: Vocabulary, comment: Template | None) -> Rule:
    """Build the rule `node` from the keys in `table`. `comment`, if given, replaces its own."""
    if not re.fullmatch(r"\w+(?:[.-]\w+)*", node.name, re.ASCII):
        raise node.error(f"`{node.name}` cannot be a rule's id", "use letters, digits and underscores")
    listed = table["cases"].items() if "cases" in table else []
    cases = [_case(item, [table, item.table(_CASE_KEYS)], vocabulary) for item in listed]
    if comment is None and "comment" in table and not table["comment"].empty:
        comment = Template(table["comment"].text(), table["comment"].where)
    return Rule(
        id=node.name,
        cases=tuple(cases or [_case(node, [table], vocabulary)]),
        comment=comment,
        labels=table["labels"].words() if "labels" in table else (),
        assignees=read_logins(table.get("assignees")),
        needs=table["needs"].choices("field", FIELD_NAMES) if "needs" in table else None,
        examples=tuple(
            Example(item.text(), key == "examples", item.where)
            for key in ("examples", "counterexamples")
            for item in (table[key].items() if key in table else ())
        ),
    )
