"""Converts the keys of TensorFlow's `bot_config.yml` into rule comments and components."""

from __future__ import annotations

import re

from pathspec import GitIgnoreSpec

from noxrig_bot.rules.patterns import Pattern
from noxrig_bot.rules.templates import Template
from noxrig_bot.settings.model import Component
from noxrig_bot.settings.rule_parser import read_logins
from noxrig_bot.settings.yaml_nodes import Node

# TensorFlow's CUDA comment also explains a processor without AVX, and its Windows comment is about paths.
_COMMENTS = {"cuda_comment": ("cuda_libs", "cpu_avx"), "windows_comment": ("windows_long_path",)}
_AREA_KEY = re.compile(r"(\w+)_(path|assignees?|comment)")
_SHARED_ASSIGNEES = {"filesystem": "filesystem_security", "security": "filesystem_security"}
_IMPLIED_PATHS = {"compiler": ("tensorflow/compiler",)}


def known_keys(table: dict[str, Node]) -> list[str]:
    return [key for key in table if key == "segfault_memory" or _AREA_KEY.fullmatch(key)]


def _literal(node: Node | None) -> Template | None:
    return Template(node.text(), node.where, literal=True) if node and not node.empty else None


def comments(table: dict[str, Node]) -> dict[str, Template | None]:
    return {rule: _literal(table.get(key)) for key, rules in _COMMENTS.items() for rule in rules}


def _component(area: str, table: dict[str, Node]) -> Component:
    owners = (f"{name}_assignee{s}" for name in (area, _SHARED_ASSIGNEES.get(area)) for s in ("s", ""))
    paths = table[f"{area}_path"].words() if f"{area}_path" in table else _IMPLIED_PATHS.get(area, ())
    words = table["segfault_memory"].words() if area == "security" and "segfault_memory" in table else ()
    return Component(
        name=area,
        match=Pattern("|".join(re.escape(word.removesuffix("s")) for word in words)) if words else None,
        paths=GitIgnoreSpec.from_lines("/" + path.lstrip("/") for path in paths),
        labels=(),
        assignees=read_logins(next((table[key] for key in owners if key in table), None)),
        comment=_literal(table.get(f"{area}_comment")),
    )


def components(table: dict[str, Node]) -> list[Component]:
    areas: dict[str, Node] = {}
    for key in known_keys(table):
        named = _AREA_KEY.fullmatch(key)
        if key not in _COMMENTS and not key.startswith("filesystem_security_"):
            areas.setdefault(named[1] if named else "security", table[key])
    found = [_component(area, table) for area in areas]
    for component, node in zip(found, areas.values(), strict=True):
        if component.match is None and not component.paths.patterns:
            raise node.error(f"nothing says when `{node.name}` applies", f"add `{component.name}_path`")
    return found
