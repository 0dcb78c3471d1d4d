"""A licence policy, and what it admits."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from noxrig_licenses import spdx
from noxrig_licenses.errors import BadInput
from noxrig_licenses.findings import Scope

__all__ = ["Policy", "Waiver", "allowed_license", "excepted_license"]

_VERSIONED = re.compile(r"(?P<name>.+?)-(?P<version>\d+(\.\d+)*)(-only|(?P<later>-or-later|\+))?")


@dataclass(frozen=True)
class Waiver:
    """An exception: one package may be under this licence, for a reason."""

    package: str
    license: spdx.Expression
    reason: str

    def is_for(self, name: str) -> bool:
        return canonicalize_name(self.package.lstrip("@")) == canonicalize_name(name.lstrip("@"))


@dataclass(frozen=True)
class Policy:
    allow: tuple[spdx.Term, ...] = ()
    allow_in_tests: tuple[spdx.Term, ...] = ()  # as well, for what does not ship
    exceptions: tuple[Waiver, ...] = ()

    def refused(
        self, expression: spdx.Expression, scope: Scope, waived: Collection[spdx.Expression] = ()
    ) -> list[spdx.Expression]:
        """The parts that stand in the way; none where the expression is admitted."""
        if expression in waived:
            return []
        if isinstance(expression, spdx.Term):
            allowed = self.allow + (self.allow_in_tests if scope is Scope.TESTS else ())
            return [] if any(_admits(term, expression) for term in allowed) else [expression]
        parts = [self.refused(part, scope, waived) for part in expression.parts]
        if expression.operator == "OR":
            return [expression] if all(parts) else []
        return [refusal for part in parts for refusal in part]


def _admits(allowed: spdx.Term, found: spdx.Term) -> bool:
    # An SPDX exception only adds permissions, so allowing a licence allows it with any exception.
    if allowed.exception not in (None, found.exception) or found == spdx.UNKNOWN:
        return False
    if allowed.id.lower() == found.id.lower():
        return True
    ours, theirs = _VERSIONED.fullmatch(allowed.id), _VERSIONED.fullmatch(found.id)
    if not (ours and theirs and ours["name"] == theirs["name"]):
        return False
    mine, other = ([int(number) for number in found["version"].split(".")] for found in (ours, theirs))
    return mine == other or bool(theirs["later"] if mine > other else ours["later"])


def excepted_license(text: str) -> spdx.Expression:
    """Reads the `license` of an exception, or raises BadInput with the nearest id."""
    if (expression := spdx.parse(text)) is not None:
        return expression
    words = re.findall(r"[^\s()]+", text[: spdx.MAX_LENGTH])
    for before, word in zip(["", *words], words, strict=False):
        is_exception = before.upper() == "WITH"
        if word.upper() not in ("AND", "OR", "WITH") and not spdx.parse("MIT WITH " * is_exception + word):
            # "Apache 2.0" is one misspelt id, not two.
            wrong = word if re.search(r"(?i)\b(and|or|with)\s", text) else text[:200]
            kind = "exception" if is_exception else "licence"
            raise BadInput(f"`{wrong}` is not an SPDX {kind} id", _nearest(wrong, is_exception))
    raise BadInput(f"`{text[:200]}` is not an SPDX expression", "write it like `MIT OR Apache-2.0`")


def allowed_license(text: str) -> spdx.Term:
    """Reads one entry of an allow list, or raises BadInput."""
    expression = excepted_license(text)
    if expression == spdx.UNKNOWN:
        raise BadInput("NOASSERTION cannot be allowed", "give each such package an exception that names it")
    if isinstance(expression, spdx.Group):
        raise BadInput(f"`{expression}` is more than one licence", "list each licence on its own")
    return expression


def _nearest(word: str, is_exception: bool) -> str:
    from difflib import get_close_matches

    from license_expression import get_license_index  # type: ignore[import-untyped]

    from noxrig_licenses.evidence.license_names import mentions

    word = unicodedata.normalize("NFKC", word)
    named = [mention.claim.id for mention in mentions(word) if mention.end - mention.start >= len(word) * 0.6]
    if named and named[0] and not is_exception:
        return f"did you mean `{spdx.current_id(named[0])}`?"
    ids = [
        entry["spdx_license_key"] or ""
        for entry in get_license_index()
        if bool(entry["is_exception"]) == is_exception
    ]
    known = {name.lower(): name for name in ids if name and not name.startswith("LicenseRef-")}
    begun = [
        name
        for name in ("bsd-3-clause", "apache-2.0", "gpl-3.0-only", "lgpl-3.0-only", "mpl-2.0")
        if name in known and name.startswith(word.lower())
    ]
    nearest = begun or get_close_matches(word.lower().replace(" ", "-"), known, n=1, cutoff=0)
    return f"did you mean `{known[nearest[0]]}`?"
