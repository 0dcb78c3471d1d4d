"""Parses, combines and prints SPDX licence expressions."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

MAX_LENGTH = 10_000
MAX_BRACKETS = 100
_GNU = re.compile(r"((?:[AL]?GPL|GFDL)-\d\.\d)(\+?)")
_RETIRED = {
    "GPL-2.0-with-GCC-exception": ("GPL-2.0", "GCC-exception-2.0"),
    "GPL-3.0-with-GCC-exception": ("GPL-3.0", "GCC-exception-3.1"),
    "GPL-2.0-with-classpath-exception": ("GPL-2.0", "Classpath-exception-2.0"),
}


@dataclass(frozen=True)
class Term:
    id: str
    exception: str | None = None

    def __str__(self) -> str:
        return f"{self.id} WITH {self.exception}" if self.exception else self.id


@dataclass(frozen=True, eq=False)
class Group:
    """An AND or OR of two or more expressions. Their order is kept for printing and ignored by `==`."""

    operator: str
    parts: tuple[Expression, ...]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Group) and (self.operator, {*self.parts}) == (other.operator, {*other.parts})

    def __hash__(self) -> int:
        return hash((self.operator, frozenset(self.parts)))

    def __str__(self) -> str:
        return f" {self.operator} ".join(f"({p})" if isinstance(p, Group) else str(p) for p in self.parts)


Expression = Term | Group

UNKNOWN = Term("NOASSERTION")
PROPRIETARY = Term("LicenseRef-Proprietary")
PUBLIC_DOMAIN = Term("LicenseRef-Public-Domain")
_OWN_REFS = {term.id.lower(): term.id for term in (PROPRIETARY, PUBLIC_DOMAIN)}


def join(operator: str, parts: Iterable[Expression]) -> Expression:
    """Combine and flatten expressions. An unknown operand makes an AND unknown, and is left out of an OR."""
    flat = dict.fromkeys(inner for part in parts for inner in operands(part, operator))
    if operator == "OR":
        flat.pop(UNKNOWN, None)
    if not flat or UNKNOWN in flat:
        return UNKNOWN
    return Group(operator, tuple(flat)) if len(flat) > 1 else next(iter(flat))


def operands(expression: Expression, operator: str) -> tuple[Expression, ...]:
    return (
        expression.parts
        if isinstance(expression, Group) and expression.operator == operator
        else (expression,)
    )


def nodes(expression: Expression) -> Iterator[Expression]:
    yield expression
    if isinstance(expression, Group):
        for part in expression.parts:
            yield from nodes(part)


def terms(expression: Expression) -> list[Term]:
    return [node for node in nodes(expression) if isinstance(node, Term)]


@lru_cache(maxsize=4096)
def parse(text: str) -> Expression | None:
    """Parse an expression and replace deprecated ids, or return None if it is invalid."""
    if text.strip().upper() == UNKNOWN.id:
        return UNKNOWN
    if len(text) > MAX_LENGTH or text.count("(") > MAX_BRACKETS:
        return None
    try:
        tokens = re.findall(r"[()]|[^\s()]+", canonicalize_license_expression(text))[::-1]
        expression = _chain(tokens, "OR")
    except (InvalidLicenseExpression, IndexError):
        return None
    return None if tokens else expression


def _chain(tokens: list[str], operator: str) -> Expression:
    parts: list[Expression] = []
    while not parts or _take(tokens, operator):
        parts.append(_chain(tokens, "AND") if operator == "OR" else _operand(tokens))
    return join(operator, parts)


def _operand(tokens: list[str]) -> Expression:
    if _take(tokens, "("):
        inner = _chain(tokens, "OR")
        tokens.pop()
        return inner
    name = tokens.pop()
    name, exception = _RETIRED.get(name, (name, None))
    return Term(current_id(name), tokens.pop() if _take(tokens, "WITH") else exception)


def _take(tokens: list[str], token: str) -> bool:
    return tokens[-1:] == [token] and bool(tokens.pop())


def current_id(name: str) -> str:
    """Replace a deprecated id: GPL-2.0 is now GPL-2.0-only, and GPL-2.0+ is GPL-2.0-or-later."""
    if gnu := _GNU.fullmatch(name):
        return gnu[1] + ("-or-later" if gnu[2] else "-only")
    return _OWN_REFS.get(name.lower(), name)
