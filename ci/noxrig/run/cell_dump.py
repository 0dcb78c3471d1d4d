"""Makes the environment dump of a cell."""

from __future__ import annotations

import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from noxrig.config import Device
from noxrig.machine.indexes import without_login
from noxrig.results import Result
from noxrig.run.open_cell import OpenCell
from noxrig.system import state, storage
from noxrig.system.version import __version__

if TYPE_CHECKING:
    from collections.abc import Mapping

    from noxrig.dumps.model import Dump


def store(opened: OpenCell, result: Result) -> None:
    """Writes a result's dump from what its run already knows, without starting any program."""
    results, commit = state.results(opened.root, opened.cell.id), opened.workspace.checkout.head()
    if not (result.cached and set_commit(results, commit)):
        dump = _assembled(opened, installed=any(phase.name == "test" for phase in result.phases))
        storage.write_record(results / state.DUMP, {**dump.to_json(), "git": {"commit": commit}})


def set_commit(results: Path, commit: str | None) -> bool:
    """Updates the dump of a cached pass, which may be from another commit. Returns whether there is one."""
    record = storage.read_record(results / state.DUMP)
    if record and record.get("git") != {"commit": commit}:
        storage.write_record(results / state.DUMP, {**record, "git": {"commit": commit}})
    return record is not None


def collect(opened: OpenCell, cwd: Path, env: Mapping[str, str]) -> Dump:
    """Dumps a prepared cell from the inside, as a command with these variables sees it."""
    from noxrig.dumps import collector

    dump = collector.with_commit(collector.within(opened.environment(), cwd, env), opened.root)
    # What noxrig sets for its own plug-in would only hide the job's values.
    own = {name: value for name, value in env.items() if not name.startswith("PYTEST_")}
    return _for_cell(dump, opened, {**opened.variables.passed, **own})


def _for_cell(dump: Dump, opened: OpenCell, variables: Mapping[str, str]) -> Dump:
    """Adds the cell's id, images, job and variables to a dump, and redacts it."""
    from noxrig.dumps.redaction import Redactor, shown_variables

    job, parts = opened.cell.job, opened.fingerprint
    cell = {
        "id": opened.cell.id,
        "executor": job.executor.value,
        "images": dict(parts.images),
        "build_packages": {pin.name: pin.version for pin in opened.locks.build.pins},
        "files": parts.files[:16],
        "job": {key: digest for key, digest in parts.job.items() if key != "name"},
    }
    shown = shown_variables(variables, opened.variables.fingerprinted, job.env)
    # Which card a cell is lent differs from run to run. A CPU cell is shown none.
    shown.pop("CUDA_VISIBLE_DEVICES", None)
    shown.update({"CUDA_VISIBLE_DEVICES": ""} if job.device is Device.CPU else {})
    projects = (
        opened.workspace.projects.metadata(project, opened.cell.python) for project in opened.projects
    )
    origins = {metadata.name: "a local path" for metadata in projects}
    # Another tool's lock names the index of every pin, even where that is the machine's usual one.
    usual = without_login(opened.workspace.machine.indexes().main or "").rstrip("/")
    for pin in opened.locks.tests.pins:
        if pin.url:
            origins[pin.name] = f"git commit {pin.commit}" if pin.commit else "a URL"
        elif pin.index and pin.index.rstrip("/") != usual:
            origins[pin.name] = "a named index"
    dump = replace(dump, origins={**origins, **(dump.origins or {})} or None)
    redactor = Redactor(variables, {str(opened.folder): "$CELL"})
    return redactor.dump(replace(dump, noxrig=__version__, cell=cell, variables=dict(sorted(shown.items()))))


def _assembled(opened: OpenCell, installed: bool) -> Dump:
    from noxrig.dumps.model import Dump, python_and_os
    from noxrig.scripts import environment_probe

    machine, environment, on_host = (
        environment_probe.machine(),
        opened.environment(),
        opened.executor.on_host,
    )
    model, _, driver = (opened.fingerprint.gpu or "").rpartition(", driver ")
    facts: dict[str, Any] = python_and_os(
        asdict(opened.executor.interpreter), machine["os"] if on_host else {}
    )
    dump = Dump(
        cpu=machine["cpu"],
        memory=(not on_host and opened.cell.job.memory) or machine["memory"],
        gpus=[{"model": model, "driver": driver}] if model else [],
        compilers={
            name.lower(): text.rsplit(" (", 1)[0] for name, text in opened.fingerprint.compilers.items()
        },
        packages=_installed(environment.site) if installed else _locked(opened),
        notes=[] if installed else ["the packages are the lock's, as none were installed"],
        **facts,
    )
    return _for_cell(dump, opened, opened.command_variables(environment))


def _installed(site: Path) -> dict[str, str]:
    from noxrig.project.declarations import normalise

    names = os.listdir(site) if site.is_dir() else []
    stems = (name.removesuffix(".dist-info").rpartition("-") for name in names if name.endswith(".dist-info"))
    return dict(sorted((normalise(name), version) for name, _, version in stems))


def _locked(opened: OpenCell) -> dict[str, str]:
    from noxrig.locks import markers

    interpreter = opened.executor.interpreter
    system = {"macos": "darwin", "windows": "win32"}.get(interpreter.system, interpreter.system)
    return {
        pin.name: pin.version
        for pin in opened.locks.tests.pins
        if not pin.marker
        or (system, interpreter.machine)
        in {at[:2] for at in markers.matching_platforms(pin.marker, opened.cell.python)}
    }
