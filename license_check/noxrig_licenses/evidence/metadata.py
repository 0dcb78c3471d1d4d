"""Parses the licence fields and classifiers of a package's metadata."""

from __future__ import annotations

import re
from dataclasses import dataclass
from email.parser import Parser

from noxrig_licenses import spdx
from noxrig_licenses.evidence.license_names import Claim, Mention, claim_of, distinct, mentions

MAX_NAME = 600  # a longer License field is a text
FURTHER_TERMS = Claim("further terms", None)  # words that are no known licence, and may bind all the same
_FILLER = re.compile(
    r"(?i)\b(licen[cs](e[ds]?|ing)|the|an?|under|terms|of|is|osi|approved|open|source|software|free|dual|either|or"
    r"|and|version|v?\d[\d.]*|clause|gnu|only|international|released|at|your|option|with|classifier)\b"
)
_USE_LIMIT = re.compile(
    r"(?i)commons clause|(?<!attribution.)non-?commercial|(research|academic) (use|only|purposes)"
)
_ASIDE = re.compile(r"(?i)\b(see\b|copyright\b|\(c\)|©|all rights reserved)[^()]*|\(c\).*")


@dataclass(frozen=True)
class Declared:
    name: str = ""
    version: str = ""
    expression: str = ""
    field: str = ""
    classifiers: tuple[str, ...] = ()  # the last part of each licence classifier
    description: str = ""


@dataclass(frozen=True)
class Statement:
    """The licences that a field names. `operator` is AND, OR, or None if the field does not say."""

    claims: tuple[Claim, ...]
    operator: str | None = None
    hedged: bool = False  # it says more than the names, as in "BSD-like", so they need a second witness


def read_metadata(text: str) -> Declared:
    message = Parser().parsestr(text, headersonly=True)
    field = re.sub(r"\n {7}[ |]", "\n", str(message.get("License", ""))).strip()
    classifiers = (str(value).split("::") for value in message.get_all("Classifier", []))
    return Declared(
        name=str(message.get("Name", "")).strip(),
        version=str(message.get("Version", "")).strip(),
        expression=" ".join(str(message.get("License-Expression", "")).split()),
        field="" if field.upper() in ("UNKNOWN", "NONE", "NOASSERTION") else field,
        classifiers=tuple(parts[-1].strip() for parts in classifiers if parts[0].strip() == "License"),
        description=str(message.get("Description") or message.get_payload()),
    )


def parse_expression(text: str) -> spdx.Expression | None:
    """Parse an SPDX expression, with custom proprietary and public-domain ids normalized."""

    def common(reference: re.Match[str]) -> str:
        if re.search(r"(?i)proprietary|commercial|eula", reference[0]):
            return spdx.PROPRIETARY.id
        return spdx.PUBLIC_DOMAIN.id if re.search(r"(?i)public-?domain", reference[0]) else reference[0]

    found = spdx.parse(re.sub(r"(?i)LicenseRef-[\w.-]+", common, text))
    return None if found == spdx.UNKNOWN else found


def from_classifiers(classifiers: tuple[str, ...]) -> Statement:
    return Statement(
        tuple(distinct([claim for name in classifiers[:100] for claim in _classifier(name[:200])]))
    )


def _classifier(name: str) -> list[Claim]:
    if name.startswith(("Free For", "Free for", "Free To Use But", "Aladdin")):
        return [claim_of(spdx.PROPRIETARY.id)]
    if named := [mention.claim for mention in mentions(name)]:
        return named
    short = re.search(r"\(([^()]+)\)$", name)
    known = spdx.parse(short[1] if short else name.removesuffix(" License"))
    if isinstance(known, spdx.Term):
        return [claim_of(known.id)]
    return [] if re.search(r"(?i)approved|^freely|^license$|^other$", name) else [Claim(name, None)]


def from_field(field: str) -> Statement:
    if len(field) > MAX_NAME:
        return Statement((FURTHER_TERMS,))
    line = " ".join(field.split())
    if re.fullmatch(
        r"(?i)(copyright\b.*\W)?(all rights reserved|unlicensed|private|internal( use only)?)\W*", line
    ):
        return Statement(tuple(m.claim for m in mentions(line)) or (claim_of(spdx.PROPRIETARY.id),))
    line = _without_asides(line)
    named = [m for m in mentions(line) if not _is_permission(line, m)]
    claims = distinct([mention.claim for mention in named])
    if _USE_LIMIT.search(line) and not _permits(line):
        return Statement(tuple(distinct([*claims, claim_of(spdx.PROPRIETARY.id)])), "AND")
    rest = _without(line, named)
    operator = _operator(rest)
    others = re.search(r"[A-Za-z]{3}", _FILLER.sub("", re.sub(r"https?://\S+", "", rest)))
    if others and len(claims) == 1 and operator == "AND" and not claims[0].restrictive:
        claims.append(FURTHER_TERMS)
    return Statement(tuple(claims), operator, hedged=bool(others))


def _is_permission(line: str, mention: Mention) -> bool:
    """Whether "commercial" is being allowed, as in "an exception that allows commercial programs"."""
    return mention.claim.id == spdx.PROPRIETARY.id and _permits(line[: mention.start]) and _permits(line)


def _permits(words: str) -> bool:
    return bool(re.search(r"(?i)\b(allow|permit)", words)) and not re.search(
        r"(?i)\b(not?|only)\s", f"{words} "
    )


def _without_asides(line: str) -> str:
    """Drop "see LICENSE" and copyright lines, unless they name a restrictive licence."""
    shorter = _ASIDE.sub("", line)
    kept = {mention.claim for mention in mentions(shorter)}
    lost = {mention.claim for mention in mentions(line)} - kept
    return shorter if kept and not any(claim.restrictive for claim in lost) else line


def _without(line: str, named: list[Mention]) -> str:
    cuts = [0, *(at for mention in named for at in (mention.start, mention.end)), len(line)]
    return " ".join(line[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))


def _operator(rest: str) -> str | None:
    """Return AND or OR as the words between the licence names suggest, or None."""
    rest = re.sub(r"https?://\S+", "", rest)
    if re.search(r"(?i)\b(dual|either)\b", rest):
        return "OR"
    if re.search(r"(?i)\b(and|plus)\b|[+&]", re.sub(r"(?i)and/or|exception.*", "", rest)):
        return "AND"
    return "OR" if re.search(r"(?i)\bor\b|[/|]", rest) else None
