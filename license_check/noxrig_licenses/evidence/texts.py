"""Finds the licence texts and standard notices inside a file."""

from __future__ import annotations

import re
import threading
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

from licenseclassifier import identify_license

from noxrig_licenses import spdx
from noxrig_licenses.evidence import altered_texts
from noxrig_licenses.evidence.license_names import mentions
from noxrig_licenses.families import GNU, family, is_restrictive

_SCANNER = threading.Lock()  # it builds its automaton as it goes
_HOW_TO_APPLY = re.compile(r"How to Apply These Terms to Your New (Programs|Libraries)")
_LONGEST_AGREEMENT = 6000
_PYTHON_STACK = {"Python-2.0", "Python-2.0.1", "PSF-2.0", "CNRI-Python", "HPND", "0BSD"}
_EXCEPTIONS = {
    "GPL-3.0": ("GCC-exception-3.1", re.compile(r"(?i)GCC\s+Runtime\s+Library\s+Exception")),
    "Apache-2.0": ("LLVM-exception", re.compile(r"LLVM Exceptions to the Apache 2\.0 License")),
}
_CHOICE = re.compile(
    r"(?i)(dual|tri)(ly)?[- ]licen[cs]|under (the terms of )?\W?(either(?! version)|(any )?one of)"
    r"|choose\W+(one|between|either)|your choice|at your option(?!\W+any later)|(choice|either) of the"
)
_OR = re.compile(r"(?i)\W*(licen[cs]e\W*)?(\([^()]*\)\W*)?or (under )?(the terms of )?(the|an?)?\W*")
_RESTRICTION = re.compile(
    r"(?i)commons clause|end[- ]user licen[cs]e agreement|proprietary and confidential|licen[cs]ed, not sold"
    r"|(only|solely) (be used )?for (non-?commercial|research|academic|evaluation|personal)"
    r"|for (non-?commercial|research|academic|evaluation)( [\w-]+){1,3} only"
    r"|(may|shall|must) not (be used|use (it|this|the) ?\w*) (for|in) (any )?(commercial|production)"
    r"|commercial use (is (strictly )?(prohibited|forbidden|not (permitted|allowed))|requires)"
    r"|non-?transferable\W+(\w+\W+){0,6}licen[cs]e"
)
_TAG = re.compile(r"(?:SPDX-License-Identifier|(?m:^)Files: \*\n(?:.+\n){0,6}?License): *([\w.+() -]+)")
_PROHIBITION = re.compile(
    r"(?i)(may|shall|must) not|not (permitted|allowed)|prohibited|forbidden|you must pay"
)
_GRANT = re.compile(r"(?i)permission|permitted|redistribut|hereby|you may|may not|licensee|warrant")


@dataclass(frozen=True)
class Passage:
    """A licence text or standard notice in a file. A GNU text's id has no "-only" or "-or-later"."""

    id: str
    start: int
    end: int


@dataclass(frozen=True)
class Scan:
    text: str
    passages: tuple[Passage, ...]

    def prose(self, end: int | None = None) -> str:
        """Return the text outside the passages, on one line."""
        cuts = [0, *(at for p in self.passages for at in (p.start, p.end)), len(self.text)]
        pieces = (self.text[a : min(b, end or b)] for a, b in zip(cuts[::2], cuts[1::2], strict=True))
        return " ".join(" ".join(pieces).split())

    def part(self, start: int, end: int) -> Scan:
        inside = (p for p in self.passages if start < p.end <= end)
        moved = (Passage(p.id, max(p.start - start, 0), p.end - start) for p in inside)
        return Scan(self.text[start:end], tuple(moved))

    @property
    def ids(self) -> list[str]:
        return merged([passage.id for passage in self.passages])


@lru_cache(maxsize=256)
def scan(text: str) -> Scan:
    with _SCANNER:
        matches = identify_license(text, coverage_threshold=0)
    # A bare link to a licence grants nothing.
    passages = [Passage(m.id, m.start, m.end) for m in matches if " " in text[m.start : m.end].strip()]
    cuts = [0, *(at for p in passages for at in (p.start, p.end)), len(text)]
    for start, end in zip(cuts[::2], cuts[1::2], strict=True):
        passages += (
            Passage(name, start + a, start + b) for name, a, b in altered_texts.recognise(text[start:end])
        )
    return Scan(text, tuple(_joined(text, sorted(passages, key=lambda passage: passage.start))))


def _joined(text: str, passages: list[Passage]) -> list[Passage]:
    """Merge a GNU text with its sample notice, and the agreements in Python's licence with each other."""
    kept: list[Passage] = []
    for passage in passages:
        before = kept[-1] if kept else Passage("", 0, 0)
        near = passage.start - before.end < _LONGEST_AGREEMENT
        sample = _HOW_TO_APPLY.search(text, max(passage.start - 1000, 0), passage.end)
        is_sample = bool(sample and kept) and family(passage.id) in GNU and passage.id.endswith("-or-later")
        if is_sample or (before.id == "PSF-2.0" and passage.id in _PYTHON_STACK and near):
            kept[-1] = replace(before, end=passage.end)
        else:
            kept.append(replace(passage, id="PSF-2.0") if passage.id.startswith("Python-2.0") else passage)
    return kept


def merged(ids: list[str]) -> list[str]:
    """Drop redundant ids: a GNU notice replaces its text's id, and LGPL-3.0 the GPL that it extends."""
    lesser = any(name.startswith("LGPL-3.0") for name in ids)
    exact = {name: next((n for n in ids if n.startswith(name + "-o")), name) for name in set(ids)}
    return list(dict.fromkeys(exact[name] for name in ids if not (lesser and exact[name] == "GPL-3.0")))


def term(license_id: str, text: str) -> spdx.Term:
    """Return the licence's SPDX term, with its standard exception if `text` contains that."""
    exception, wording = _EXCEPTIONS.get(re.sub(r"-(only|or-later)$", "", license_id), (None, None))
    known = spdx.parse(license_id)
    name = known.id if isinstance(known, spdx.Term) else "LicenseRef-" + re.sub(r"[^\w.-]", "-", license_id)
    return spdx.Term(name, exception if wording and wording.search(text) else None)


def offers_choice(prose: str, ids: list[str]) -> bool:
    """Whether the prose offers a choice of licences. It must name each restrictive one in `ids`."""
    for choice in _CHOICE.finditer(prose[:20_000]):
        named = {m.claim.family for m in mentions(prose[max(choice.start() - 300, 0) : choice.end() + 1500])}
        if all(family(name) in named or not is_restrictive(name) for name in ids):
            return True
    return _joined_by_or(prose[:20_000], {family(name) for name in ids})


def _joined_by_or(prose: str, families: set[str]) -> bool:
    """Whether the prose joins all the families with "or", as in "the LGPL or the BSD licence"."""
    joined = {
        mention.claim.family
        for left, right in pairwise(mentions(prose))
        if _OR.fullmatch(prose[left.end : right.start][:80])
        for mention in (left, right)
    }
    return len(families) > 1 and families <= joined


def restriction(found: Scan) -> str | None:
    """Return the phrase in a file's prose that limits who may use the work or for what, if any."""
    limit = _RESTRICTION.search(found.prose())
    return limit[0] if limit else None


def identifier(found: Scan) -> spdx.Expression | None:
    """Parse the SPDX tag, or Debian's `Files: *` paragraph, at the top of a file."""
    tag = _TAG.search(found.text[:600])
    if not tag or any(passage.end <= tag.start() for passage in found.passages):
        return None
    return spdx.parse(tag[1].strip(" -"))


def reads_like_license(found: Scan) -> bool:
    """Whether the unrecognised part of a file reads like a licence, and not like a pointer or a credit."""
    return len(_GRANT.findall(found.prose())) >= 3


def adds_prohibition(found: Scan) -> bool:
    """Whether a file's only licence is permissive and is followed by an added prohibition."""
    lone = len(found.passages) == 1 and not is_restrictive(found.passages[0].id)
    return lone and bool(_PROHIBITION.search(found.text[found.passages[0].end :][:_LONGEST_AGREEMENT]))


def all_terms(found: Scan) -> spdx.Expression:
    """Combine a file's licences with AND, or the first two with OR if the file offers that choice."""
    if not found.passages:
        return identifier(found) or spdx.UNKNOWN
    ids = found.ids
    parts: list[spdx.Expression] = [term(name, found.text) for name in ids]
    if len(ids) > 1 and offers_choice(found.prose(found.passages[0].end), ids[:2]):
        parts[:2] = [spdx.join("OR", parts[:2])]
    return spdx.join("AND", parts)
