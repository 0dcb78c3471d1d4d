"""Decides a package's licence from its License-Expression, License field, classifiers or texts, in order."""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass, replace
from functools import cached_property

from noxrig_licenses import spdx
from noxrig_licenses.evidence import filenames, metadata, texts
from noxrig_licenses.evidence.license_names import Claim, claim_of, distinct, is_more_exact, mentions
from noxrig_licenses.evidence.metadata import Declared, Statement
from noxrig_licenses.evidence.per_path import per_path_licenses
from noxrig_licenses.families import GNU, family, is_restrictive
from noxrig_licenses.findings import Detection

FIELD = "the License field"
_OPENING = 1500  # a text that starts later than this is not what the file is mainly about

_GRANTED = re.compile(r"(?i)dual(ly)?[- ]licen[cs]|(licen[cs]ed|released|distributed|available)\s+under")


@dataclass(frozen=True)
class Evidence:
    """Everything that may say which licence one package is under."""

    declared: Declared
    own: dict[str, str]  # its own licence files, by path
    headers: tuple[tuple[str, str], ...] = ()  # the first lines of its main modules
    top_level: tuple[str, ...] = ()

    @cached_property
    def scans(self) -> dict[str, texts.Scan]:
        """The scan of each licence file, after that of the License field if it holds a full text."""
        found: dict[str, texts.Scan] = {}
        for path, text in self.own.items():
            name = posixpath.basename(path)
            found[path if name in found else name] = texts.scan(text)
        field = self.declared.field
        if len(field) > 150 and (texts.scan(field).passages or len(field) > metadata.MAX_NAME):
            return {FIELD: texts.scan(field), **found}
        return found

    @cached_property
    def classified(self) -> Statement:
        return metadata.from_classifiers(self.declared.classifiers)

    @property
    def classed_proprietary(self) -> bool:
        return claim_of(spdx.PROPRIETARY.id) in self.classified.claims

    def texts_of(self, name: str) -> list[tuple[str, str]]:
        """List the id and location of each licence text of the family `name`."""
        return [(i, where) for where, found in self.scans.items() for i in found.ids if family(i) == name]

    def notices_of(self, name: str) -> list[tuple[str, str]]:
        """List the ids of that family named in prose, module headers or the description, with where."""
        found = [(i, where) for where, scanned in self.scans.items() for i in _named(scanned.prose(_OPENING))]
        for where, text in (*self.headers, ("the description", self.declared.description[-20_000:])):
            scanned = texts.scan(text)
            tagged = [term.id for term in spdx.terms(texts.identifier(scanned) or spdx.UNKNOWN)]
            found += [(i, where) for i in tagged + scanned.ids + _named(scanned.prose())]
        return [(i, where) for i, where in found if family(i) == name]


def _named(prose: str) -> list[str]:
    """List the exact licence ids that prose names. Two ids of one family are ambiguous, and left out."""
    claims = distinct([mention.claim for mention in mentions(re.sub(r" (#+|\*|//)(?= )", "", prose))])
    families = [claim.family for claim in claims]
    return [claim.id for claim in claims if claim.id and families.count(claim.family) == 1]


def decide(package: Evidence) -> Detection:
    if expression := metadata.parse_expression(package.declared.expression):
        return Detection(expression, f"License-Expression: {package.declared.expression}")
    doubts: list[str] = []
    for step in (_by_field, _by_field_text, _by_classifiers, _by_texts):
        answer = step(package)
        if answer and answer.known and not _ignores_restriction(package, answer):
            return answer
        if answer:
            doubts.append(answer.evidence)
    return Detection(spdx.UNKNOWN, "; ".join(doubts) or "no licence metadata and no licence file")


def _ignores_restriction(package: Evidence, answer: Detection) -> bool:
    """Whether the answer is permissive although the License field names a restriction."""
    if any(is_restrictive(term.id) for term in spdx.terms(answer.spdx)):
        return False
    return any(claim.restrictive or claim == metadata.FURTHER_TERMS for claim in _field(package).claims)


def _field(package: Evidence) -> Statement:
    field = package.declared.field or package.declared.expression
    return Statement(()) if FIELD in package.scans else metadata.from_field(field)


def _by_field(package: Evidence) -> Detection | None:
    field = " ".join(package.declared.field.split()) or package.declared.expression
    if not field or FIELD in package.scans:
        return None
    source = f"License: {field[:100]}"
    # Some build tools add that classifier to any name they do not know, so it needs a text on its side.
    limits = (texts.restriction(_opening(found)) for found in package.scans.values())
    if package.classed_proprietary and (limit := next(filter(None, limits), None)):
        return Detection(spdx.PROPRIETARY, f'{source}; classed as proprietary, and its text says "{limit}"')
    statement = _field(package)
    expression = metadata.parse_expression(field)
    if isinstance(expression, spdx.Term):
        # "GPL-3.0" is valid, but often stands where "or later" is meant.
        open_ended = re.fullmatch(r"(?i)[AL]?GPL-\d\.\d(-with-.*)?", field)
        name = expression.id.removesuffix("-only") if open_ended else expression.id
        statement = Statement((claim_of(name),))
        if not open_ended and _with_classifiers(package, statement) == statement:
            return Detection(_vendors_terms(package, expression), source)
    elif expression:
        return Detection(expression, source)
    if not statement.claims:
        return Detection(spdx.UNKNOWN, f"{source} names no known licence")
    answer = _resolve(package, _with_classifiers(package, statement), source)
    if isinstance(expression, spdx.Term) and expression.exception and isinstance(answer.spdx, spdx.Term):
        return replace(answer, spdx=replace(answer.spdx, exception=expression.exception))
    return answer


def _vendors_terms(package: Evidence, term: spdx.Term) -> spdx.Term:
    return spdx.PROPRIETARY if package.classed_proprietary and term.id.startswith("LicenseRef-") else term


def _with_classifiers(package: Evidence, statement: Statement) -> Statement:
    """Add to the License field's licences any that both a classifier and a licence text name."""
    named = {claim.family for claim in statement.claims}
    listed = {claim.family for claim in package.classified.claims}
    more = [c for c in package.classified.claims if c.family not in named and _confirmed(package, c)]
    if not more or not named <= listed or (named == {"LGPL"} and [c.family for c in more] == ["GPL"]):
        return statement
    return replace(statement, claims=(*statement.claims, *more), operator=None)


def _confirmed(package: Evidence, claim: Claim) -> bool:
    offered = (m.claim.family for found in package.scans.values() for m in mentions(found.prose(_OPENING)))
    return bool(package.texts_of(claim.family)) or (claim.restrictive and claim.family in offered)


def _by_field_text(package: Evidence) -> Detection | None:
    if FIELD not in package.scans or package.classed_proprietary:
        return None
    claims = package.classified.claims
    if len(claims) > 1 and all(_confirmed(package, claim) for claim in claims):
        return None
    return _from_text(package, FIELD, package.scans[FIELD])


def _by_classifiers(package: Evidence) -> Detection | None:
    if not package.classified.claims:
        return None
    operator = _field(package).operator if re.search(r"(?i)\bdual\b", package.declared.field[:100]) else None
    source = f"classifier: {', '.join(package.declared.classifiers)}"[:300]
    if len(package.classified.claims) > 1:
        for where, found in package.scans.items():
            listed = spdx.UNKNOWN if found.passages else per_path_licenses(found.text, package.top_level)
            if listed != spdx.UNKNOWN:
                evidence = f"{source}; {where} says which of them cover the files that are here"
                return Detection(listed, evidence)
    return _resolve(package, replace(package.classified, operator=operator), source)


def _by_texts(package: Evidence) -> Detection | None:
    scans = {where: found for where, found in package.scans.items() if where != FIELD}
    answers = {where: _from_text(package, where, found) for where, found in scans.items()}
    relevant = {w: a for w, a in answers.items() if a.known or texts.reads_like_license(scans[w])}
    if not relevant:
        return next(iter(answers.values()), None)
    parts = [answer.spdx for answer in relevant.values()]
    ids = [term.id for part in parts for term in spdx.terms(part)]
    if any(name.startswith("LGPL-3.0") for name in ids):
        parts = [part for part in parts if not str(part).startswith("GPL-3.0")]
    later = {name.removesuffix("-or-later") + "-only" for name in ids if name.endswith("-or-later")}
    parts = [part for part in parts if str(part) not in later]
    evidence = "; ".join(a.evidence for a in relevant.values())
    answer = Detection(spdx.join(_operator(package, ids), parts), evidence)
    copyleft = any(is_restrictive(term.id) for term in spdx.terms(answer.spdx))
    if answer.known and not copyleft and any(claim.restrictive for claim in package.classified.claims):
        return Detection(spdx.UNKNOWN, f"{answer.evidence}, which is not what the classifier says")
    return answer


def _from_text(package: Evidence, where: str, found: texts.Scan) -> Detection:
    """Detect the licence that a text opens with. Later ones count as bundled code."""
    if limit := texts.restriction(_opening(found)):
        return Detection(spdx.PROPRIETARY, f'{where} says "{limit}"')
    if expression := texts.identifier(found):
        return Detection(expression, f"named in {where}")
    if not found.passages or not _opens_with_license(found) or texts.adds_prohibition(found):
        return Detection(spdx.UNKNOWN, f"{where} matches no licence")
    ids = found.ids
    choice = len(ids) > 1 and texts.offers_choice(found.prose(found.passages[0].end), ids[:2])
    chosen = [
        _gnu_id(package, claim_of(name))[0] if family(name) in GNU else name for name in ids[: 1 + choice]
    ]
    terms = (texts.term(name or "", found.text) for name in chosen)
    return Detection(spdx.join("OR", terms), f"text of {where}")


def _opening(found: texts.Scan) -> texts.Scan:
    return found.part(0, found.passages[1].start) if len(found.passages) > 1 else found


def _opens_with_license(found: texts.Scan) -> bool:
    first = found.passages[0]
    before = texts.Scan(found.text[: first.start], ())
    return first.id == "PSF-2.0" or (first.start < _OPENING and not texts.reads_like_license(before))


def _resolve(package: Evidence, statement: Statement, source: str) -> Detection:
    """Turn loosely named licences into an SPDX expression, with the help of the other evidence."""
    settled = [_exact_id(package, claim, statement.hedged) for claim in statement.claims]
    notes = list(dict.fromkeys(note for _, note in settled if note))
    ids = [name for name, _ in settled if name]
    operator = statement.operator or _operator(package, [name or "GPL" for name, _ in settled])
    parts = [spdx.Term(spdx.current_id(name)) if name else spdx.UNKNOWN for name, _ in settled]
    if len(ids) > 1 and not statement.operator:
        notes.append("the user may choose" if operator == "OR" else "no choice between them is offered")
    return Detection(spdx.join(operator, parts), "; ".join([source, *notes]))


def _exact_id(package: Evidence, claim: Claim, hedged: bool) -> tuple[str | None, str]:
    note = ""
    confirming = [other for other in package.classified.claims if other.family == claim.family]
    if more_exact := next((other for other in confirming if is_more_exact(other, claim)), None):
        claim, note = more_exact, "version from a classifier"
    if claim.family in GNU:
        name, more = _gnu_id(package, claim)
        return name, more or note
    in_texts = package.texts_of(claim.family)
    if claim.id and not (claim.family == "BSD" and in_texts and claim.id not in dict(in_texts)):
        alone = hedged and not (confirming or in_texts or claim.restrictive)
        return (None, "nothing confirms it") if alone else (claim.id, note)
    for name, where in in_texts or package.notices_of(claim.family):
        return texts.term(name, "").id, f"{'text of' if in_texts else 'notice in'} {where}"
    if claim.family == "Apache" and not hedged:
        return "Apache-2.0", "2.0 has been its only current version since 2004"
    vague = f"nothing says which {claim.family}"
    return None, "it adds other terms" if claim == metadata.FURTHER_TERMS else vague


def _gnu_id(package: Evidence, claim: Claim) -> tuple[str | None, str]:
    """Return a GNU licence's full id, with its version and "only" or "or-later", and a note on the source."""
    version, _, ending = (claim.id or "").removeprefix(f"{claim.family}-").partition("-")
    found = [(i, where) for i, where in package.texts_of(claim.family) if f"-{version[:1]}" in i]
    if not ending and not any(i.endswith(("-only", "-or-later")) for i, _ in found):
        found += [(i, where) for i, where in package.notices_of(claim.family) if f"-{version[:1]}" in i]
    note = ""
    # "LGPLv2" is how the classifiers spell 2.1 too.
    if found and version in ("", "2.0") and (seen := found[0][0].split("-")[1]) != version:
        version, note = seen, f"version from {found[0][1]}"
    if not version:
        return None, f"nothing says which {claim.family}"
    notices = [(i.split("-", 2)[2], where) for i, where in found if i.endswith(("-only", "-or-later"))]
    if not ending and notices:
        ending, note = notices[0][0], f"notice in {notices[0][1]}"
    # By the licence's own terms, a work that names no version may be used under any.
    return f"{claim.family}-{version}-{ending or ('only' if claim.id else 'or-later')}", note


def _operator(package: Evidence, ids: list[str]) -> str:
    if len(set(ids)) < 2:
        return "AND"
    proses = [found.prose(_OPENING * 2) for found in package.scans.values()]
    stated = _GRANTED.finditer(package.declared.description)
    proses += [" ".join(m.string[max(m.start() - 200, 0) : m.end() + 400].split()) for m in list(stated)[:5]]
    if any(texts.offers_choice(prose, ids) for prose in proses):
        return "OR"
    # LICENSE-MIT beside LICENSE-APACHE, with no main file, is the usual way to offer a choice.
    paired = len(package.own) > 1 and all(filenames.names_a_license(path) for path in package.own)
    return "OR" if paired and not any(is_restrictive(name) for name in ids) else "AND"
