"""Reads YAML as text with line numbers, so that 3.10 stays 3.10 and an error can say where it is."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches

import yaml

from noxrig_bot.errors import InputError

_DEEPEST = 20
_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_PASTE_HINTS = {
    r"\A\s*```": "remove the ``` lines around the file",
    r"^ *\t": "indent with spaces, not tabs",
    r"^ *(?:[\w.-]+:|-)?\xa0": "replace the non-breaking spaces with plain ones",
}
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass(frozen=True)
class Node:
    """A YAML value, with the file, key and line that it came from."""

    raw: yaml.Node | None
    source: str
    name: str
    line: int

    @property
    def where(self) -> str:
        return f"{self.source}:{self.line}"

    @property
    def empty(self) -> bool:
        return self.raw is None or self.raw.tag.endswith(":null")

    @property
    def is_off(self) -> bool:
        return isinstance(self.raw, yaml.ScalarNode) and _SWITCHES.get(self.raw.value.lower()) is False

    def error(self, problem: str, hint: str | None = None) -> InputError:
        return InputError(f"{self.where}: {problem}", hint)

    def unknown(self, kind: str, word: str, known: Collection[str]) -> InputError:
        nearest = get_close_matches(word.lower(), list(known), n=1)
        hint = f"did you mean `{nearest[0]}`?" if nearest else f"choose from: {', '.join(known)}"
        return self.error(f"unknown {kind} `{word}`", hint)

    def table(self, known: Collection[str] | None = None) -> dict[str, Node]:
        if self.empty:
            return {}
        if not isinstance(self.raw, yaml.MappingNode):
            hint = _paste_hint(self.raw.value) if isinstance(self.raw, yaml.ScalarNode) else None
            raise self.error(f"`{self.name}` must be a mapping of `key: value` lines", hint)
        members: dict[str, Node] = {}
        for key, value in self.raw.value:
            line = key.start_mark.line + 1
            name = Node(key, self.source, "a key", line).text()
            member = Node(value, self.source, name, line)
            if name in members:
                raise member.error(f"`{name}` is given twice; the first is on line {members[name].line}")
            if known is not None and name not in known:
                raise member.unknown("key", name, known)
            members[name] = member
        return members

    def items(self) -> list[Node]:
        """Return a list's items. A single value counts as a list of one."""
        if not isinstance(self.raw, yaml.SequenceNode):
            return [] if self.empty else [self]
        return [Node(item, self.source, self.name, item.start_mark.line + 1) for item in self.raw.value]

    def text(self) -> str:
        if self.empty or not isinstance(self.raw, yaml.ScalarNode) or not self.raw.value.strip():
            raise self.error(
                f"`{self.name}` must be text", "quote a value that holds `: ` or starts with `{` or `[`"
            )
        return str(self.raw.value)

    def words(self) -> tuple[str, ...]:
        return tuple(item.text().strip() for item in self.items())

    def choices(self, kind: str, known: Collection[str]) -> tuple[str, ...]:
        for word in self.words():
            if word.lower() not in known:
                raise self.unknown(kind, word, known)
        return tuple(word.lower() for word in self.words())

    def switch(self) -> bool:
        if self.text().lower() not in _SWITCHES:
            raise self.error(f"`{self.name}` must be true or false")
        return _SWITCHES[self.text().lower()]


def _paste_hint(text: str) -> str | None:
    """Name what an editor or a web page has left in `text` that YAML cannot read, if anything."""
    return next((hint for sign, hint in _PASTE_HINTS.items() if re.search(sign, text, re.MULTILINE)), None)


def _check_depth(data: bytes, source: str) -> None:
    depth = 0
    for event in yaml.parse(data, _LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > _DEEPEST:
            raise InputError(f"{source}: nested more than {_DEEPEST} deep")


def parse_yaml(data: bytes, source: str) -> Node:
    try:
        _check_depth(data, source)
        return Node(yaml.compose(data, _LOADER), source, "the file", 1)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = _paste_hint(data.decode(errors="replace")) or "put a pattern in 'single quotes'"
        raise InputError(f"{source}:{line}: not valid YAML: {error.problem}", hint) from None
    except yaml.YAMLError:
        raise InputError(f"{source}: not UTF-8 text", "save it as UTF-8") from None
