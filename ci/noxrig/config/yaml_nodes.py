"""Reads YAML into nodes that know their line and keep every scalar as the text that was typed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from typing import Any, TypeVar

from noxrig.errors import UsageError, did_you_mean

MAX_BYTES = 1 << 20
MAX_DEPTH = 20
MAX_NODES = 50_000
# Spaces that come with text pasted from a web page or a chat, and that YAML takes for letters.
ODD_SPACE = "[\u00a0\u2000-\u200b\u202f\u205f\u3000]"

E = TypeVar("E", bound=Enum)


@dataclass(frozen=True)
class Node:
    """A YAML value. Its accessors raise an error that names the file, the line and the key."""

    value: str | list[Node] | dict[str, Node] | None
    path: str
    line: int
    key: str = ""

    def error(self, message: str, hint: str | None = None) -> UsageError:
        return UsageError(f"{self.path}:{self.line}: {message}", hint)

    def _wrong(self, wanted: str, example: str) -> UsageError:
        if isinstance(self.value, str):
            found = f"`{self.value[:60]}`"
        else:
            found = (
                "empty" if self.value is None else "a list" if isinstance(self.value, list) else "a mapping"
            )
        if not self.key:
            return self.error(
                f"the file must be {wanted}, not {found}", "write lines such as `python: [3.12]`"
            )
        return self.error(f"`{self.key}` must be {wanted}, not {found}", f"write `{self.key}: {example}`")

    def text(self) -> str:
        if not isinstance(self.value, str) or "\0" in self.value:
            raise self._wrong("text", '"…"')
        return self.value

    def items(self) -> list[Node]:
        """A list's items. One value stands for a list of one, and null for an empty one."""
        if isinstance(self.value, dict):
            raise self._wrong("a value or a list", "[a, b]")
        return self.value if isinstance(self.value, list) else [] if self.value is None else [self]

    def texts(self) -> tuple[str, ...]:
        return tuple(item.text() for item in self.items())

    def mapping(self) -> dict[str, Node]:
        if not isinstance(self.value, dict | None):
            raise self._wrong("a mapping", "{name: value}")
        return self.value or {}

    def fields(self, known: list[str]) -> dict[str, Node]:
        """A mapping whose keys, in any letter case, are among `known`."""
        found: dict[str, Node] = {}
        for key, node in self.mapping().items():
            if key.lower() not in known:
                raise node.error(f"unknown key `{key}`", did_you_mean(key, known))
            if found.setdefault(key.lower(), node) is not node:
                raise node.error(f"`{key}` is given twice", "remove one of them")
        return found

    def flag(self) -> bool:
        word = self.value.lower() if isinstance(self.value, str) else ""
        if word not in ("true", "yes", "on", "false", "no", "off"):
            raise self._wrong("true or false", "true")
        return word in ("true", "yes", "on")

    def count(self) -> int:
        if not (isinstance(self.value, str) and self.value.isdecimal() and len(self.value) < 16):
            raise self._wrong("a whole number", "2")
        return int(self.value)

    def seconds(self) -> float:
        digits = self.value.replace(".", "", 1) if isinstance(self.value, str) else ""
        if not (digits.isdecimal() and len(digits) < 10 and int(digits)):
            raise self._wrong("a positive number of seconds", "600")
        return float(self.text())

    def choice(self, kind: type[E]) -> E:
        try:
            return kind(self.text().lower())
        except ValueError:
            known = [member.value for member in kind]
            raise self.error(
                f"`{self.key}` cannot be `{self.value}`", did_you_mean(self.text(), known)
            ) from None


def odd_space_error(path: str, line: int, space: str) -> UsageError:
    import unicodedata

    what = f"{unicodedata.name(space).lower()} (U+{ord(space):04X})"
    return UsageError(f"{path}:{line}: this line has an invisible {what}", "type a plain space in its place")


@contextmanager
def reporting_odd_spaces(data: bytes, path: str) -> Iterator[None]:
    """Replaces an error in the block with one that names a misplaced no-break space, if there is one."""
    try:
        yield
    except UsageError:
        lines = data[:MAX_BYTES].decode("utf-8-sig", "replace").split("\n")
        for number, line in enumerate(lines, 1):
            if odd := re.match(rf" *(?:- +)?(?:-|[\w.-]+:?|)({ODD_SPACE})", line):
                raise odd_space_error(path, number, odd[1]) from None
        raise


def parse(data: bytes, path: str) -> Node:
    import yaml

    if len(data) > MAX_BYTES:
        raise UsageError(f"{path} is larger than the limit of 1 MiB")
    try:
        return _Builder(data, path).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        start = f" ({error.context}, from line {error.context_mark.line + 1})" if error.context_mark else ""
        hint = "indent with spaces, close every bracket, and quote values that hold `: `, `*` or `{`"
        raise UsageError(f"{path}:{line}: not valid YAML: {error.problem}{start}", hint) from None
    except yaml.YAMLError as error:
        raise UsageError(f"{path} is not text: {str(error).splitlines()[0]}", "save it as UTF-8") from None


class _Builder:
    """Builds nodes from the parser's events, enforcing the limits on depth and size as it goes."""

    def __init__(self, data: bytes, path: str) -> None:
        import yaml

        self.events: Iterator[Any] = yaml.parse(data, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        self.path = path
        self.anchors: dict[str, tuple[Node, int]] = {}
        self.size = 0

    def document(self) -> Node:
        documents = [
            self.node("", 0) for event in self.events if type(event).__name__ == "DocumentStartEvent"
        ]
        filled = [document for document in documents if document and document.value is not None]
        if len(filled) > 1:
            raise filled[1].error("a second YAML document", "remove the `---` line above it")
        return filled[0] if filled else Node(None, self.path, 1)

    def node(self, key: str, depth: int, line: int = 0) -> Node | None:
        """The next value, or None at the end of a list or mapping."""
        event = next(self.events)
        kind = type(event).__name__
        if kind.endswith("EndEvent"):
            return None
        here = Node(None, self.path, line or event.start_mark.line + 1, key)
        before = self.size
        self.size += 1
        if depth > MAX_DEPTH:
            raise here.error(f"nested more than {MAX_DEPTH} levels deep")
        if kind == "AliasEvent":
            if event.anchor not in self.anchors:
                raise here.error(
                    f"`*{event.anchor}` names no earlier anchor", "quote values that start with `*`"
                )
            target, size = self.anchors[event.anchor]
            self.size += size
            value = target.value
        elif kind == "ScalarEvent":
            null = not event.style and event.value.lower() in ("", "~", "null")
            value = None if null else event.value
            self.size += len(event.value) // 100
        elif kind == "SequenceStartEvent":
            value = list(iter(lambda: self.node(key, depth + 1), None))
        else:
            value = self.mapping(depth + 1)
        if self.size > MAX_NODES:
            raise here.error(f"more than {MAX_NODES:,} values, with aliases expanded")
        node = Node(value, self.path, here.line, key)
        if kind != "AliasEvent" and event.anchor:
            self.anchors[event.anchor] = node, self.size - before
        return node

    def mapping(self, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        while name := self.node("", depth):
            if not isinstance(name.value, str):
                raise name.error("a key must be a name", "quote values that start with `{`")
            if name.value in own:
                raise name.error(f"`{name.value}` is given twice", f"see line {own[name.value].line}")
            value = self.node(name.value, depth, name.line)
            assert value is not None
            own[name.value] = value
        merge = own.pop("<<", None)
        for base in [] if merge is None else merge.value if isinstance(merge.value, list) else [merge]:
            own = {**base.mapping(), **own}
        return own
