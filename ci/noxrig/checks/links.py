"""Finds broken relative links in Markdown files, to files and to headings."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token

from noxrig.checks.context import CheckContext
from noxrig.checks.outcomes import Finding

# Larger ones are not parsed; GitHub does not render them either.
MAX_BYTES = 1 << 20
_SUFFIXES = (".md", ".markdown")
# A URL, a path of the web site, or a template's expression.
_NOT_RELATIVE = re.compile(r"[a-zA-Z][\w+.-]*:|/|.*?(\{\{|\{%|\$\{)")
_FOOTNOTE = re.compile(r"(?m)^\[\^[^\]\n]{1,100}\]:")
_FRONT_MATTER = re.compile(r"(?s)\A---\n[\w-]+:.*?\n---\n")
_MATHS = re.compile(r"\$\$(?:(?!\n\n)[^$`]){1,2000}\$\$|(?<![\w\\])\$(?=\S)[^$`\n]{1,200}(?<=\S)\$(?!\w)")
_LINES = re.compile(r"L\d+(C\d+)?(-L\d+(C\d+)?)?")


@dataclass(frozen=True)
class _Document:
    links: list[tuple[int, str]] = field(default_factory=list)
    anchors: set[str] = field(default_factory=lambda: {"", "top", "readme"})


class _Tags(HTMLParser):
    def __init__(self, document: _Document, line: int) -> None:
        super().__init__()
        self._document, self._line = document, line

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        for name, value in attrs:
            if value and name in ("href", "src"):
                self._document.links.append((self._line + self.getpos()[0] - 1, value))
            elif value and name == "srcset" and ":" not in value:
                choices = re.findall(r"(?:^|,)\s*([^\s,]+)", value)
                self._document.links.extend((self._line + self.getpos()[0] - 1, each) for each in choices)
            elif value and name in ("id", "name"):
                self._document.anchors.add(value.lower())


def _read(path: Path) -> _Document | None:
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        return None
    document, slugs = _Document(), Counter[str]()
    # CommonMark would take a footnote's first word for a link's target.
    text = _FOOTNOTE.sub("", path.read_text("utf-8-sig", "replace"))
    text = _FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), text)
    text = _MATHS.sub(lambda found: found[0].replace("](", "]\\("), text)  # $a[i](x)$ is no link
    tokens = MarkdownIt("commonmark").enable("table").parse(text)
    for at, token in enumerate(tokens):
        line = token.map[0] + 1 if token.map else 1
        for part in token.children or [token]:
            if part.type in ("link_open", "image"):
                document.links.append((line, str(part.attrs.get("href", part.attrs.get("src")))))
            elif part.type.startswith("html"):
                with suppress(AssertionError):  # how it refuses `<![x`
                    _Tags(document, line).feed(part.content)
            line += part.content.count("\n") + part.type.endswith("break")
        if token.type == "heading_open":
            slug = _slug(tokens[at + 1])
            document.anchors.add(f"{slug}-{slugs[slug]}" if slugs[slug] else slug)
            document.anchors.update(re.findall(r"\{:? ?#([\w-]+)", tokens[at + 1].content.lower()))
            slugs[slug] += 1
    return document


def _slug(heading: Token) -> str:
    """The anchor that GitHub gives a heading."""
    text = "".join(part.content for part in heading.children or () if part.type in ("text", "code_inline"))
    return re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")


def broken(context: CheckContext) -> Iterator[Finding]:
    """Yields the broken links in changed files, and the links whose target changed and broke them."""
    root, changed = context.workspace.root, context.changed
    present = {".", *context.paths, *_folders(context.paths)}
    touched = None if changed is None else {*changed, *_folders(list(changed))}
    # Only a deletion, or an edit to a heading, can break a page that did not change.
    far = touched is None or any(path not in present or path.lower().endswith(_SUFFIXES) for path in touched)
    by_name = {path.rpartition("/")[2].lower(): path for path in sorted(present, reverse=True)}
    read = cache(lambda path: _read(root / path))
    for path in context.paths if far else ():
        if not path.lower().endswith(_SUFFIXES) or path in context.settings.files_ignore:
            continue
        document = None if (root / path).is_symlink() else read(path)
        for line, link in document.links if document else ():
            place, _, anchor = map(unquote, link.partition("#"))
            place = place.partition("?")[0]
            target = posixpath.normpath(posixpath.join(posixpath.dirname(path), place)) if place else path
            # Above the root are the forge's own pages, as in ../../issues.
            if _NOT_RELATIVE.match(place) or target.partition("/")[0] == "..":
                continue
            if touched is not None and not touched & {path, target}:
                continue
            if target not in present and not _through_link(root, target):
                yield Finding(path, line, f"a broken link to {unquote(link)}", _fix(target, by_name))
            elif anchor and target.lower().endswith(_SUFFIXES) and (fix := _mend(anchor, read(target))):
                yield Finding(path, line, f"a broken link: {target} has no heading #{anchor}", fix)


def _mend(anchor: str, document: _Document | None) -> str | None:
    name = anchor.lower().removeprefix("user-content-")
    if document is None or name in document.anchors or _LINES.fullmatch(anchor):
        return None
    near = get_close_matches(name, document.anchors, n=1)
    return f"did you mean #{near[0]}?" if near else "name a heading that exists"


def _folders(paths: list[str]) -> set[str]:
    return {path[:at] for path in paths for at, character in enumerate(path) if character == "/"}


def _through_link(root: Path, target: str) -> bool:
    return os.path.exists(root / target) and any((root / up).is_symlink() for up in _folders([target]))


def _fix(target: str, by_name: dict[str, str]) -> str:
    if same := by_name.get(posixpath.basename(target.replace("\\", "/")).lower()):
        return f"did you mean {same}?"
    return f"add {target} to the repository, or mend the link"
