"""Cleans up a bug report's text: removes template boilerplate, quote marks and terminal codes."""

from __future__ import annotations

import re
from dataclasses import dataclass

LONGEST_BODY = 65_536
_LONGEST_TITLE = 512

_LOOKALIKES = {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"', "\uff1a": ":", "\xa0": " "}
_INVISIBLE = re.compile(
    r"\x1b\[[0-9;]{0,20}[A-Za-z]|[\x00-\x08\x0e-\x1f\x7f\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]"
)
_SPACES = re.compile(r"[^\S\n]{2,}|[^\S\n ]")
_QUOTING = re.compile(r"^[> ]+", re.MULTILINE)
_COMMENT = re.compile(r"<!--(?:.*?-->|(.*))", re.DOTALL)
_EXAMPLE = r"(?:e\. ?g\b|eg[.:, ]|ex[.:]|for example|for instance|examples?:|such as|please specify)"
_TEMPLATE = re.compile(
    rf"[(\[] ?{_EXAMPLE}[^()\[\]]{{0,120}}[)\]]"  # a bracketed example, perhaps wrapped
    r"|, e\.g\.[^:\n]{0,60}(?=:)"
    r"|^[-*+] \[ \] .*"  # a box left unticked
    r"|^_no response_"
    r"|[12]\.[0x]: `?python\s-c\b.*"  # the command to run for each major version
    rf"|^(?:[-*+] )?[*_]{{0,2}}{_EXAMPLE}[^\n]{{0,60}}$",
    re.IGNORECASE | re.MULTILINE,
)
# Lines that a program printed, JSON such as `noxrig env`'s, and the questions of a template.
_NOT_PROSE = re.compile(
    r"\.(?:cc|cpp|h|py):\d|dlerror|Ignore above|Skipping registering|Cannot dlopen|TF-TRT|Successfully opened"
    r"|will not be used|To enable |File \""
    r"|^\W{0,4}(?:\d{4}-\d\d-\d\d|[IWEF]\d{0,4} \S*/|#|GPU(?: model|\W{0,2}:)|CUDA ?/)"
    r'|^"[\w.-]{1,80}": '
    r"|^<em>|^\W{0,4}(?:Please make sure that this is|Include any logs or source)"
    r"|\(if compiling from source\)"
)
# A long line that stops in mid-sentence, before one that is no `Key: value`, was wrapped by an editor.
_WRAPPED = re.compile(r"^(?![^\n:]{0,40}:)(.{49,99}[\w,)])\n(?=[\w(])(?![^\n:]{0,40}:)", re.MULTILINE)


@dataclass(frozen=True)
class Report:
    """A cleaned report. `text` is the body and the title; `prose` is `text` without log lines."""

    body: str
    text: bytes
    prose: bytes
    title: bytes


def _truncate(text: str) -> str:
    """Keep the start and end of a long text. Cut between words, or half a secret would go unmasked."""
    if len(text) <= LONGEST_BODY:
        return text
    head, tail = text[: LONGEST_BODY * 3 // 4], text[-LONGEST_BODY // 4 :]
    return head[: max(head.rfind(" "), head.rfind("\n"), 0)] + "\n" + tail.partition("\n")[2]


def normalize_punctuation(text: str) -> str:
    """Replace typographic quotes, colons and spaces with ASCII ones."""
    for lookalike, plain in _LOOKALIKES.items():
        text = text.replace(lookalike, plain)
    return text


def _normalize(text: str) -> str:
    """Normalize newlines, punctuation and spaces, and remove `>` quoting and HTML comments."""
    text = _truncate(text).encode(errors="replace").decode().replace("\r\n", "\n").replace("\r", "\n")
    text = _COMMENT.sub(
        lambda comment: comment[0] if comment[1] is not None else "", normalize_punctuation(text)
    )
    return _QUOTING.sub("", _SPACES.sub(" ", _INVISIBLE.sub("", text)))


def _prose(body: str) -> list[str]:
    """Return the reporter's own lines, with wrapped sentences joined."""
    kept = "\n".join("" if len(line) > 5 and _NOT_PROSE.search(line) else line for line in body.split("\n"))
    return [line for line in _WRAPPED.sub(r"\1 ", kept).split("\n") if len(line) > 5]


def read_report(title: str, body: str) -> Report:
    title = _normalize(title[:_LONGEST_TITLE]).replace("\n", " ")
    body = _TEMPLATE.sub("", _normalize(body))
    prose = _prose(body)
    # The title comes last, so that a rule quotes the log where it can.
    return Report(body, f"{body}\n{title}".encode(), "\n".join([*prose, title]).encode(), title.encode())
