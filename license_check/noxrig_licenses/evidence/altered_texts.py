"""Recognises, by their clauses or title, licence texts that are too altered for the classifier."""

from __future__ import annotations

import re
from collections.abc import Iterator


def _phrase(*pieces: str) -> re.Pattern[str]:
    """Compile a regex for the pieces in order, with up to 900 characters between them."""
    return re.compile(r".{0,900}?".join(p.replace(" ", r"\W+") for p in pieces), re.IGNORECASE | re.DOTALL)


_BSD = _phrase(
    r"redistribution and use in source and binary forms",
    r"are met\W(?P<conditions>.{0,1600}?)th(?:is|e) \w+ is provided",
    r"such damages?\.?",
)
_BSD_CLAUSES = {
    "source": _phrase(
        r"^\W*(?:\w\W+)?redistributions? (?:of|in) (?:the )?source", r"must retain", "disclaimer"
    ),
    "binary": _phrase(r"^\W*(?:\w\W+)?redistributions? in \w+ form must reproduce", "disclaimer"),
    "endorse": _phrase(r"^\W*(?:\w\W+)?(?:neither|the names?|none)", r"endorse or promote"),
}
_BSD_IDS = {("source", "binary"): "BSD-2-Clause", ("source", "binary", "endorse"): "BSD-3-Clause"}
_SIGNATURES = {
    "MIT-CMU": (
        r"by obtaining using and or copying this software",
        r"permission to use copy modify and distribute this software and its (?:associated )?documentation"
        r" for any purpose and without fee",
        r"not be used in advertising",
        r"performance of this software\.?",
    ),
    "NCSA": (
        r"permission is hereby granted free of charge",
        r"to deal with the software without restriction",
        r"redistributions in binary form",
        r"endorse or promote",
        r"dealings with the software\.?",
    ),
    "IJG": (
        r"permission is hereby granted to use copy modify and distribute this software or portions thereof",
        r"based in part on the work of the independent jpeg group",
    ),
    "Qhull": (
        r"it may be freely copied modified and redistributed under the following conditions",
        r"all copyright notices must remain intact in all files",
        r"the name of the person performing the modification",
        r"may or may not act on them as they desire\.?",
    ),
}

_GNU_END = "end of terms and conditions"
# Copyleft only: an edited copy of a permissive licence may no longer be permissive.
_TITLED = {
    "GPL-2.0": ("gnu general public license version 2 june 1991", _GNU_END),
    "GPL-3.0": ("gnu general public license version 3 29 june 2007", _GNU_END),
    "AGPL-3.0": ("gnu affero general public license version 3 19 november 2007", _GNU_END),
    "LGPL-2.0": ("gnu library general public license version 2 june 1991", _GNU_END),
    "LGPL-2.1": ("gnu lesser general public license version 2 1 february 1999", _GNU_END),
    "LGPL-3.0": ("gnu lesser general public license version 3 29 june 2007", "that version for the library"),
    "MPL-1.1": (
        "mozilla public license version 1 1 1 definitions",
        "multiple licensed code.{0,900}?exhibit a",
    ),
    "MPL-2.0": ("mozilla public license version 2 0 1 definitions", "exhibit a source code form"),
    "EPL-1.0": ("eclipse public license v 1 0 the accompanying program", "any resulting litigation"),
    "EPL-2.0": ("eclipse public license v 2 0 the accompanying program", "exhibit a form of secondary"),
}
_LONGEST = 45_000


def recognise(text: str) -> Iterator[tuple[str, int, int]]:
    """Yield the id, start and end of each licence in the text."""
    for found in _BSD.finditer(text):
        if license_id := _BSD_IDS.get(_kinds(found["conditions"].replace("All rights reserved.", ""))):
            yield license_id, found.start(), found.end()
    for license_id, signature in _SIGNATURES.items():
        for first in _phrase(signature[0]).finditer(text):
            if end := _follows(signature[1:], text, first.end()):
                yield license_id, first.start(), end
    yield from _by_title(text)


def _by_title(text: str) -> Iterator[tuple[str, int, int]]:
    for license_id, (title, closing) in _TITLED.items():
        position = 0
        while first := _phrase(title).search(text, position):
            last = _phrase(closing).search(text, first.end(), first.end() + _LONGEST)
            position = last.end() if last else first.end() + _LONGEST
            if last:
                yield license_id, first.start(), position


def _follows(pieces: tuple[str, ...], text: str, position: int) -> int | None:
    for piece in pieces:
        if not (found := _phrase(piece).search(text, position, position + 1200)):
            return None
        position = found.end()
    return position


def _kinds(conditions: str) -> tuple[str, ...]:
    """Classify each sentence of a BSD licence's conditions as a known clause or as "other"."""
    sentences = re.split(r"(?i)(?:(?<=disclaimer)|(?<=distribution)|(?<=permission))\s*[.;]", conditions)
    return tuple(
        next((kind for kind, clause in _BSD_CLAUSES.items() if clause.search(sentence)), "other")
        for sentence in sentences
        if re.search(r"[A-Za-z]{3}", sentence)
    )
