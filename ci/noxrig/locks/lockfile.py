"""Reads and writes a lock: a pip requirements file whose comments let it be checked offline."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path

from noxrig.errors import ProjectError
from noxrig.locks import logical_lines
from noxrig.project.declarations import normalise
from noxrig.system.text_files import read_text

FORMAT = 1
_TITLE = "Written by `noxrig lock`. Install with `pip install --require-hashes -r FILE`."
_PIN = re.compile(
    r"([A-Za-z0-9][\w.-]*)\s*(?:\[[^\]]*\])?\s*(?:===?\s*([\w.!+-]+)|@\s*(\S+))\s*(?:;\s*(.+))?"
)
_WHEEL_PATH = re.compile(r"(\.{1,2}/(?:\S*/)?([\w.]+)-[^/\s]+\.whl)\s*(?:;\s*(.+))?")


@dataclass(frozen=True)
class Pin:
    name: str  # normalised
    version: str  # empty where `url` stands in its place
    marker: str = ""
    hashes: tuple[str, ...] = ()  # each as `sha256:HEX`
    # Who asks for it: the names of packages, or `-r FILE`, `PROJECT (FILE)` and the like.
    via: tuple[str, ...] = ()
    url: str | None = None
    # The one index that it may come from: by name, or by address in the pins of another tool's lock.
    index: str | None = None

    @property
    def commit(self) -> str | None:
        found = re.fullmatch(r"git\+.*@([0-9a-f]{40}|[0-9a-f]{64})(#.*)?", self.url or "")
        return found[1] if found else None

    @property
    def release(self) -> str:
        return self.version or self.url or ""

    @property
    def requirement(self) -> str:
        if self.url:
            start = self.url if self.url.startswith(".") else f"{self.name} @ {self.url}"
        else:
            start = f"{self.name}=={self.version}"
        return f"{start} ; {self.marker}" if self.marker else start


@dataclass(frozen=True)
class Lock:
    pins: tuple[Pin, ...] = ()
    python: str | None = None
    jobs: tuple[str, ...] = ()
    # What was asked for that the pins cannot show: extras, lower bounds, options. See `LockSpec.terms`.
    terms: tuple[str, ...] = ()
    # Set where the resolver could cover one platform only.
    platform: str | None = None
    # What each release, as `NAME VERSION`, depended on when it was locked.
    needs: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # In a build lock: as JSON, what the backend told of each project that does not state its dependencies.
    projects: tuple[str, ...] = ()
    # See `LockSpec.recorded_settings`. None in a lock from before settings were obeyed.
    settings: tuple[str, ...] | None = None
    # The versions that each release allows of its dependencies, such as `b>=1 <2`.
    bounds: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # Where noxrig chose the requirements: as JSON, what tox or Hatch said of the tests.
    chosen: str | None = None

    def render(self) -> str:
        header = {
            "format": [str(FORMAT)],
            "python": [self.python or ""],
            "platform": [self.platform] if self.platform else [],
            "jobs": self.jobs,
            "chosen": [self.chosen] if self.chosen else [],
            "asked": self.terms,
            "settings": () if self.settings is None else self.settings or ("none",),
            **{f"project {number}": [text] for number, text in enumerate(self.projects, 1)},
            **{f"needs {release}": names for release, names in sorted(self.needs.items())},
            **{f"bounds {release}": texts for release, texts in sorted(self.bounds.items())},
        }
        head = [
            f"# {_TITLE}\n",
            *(f"# {key}: {', '.join(words)}\n" for key, words in header.items() if words),
        ]
        return "".join([*head, "\n", *map(_render_pin, self.pins)])


@dataclass(frozen=True)
class Locks:
    """A cell's two locks."""

    tests: Lock
    build: Lock = field(default_factory=Lock)


def _render_pin(pin: Pin) -> str:
    text = " \\\n    --hash=".join([pin.requirement, *pin.hashes]) + "\n"
    text += f"    # index {pin.index}\n" if pin.index else ""
    if len(pin.via) > 1:
        return text + "    # via\n" + "".join(f"    #   {name}\n" for name in pin.via)
    return text + "".join(f"    # via {name}\n" for name in pin.via)


def needs_of(pins: Iterable[Pin]) -> dict[str, tuple[str, ...]]:
    pins = list(pins)
    releases: dict[str, set[str]] = {}
    children: dict[str, set[str]] = {}
    for pin in pins:
        releases.setdefault(pin.name, set()).add(pin.version)
        for parent in pin.via:
            children.setdefault(parent, set()).add(pin.name)
    # Where a package has two releases, for two platforms, `via` does not say which one asked.
    return {
        f"{pin.name} {pin.version}": tuple(sorted(children[pin.name]))
        for pin in pins
        if pin.version and pin.name in children and len(releases[pin.name]) == 1
    }


def parse(text: str, path: str, strict: bool = True) -> Lock:
    """Reads a lock or any pinned requirements file. Unless `strict`, other lines are passed over."""
    header: dict[str, tuple[str, ...]] = {}
    pins: list[Pin] = []
    in_via = False
    for line in logical_lines.split(text):
        if line.text:
            in_via = False
            if pin := _parse_pin(line):
                pins.append(pin)
            elif strict:
                hint = "run `noxrig lock` to write it again"
                raise ProjectError(f"{path}:{line.number}: this line does not pin one release", hint)
        comment = line.comment.strip()
        if not pins:
            key, _, value = comment.partition(":")
            header.setdefault(key.lower(), tuple(filter(None, map(str.strip, value.split(", ")))))
        elif line.comment.startswith(" index ") and not in_via:
            pins[-1] = replace(pins[-1], index=comment.removeprefix("index "))
        elif comment.partition(" ")[0] == "via" or (in_via and line.comment.startswith("  ")):
            named = comment if in_via else comment.removeprefix("via")
            in_via = True
            via = [
                name if " " in name else normalise(name) for name in map(str.strip, named.split(", ")) if name
            ]
            pins[-1] = replace(pins[-1], via=(*pins[-1].via, *via))
    if (written := "".join(header.get("format", ()))).isdecimal() and int(written) > FORMAT:
        raise NewerFormat(f"{path} was written by a newer noxrig (format {written})", "upgrade noxrig")
    return Lock(
        tuple(pins),
        next(iter(header.get("python", ())), None),
        header.get("jobs", ()),
        header.get("asked", ()),
        next(iter(header.get("platform", ())), None),
        {key.removeprefix("needs "): names for key, names in header.items() if key.startswith("needs ")},
        tuple(", ".join(words) for key, words in header.items() if key.startswith("project ")),
        tuple(each for each in header["settings"] if each != "none") if "settings" in header else None,
        {key.removeprefix("bounds "): texts for key, texts in header.items() if key.startswith("bounds ")},
        ", ".join(header.get("chosen", ())) or None,
    )


class NewerFormat(ProjectError):
    """A lock from a newer noxrig, which this one must neither check nor overwrite."""


def _parse_pin(line: logical_lines.Line) -> Pin | None:
    if match := _PIN.fullmatch(line.text):
        return Pin(normalise(match[1]), match[2] or "", match[4] or "", line.hashes, url=match[3])
    if match := _WHEEL_PATH.fullmatch(line.text):
        return Pin(normalise(match[2]), "", match[3] or "", line.hashes, url=match[1])
    return None


def read(root: Path, path: str, strict: bool = True) -> Lock | None:
    return parse(read_text(root / path, ProjectError), path, strict) if (root / path).is_file() else None


def header_of(path: Path) -> Lock:
    """Reads only a lock's header, and none of its pins."""
    if not path.is_file():
        return Lock()
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return parse("".join(takewhile(lambda line: not line[0].isalnum(), file)), path.name, strict=False)
