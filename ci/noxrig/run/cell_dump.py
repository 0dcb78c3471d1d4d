"""Gives a result its dump, from what its run already knows and with no program started."""

from __future__ import annotations

import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from noxrig.config.job import Device
from noxrig.results import Result
from noxrig.run.open_cell import OpenCell
from noxrig.system import state, storage
from noxrig.system.version import __version__

if TYPE_CHECKING:
    from collections.abc import Mapping

    from noxrig.dumps.model import Dump


def store(stage: OpenCell, result: Result) -> None:
    """Writes a result's dump from what its run already knows, without starting any program."""
    path = state.results(stage.root, stage.cell.id) / state.DUMP
    # A cached pass brings the dump of the run that earned it, perhaps at another commit of the same files.
    record = storage.read_record(path) if result.cached else None
    git = {"commit": stage.workspace.checkout.head()}
    if record is None:
        installed = any(phase.name == "test" for phase in result.phases)
        storage.write_record(path, {**_assembled(stage, installed).to_json(), "git": git})
    elif record.get("git") != git:
        storage.write_record(path, {**record, "git": git})


def collect(stage: OpenCell, cwd: Path, env: Mapping[str, str]) -> Dump:
    """Dumps a prepared cell from the inside, as a command with these variables sees it."""
    from noxrig.dumps import collector

    dump = collector.with_commit(collector.within(stage.environment(), cwd, env), stage.root)
    # What noxrig sets for its own plug-in would only hide the job's values.
    own = {name: value for name, value in env.items() if not name.startswith("PYTEST_")}
    return _for_cell(dump, stage, {**stage.variables.passed, **own})


def _for_cell(dump: Dump, stage: OpenCell, variables: Mapping[str, str]) -> Dump:
    """The dump with what is particular to the cell added, and made safe to paste."""
    from noxrig.dumps.redaction import Censor, shown_variables

    job, parts = stage.cell.job, stage.fingerprint
    cell = {
        "id": stage.cell.id,
        "executor": job.executor.value,
        "images": dict(parts.images),
        "build_packages": {pin.name: pin.version for pin in stage.locks.build.pins},
        "files": parts.files[:16],
        "job": {key: digest for key, digest in parts.job.items() if key != "name"},
    }
    shown = shown_variables(variables, stage.variables.fingerprinted, job.env)
    # Which card a cell is lent differs from run to run. A CPU cell is shown none.
    shown.pop("CUDA_VISIBLE_DEVICES", None)
    shown.update({"CUDA_VISIBLE_DEVICES": ""} if job.device is Device.CPU else {})
    censor = Censor(variables, {str(stage.folder): "$CELL"})
    return censor.dump(replace(dump, noxrig=__version__, cell=cell, variables=dict(sorted(shown.items()))))


def _assembled(stage: OpenCell, installed: bool) -> Dump:
    from noxrig.dumps.model import Dump, python_and_os
    from noxrig.scripts import environment_probe

    machine, environment, on_host = (
        environment_probe.machine(),
        stage.environment(),
        stage.executor.on_host,
    )
    model, _, driver = (stage.fingerprint.gpu or "").rpartition(", driver ")
    facts: dict[str, Any] = python_and_os(
        asdict(stage.executor.interpreter), machine["os"] if on_host else {}
    )
    dump = Dump(
        cpu=machine["cpu"],
        memory=(not on_host and stage.cell.job.memory) or machine["memory"],
        gpus=[{"model": model, "driver": driver}] if model else [],
        compilers={
            name.lower(): text.rsplit(" (", 1)[0] for name, text in stage.fingerprint.compilers.items()
        },
        packages=_installed(environment.site) if installed else _locked(stage),
        notes=[] if installed else ["the packages are the lock's, as none were installed"],
        **facts,
    )
    return _for_cell(dump, stage, stage.command_variables(environment))


def _installed(site: Path) -> dict[str, str]:
    from noxrig.project.declarations import normalise

    names = os.listdir(site) if site.is_dir() else []
    stems = (name.removesuffix(".dist-info").rpartition("-") for name in names if name.endswith(".dist-info"))
    return dict(sorted((normalise(name), version) for name, _, version in stems))


def _locked(stage: OpenCell) -> dict[str, str]:
    from noxrig.locks import markers

    interpreter = stage.executor.interpreter
    system = {"macos": "darwin", "windows": "win32"}.get(interpreter.system, interpreter.system)
    return {
        pin.name: pin.version
        for pin in stage.locks.tests.pins
        if not pin.marker
        or (system, interpreter.machine) in {at[:2] for at in markers.places(pin.marker, stage.cell.python)}
    }
