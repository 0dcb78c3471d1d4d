"""Loads the bot's settings from a rules file, merged with the defaults."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from pathlib import Path

from pathspec import GitIgnoreSpec

from noxrig_bot.fields import FIELD_NAMES
from noxrig_bot.fields.product import Product
from noxrig_bot.input_files import read_input
from noxrig_bot.rules.matching import Rule
from noxrig_bot.rules.templates import Template
from noxrig_bot.settings import tensorflow_config
from noxrig_bot.settings.model import Ask, Component, Settings, Sweep
from noxrig_bot.settings.rule_parser import RULE_KEYS, TERM_NAME, Vocabulary, read_logins, read_rule
from noxrig_bot.settings.yaml_nodes import Node, parse_yaml

__all__ = ["Component", "RulesFile", "Settings"]

_DEFAULTS = Path(__file__).with_name("defaults")
_LARGEST_FILE = 1 << 20
_LONGEST_TERM = 20_000
_SECTIONS = {
    "tested": ("python", "cuda"),
    "ask": ("fields", "command", "label", "unless", "unless_labels"),
    "sweep": ("mark_after_days", "close_after_days", "label", "exempt"),
    "terms": None,
}
_KEYS = (
    *("schema", "product", "aliases", "assignees", "bots", "field_labels"),
    *(*_SECTIONS, "components", "default_rules", "rules"),
)


@dataclass(frozen=True)
class RulesFile:
    """The name and content of a rules file. An empty one gives the defaults."""

    name: str = ""
    data: bytes = b""

    @staticmethod
    def read(path: Path | None) -> RulesFile:
        return RulesFile() if path is None else RulesFile(str(path), read_input(path, _LARGEST_FILE))

    def settings(self, repo: str) -> Settings:
        """Return the settings for the repository `OWNER/NAME`. The product defaults to NAME."""
        return _settings(self, repo.rpartition("/")[2] or "the project")


def _days(node: Node) -> timedelta:
    if not re.fullmatch(r"\d{1,4}(\.\d+)?", node.text()) or not float(node.text()):
        raise node.error(f"`{node.name}` must be a number of days above 0")
    return timedelta(days=float(node.text()))


def _tested(node: Node) -> tuple[str, ...]:
    for word in node.words():
        if not re.fullmatch(r"\d+\.\d+", word):
            raise node.error(f"`{word}` is not a major.minor version", "list several as [3.12, 3.13]")
    return node.words()


def _vocabulary(product: Product, terms: dict[str, Node], tested: dict[str, Node]) -> Vocabulary:
    known = {"product": product.pattern}
    vocabulary = Vocabulary(known, {name: _tested(node) for name, node in tested.items()})
    for name, node in terms.items():
        if not re.fullmatch(TERM_NAME, name):
            raise node.error(f"`{name}` cannot be a term's name", "start with a letter, and use no spaces")
        known[name] = vocabulary.expand(node)
        if not node.items() or len(known[name]) > _LONGEST_TERM:
            raise node.error(f"the term `{name}` must have 1 to {_LONGEST_TERM} characters")
    return vocabulary


def _component(node: Node, vocabulary: Vocabulary) -> Component:
    table = node.table(("match", "paths", "labels", "assignees", "comment"))
    try:
        paths = GitIgnoreSpec.from_lines(table["paths"].words() if "paths" in table else ())
    except ValueError as error:
        raise table["paths"].error(str(error)) from None
    return Component(
        name=node.name,
        match=vocabulary.pattern(table.get("match")),
        paths=paths,
        labels=table["labels"].words() if "labels" in table else (f"comp:{node.name}",),
        assignees=read_logins(table.get("assignees")),
        comment=Template(table["comment"].text(), table["comment"].where) if "comment" in table else None,
    )


def _override(default: dict[str, Node], own: dict[str, Node]) -> dict[str, Node]:
    """Merge the user's keys into a default rule. New patterns replace its conditions and examples."""
    if own.keys() & {"match", "match_prose", "cases"}:
        default = {key: default[key] for key in ("comment", "labels", "needs") if key in default}
    return {**default, **own}


def _rules(default_rules: dict[str, Node], own: dict[str, Node], vocabulary: Vocabulary) -> tuple[Rule, ...]:
    keep = own["default_rules"].switch() if "default_rules" in own else True
    shipped = default_rules if keep else {}
    written = own["rules"].table() if "rules" in own else {}
    comments = tensorflow_config.comments(own)
    rules = []
    for name in (*(name for name in written if name not in shipped), *shipped):
        node = written.get(name) or shipped[name]
        if node.is_off and name not in shipped:
            raise node.unknown("default rule", name, default_rules)
        if not node.is_off:
            table = _override(shipped[name].table() if name in shipped else {}, node.table(RULE_KEYS))
            rules.append(read_rule(node, table, vocabulary, comments.get(name)))
    return tuple(rules)


def _user_keys(file: RulesFile) -> dict[str, Node]:
    root = parse_yaml(file.data, file.name)
    foreign = tensorflow_config.known_keys(root.table())
    table = root.table((*_KEYS, *foreign))
    if "schema" in table and table["schema"].text() != "1":
        raise table["schema"].error("this noxrig reads `schema: 1` only", "upgrade noxrig")
    return table


def _read_defaults() -> tuple[dict[str, Node], dict[str, Node], dict[str, Node]]:
    """Return the default settings, and the terms and the rules of all the default files, in order."""
    files = [
        parse_yaml(path.read_bytes(), path.name).table(_KEYS) for path in sorted(_DEFAULTS.glob("*.yaml"))
    ]
    terms, rules = (
        {name: node for file in files if key in file for name, node in file[key].table().items()}
        for key in ("terms", "rules")
    )
    return files[0], terms, rules


@lru_cache(maxsize=32)
def _settings(file: RulesFile, repo_name: str) -> Settings:
    default, default_terms, default_rules = _read_defaults()
    own = _user_keys(file)
    top = {**default, **own}
    tested, ask, sweep, terms = (
        {**default[name].table(keys), **top[name].table(keys)} for name, keys in _SECTIONS.items()
    )
    implied = "tensorflow" if "cuda_comment" in own else repo_name
    names = (top["product"].text().strip() if "product" in top else implied, *top["aliases"].words())
    name, *aliases = (unicodedata.normalize("NFKC", each) for each in names)  # full-width letters
    product = Product(name, tuple(aliases))
    vocabulary = _vocabulary(product, {**default_terms, **terms}, tested)
    components = [_component(node, vocabulary) for node in top["components"].table().values()]
    return Settings(
        product=product,
        tested_python=vocabulary.tested["python"],
        tested_cuda=vocabulary.tested["cuda"],
        assignees=read_logins(top["assignees"]),
        bots=read_logins(default["bots"]) + read_logins(own.get("bots")),
        field_labels=top["field_labels"].choices("field", FIELD_NAMES),
        ask=Ask(
            fields=ask["fields"].choices("field", FIELD_NAMES),
            command=ask["command"].text().strip(),
            label=ask["label"].text(),
            unless=vocabulary.pattern(ask["unless"]),
            unless_labels=ask["unless_labels"].words(),
        ),
        sweep=Sweep(
            mark_after=_days(sweep["mark_after_days"]),
            close_after=_days(sweep["close_after_days"]),
            label=sweep["label"].text(),
            exempt=sweep["exempt"].words(),
        ),
        components=(*components, *tensorflow_config.components(own)),
        rules=_rules(default_rules, own, vocabulary),
    )
