"""Parses requirements files as pip does, and refuses requirements that cannot be hashed."""

import os
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.requirements import InvalidRequirement, Requirement

from noxrig.errors import UsageError, did_you_mean
from noxrig.locks import logical_lines
from noxrig.machine.indexes import Indexes, as_url, local_folder
from noxrig.project import tox_ini
from noxrig.project.declarations import normalise
from noxrig.system.text_files import read_text

MAX_DEPTH = 50
_SHORT = {
    "-r": "--requirement",
    "-c": "--constraint",
    "-i": "--index-url",
    "-f": "--find-links",
    "-e": "--editable",
}
_FLAGS = ("--no-index", "--pre", "--prefer-binary", "--require-hashes")
_VALUED = (
    *_SHORT.values(),
    "--extra-index-url",
    "--trusted-host",
    "--only-binary",
    "--no-binary",
    "--use-feature",
)
_ARCHIVE = re.compile(r"([A-Za-z0-9][\w.-]*?)-(\d[^-]*)(?:-.+\.whl|\.tar\.gz|\.zip)")


@dataclass(frozen=True)
class Dependency:
    """One requirement, and where it comes from."""

    name: str  # normalised
    extras: frozenset[str]
    specifier: str
    url: str | None
    marker: str
    via: str  # as a lock shows it
    where: str  # as an error shows it
    hashes: tuple[str, ...] = ()  # where the input allows only these files

    def __str__(self) -> str:
        extras = f"[{','.join(sorted(self.extras))}]" if self.extras else ""
        marker = f" ; {self.marker}" if self.marker else ""
        if self.url and self.url.startswith("."):
            return f"{self.url}{extras}{marker}"
        return f"{self.name}{extras}{f' @ {self.url}' if self.url else self.specifier}{marker}"


def wanted(text: str, via: str, where: str) -> Dependency:
    try:
        parsed = Requirement(text)
    except InvalidRequirement as error:
        shown = "the URL" if "://" in text else f"`{text[:200]}`"
        reason = str(error).splitlines()[0]
        hint = "write one to a line, such as `numpy>=2` or `NAME @ URL`"
        raise UsageError(f"{where}: {shown} is not a requirement: {reason}", hint) from None
    except RecursionError:
        raise UsageError(f"{where}: the marker is nested too deeply") from None
    extras = frozenset(map(normalise, parsed.extras))
    marker = str(parsed.marker or "")
    return Dependency(normalise(parsed.name), extras, str(parsed.specifier), parsed.url, marker, via, where)


def check_hashable(item: Dependency) -> None:
    if not item.url or item.url.startswith("."):
        return
    if re.match(r"(git|hg|svn|bzr)[+:]", item.url):
        raise _unhashable(item.where, item.name, "a version-control URL")
    if (local_folder(item.url) or Path(os.devnull)).is_dir():
        raise _unhashable(item.where, item.name, "a folder")
    login = re.match(r"\w+://([^/]*)@", item.url)
    signed = re.search(r"(?i)[?&][\w-]*(token|key|secret|password|sig|signature|auth)=(?!\$\{)", item.url)
    if signed or (login and not re.search(r"\$\{\w+\}$", login[1])):
        hint = "put them in ~/.netrc, or write the password as a variable: `user:${TOKEN}@host`"
        raise UsageError(
            f"{item.where}: the URL of {item.name} holds credentials, which a lock would keep", hint
        )


def _unhashable(where: str, name: str, kind: str) -> UsageError:
    hint = (
        f"pin a release (`{name}==1.0`) or the archive of one commit (`{name} @ https://HOST/archive/COMMIT.tar.gz`)"
        if "control" in kind
        else "remove the line and list the folder under `project` in ci/rig.yaml, or name a built wheel"
    )
    return UsageError(f"{where}: {name} is {kind}, which cannot be hashed", hint)


@dataclass
class RequirementsFiles:
    """The requirements, constraints and options of the files read so far."""

    root: Path
    # The folders of projects that a file may name, as in `-e .[test]`, to ask only for their extras.
    own: Collection[Path] = ()
    requirements: list[Dependency] = field(default_factory=list)
    constraints: list[Dependency] = field(default_factory=list)
    own_extras: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)
    indexes: Indexes = field(default_factory=Indexes)
    files: list[str] = field(default_factory=list)
    _seen: set[tuple[Path, bool]] = field(default_factory=set)

    def read(self, path: Path, constraint: bool = False, above: tuple[str, ...] = ()) -> None:
        path = Path(os.path.normpath(path))
        name = self._relative(path)
        if name in above:
            raise UsageError(f"a cycle of includes: {' -> '.join([*above, name])}", "remove one `-r` or `-c`")
        if len(above) > MAX_DEPTH:
            raise UsageError(f"{above[0]}: includes are nested more than {MAX_DEPTH} deep")
        if (path.resolve(), constraint) in self._seen:
            return
        self._seen.add((path.resolve(), constraint))
        self.files.append(name)
        text = "\n".join(tox_ini.requirement_lines(path)) if path.name == "tox.ini" else read_text(path)
        for line in logical_lines.split(text):
            where = f"{name}:{line.number}"
            if line.text.startswith("-"):
                self._options(line.text, path, where, (*above, name))
            elif line.text and (item := self._requirement(line.text, path, f"-r {name}", where)):
                (self.constraints if constraint else self.requirements).append(
                    replace(item, hashes=line.hashes)
                )

    def _relative(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.root)).as_posix()

    def _requirement(self, text: str, file: Path, via: str, where: str) -> Dependency | None:
        location = re.fullmatch(
            r"([\w+]+://\S+|[./][^\s\[;]*|[^\s\[;@<>=]*(?:/[^\s\[;]*|\.whl))(\[.*?\])?\s*(;.*)?", text
        )
        if not location:
            return wanted(text, via, where)
        place, extras, marker = location[1].removesuffix(";"), location[2] or "", location[3] or ""
        # pip takes a path from where it is run, which for noxrig is the root.
        paths = [(base / place).resolve() for base in (self.root, file.parent) if "://" not in place]
        if any(path in self.own for path in paths):
            self.own_extras += re.findall(r"[\w.-]+", extras)
            return None
        if any(map(Path.is_dir, paths)):
            raise _unhashable(where, f"`{place}`", "a folder")
        archive = _ARCHIVE.fullmatch(unquote(urlsplit(place).path).rpartition("/")[2])
        named = re.search(r"[#&]egg=([\w.-]+)", place) or archive
        if re.match(r"(git|hg|svn|bzr)[+:]", place):
            raise _unhashable(where, named[1] if named else "NAME", "a version-control URL")
        if paths:
            path = next(filter(Path.is_file, paths), None)
            if not path or path.suffix != ".whl" or " " in self._relative(path):
                hint = "name a wheel by a path with no spaces, or give its folder with `--find-links`"
                raise UsageError(f"{where}: `{place}` is not a wheel that a lock can name", hint)
            place = f"./{self._relative(path)}"
        if not named:
            raise UsageError(f"{where}: the URL does not say which package it is", "write `NAME @ URL`")
        return wanted(f"{named[1]}{extras} @ {place} {marker}", via, where)

    def _options(self, text: str, file: Path, where: str, above: tuple[str, ...]) -> None:
        try:
            words = shlex.split(re.sub(r"^(-[rcife])(?=\S)", r"\1 ", text).replace("\\", "/"))
        except ValueError as error:
            raise UsageError(f"{where}: {str(error).lower()}") from None
        while words:
            option, equals, value = words.pop(0).partition("=")
            option = _SHORT.get(option, option)
            if option not in _FLAGS + _VALUED:
                shown = f"`{option}`" if option.startswith("-") else "a word"
                raise UsageError(
                    f"{where}: {shown} is not an option", did_you_mean(option, [*_FLAGS, *_VALUED])
                )
            if option in _VALUED and not equals:
                if not words:
                    raise UsageError(f"{where}: `{option}` needs a value")
                value = words.pop(0)
            expanded = re.sub(r"\$\{(\w+)\}", lambda match: os.environ.get(match[1], match[0]), value)
            self._option(option, expanded, file, where, above)

    def _option(self, option: str, value: str, file: Path, where: str, above: tuple[str, ...]) -> None:
        def url() -> str:
            return as_url(value, file.parent if (file.parent / value).exists() else self.root)

        if option in ("--requirement", "--constraint"):
            if "://" in value:
                hint = "commit a copy of that file, and include the copy"
                raise UsageError(
                    f"{where}: a file on the web can change, and cannot be checked offline", hint
                )
            if not (file.parent / value).is_file():
                raise UsageError(
                    f"{where}: there is no file `{value}`", "a path starts from this file's folder"
                )
            self.read(file.parent / value, option == "--constraint", above)
        elif option == "--editable":
            if not self.own or self._requirement(value, file, "", where):
                kind = "an editable version-control URL" if "://" in value else "editable"
                raise _unhashable(where, "NAME" if "://" in value else f"`{value}`", kind)
        elif option == "--index-url":
            self.indexes = Indexes(main=url()).over(self.indexes)
        elif option == "--extra-index-url":
            self.indexes = self.indexes.over(Indexes(extra=(url(),)))
        elif option == "--find-links":
            self.indexes = self.indexes.over(Indexes(find_links=(url(),)))
        elif option == "--trusted-host":
            self.indexes = self.indexes.over(Indexes(trusted_hosts=(value,)))
        elif option == "--no-index":
            self.indexes = self.indexes.over(Indexes(no_index=True))
        elif option == "--pre":
            self.options.append(option)
        elif option in ("--only-binary", "--no-binary"):
            self.options += [f"{option}={name.strip()}" for name in value.split(",")]
