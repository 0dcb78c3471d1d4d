"""Reads the inputs of an image from its Dockerfile: the text, base images and copied files."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from noxrig.errors import UsageError
from noxrig.executors.container import context_folders, dockerignore
from noxrig.machine.python_versions import Python
from noxrig.system import storage
from noxrig.system.checkout import NEVER, Checkout
from noxrig.system.manifests import LINK, Scope
from noxrig.system.text_files import read_text

# In place of a manifest's entry, for a folder with no file to copy.
FOLDER = "d"
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?([-+])([^}]*))?\})")


@dataclass(frozen=True)
class BuildInputs:
    path: str
    text: str
    arguments: Mapping[str, str]
    bases: Sequence[str]
    context: Path
    # The manifest's entry for each file that it may copy, by its path in the context.
    files: Mapping[str, str]

    def tag(self, base_ids: Sequence[str]) -> str:
        """Returns a tag from the image's inputs, the same for every checkout of the project."""
        key = storage.digest(self.text, self.arguments, base_ids, self.files)
        return f"noxrig-built:{key[:24]}"


def read(checkout: Checkout, path: str, python: Python) -> BuildInputs:
    text = read_text(checkout.root / path, UsageError).replace("\r\n", "\n")
    text = re.sub(r"(?im)^[ \t]*FROM\s.*", lambda line: line[0].replace("{python}", str(python)), text)
    steps = list(_steps(text))
    declared = {word.partition("=")[0] for verb, rest in steps if verb == "ARG" for word in rest.split()}
    arguments = {"PYTHON": str(python)} if "PYTHON" in declared else {}
    sources = [source for verb, rest in steps if verb in ("COPY", "ADD") for source in _sources(rest)]
    folder = _context(checkout.root, path, sources)
    ignore = [checkout.root / f"{path}.dockerignore", checkout.root / folder / ".dockerignore"]
    lines = next((read_text(file, UsageError).splitlines() for file in ignore if file.is_file()), [])
    is_ignored = dockerignore.ignoring(lines)
    files, folders = _files(checkout, folder, sources)
    copied = {name: entry for name, entry in files.items() if not is_ignored(name)}
    # A folder stays where `.dockerignore` takes only its files.
    folders += sorted({posixpath.dirname(name) or "." for name in files.keys() - copied.keys()})
    implied = context_folders.parents(copied) | {"."}
    copied |= {name: FOLDER for name in folders if name not in implied and not is_ignored(name)}
    copied.pop(".dockerignore", None)  # the context has one of noxrig's own
    bases = list(dict.fromkeys(_bases(steps, arguments)))
    return BuildInputs(path, text, arguments, bases, checkout.root / folder, copied)


def _steps(text: str) -> Iterator[tuple[str, str]]:
    escape = "`" if re.match(r"(#.*\n)*?#\s*escape\s*=\s*`", text) else "\\"
    lines = [line for line in text.split("\n") if line.strip() and not line.lstrip().startswith("#")]
    for line in re.sub(rf"{re.escape(escape)}[ \t]*\n", "", "\n".join(lines)).split("\n"):
        verb, *rest = line.split(None, 1) or [""]
        yield verb.upper(), "".join(rest).strip()


def _bases(steps: Sequence[tuple[str, str]], arguments: Mapping[str, str]) -> Iterator[str]:
    values: dict[str, str] = {}
    stages = {"scratch"}
    started = False
    for verb, rest in steps:
        if verb == "ARG" and not started:
            for name, _, value in (word.partition("=") for word in rest.split()):
                values[name] = arguments.get(name) or _expand(value, values)
        elif verb == "FROM":
            started = True
            base, *alias = [word for word in rest.split() if not word.startswith("--")] or ["scratch"]
            if (name := _expand(base, values)) and name.lower() not in stages:
                yield name
            stages.update(word.lower() for word in alias[1:])
        elif verb == "COPY" and (other := re.search(r"--from=(\S+)", rest)):
            name = _expand(other[1], values)
            if name and not name.isdigit() and name.lower() not in stages:
                yield name


def _expand(word: str, values: Mapping[str, str]) -> str:
    def value_of(match: re.Match[str]) -> str:
        value = values.get(match[1] or match[2], "")
        return {"-": value or match[4], "+": value and match[4]}.get(match[3], value)

    return _VARIABLE.sub(value_of, re.sub("[\"']", "", word))


def _sources(rest: str) -> list[str]:
    """Returns the patterns that one COPY or ADD reads. A variable is treated as a wildcard."""
    flags = re.match(r"(--\S+\s+)*", rest)
    assert flags
    listed = rest[flags.end() :]
    words = [word.strip("\"'") for word in listed.split()]
    if listed.startswith("["):
        with suppress(ValueError):
            words = [str(word) for word in json.loads(listed)]
    local = [word for word in words[:-1] if "://" not in word and "--from=" not in flags[0]]
    return [dockerignore.clean(_VARIABLE.sub("**", re.sub(r"\*+", "*", word))) for word in local]


def _glob(source: str) -> str:
    """Converts a Docker pattern to a Python glob, which may match more."""
    return re.sub(r"\*+", "*", source).replace("[^", "[!")


def _context(root: Path, path: str, sources: Sequence[str]) -> str:
    """Chooses the build context: the root, unless only the Dockerfile's folder has the copied files."""
    beside = posixpath.normpath(posixpath.dirname(path))

    def has_all(folder: str) -> bool:
        return all(source == "." or any((root / folder).glob(_glob(source))) for source in sources)

    inside = not beside.startswith(("/", ".."))
    return beside if inside and not has_all(".") and has_all(beside) else "."


def _files(checkout: Checkout, folder: str, sources: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """The files that the sources name, with their entries, and the folders."""
    found: dict[str, str] = {}
    start = 0 if folder == "." else len(folder) + 1
    waiting = list(sources)
    for source in waiting:
        try:
            entries = checkout.manifest(Scope((posixpath.normpath(f"{folder}/{_glob(source)}"),))).entries
        except UsageError:
            continue  # it matches no file, which the engine reports with its step
        pattern = dockerignore.compiled("**" if source == "." else source)
        for path, entry in ((path[start:], entry) for path, entry in entries.items()):
            if match := pattern.match(path):
                found[path] = entry
                # The engine follows a link that is named, and copies one in a folder as it is.
                if entry.startswith(LINK) and match[0] == path and source != ".":
                    target = posixpath.normpath(posixpath.join(posixpath.dirname(path), entry[1:]))
                    waiting += [target] if target not in waiting and not target.startswith("../") else []
    context = checkout.root / folder
    matches = (path for one in waiting for path in ([context] if one == "." else context.glob(_glob(one))))
    named = {
        path.relative_to(context).as_posix() for path in matches if path.is_dir() and not path.is_symlink()
    }
    wanted = sorted(name for name in named if not NEVER.intersection(name.split("/")))
    return found, sorted(set(context_folders.under(context, wanted, found)))
