"""Parses tox's INI format: generated names, factor conditions and substitutions."""

import configparser
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from noxrig.errors import UsageError
from noxrig.system.text_files import read_text, read_toml, table

MAX_NAMES = 1000
MAX_TEXT = 1 << 20
_CONDITION = re.compile(r"((?:[\w.!{}-]|, *)+):(?:\s+|$)(.*)")
_REFERENCE = re.compile(r"\{\[([^\]]+)\]([\w-]+)\}")
_INNERMOST = re.compile(r"\{([^{}]*)\}")


def normal_key(key: str) -> str:
    """Normalises a key, since tox accepts both `set_env` and `setenv`."""
    return key.lower().replace("_", "")


@dataclass(frozen=True)
class ToxFile:
    path: str
    sections: Mapping[str, Mapping[str, str]]

    @property
    def listed(self) -> list[str]:
        return list(expand(",".join(self.lines("tox", "envlist", ""))))

    def keys(self, env: str) -> dict[str, str]:
        """Each key that an environment has, with the section that gives it."""
        own = f"testenv:{env}"
        bases = self.lines(own, "base", env) if "base" in self.sections.get(own, {}) else ["testenv"]
        above = [name if name in self.sections else f"testenv:{name}" for name in reversed(bases)]
        return {key: section for section in (*above, own) for key in self.sections.get(section, {})}

    def lines(self, section: str, key: str, env: str, above: tuple[str, ...] = ()) -> list[str]:
        """A value's lines that hold for this environment, with other sections' values put in."""
        here = f"[{section}] {key}"
        if here in above or len(above) > 20:
            raise UsageError(f"{self.path}: {here} refers to itself")
        raw = re.sub(r"(?m)(^|\s)#.*$", "", self.sections.get(section, {}).get(key, ""))
        found: list[str] = []
        room = MAX_TEXT >> len(above)

        def referred(match: re.Match[str]) -> str:
            nonlocal room
            if normal_key(match[2]) not in self.sections.get(match[1], {}):
                return match[0]
            text = "\n".join(self.lines(match[1], normal_key(match[2]), env, (*above, here)))
            if (room := room - len(text) - 1000) < 0:
                raise UsageError(
                    f"{self.path}: {here} grows past the limit of 1 MiB as references are put in"
                )
            return text

        for line in map(str.strip, re.sub(r"\\\n\s*", "", raw).replace("\\#", "#").splitlines()):
            if condition := _CONDITION.fullmatch(line):
                line = condition[2] if _holds(condition[1], env) else ""
            found += filter(None, _REFERENCE.sub(referred, line).splitlines())
        return found


def find(root: Path) -> ToxFile | None:
    """tox.ini, or the same format where tox also looks for it."""
    if (root / "tox.ini").is_file():
        return _parse("tox.ini", read_text(root / "tox.ini"))
    if (root / "setup.cfg").is_file() and "[tox:tox]" in (text := read_text(root / "setup.cfg")):
        return _parse("setup.cfg", text.replace("[tox:tox]", "[tox]"))
    legacy = table(read_toml(root / "pyproject.toml"), "tool", "tox").get("legacy_tox_ini")
    return _parse("pyproject.toml", legacy) if isinstance(legacy, str) else None


def _parse(path: str, text: str) -> ToxFile | None:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text, path)
    except configparser.Error as error:
        raise UsageError(f"{path} cannot be read: {error}", "mend it, or move it away") from None
    sections: dict[str, dict[str, str]] = {}
    for title in parser.sections():
        kind, _, names = title.partition(":")
        titles = [f"testenv:{name}" for name in expand(names)] if kind.lower() == "testenv" else []
        for name in titles or [title.lower() if title.lower() in ("tox", "testenv") else title]:
            sections.setdefault(name, {}).update(
                {normal_key(key): value for key, value in parser[title].items()}
            )
    # A tox.ini may hold other tools' settings alone.
    return ToxFile(path, sections) if any(n.startswith(("tox", "testenv")) for n in sections) else None


def expand(text: str) -> Iterator[str]:
    """Expands generated names: `py3{11,12}-x, lint` gives three."""
    waiting = re.findall(r"(?:[^,{}]|\{[^{}]*\})+", re.sub(r"\s", "", text))[::-1]
    for _ in range(4 * MAX_NAMES):
        if not waiting:
            return
        name = waiting.pop()
        if group := _INNERMOST.search(name):
            choices = [choice for part in group[1].split(",") for choice in _range(part)]
            waiting += [name[: group.start()] + choice + name[group.end() :] for choice in reversed(choices)]
        else:
            yield name
    raise UsageError(f"tox's `{text[:60]}` stands for too many names", f"keep to {MAX_NAMES:,}")


def _range(text: str) -> list[str]:
    ends = re.fullmatch(r"(\d{1,3})-(\d{1,3})", text)
    low, high = sorted(map(int, ends.groups())) if ends else (0, -1)
    return [*map(str, range(low, high + 1))] or [text]


def _holds(condition: str, env: str) -> bool:
    factors = {env, *env.split("-")}
    return any(
        all((part.removeprefix("!") in factors) != part.startswith("!") for part in choice.split("-"))
        for choice in expand(condition)
    )


class Untranslatable(Exception):
    """A part of tox's configuration that noxrig cannot express."""


def substitute(line: str, env: str) -> str:
    """Replaces tox's `{…}` substitutions with their values in a cell."""
    known = {"toxinidir": ".", "toxroot": ".", "envpython": "python", "envname": env, "/": "/", "[]": ""}
    known |= dict.fromkeys(("envtmpdir", "tempdir", "envlogdir", "toxworkdir", "workdir"), ".tmp")

    def value(match: re.Match[str]) -> str:
        name, _, rest = match[1].partition(":")
        if normal_key(name) in known and not rest:
            return known[normal_key(name)]
        if name == "posargs":
            return rest
        if name == "tty" or (name == "env" and ":" in rest):
            return rest.partition(":")[2]  # the default
        if re.fullmatch(r"[\w-]+|\[.*", name):
            raise Untranslatable(f"{match[0]} has no counterpart")
        return f"\0{match[1]}\1"  # tox leaves other braces alone

    line = re.sub(r"\{env_?bin_?dir\}(/|\{/\})", "", line).replace("\\{", "\0").replace("\\}", "\1")
    line = re.sub(r"\{tox_?(inidir|root)\}(/|\{/\})(?=\S)", "", re.sub(r"(?<=\s)\[\](?!\S)", "", line))
    for _ in range(20):
        line = _INNERMOST.sub(value, line)
    return line.replace("\0", "{").replace("\1", "}").strip()


def requirement_lines(path: Path) -> list[str]:
    """What `[testenv]` installs in every environment, as a requirements file with the same line numbers."""
    text = read_text(path)
    tox = _parse(path.name, text)
    keys = tox.sections.get("testenv", {}) if tox else {}
    wanted = {}
    for key, form in (("deps", "{}"), ("extras", ".[{}]")):
        for line in filter(None, map(str.strip, keys.get(key, "").splitlines())):
            value = line.replace("{toxinidir}", ".").replace("{tox_root}", ".")
            if not re.match(r"[#;]|.*\{|[\w,!.-]+\s*:(?!//)", value):
                wanted[line] = form.format(value)
    return [wanted.pop(re.sub(r"^\w+\s*[=:]", "", line).strip(), "") for line in text.splitlines()]
