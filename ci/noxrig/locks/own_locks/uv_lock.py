"""Asks uv whether its lock is fresh, and which pins a job gets from it."""

import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from noxrig.errors import MachineError, ProjectError, StaleLock, UsageError
from noxrig.locks import lockfile, markers
from noxrig.locks.lockfile import Pin
from noxrig.locks.spec import LockSpec
from noxrig.machine import uv
from noxrig.machine.indexes import as_url, local_folder
from noxrig.machine.interpreters import Interpreter, Interpreters
from noxrig.machine.python_versions import OLDEST
from noxrig.project import uv_workspace
from noxrig.project.declarations import Project
from noxrig.system import processes, storage
from noxrig.system.text_files import read_toml, table

# These would make uv check another project, or none.
_WITHHELD = ("UV_FROZEN", "UV_LOCKED", "UV_PROJECT", "UV_WORKING_DIR", "VIRTUAL_ENV", "PYTHONPATH")
_UNREADABLE = re.compile(r"(?m)^error: ((?:Failed to parse|Required uv|The lockfile .* unsupported).*)")
# uv has to read the metadata of a URL, or of a project whose backend states it, to know that it still fits.
_LACKS_METADATA = re.compile(r"Failed to (generate package metadata|build|download)")


def verify(owner: Project, interpreters: Interpreters) -> None:
    """Runs `uv lock --check`. The lock is fresh if that passes with the user's settings or without them."""
    python = _fitting_interpreter(owner, interpreters).executable
    argv = [uv.program(), "lock", "--check", "--color", "never", "--no-progress", "--python", python]

    def complaint(env: Mapping[str, str], *options: str) -> str | None:
        env = {**env, "UV_PYTHON_DOWNLOADS": "never", "UV_NO_WRAP": "1"}
        status, said = processes.capture([*argv, *options], owner.folder, env)
        return uv.without_credentials(said) if status else None

    theirs = {name: value for name, value in os.environ.items() if name not in _WITHHELD}
    with uv.scratch() as empty:
        bare = {name: value for name, value in theirs.items() if not name.startswith("UV_")}
        bare |= dict.fromkeys(("XDG_CONFIG_HOME", "XDG_CONFIG_DIRS", "APPDATA"), str(empty))
        for env in (theirs, bare):
            said = complaint(env, "--offline")
            if said and _LACKS_METADATA.search(said):
                said = complaint(env)
                if said and isinstance(error := uv.failure("check uv.lock", said), MachineError):
                    raise error
            if said is None:
                return
    unreadable = _UNREADABLE.search(said or "")
    raise StaleLock(unreadable[1] if unreadable else "it does not match pyproject.toml")


def _fitting_interpreter(owner: Project, interpreters: Interpreters) -> Interpreter:
    stated = re.search(r'(?m)^requires-python = "(.*)"', owner.text("uv.lock"))
    try:
        allowed = SpecifierSet(stated[1] if stated else "")
    except InvalidSpecifier:
        raise StaleLock("its `requires-python` is damaged") from None
    for interpreter in map(interpreters.require, interpreters.installed(OLDEST)):
        if allowed.contains(interpreter.version.rstrip("+"), prereleases=True):
            return interpreter
    raise MachineError(f"no installed Python meets the `requires-python` of {owner.file('uv.lock')}")


def pins(
    owner: Project,
    file: Path,
    projects: Sequence[Project],
    extras: Collection[str],
    groups: Collection[str],
    wanted: LockSpec,
) -> tuple[Pin, ...]:
    packages = read_toml(file).get("package", ())
    indexes = {
        (package["name"], package.get("version")): as_url(index, owner.folder)
        for package in packages
        # What uv's default index has may come from the user's mirror of it.
        if (index := table(package, "source").get("registry", "").rstrip("/"))
        and index != uv.default_index().rstrip("/")
    }
    found: dict[tuple[str, str], Pin] = {}
    for options in _selections(projects, extras, groups):
        for pin in _parsed(owner, _export(owner, file, options), wanted):
            if (marker := markers.simplify(pin.marker, wanted.python)) is None:
                continue
            via = [item.via for item in wanted.requirements if item.name == pin.name]
            via += [name for name in pin.via if " " not in name and name not in wanted.local]
            if earlier := found.get((pin.name, pin.release)):
                marker, via = markers.either(earlier.marker, marker), [*earlier.via, *via]
            found[pin.name, pin.release] = replace(
                pin,
                marker=marker,
                via=tuple(dict.fromkeys(via)),
                url=f"./{owner.near(pin.url)}" if pin.url and pin.url.startswith(".") else pin.url,
                index=indexes.get((pin.name, pin.version)),
            )
    return tuple(found[key] for key in sorted(found))


def _selections(
    projects: Sequence[Project], extras: Collection[str], groups: Collection[str]
) -> Iterator[list[str]]:
    """Yields the options of each export: for the job's projects, and for groups of the workspace's root."""
    own = [name for name in sorted(groups) if any(name in project.groups for project in projects)]
    if projects:
        names = filter(None, (table(project.pyproject, "project").get("name") for project in projects))
        packages = [f"--package={name}" for name in names] or ["--all-packages"]
        yield [*packages, *(f"--extra={name}" for name in extras), *(f"--group={name}" for name in own)]
    if of_root := [name for name in sorted(groups) if name not in own]:
        yield [f"--only-group={name}" for name in of_root]


def _export(owner: Project, file: Path, options: Sequence[str]) -> str:
    with uv.scratch() as folder:  # a copy, so that an old version of the lock can be read too
        shutil.copyfile(file, folder / "uv.lock")
        for path in (owner.path, *uv_workspace.member_paths(owner)):
            copy = folder / os.path.relpath(owner.root / path, owner.folder) / "pyproject.toml"
            if folder in copy.resolve().parents:
                storage.write_atomically(copy, (owner.root / path / "pyproject.toml").read_bytes())
        arguments = ["export", "--frozen", "--no-default-groups", "--no-header", "--no-editable", "--quiet"]
        try:
            uv.run([*arguments, "--output-file", "pins.txt", *options], "read it", folder)
        except ProjectError as error:
            raise StaleLock(" ".join(error.message.partition("\n")[2].split())) from None
        return (folder / "pins.txt").read_text(encoding="utf-8")


def _parsed(owner: Project, export: str, wanted: LockSpec) -> Sequence[Pin]:
    """The export's pins, less its folders: noxrig builds those, and so must know of each."""
    kept = []
    for block in re.split(r"(?m)^(?=\S)", export):
        place, _, marker = block.partition("\n")[0].removesuffix(" \\").partition(" ; ")
        folder = local_folder(place) or (place if place.startswith((".", "/")) else None)
        if folder is None or place.endswith(".whl"):
            kept.append(block)
        elif (owner.folder / folder).is_file():
            message = f"{owner.file('uv.lock')} takes a package from the source archive `{place}`"
            raise UsageError(message, "name a wheel, a folder or a URL")
        elif owner.near(folder) not in wanted.projects and markers.matching_platforms(marker, wanted.python):
            message = f"{owner.file('uv.lock')} takes a package from `{owner.near(folder)}`, "
            message += "which only another package requires"
            raise UsageError(message, "add it to the project's dependencies or to the job's group")
    return lockfile.parse("".join(kept), "uv's export").pins
