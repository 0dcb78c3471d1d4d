"""Tells the system or version that a reporter uses from those that are merely mentioned."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import islice

_MOST_MENTIONS = 100

# What something needs, or what the reporter lacks, is not what they have.
_REQUIRED = re.compile(
    r"(?:\b(?:requires?|needs?|expects?|supports?|support for|(?:built|compiled) (?:with|against|for)"
    r"|(?:included|removed|deprecated) in|as of|starting (?:with|from)"
    r"|download and install|at least|not (?:on|using|tried|tested)(?: on)?|(?:don't|do not) (?:have|use))"
    r" (?:an? |the |only )?|requires-)$",
    re.IGNORECASE,
)
_RANGE = re.compile(r"\+(?!\w)| (?:or|and) (?:later|newer|higher|above|up)\b| is required", re.IGNORECASE)
_WORKING = re.compile(
    r"(?<!n't )(?<!not )\b(?:works?|worked|fine) (?:\w+ )?(?:on|with|in|under) (?:my )?$", re.I
)


def first_in_use(mentions: Iterable[re.Match[str]]) -> re.Match[str] | None:
    """Return the first mention that is not a requirement. One that is said to work comes last."""
    working = None
    for mention in islice(mentions, _MOST_MENTIONS):
        before = mention.string[max(0, mention.start() - 30) : mention.start()]
        if _REQUIRED.search(before) or _RANGE.match(mention.string, mention.end()):
            continue
        if not _WORKING.search(before):
            return mention
        working = working or mention
    return working
