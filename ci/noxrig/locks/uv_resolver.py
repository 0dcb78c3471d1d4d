"""Resolves requirements with uv, for one Python on every platform."""

import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from noxrig.errors import UsageError
from noxrig.locks import bounds, index_pages, lockfile, markers
from noxrig.locks.lockfile import Lock, Pin
from noxrig.locks.requirements_file import Dependency
from noxrig.locks.spec import LockSpec, lower_bounds
from noxrig.machine import uv
from noxrig.machine.indexes import Indexes, local_folder
from noxrig.project.declarations import normalise
from noxrig.project.resolver_settings import INSTALLING, RESOLVING, Settings

_CARRIER, _FORK = "noxrig-unbounded", "noxrig-fork"


def resolve(
    root: Path, lock_spec: LockSpec, indexes: Indexes, preferred: Sequence[Pin], pre: bool, refresh: bool
) -> Lock:
    python, settings = lock_spec.python, lock_spec.settings
    this = f"python_version == '{python.version}'"
    asked = [replace(item, marker=markers.both(item.marker, this)) for item in lock_spec.requirements]
    tied = [item for item in asked if any(tie.name == item.name for tie in lock_spec.ties)]
    plain = [item for item in asked if item not in tied]
    with uv.scratch() as folder:
        lines = _lowest_only_where_bounded(plain, folder) if lock_spec.lowest else plain
        # uv also solves for every later Python, and fails where one of those cannot be. Two versions of one
        # package make it solve for those apart, and there nothing else is asked for.
        lines = [*lines, f"{_placeholder(_FORK, folder)} ; {this}"]
        lines.append(f"{_placeholder(_FORK, folder, version=1)} ; {this.replace('==', '!=')}")
        output = write(folder / "output.txt", (pin.requirement for pin in preferred if pin.version))
        arguments = ["pip", "compile", write(folder / "input.in", lines)]
        arguments += [_with_ties(tied, lock_spec, indexes, folder)] if tied else []
        arguments += ["--output-file", output, "--universal", "--python-version", python.version]
        arguments += ["--generate-hashes", "--no-header"]
        arguments += ["--resolution", "lowest-direct"] if lock_spec.lowest else []
        offline = uv.is_offline() or indexes.connection.get("offline")  # uv refuses both
        arguments += ["--refresh"] if refresh and not offline else []
        arguments += ["--prerelease", "allow"] if pre or "--pre" in lock_spec.options else []
        arguments += [option for option in lock_spec.options if option != "--pre"]
        files = {
            "constraints": lock_spec.constraints,
            "overrides": [*lock_spec.overrides, *(_placeholder(name, folder) for name in lock_spec.unbuilt)],
            "excludes": lock_spec.excluded,
            "build-constraints": settings.values.get("build-constraint-dependencies", ()),
        }
        for option, items in files.items():
            arguments += [f"--{option}", write(folder / f"{option}.in", items)] if items else []
        own = settings.for_uv(f"{RESOLVING} {INSTALLING}")
        said = uv.run(arguments, f"lock for Python {python}", folder, indexes, root, bounds.LOG, own)
        for warning in re.findall(r"(?m)^warning: .*(?:does not have an extra|is yanked).*", said):
            print(f"{warning} (Python {python})", file=sys.stderr)
        pins = lockfile.parse(Path(output).read_text(encoding="utf-8"), "uv's output").pins
    found = [
        replace(pin, marker=marker, index=lock_spec.index_of(pin.name, marker))
        for pin in pins
        if pin.name not in (_CARRIER, _FORK) and (marker := markers.simplify(pin.marker, python)) is not None
    ]
    for pin in (pin for pin in found if pin.name in lock_spec.unbuilt):
        where, askers = lock_spec.unbuilt[pin.name], " and ".join(name for name in pin.via if " " not in name)
        message = f"{where}: {pin.name} comes from a folder, but only {askers} requires it"
        raise UsageError(message, f"add {pin.name} to the job's requirements, so that it is built from there")
    return Lock(tuple(_fully_hashed(found, indexes, settings)), bounds=bounds.from_log(said, found, python))


def _with_ties(items: Sequence[Dependency], lock_spec: LockSpec, indexes: Indexes, folder: Path) -> str:
    """Writes the requirements as a project, since only a project's sources can name an index."""
    import tomli_w

    sources: dict[str, list[dict[str, str]]] = {}
    declared = {}
    for tie in lock_spec.ties:
        index, name = lock_spec.settings.tied(tie.index, indexes), normalise(tie.index)
        where = (
            {"url": index.find_links[0], "format": "flat"}
            if index.no_index
            else {"url": uv.index_urls(index)[0]}
        )
        declared[name] = {"name": name, "explicit": True, **where}
        if any(item.name == tie.name for item in items):
            sources.setdefault(tie.name, []).append(
                {"index": name, **({"marker": tie.marker} if tie.marker else {})}
            )
    project = {"name": "noxrig-input", "version": "0", "dependencies": list(map(str, items))}
    document = {"project": project, "tool": {"uv": {"sources": sources, "index": list(declared.values())}}}
    (folder / "tied").mkdir()
    return write(folder / "tied" / "pyproject.toml", [tomli_w.dumps(document)])


def write(path: Path, lines: Iterable[object]) -> str:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return str(path)


def _lowest_only_where_bounded(items: Sequence[Dependency], folder: Path) -> list[Dependency | str]:
    """Keeps `lowest-direct` from taking a requirement with no bound, such as `pytest`, to 2.0.

    Those that state no lower bound are made indirect, as the dependencies of an empty wheel.
    """
    bounded = {item.name for item in items if item.url or lower_bounds(item)}
    carrier = _placeholder(_CARRIER, folder, [item for item in items if item.name not in bounded])
    return [*(item for item in items if item.name in bounded), carrier]


def _placeholder(name: str, folder: Path, requires: Sequence[Dependency] = (), version: int = 0) -> str:
    """Writes an empty wheel, and returns a requirement for it."""
    import zipfile

    stem = f"{name.replace('-', '_')}-{version}"
    with zipfile.ZipFile(wheel := folder / f"{stem}-py3-none-any.whl", "w") as archive:
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        metadata += "".join(f"Requires-Dist: {item}\n" for item in requires)
        tags = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        for file, text in {"METADATA": metadata, "WHEEL": tags, "RECORD": ""}.items():
            archive.writestr(f"{stem}.dist-info/{file}", text)
    return f"{name} @ {wheel.as_uri()}"


def _fully_hashed(pins: list[Pin], indexes: Indexes, settings: Settings) -> list[Pin]:
    usual = not (indexes.main or indexes.extra or indexes.fallback or indexes.no_index)
    folders = " ".join(map(_names_in, indexes.find_links))
    # uv's default index lists every hash, so only a package in a folder can be short of them there.
    doubtful = [
        pin
        for pin in pins
        if pin.version
        and (
            f" {pin.name}-" in f" {folders}"
            or (len(pin.hashes) < 2 and (pin.index or not usual or "*" in folders))
        )
    ]
    more: dict[Pin, set[str]] = {}
    for name in {pin.index for pin in doubtful}:
        own = [pin for pin in doubtful if pin.index == name]
        more.update(zip(own, index_pages.hashes_of(own, settings.tied(name, indexes)), strict=True))
    return [replace(pin, hashes=tuple(sorted({*pin.hashes, *more.get(pin, ())}))) for pin in pins]


def _names_in(url: str) -> str:
    folder = local_folder(url)
    if folder is None or not folder.is_dir():
        return "*"
    return " ".join(re.sub(r"[-_.]+", "-", path.name).lower() for path in folder.iterdir())
