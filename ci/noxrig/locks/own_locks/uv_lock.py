"""Asks uv whether its lock is fresh, and which pins a job gets from it."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet

from noxrig.errors import MachineError, ProjectError, StaleLock, UsageError
from noxrig.locks import lockfile, markers
from noxrig.locks.lockfile import Pin
from noxrig.locks.spec import LockSpec
from noxrig.machine import uv
from noxrig.machine.indexes import as_url
from noxrig.machine.interpreters import Interpreters
from noxrig.machine.python_versions import OLDEST
from noxrig.project import uv_workspace
from noxrig.project.declarations import Project, normalise
from noxrig.system import processes, storage
from noxrig.system.text_files import read_toml, table


def verify(owner: Project, interpreters: Interpreters, needs_backend: bool) -> None:
    """Runs `uv lock --check`. The lock is fresh if that passes with the user's settings or without them."""
    stated = re.search(r'(?m)^requires-python = "(.*)"', owner.text("uv.lock"))
    installed = (interpreters.require(python) for python in interpreters.installed(OLDEST))
    fitting = (
        each
        for each in installed
        if not stated or SpecifierSet(stated[1]).contains(each.version.rstrip("+"), True)
    )
    if (interpreter := next(fitting, None)) is None:
        raise MachineError(f"no installed Python meets the `requires-python` of {owner.file('uv.lock')}")
    argv = [
        uv.program(),
        "lock",
        "--check",
        "--color",
        "never",
        "--no-progress",
        "--python",
        interpreter.executable,
    ]
    ours = ("UV_FROZEN", "UV_LOCKED", "UV_PROJECT", "UV_WORKING_DIR", "VIRTUAL_ENV", "PYTHONPATH")
    theirs = {name: value for name, value in os.environ.items() if name not in ours}
    with uv.scratch() as empty:
        bare = {name: value for name, value in theirs.items() if not name.startswith("UV_")}
        bare |= dict.fromkeys(("XDG_CONFIG_HOME", "XDG_CONFIG_DIRS", "APPDATA"), str(empty))
        # A backend that states the dependencies may first have to be fetched.
        for options, env in [
            (["--offline"], theirs),
            (["--offline"], bare),
            *([([], theirs)] if needs_backend else []),
        ]:
            status, said = processes.capture(
                [*argv, *options], owner.folder, {**env, "UV_PYTHON_DOWNLOADS": "never"}
            )
            if not status:
                return
    unreadable = re.search(r"(?m)^error: (Failed to parse|Required uv|The lockfile .* unsupported).*", said)
    raise StaleLock(
        uv.without_credentials(unreadable[0][7:]) if unreadable else "it does not match pyproject.toml"
    )


def pins(
    owner: Project, file: Path, projects: Sequence[Project], sources: Sequence[str], wanted: LockSpec
) -> tuple[Pin, ...]:
    named = [(kind, name.strip()) for kind, _, name in (source.lower().partition(":") for source in sources)]
    names = (table(project.pyproject, "project").get("name") for project in projects)
    packages = [f"--package={name}" for name in names if name] or ["--all-packages"]
    # A member may use a group of the workspace's root.
    shared = [
        name
        for kind, name in named
        if kind == "group" and not any(normalise(name) in p.groups for p in projects)
    ]
    own = [f"--{kind}={name}" for kind, name in named if kind == "extra" or name not in shared]
    exports = [[*packages, *own]] if projects else []
    exports += [[f"--only-group={name}" for name in shared]] if shared else []
    indexes = _indexes(owner, file)
    found: dict[tuple[str, str], Pin] = {}
    for pin in (pin for options in exports for pin in _export(owner, file, options, wanted)):
        if (marker := markers.simplify(pin.marker, wanted.python)) is not None:
            same = found.get((pin.name, pin.release), replace(pin, marker=marker, via=()))
            askers = (item.via for item in wanted.requirements if item.name == pin.name)
            via = dict.fromkeys(
                [
                    *askers,
                    *same.via,
                    *(name for name in pin.via if " " not in name and name not in wanted.local),
                ]
            )
            url = f"./{owner.near(pin.url)}" if pin.url and pin.url.startswith(".") else pin.url
            index = indexes.get((pin.name, pin.version))
            found[pin.name, pin.release] = replace(
                pin, marker=markers.either(same.marker, marker), via=tuple(via), url=url, index=index
            )
    return tuple(found[key] for key in sorted(found))


def _export(owner: Project, file: Path, options: Sequence[str], wanted: LockSpec) -> Sequence[Pin]:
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
            raise StaleLock(" ".join(error.message.split()[4:])) from None
        text = (folder / "pins.txt").read_text(encoding="utf-8")
    for place in re.findall(r"(?m)^(\.\S*)(?<!\.whl)(?: |$)", text):
        if (path := owner.near(place)) not in wanted.projects and f"{place} ;" not in text:
            message = (
                f"{owner.file('uv.lock')} takes a package from `{path}`, which only another package requires"
            )
            raise UsageError(message, "add it to the project's dependencies or to the job's group")
    return lockfile.parse(re.sub(r"(?m)^\.\S*(?<!\.whl)( .*)?\n(    #.*\n)*", "", text), "uv's export").pins


def _indexes(owner: Project, file: Path) -> dict[tuple[str, str], str]:
    """The index of each release. Those of uv's default index may come from the user's mirror of it."""
    found = {}
    for entry in read_toml(file).get("package", ()):
        index = table(entry, "source").get("registry")
        if index and index.rstrip("/") != uv.default_index().rstrip("/"):
            found[entry["name"], entry["version"]] = as_url(index, owner.folder)
    return found
