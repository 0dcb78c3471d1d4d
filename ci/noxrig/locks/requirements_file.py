"""Parses requirements files as pip does, and refuses requirements that cannot be hashed."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.requirements import InvalidRequirement, Requirement

from noxrig.config import PATH, PROJECT_FILES, Job
from noxrig.errors import UsageError, did_you_mean
from noxrig.locks import logical_lines
from noxrig.machine.indexes import Indexes, as_url, local_folder
from noxrig.project import tox_ini
from noxrig.project.declarations import normalise
from noxrig.system import storage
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
_LOCATION = re.compile(
    r"((?:[\w+]+://|file:)[^\s\[]+|[./][^\s\[;]*|[^\s\[;@<>=]*(?:/[^\s\[;]*|\.whl))(\[.*?\])?\s*(;.*)?"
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
    folder: str | None = None  # of a local project, from the root; its name may then be empty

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


def parse(
    text: str, root: Path, bases: Sequence[Path], via: str, where: str, needs_name: bool = True
) -> Dependency:
    """Parses a requirement that may also be a bare URL, or a path from the first of `bases` that has it."""
    text = re.sub(
        r"file:///\$\{PROJECT_ROOT\}|\{root:uri\}", "file:.", re.sub(r"^(-e|--editable)[ =]\s*", "", text)
    )
    if location := _LOCATION.fullmatch(text):
        place, extras, marker = location[1].removesuffix(";"), location[2] or "", location[3] or ""
        archive = _ARCHIVE.fullmatch(unquote(urlsplit(place).path).rpartition("/")[2])
        named = re.search(r"[#&]egg=([\w.-]+)", place) or archive
        place = re.sub(r"egg=[\w.-]+&?", "", place).rstrip("#&")
        item = replace(wanted(f"{named[1] if named else 'x'}{extras} {marker}", via, where), url=place)
        item = item if named else replace(item, name="")
    else:
        item = wanted(text, via, where)
    if item.url and not re.match(r"(?!file:)[\w+]+://", item.url):
        item = _local(item, item.url, root, bases)
    if needs_name and not item.name and item.folder is None:
        raise UsageError(f"{where}: the URL does not say which package it is", "write `NAME @ URL`")
    return item


def _local(item: Dependency, place: str, root: Path, bases: Sequence[Path]) -> Dependency:
    absolute = local_folder(place) if place.startswith("file:/") else None
    if absolute and not absolute.is_dir():
        return item
    written = absolute or (unquote(place[5:].partition("#")[0]) if place.startswith("file:") else place)
    paths = [storage.from_root(base / written, root) for base in bases]
    path = next((path for path in paths if (root / path).exists()), paths[0])
    return at_path(item, root, path)


def at_path(item: Dependency, root: Path, path: str) -> Dependency:
    """The requirement as taken from a folder or a wheel, given by its path from the root."""
    if (root / path).is_dir():
        if not any((root / path / name).is_file() for name in PROJECT_FILES):
            hint = "correct the path, or check out the submodule that holds it"
            raise UsageError(f"{item.where}: `{path}` holds no pyproject.toml or setup.py", hint)
        return replace(item, url=None, specifier="", folder=path)
    if not (root / path).exists():
        raise UsageError(f"{item.where}: there is no folder or file `{path}`", "correct the path")
    if not path.endswith(".whl") or " " in path:
        hint = "name a wheel by a path with no spaces, or give its folder with `--find-links`"
        raise UsageError(f"{item.where}: `{path}` is not a wheel that a lock can name", hint)
    return replace(item, url=f"./{path}", specifier="")


def check_hashable(item: Dependency) -> None:
    if not item.url or item.url.startswith("."):
        return
    if re.match(r"(hg|svn|bzr)[+:]|git:", item.url):
        hint = f"use git+https, or the archive of one commit (`{item.name} @ https://HOST/archive/COMMIT.tar.gz`)"
        raise UsageError(f"{item.where}: the version-control URL of {item.name} cannot be pinned", hint)
    login = re.match(r"(?:git\+)?https?://([^/]*)@", item.url)
    signed = re.search(r"(?i)[?&][\w-]*(token|key|secret|password|sig|signature|auth)=(?!\$\{)", item.url)
    if signed or (login and not re.search(r"\$\{\w+\}$", login[1])):
        hint = "put them in ~/.netrc, or write the password as a variable: `user:${TOKEN}@host`"
        raise UsageError(
            f"{item.where}: the URL of {item.name} holds credentials, which a lock would keep", hint
        )


@dataclass
class RequirementsFiles:
    """The requirements, constraints and options of the files read so far."""

    root: Path
    # For a reader that builds nothing, so that `.` need not hold a project.
    skips_root: bool = False
    requirements: list[Dependency] = field(default_factory=list)
    constraints: list[Dependency] = field(default_factory=list)
    unnamed: list[Dependency] = field(default_factory=list)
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
            if line.text.startswith("-") and not re.match(r"(-e|--editable)\s.*;", line.text):
                self._options(line.text, path, where, (*above, name))
            elif line.text:
                item = self._requirement(line.text, path, where)
                (self.constraints if constraint else self.requirements).append(
                    replace(item, hashes=line.hashes)
                )

    def read_inline(self, job: Job) -> None:
        """Reads the job's `with`, whose items are like the lines of a file in the root."""
        self.read_lines(job.with_, PATH, f"{PATH} (with)", f"{PATH}:{job.with_line}", job.is_locked)

    def read_lines(
        self, lines: Sequence[str], file: str, via: str, where: str, needs_name: bool = True
    ) -> None:
        for text in filter(None, lines):
            if text.startswith("-") and not re.match(r"(-e|--editable)\s", text):
                self._options(text, self.root / "with", where, (file,))
            else:
                item = parse(text, self.root, [self.root], via, where, needs_name)
                check_hashable(item)
                (self.requirements if item.name or item.folder else self.unnamed).append(item)

    def _relative(self, path: Path) -> str:
        return storage.from_root(path, self.root)

    def _requirement(self, text: str, file: Path, where: str) -> Dependency:
        if self.skips_root and re.fullmatch(r"((-e|--editable)[ =]\s*)?\./?(\[.*\])?", text):
            return Dependency("", frozenset(), "", None, "", "", where, folder=".")
        # pip takes a path from where it is run, which for noxrig is the root.
        return parse(text, self.root, (self.root, file.parent), f"-r {self._relative(file)}", where)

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
            self.requirements.append(self._requirement(value, file, where))
        elif option == "--index-url":
            self.indexes = Indexes(main=url()).with_fallback(self.indexes)
        elif option == "--extra-index-url":
            self.indexes = self.indexes.with_fallback(Indexes(extra=(url(),)))
        elif option == "--find-links":
            self.indexes = self.indexes.with_fallback(Indexes(find_links=(url(),)))
        elif option == "--trusted-host":
            self.indexes = self.indexes.with_fallback(Indexes(trusted_hosts=(value,)))
        elif option == "--no-index":
            self.indexes = self.indexes.with_fallback(Indexes(no_index=True))
        elif option == "--pre":
            self.options.append(option)
        elif option in ("--only-binary", "--no-binary"):
            self.options += [f"{option}={name.strip()}" for name in value.split(",")]
