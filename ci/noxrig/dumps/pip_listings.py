"""Extracts package names and versions from `pip freeze` or `pip list` output inside other text."""

import re
from dataclasses import dataclass, field

from noxrig.dumps.model import Dump
from noxrig.project.declarations import normalise

NAME = r"[A-Za-z0-9](?:[A-Za-z0-9._-]{0,126}[A-Za-z0-9])?"
VERSION = r"[0-9][A-Za-z0-9.!+_-]{0,63}"
_FROZEN = re.compile(
    rf"(?:[-*+] |\[pip3?\] )?`?({NAME})(?:\[[\w,. -]*\])? ?===? ?({VERSION})`?(?:\s*[;#\\].*|\s+-.*)?"
)
_ROW = re.compile(rf"({NAME})(\s+)({VERSION})(?:\s+\S.*)?")
_HEADING = re.compile(r"(?i)package\s+version\b.*")
_AS_JSON = re.compile(rf'\{{\s*"name": "({NAME})",\s*"version": "({VERSION})"')
_FROM_ELSEWHERE = re.compile(rf"({NAME}) @ \S.*|(?:-e|--editable)[ =](?:.*[#&]egg=({NAME}))?.*")
# What a reporter lists beside packages. An index may have a stranger's package of the same name.
_NO_PACKAGE = re.compile(r"(?i)(python3?|cuda|cudnn|gcc|ubuntu|debian|windows|macos|linux)(?![\w.-])")
_BORDER = re.compile(r"```|~~~|</?details|</?pre")


@dataclass
class _Listing:
    packages: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # How many of its lines may as well be code, like `ratio == 1.5`.
    spaced: int = 0

    @property
    def is_plausible(self) -> bool:
        return any("." in version for version in self.packages.values()) and (
            len(self.packages) > min(self.spaced, 1)
        )

    def add(self, name: str, version: str) -> None:
        if (first := self.packages.setdefault(normalise(name), version)) != version:
            self.notes.append(f"{normalise(name)} is listed as {first} and as {version}; the first is taken")


def find(text: str) -> Dump | None:
    """Returns the longest package list in the text, which must be unquoted and unindented."""
    found = [listing for listing in _listings(text) if listing.is_plausible]
    if not found:
        return None
    longest = max(found, key=lambda listing: len(listing.packages))
    if len(found) > 1:
        longest.notes.append(f"the text holds {len(found)} listings; the longest is taken")
    return Dump(packages=longest.packages, notes=longest.notes)


def without(text: str) -> str:
    """Returns the text without its package lists."""
    lines = (line.rstrip() for line in text.split("\n"))
    return "\n".join(line for line in lines if _NO_PACKAGE.match(line) or not _FROZEN.fullmatch(line))


def _listings(text: str) -> list[_Listing]:
    found, in_table = [_Listing()], False
    lines = [line.strip().strip("|").replace("|", "  ").strip()[:1000] for line in text.split("\n")]
    for number, line in enumerate(lines):
        if _BORDER.match(line) or _HEADING.fullmatch(line):
            found.append(_Listing())
            in_table = not _BORDER.match(line)
        elif _NO_PACKAGE.match(line):
            continue
        elif match := _FROZEN.fullmatch(line):
            found[-1].add(match[1], match[2])
            found[-1].spaced += bool(re.search(r" ==|== ", line[: match.start(2)]))
        elif (row := _ROW.fullmatch(line)) and (in_table or _is_aligned(row, lines, number)):
            found[-1].add(row[1], row[3])
        elif in_table and not line and found[-1].packages and lines[number - 1] and lines[number - 2]:
            in_table = False  # unless the paste has a blank line after every row
        elif match := _FROM_ELSEWHERE.fullmatch(line):
            name = normalise(match[1] or match[2] or "") or "an editable project"
            found[-1].notes.append(f"{name} came from a URL or a folder, and has no version")
        elif in_table and len(line.split()) > 3:
            in_table = False
    found.append(_Listing())
    for name, version in _AS_JSON.findall(text):
        found[-1].add(name, version)
    return found


def _is_aligned(row: re.Match[str], lines: list[str], number: int) -> bool:
    """Whether the versions line up in a column, as in `pip list` output with no heading."""
    neighbours = (_ROW.fullmatch(lines[at]) for at in (number - 1, number + 1) if 0 <= at < len(lines))
    return row.end(3) == row.end() and any(
        other and other.start(3) == row.start(3) and len(other[2] + row[2]) > 2 for other in neighbours
    )
