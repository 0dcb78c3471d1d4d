"""A licence policy: parses its entries, and tests a licence against them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from string import ascii_lowercase, digits

from packaging.utils import canonicalize_name

from noxrig_licenses import spdx
from noxrig_licenses.errors import BadInput
from noxrig_licenses.findings import Scope

_VERSIONED = re.compile(r"(?P<name>.+?)-(?P<version>\d+(\.\d+)*)(-only|(?P<later>-or-later|\+))?")
_COMMON_LICENSES = (
    "BSD-3-Clause Apache-2.0 GPL-3.0-only LGPL-3.0-only MPL-2.0 MIT BSD-2-Clause ISC PSF-2.0 Zlib Unlicense "
    "CC0-1.0 GPL-2.0-only GPL-3.0-or-later LGPL-2.1-only LGPL-2.1-or-later AGPL-3.0-only EPL-2.0"
)
_COMMON_EXCEPTIONS = "LLVM-exception GCC-exception-3.1 Classpath-exception-2.0 Bootloader-exception"


@dataclass(frozen=True)
class Waiver:
    """A policy exception that allows one package one licence, with a reason."""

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
        """Return the parts of `expression` that are not allowed; an empty list if it is."""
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
    """Parse the `license` of an exception, or raise BadInput that suggests the nearest id."""
    if (expression := spdx.parse(text)) is not None:
        return expression
    words = re.findall(r"[^\s()]+", text[: spdx.MAX_LENGTH])
    for before, word in zip(["", *words], words, strict=False):
        is_exception = before.upper() == "WITH"
        probe = f"MIT WITH {word}" if is_exception else word
        if word.upper() not in ("AND", "OR", "WITH") and not spdx.parse(probe):
            # "Apache 2.0" is one misspelt id, not two.
            wrong = word if re.search(r"(?i)\b(and|or|with)\s", text) else text[:200]
            kind = "exception" if is_exception else "licence"
            raise BadInput(f"`{wrong}` is not an SPDX {kind} id", _nearest(wrong, is_exception))
    raise BadInput(f"`{text[:200]}` is not an SPDX expression", "write it like `MIT OR Apache-2.0`")


def allowed_license(text: str) -> spdx.Term:
    """Parse one entry of an allow list, or raise BadInput."""
    expression = excepted_license(text)
    if expression == spdx.UNKNOWN:
        raise BadInput("NOASSERTION cannot be allowed", "give each such package an exception that names it")
    if isinstance(expression, spdx.Group):
        raise BadInput(f"`{expression}` is more than one licence", "list each licence on its own")
    return expression


def _nearest(word: str, is_exception: bool) -> str:
    """Suggest the id that `word` names loosely, else one that is a single typo away, else a common one."""
    from noxrig_licenses.evidence.license_names import mentions

    word = unicodedata.normalize("NFKC", word)
    named = [mention.claim.id for mention in mentions(word) if mention.end - mention.start >= len(word) * 0.6]
    if named and named[0] and not is_exception:
        return f"did you mean `{spdx.current_id(named[0])}`?"
    word = word.lower().replace(" ", "-")[:60]
    common = (_COMMON_EXCEPTIONS if is_exception else _COMMON_LICENSES).split()
    parsed = (spdx.parse(f"MIT WITH {edit}" if is_exception else edit) for edit in _single_edits(word))
    near = [term.exception or term.id for term in parsed if isinstance(term, spdx.Term)]
    begun = [name for name in common if name.lower().startswith(word)]
    candidates = begun[:1] or [name for name in common if name in near] or near or common
    nearest = max(candidates, key=lambda name: SequenceMatcher(None, word, name.lower()).ratio())
    return f"did you mean `{nearest}`?"


def _single_edits(word: str) -> Iterator[str]:
    """Yield `word` with one character added, dropped, replaced, or swapped with the next."""
    for head, tail in ((word[:at], word[at:]) for at in range(len(word) + 1)):
        yield from (head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:])
        yield from (head + new + tail[skip:] for new in ascii_lowercase + digits + "-." for skip in (0, 1))
