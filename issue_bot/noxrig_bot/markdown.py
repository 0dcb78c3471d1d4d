"""Quotes untrusted text in Markdown, with secrets masked and mentions, links and HTML disabled."""

from __future__ import annotations

import re

from noxrig_bot.masking import mask_secrets

# Enough of a long line to see any secret whole that could reach into the part that is shown.
_CONTEXT = 2_000
_ZERO_WIDTH_SPACE = "\u200b"
_ACTIVE = re.compile(r"(@(?=\w)|<(?=[\w!/?])|\](?=\()|#(?=\d))")


def _printable(text: str) -> str:
    return "".join(character for character in " ".join(text.split()) if character.isprintable())


def _window(line: str, start: int) -> str:
    """Cut `line` to the whole words around `start`."""
    low, high = max(0, start - _CONTEXT), start + _CONTEXT
    before, after = line[low:start], line[start:high]
    if low:
        before = "… " + before.partition(" ")[2]
    if high < len(line):
        after = after.rpartition(" ")[0] + " …"
    return before + after


def excerpt(line: bytes, part: bytes, width: int = 400) -> str:
    """Mask the secrets in `line`, and cut it to `width` characters around `part`."""
    text, sought = line.decode(errors="replace"), part.decode(errors="replace")
    masked = _printable(mask_secrets(_window(text, max(0, text.find(sought))).strip("`* ")))
    start = max(0, min(masked.find(sought[:20]) - width // 4, len(masked) - width))
    return (
        ("…" if start else "") + masked[start : start + width] + ("…" if start + width < len(masked) else "")
    )


def _escape(text: str) -> str:
    # Code is enough for GitHub and Gitea. The invisible spaces are for mail, chat bridges and other bots.
    return _ACTIVE.sub(rf"\1{_ZERO_WIDTH_SPACE}", text.replace("`", "'"))


def code_block(line: str) -> str:
    """Format an already masked line as a fenced code block."""
    return f"```text\n{_escape(_printable(line))}\n```"


def inline_code(text: str, width: int = 200) -> str:
    """Format untrusted text as inline code that is safe in a table cell."""
    shown = excerpt(text.encode(errors="replace"), b"", width).replace("|", "\u00a6")
    return f"`{_escape(shown)}`" if shown else ""
