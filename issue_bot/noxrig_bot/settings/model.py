"""The dataclasses of the bot's validated settings."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta

from pathspec import GitIgnoreSpec

from noxrig_bot.fields import Fields
from noxrig_bot.fields.product import Product
from noxrig_bot.rules.matching import Rule
from noxrig_bot.rules.patterns import Pattern
from noxrig_bot.rules.templates import Template
from noxrig_bot.tracker.model import User


@dataclass(frozen=True)
class Ask:
    fields: tuple[str, ...]
    command: str
    label: str
    unless: Pattern | None
    unless_labels: tuple[str, ...]


@dataclass(frozen=True)
class Sweep:
    mark_after: timedelta
    close_after: timedelta
    label: str
    exempt: tuple[str, ...]


@dataclass(frozen=True)
class Component:
    """A part of the product, matched by an issue's text or a pull request's paths."""

    name: str
    match: Pattern | None
    paths: GitIgnoreSpec
    labels: tuple[str, ...]
    assignees: tuple[str, ...]
    comment: Template | None


@dataclass(frozen=True)
class Settings:
    product: Product
    tested_python: tuple[str, ...]
    tested_cuda: tuple[str, ...]
    assignees: tuple[str, ...]
    bots: tuple[str, ...]
    field_labels: tuple[str, ...]
    ask: Ask
    sweep: Sweep
    components: tuple[Component, ...]
    rules: tuple[Rule, ...]

    def render(self, template: Template, fields: Fields) -> str:
        known = {name: value or "" for name, value in fields.as_dict().items()}
        tested = {"tested_python": self.tested_python, "tested_cuda": self.tested_cuda}
        return template.render({**known, **tested, "product": self.product.name})

    def is_bot(self, person: User) -> bool:
        return person.is_bot or person.login.endswith("[bot]") or any(map(person.is_, self.bots))
