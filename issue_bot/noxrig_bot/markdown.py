"""Puts a stranger's text into a comment so that it stays text: no mention, markup, marker or secret."""

from __future__ import annotations

import re

from noxrig_bot.masking import mask_secrets

__all__ = ["block", "excerpt", "inline"]

# Enough of a long line to see any secret whole that could reach into the part that is shown.
_CONTEXT = 2_000
_ZERO_WIDTH_SPACE = "\u200b"
_ACTIVE = re.compile(r"(@(?=\w)|<(?=[\w!/?])|\](?=\()|#(?=\d))")


def _plain(text: str) -> str:
    return "".join(character for character in " ".join(text.split()) if character.isprintable())


def _window(line: str, start: int) -> str:
    """The words of `line` around `start`. A word that the cut would split is dropped."""
    low, high = max(0, start - _CONTEXT), start + _CONTEXT
    before, after = line[low:start], line[start:high]
    if low:
        before = "… " + before.partition(" ")[2]
    if high < len(line):
        after = after.rpartition(" ")[0] + " …"
    return before + after


def excerpt(line: bytes, part: bytes, width: int = 400) -> str:
    """`line` without its secrets, cut to `width` characters around `part`."""
    text, sought = line.decode(errors="replace"), part.decode(errors="replace")
    masked = _plain(mask_secrets(_window(text, max(0, text.find(sought))).strip("`* ")))
    start = max(0, min(masked.find(sought[:20]) - width // 4, len(masked) - width))
    return (
        ("…" if start else "") + masked[start : start + width] + ("…" if start + width < len(masked) else "")
    )


def _inert(text: str) -> str:
    # Code is enough for GitHub and Gitea. The invisible spaces are for mail, chat bridges and other bots.
    return _ACTIVE.sub(rf"\1{_ZERO_WIDTH_SPACE}", text.replace("`", "'"))


def block(line: str) -> str:
    """An excerpt as a block of code."""
    return f"```text\n{_inert(_plain(line))}\n```"


def inline(text: str, width: int = 200) -> str:
    """Any text as code within a line or a table's cell."""
    shown = excerpt(text.encode(errors="replace"), b"", width).replace("|", "\u00a6")
    return f"`{_inert(shown)}`" if shown else ""
