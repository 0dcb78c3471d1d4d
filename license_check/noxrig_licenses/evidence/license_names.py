"""Finds licence names in free text, however loosely they are spelt."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from noxrig_licenses import spdx
from noxrig_licenses.families import GNU, family, is_restrictive


@dataclass(frozen=True)
class Claim:
    """A named licence. `id` is None if the name gives only the family, as "BSD" does."""

    family: str
    id: str | None

    @property
    def restrictive(self) -> bool:
        return is_restrictive(self.family)


def claim_of(license_id: str) -> Claim:
    return Claim(family(license_id), license_id)


_LICENSE = r"licen[cs]e"
_FILL = rf"(?:[\s,_`(-]{{1,4}}(?:(?:software|public|{_LICENSE})(?![a-z])|\((?:\w{{3,5}})\)))*"
_PUBLISHED = r"(?:,? as published by the free software foundation[,;:]?(?: either)?)?"
_VERSION = (
    rf"{_FILL}(?:{_PUBLISHED}[\s,_`(-]{{0,4}}(?P<least>>= ?)?(?:version|ver\.?|v\.?)?[\s-]?"
    r"(?P<v>\d(?:[.-]\d)?)(?!\d))?"
)
_LATER = (
    rf"(?P<later>\+(?![a-z])|(?:\s+of (?:the|that) {_LICENSE})?{_FILL}[\s,_)(-]{{1,3}}(?:or|and)[\s_-]"
    r"(?:\(?at your \w+[),]? )?(?:any )?(?:later|newer|higher|greater|above)(?: version)?)?"
    r"(?P<only>[\s-]only)?"
)
_PUBLIC = rf"(?:general )?public {_LICENSE}"

# A family whose members differ by version, and how it is spelt.
_VERSIONED = {
    "AGPL": rf"(?:gnu[ -]?)?(?:affero (?:gpl|{_PUBLIC})|agpl)",
    "LGPL": rf"(?:gnu[ -]?)?(?:(?:library or lesser|lesser|library) (?:gnu )?(?:gpl|{_PUBLIC})|lgpl)",
    "GFDL": rf"(?:gnu )?(?:free documentation {_LICENSE}|g?fdl)",
    "GPL": rf"(?:gnu[ -]?)?(?:general public {_LICENSE}|gpl)|gnu public {_LICENSE}",
    "Apache": r"apache(?:\.org/licenses/license)?|as[lf](?=\W?2)",
    "MPL": r"mozilla(?= public| \d)|mpl(?:/(?=\d))?",
    "EPL": r"eclipse public|epl",
    "EUPL": r"european union public|eupl",
    "CDDL": r"common development and distribution|cddl",
    "ZPL": r"zope public|zpl",
    "AFL": r"academic free|afl",
    "OSL": rf"open software {_LICENSE}|osl",
    "Artistic": r"artistic",
    "OFL": r"(?:sil )?(?:open font|ofl)",
    "CECILL": r"cecill(?![ -][bc]\b)",
    "APSL": r"apple public source",
    "ECL": r"educational community",
    "EFL": r"eiffel forum",
    "Elastic": rf"elastic(?= {_LICENSE}|[ -]v?2)",
    **{
        f"CC-BY{suffix.upper()}": r"(?:cc|creative commons)[ -](?:by|attribution)"
        + suffix.replace("-nc", "[ -](?:nc|non-?commercial)")
        .replace("-sa", "[ -](?:sa|share[ -]?alike)")
        .replace("-nd", r"[ -](?:nd|no[ -]?deriv\w*)")
        for suffix in ("-nc-sa", "-nc-nd", "-nc", "-sa", "-nd", "")
    },
}
_SINGLE = {
    "0BSD": r"0bsd|zero[ -]clause bsd|bsd zero[ -]clause",
    "BSD-2-Clause": r"(?:2|two)[ -]clauses?\W{1,2}bsd|bsd[\W_]{0,3}(?:licen[cs]e\W{1,3})?(?:2|two)"
    r"(?![.\d])(?:[ _-]clauses?)?|simplified\W{1,2}bsd|freebsd(?= licen|$)",
    "BSD-3-Clause": r"(?:3|three)[ -]clauses?\W{1,2}bsd|bsd[\W_]{0,3}(?:licen[cs]e\W{1,3})?(?:3|three)"
    r"(?:[ _-]clauses?)?|(?:new|modified|revised)\W{0,2}bsd|bsd\W{1,2}new|eclipse distribution|edl",
    "BSD-4-Clause": r"(?:4|four)[ -]clause\W{1,2}bsd|bsd\W{0,3}4(?:[ -]clause)?|original bsd",
    "MIT-0": r"mit-0|mit no attribution",
    "MIT-CMU": rf"mit-cmu|cmu {_LICENSE}",
    "MIT": r"mit(?:/x11|/expat)?|expat(?= licen|$)",
    "ISC": r"iscl?",
    "Zlib": r"zlib/libpng|zlib",
    "CC0-1.0": r"cc0(?:[ -]1\.0)?(?: universal)?(?: \(cc0 1\.0\))?(?: public domain dedication)?"
    r"|creative commons zero",
    "Unlicense": r"unlicense",
    "BSL-1.0": r"boost software|bsl-1\.0",
    "BUSL-1.1": r"business source|busl",
    "SSPL-1.0": r"server side public|sspl",
    "CNRI-Python": r"cnri[ -]python",
    "PSF-2.0": r"python software foundation|(?<!licensed to )psfl?(?:[ -]2\.0)?",
    "HPND": r"historical permission notice and disclaimer|hpnd",
    "NCSA": r"(?:university of illinois/)?ncsa",
    "UPL-1.0": r"universal permissive|upl",
    "CPL-1.0": r"common public",
    "IPL-1.0": r"ibm public",
    "QPL-1.0": r"qt public",
    "NGPL": rf"nethack general public {_LICENSE}",
    "PostgreSQL": rf"postgresql {_LICENSE}",
    "Sleepycat": r"sleepycat",
    "WTFPL": r"wtfpl",
    spdx.PUBLIC_DOMAIN.id: r"public[ -]domain",
    spdx.PROPRIETARY.id: r"proprietary|(?:non-?)?commercial|eula|closed[ -]source|confidential|freeware"
    rf"|commons clause|(?:end[ -]user|software) {_LICENSE} (?:agreement|terms)",
}
_VAGUE = {"BSD": r"bsd"}


def _versioned(name: str) -> Callable[[re.Match[str]], Claim]:
    def claim(found: re.Match[str]) -> Claim:
        if not found["v"]:
            return Claim(name, None)
        candidate = f"{name}-{(found['v'].replace('-', '.') + '.0')[:3]}"
        if spdx.parse(candidate) is None:
            return Claim(name, None)
        # A GNU id with no ending leaves "only" or "or later" to further evidence.
        if name in GNU:
            later = found["later"] or found["least"]
            return Claim(name, candidate + ("-or-later" if later else "-only" if found["only"] else ""))
        # Only GNU ids have an "or later" form in common use, and the named version is always on offer.
        return Claim(name, candidate)

    return claim


def _fixed(claim: Claim) -> Callable[[re.Match[str]], Claim]:
    return lambda _: claim


def _rule(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z0-9])(?:{pattern})(?![a-z])", re.IGNORECASE)


_RULES = [
    *((_rule(f"(?:{p}){_VERSION}{_LATER}"), _versioned(name)) for name, p in _VERSIONED.items()),
    *((_rule(p), _fixed(claim_of(name))) for name, p in _SINGLE.items()),
    *((_rule(p), _fixed(Claim(name, None))) for name, p in _VAGUE.items()),
]


@dataclass(frozen=True)
class Mention:
    claim: Claim
    start: int
    end: int


def mentions(text: str) -> list[Mention]:
    """List the licence names in the text, in order. Of two that overlap, the earlier or longer wins."""
    found = [Mention(make(m), m.start(), m.end()) for rule, make in _RULES for m in rule.finditer(text)]
    kept: list[Mention] = []
    for mention in sorted(found, key=lambda m: (m.start, -m.end)):
        if not kept or mention.start >= kept[-1].end:
            kept.append(mention)
    return kept


def distinct(claims: list[Claim]) -> list[Claim]:
    """Drop duplicates, and any claim of which another is a more exact version."""
    unique = list(dict.fromkeys(claims))
    return [claim for claim in unique if not any(is_more_exact(other, claim) for other in unique)]


def is_more_exact(exact: Claim, loose: Claim) -> bool:
    if exact == loose or exact.family != loose.family or exact.id is None:
        return False
    return loose.id is None or (loose.family in GNU and exact.id.startswith(loose.id))
